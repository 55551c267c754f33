//! Times situ beside its peers, taking turns in one run: `cargo bench --bench speed -- --help`.

mod array;
mod case;
mod comparison;
mod counts;
mod meter;
mod options;
mod peak;
mod peer;
mod ranks;
mod recompute;
mod report;
mod scaling;
mod timing;
mod workloads;

use std::env;
use std::process::{Command, ExitCode};

use clap::Parser;
use situ::prelude::*;

use self::options::Options;
// The example's modules look for one another here.
use self::workloads::gpt2::{config, model};

type Failure = Box<dyn std::error::Error>;

fn run(options: &Options) -> Result<ExitCode, Failure> {
    let selection = workloads::select(&options.names())?;
    if options.bench {
        // Cargo starts this in its package's folder, but the paths in its options are meant from the root.
        env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))?;
    }

    // A process cannot safely change its own environment, so it starts again with the right one.
    let environment = options.environment();
    if environment.iter().any(|(name, value)| env::var(name).as_ref() != Ok(value)) {
        let status =
            Command::new(env::current_exe()?).args(env::args_os().skip(1)).envs(environment).status()?;
        let code = status.code().ok_or_else(|| format!("the benchmark ended with {status}"))?;
        return Ok(ExitCode::from(code as u8));
    }

    if let Some(ranks) = options.ranks {
        // Only the ranks open a GPU.
        Auto::select(DeviceId::Cpu)?;
        ranks::run(ranks, options)?;
    } else if let Some((mode, inputs)) = options.as_rank.zip(options.inputs.as_ref()) {
        ranks::run_rank(mode, inputs)?;
    } else if options.counts {
        counts::run(&selection, options.graph)?;
    } else if options.meter {
        meter::run(&selection)?;
    } else {
        Auto::select(options.device)?;
        match options {
            Options { recompute: true, .. } => recompute::run(options)?,
            Options { scaling: true, .. } => scaling::run(&selection, options)?,
            _ => comparison::run(&selection, options)?,
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(&Options::parse()).unwrap_or_else(|failure| {
        eprintln!("error: {failure}");
        ExitCode::FAILURE
    })
}
