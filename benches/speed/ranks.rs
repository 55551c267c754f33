//! How the throughput of `gpt_step` grows with the ranks of a world, beside PyTorch's `DistributedDataParallel`.
//!
//! Each turn is a job of its own under `mpiexec`, in which each rank has a batch of the usual size. Its ranks start from
//! a file of the texts, the labels and the parameters. Each prints a [`Turn`] as one line of JSON.

use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use situ::StateDict;
use situ::distributed::{Reduce, World};
use situ::prelude::*;

use crate::Failure;
use crate::case::Inputs;
use crate::options::Options;
use crate::report::{Ratio, Table, rounded};
use crate::timing::median;
use crate::workloads::{gpt, gpt_batch, gpt_logits};

/// The first steps of a turn, which warm it up. Their losses must be the same on both sides.
const CHECKED_STEPS: usize = 5;
const LOSS_TOLERANCE: f64 = 2e-3;
const TIMED_STEPS: usize = 15;

/// What the ranks of a job do with their gradients.
#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub enum Mode {
    /// Each keeps its own. With several ranks, that shows what they cost each other by sharing a machine.
    Apart,
    Averaged,
}

#[derive(Serialize, Deserialize)]
struct Turn {
    /// The means over the ranks.
    losses: Vec<f64>,
    /// For one step of this rank. It is a mean, since a slow step holds up all ranks.
    seconds: f64,
}

/// One kind of job, with its seconds for a step in each round.
struct Side {
    is_pytorch: bool,
    ranks: usize,
    mode: Mode,
    seconds: Vec<f64>,
}

pub fn run(ranks: NonZeroUsize, options: &Options) -> Result<(), Failure> {
    let (ranks, folder, mut inputs) = (ranks.get(), tempfile::tempdir()?, Inputs::default());
    let file = folder.path().join("inputs");
    let (texts, labels) = gpt_batch(ranks)?;
    drop((inputs.keep(texts), inputs.keep(labels)));
    inputs.keep_parameters::<f32>(&gpt()?)?;
    inputs.save(&file)?;

    let jobs = [(1, Mode::Apart), (ranks, Mode::Apart), (ranks, Mode::Averaged)];
    let of = |is_pytorch, (ranks, mode)| Side { is_pytorch, ranks, mode, seconds: Vec::new() };
    let mut sides: Vec<_> = jobs.map(|job| of(false, job)).into();
    sides.extend([jobs[2], jobs[0]].map(|job| of(true, job)).into_iter().filter(|_| !options.alone));
    for _ in 0..options.rounds.get() {
        let mut expected = None;
        for side in &mut sides {
            let Turn { losses, seconds } = side.take_turn(&file, options)?;
            side.seconds.push(seconds);
            if side.mode == Mode::Averaged {
                let expected = expected.get_or_insert_with(|| losses.clone());
                let agree = losses.iter().zip(&*expected).all(|(a, b)| (a - b).abs() <= LOSS_TOLERANCE * b);
                if !agree || losses[CHECKED_STEPS - 1] >= losses[0] {
                    return Err(
                        format!("the losses {losses:?} do not fall, or are not situ's {expected:?}").into()
                    );
                }
            }
        }
    }
    print(&sides, ranks, options);
    Ok(())
}

