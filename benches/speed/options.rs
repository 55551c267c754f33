//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, thread};

use clap::Parser;
use situ::DeviceId;

use crate::peer::Peer;
use crate::ranks::Mode;

/// The variables by which situ, PyTorch, MKL and oneDNN are held to AVX2. candle goes no further unasked.
const AVX2: [(&str, &str); 4] = [
    ("SITU_CPU", "avx2"),
    ("ATEN_CPU_CAPABILITY", "avx2"),
    ("MKL_ENABLE_INSTRUCTIONS", "AVX2"),
    ("ONEDNN_MAX_CPU_ISA", "AVX2"),
];
const THREADS: &str = "RAYON_NUM_THREADS";

/// Times situ beside its peers, and prints Markdown tables.
#[derive(Parser)]
pub struct Options {
    /// Workloads, or sets of them: main, rows, pinn, fields, contracts, general, methods, layers, resnet, minilm, smollm,
    /// decoding, large and gpt2. sweep is general, methods and layers, and a `*` stands for any text. Without any, the sets
    /// up to general. large is meant for a GPU, and gpt2 downloads its model.
    names: Vec<String>,
    /// cpu, cuda or cuda:N.
    #[arg(long, default_value = "cpu")]
    pub device: DeviceId,
    /// The threads of every side. Without it: RAYON_NUM_THREADS, else one for each core.
    #[arg(long)]
    threads: Option<NonZeroUsize>,
    /// Hold situ and PyTorch to AVX2. ONNX Runtime, llama.cpp and JAX go on using what the processor has.
    #[arg(long)]
    pub avx2: bool,
    /// The peers, which must then all start. Without it, all that are installed.
    #[arg(long, value_delimiter = ',')]
    pub peers: Option<Vec<Peer>>,
    /// Time situ alone.
    #[arg(long, conflicts_with = "peers")]
    pub alone: bool,
    /// Also draw the ratios, as SVG.
    #[arg(long, value_name = "FILE", conflicts_with = "alone")]
    pub chart: Option<PathBuf>,
    /// Instead, show how situ's time and memory grow with ten times the size, on the main workloads.
    #[arg(long, conflicts_with_all = ["peers", "chart"])]
    pub scaling: bool,
    /// Instead, count what the main and large workloads ask of the CUDA driver. Run it under tests/with-cuda.
    #[arg(long, conflicts_with_all = ["peers", "chart", "scaling", "device"])]
    pub counts: bool,
    /// Instead, meter each of their kernels on the stand-in: instructions, memory traffic and bank conflicts.
    #[arg(long, conflicts_with_all = ["peers", "chart", "scaling", "device", "counts", "graph"])]
    pub meter: bool,
    /// Make each of situ's calls inside a `Graph`.
    #[arg(long, conflicts_with = "scaling")]
    pub graph: bool,
    /// Instead, show what `recompute` saves and costs in twelve transformer blocks.
    #[arg(long, conflicts_with_all = ["peers", "chart", "scaling", "counts", "meter", "graph"])]
    pub recompute: bool,
    /// Instead, time gpt_step on this many ranks of one machine, beside PyTorch's DDP. It needs `mpiexec`.
    #[arg(long, conflicts_with_all = ["peers", "chart", "scaling", "counts", "meter", "graph", "recompute"])]
    pub ranks: Option<NonZeroUsize>,
    /// `--ranks` passes these two to its processes.
    #[arg(long, hide = true, requires = "inputs")]
    pub as_rank: Option<Mode>,
    #[arg(long, hide = true)]
    pub inputs: Option<PathBuf>,
    /// A Python that has PyTorch, and the other peers that are wanted.
    #[arg(long, default_value = "python3")]
    pub python: PathBuf,
    /// The side of the benchmark that runs in Python.
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/pytorch/peer.py"))]
    pub script: PathBuf,
    /// candle's side of the benchmark: the release build of benches/candle.
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/candle/target/release/candle-peer"))]
    pub candle: PathBuf,
    /// The turns of each side.
    #[arg(long, default_value = "5")]
    pub rounds: NonZeroUsize,
    /// The length of a turn.
    #[arg(long, default_value_t = 200)]
    milliseconds: u64,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    pub bench: bool,
}

impl Options {
    pub fn names(&self) -> Vec<&str> {
        match &self.names[..] {
            [] if self.scaling => vec!["main"],
            [] if self.counts || self.meter => vec!["main", "large"],
            [] => vec!["main", "rows", "pinn", "fields", "contracts", "general"],
            names => names.iter().map(String::as_str).collect(),
        }
    }

    pub fn turn(&self) -> Duration {
        Duration::from_millis(self.milliseconds)
    }

    pub fn threads(&self) -> usize {
        let inherited = || env::var(THREADS).ok()?.parse().ok();
        let cores = || thread::available_parallelism().ok();
        self.threads.or_else(inherited).or_else(cores).map_or(1, NonZeroUsize::get)
    }

    /// What this process and its peers must find in their environment.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let mut variables = vec![(THREADS, self.threads().to_string())];
        if self.avx2 {
            variables.extend(AVX2.map(|(name, value)| (name, value.to_owned())));
        }
        if self.counts || self.meter {
            variables.extend([
                ("STAND_IN_DRY_RUN", "true".to_owned()),
                ("STAND_IN_MEMORY", (80_u64 << 30).to_string()),
            ]);
        }
        variables
    }
}