fn print(sides: &[Side], ranks: usize, options: &Options) {
    let (device, threads, rounds) = (options.device, options.threads(), options.rounds);
    println!(
        "- Device: {device}. Threads of a rank: {threads}. Rounds: {rounds}, with turns of {TIMED_STEPS} steps."
    );
    if cfg!(debug_assertions) {
        println!("- This is NO RELEASE BUILD, so its times mean nothing.");
    }
    let columns =
        [("Job", 32), ("Step, ms", 0), ("Throughput of a rank, over one alone", 0), ("Time over situ's", 22)];
    let table =
        Table::begin(&format!("`gpt_step` on {ranks} ranks, each with a batch of its own."), &columns);
    let find = |is_pytorch, ranks, mode| {
        let side =
            sides.iter().find(|side| (side.is_pytorch, side.ranks, side.mode) == (is_pytorch, ranks, mode));
        &side.expect("PyTorch's jobs are among situ's").seconds
    };
    for &Side { is_pytorch, ranks, mode, ref seconds } in sides {
        let job = match (ranks, mode) {
            (1, Mode::Apart) => "one process".into(),
            (_, Mode::Apart) => format!("{ranks} processes that send nothing"),
            (_, Mode::Averaged) => format!("{ranks} ranks"),
        };
        table.print([
            format!("{}, {job}", if is_pytorch { "PyTorch" } else { "situ" }),
            rounded(1e3 * median(seconds)),
            Ratio::of(find(is_pytorch, 1, Mode::Apart), seconds).to_string(),
            if is_pytorch { Ratio::of(seconds, find(false, ranks, mode)).to_string() } else { String::new() },
        ]);
    }
}

impl Side {
    /// That of the slowest rank.
    fn take_turn(&self, inputs: &Path, options: &Options) -> Result<Turn, Failure> {
        let (mut command, meeting) = (Command::new("mpiexec"), tempfile::tempdir()?);
        let (mode, device) = (
            if self.mode == Mode::Apart { "apart" } else { "averaged" },
            if options.device == DeviceId::Cpu { "cpu" } else { "cuda" },
        );
        command.args(["-n", &self.ranks.to_string()]).env("SITU_DEVICE", device);
        if self.is_pytorch {
            command.arg(&options.python).arg(options.script.with_file_name("ranks.py")).args([mode, device]);
            command.args([inputs, &meeting.path().join("store")]);
            command.args([options.threads(), CHECKED_STEPS, TIMED_STEPS].map(|number| number.to_string()));
        } else {
            command.arg(std::env::current_exe()?).args(["--as-rank", mode, "--inputs"]).arg(inputs);
        }
        let output =
            command.output().map_err(|error| format!("mpiexec: {error}; run `pip install mpich`"))?;
        let lines = output.stdout.split(|&byte| byte == b'\n');
        let turns: Vec<Turn> = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
        let is_whole = output.status.success() && turns.len() == self.ranks;
        let slowest = turns.into_iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds)).filter(|_| is_whole);
        slowest
            .ok_or_else(|| format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into())
    }
}

/// One of situ's ranks.
pub fn run_rank(mode: Mode, inputs: &Path) -> Result<(), Failure> {
    let (world, inputs) = (World::<Auto>::join()?, StateDict::<Auto>::load(inputs)?);
    let (mut names, mut model, mut optimizer) = (inputs.names(), gpt()?, optim::AdamW::new(1e-3));
    names.sort();
    let size = gpt_batch(1)?.0.dim(0)?;
    let own = |name| inputs.get::<i64>(name)?.narrow(0, world.rank() * size, size);
    let (texts, labels) = (own(&names[0])?, own(&names[1])?);
    for (param, name) in model.parameters().iter().zip(&names[2..]) {
        param.typed::<f32>().ok_or("a parameter is not `f32`")?.set(inputs.get::<f32>(name))?;
    }
    drop(inputs);

    let mut step = || {
        let loss = gpt_logits(&model, &texts)?.cross_entropy(&labels)?;
        let gradients = if mode == Mode::Averaged { world.backward(&loss, &model) } else { loss.backward() }?;
        optimizer.step(&mut model, &gradients).map(|()| loss.detach())
    };
    let mean = |loss| Ok(f64::from(world.all_reduce(loss, Reduce::Mean)?.item()?));
    let losses = (0..CHECKED_STEPS).map(|_| step().and_then(mean)).collect::<Result<_>>()?;
    world.barrier()?;
    let began = Instant::now();
    (0..TIMED_STEPS).try_for_each(|_| step().map(drop))?;
    Auto::synchronize()?;
    let seconds = began.elapsed().as_secs_f64() / TIMED_STEPS as f64;
    println!("{}", serde_json::to_string(&Turn { losses, seconds })?);
    Ok(())
}
