//! Trains one classifier on any number of processes, each with a GPU of its own or on the CPU.
//!
//! ```sh
//! pip install mpich
//! cargo build --release --example data_parallel
//! mpiexec -n 2 target/release/examples/data_parallel --checkpoints run
//! ```

#[allow(dead_code, reason = "a loader does the shuffling here")]
#[path = "../train/digits.rs"]
mod digits;
mod run;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use situ::data::Loader;
use situ::distributed::{Reduce, World};
use situ::options::WorldOptions;
use situ::prelude::*;
use situ::{Error, ErrorKind};

use self::digits::Digits;
use self::run::Run;

/// Trains a classifier on 8×8 handwritten digits, alone or under `mpiexec` or `srun`.
///
/// The data is by E. Alpaydin and C. Kaynak (1998), from the UCI Machine Learning Repository, under CC BY 4.0.
#[derive(Parser)]
struct Options {
    /// Without it: SITU_DEVICE, else a GPU for each rank if there are any, else the CPU.
    #[arg(long)]
    device: Option<Kind>,
    /// Passes over the training set, counting those before a resume.
    #[arg(long, default_value_t = 30)]
    epochs: u32,
    /// The examples in a step, of all ranks together. Each rank's share is rounded up.
    #[arg(long, default_value_t = 96)]
    batch: usize,
    /// Decides the first weights and the order of the examples.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// A folder that all ranks can read. The job saves there after each epoch, and goes on from what it finds there.
    #[arg(long)]
    checkpoints: Option<PathBuf>,
    /// How many seconds a rank waits for the others.
    #[arg(long, default_value_t = 600)]
    timeout: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Cpu,
    Cuda,
}

type Examples = (Tensor<Cpu>, Tensor<Cpu, u8>);

/// Gives the mean loss of all ranks.
fn train_epoch(world: &World<Auto>, run: &mut Run, loader: &Loader<Examples>) -> Result<f32> {
    let mut total = Tensor::<Auto>::scalar(0.0)?;
    for batch in loader.epoch::<Auto>(run.epochs as usize) {
        let (images, labels) = batch?;
        let loss = run.model.forward(&images)?.cross_entropy(&labels)?;
        let gradients = world.backward(&loss, &run.model)?;
        run.optimizer.step(&mut run.model, &gradients)?;
        total = (total + loss.detach())?;
    }
    run.epochs += 1;
    Ok(world.all_reduce(&total, Reduce::Mean)?.item()? / loader.len() as f32)
}

/// A loader's shards would repeat a few examples to be equal, so the test set is cut by hand.
fn accuracy(world: &World<Auto>, run: &Run, test: &Digits<Cpu>) -> Result<f64> {
    let count = test.labels.len();
    let [start, end] = [world.rank(), world.rank() + 1].map(|rank| count * rank / world.size());
    let own = (test.images.narrow(0, start, end - start)?, test.labels.narrow(0, start, end - start)?);
    let (images, labels) = own.to::<Auto>()?;
    let guesses = situ::no_grad(|| run.model.forward(&images))?.argmax(-1)?;
    let right = guesses.eq(labels.cast::<i64>()?)?.cast::<i64>()?.sum_all()?;
    Ok(world.all_reduce(&right, Reduce::Sum)?.item()? as f64 / count as f64)
}

fn join(options: &Options) -> Result<World<Auto>> {
    if options.device == Some(Kind::Cpu) {
        Auto::select(DeviceId::Cpu)?;
    }
    // No GPU is named: joining picks this rank's.
    let world = World::join_with(WorldOptions::new().timeout(Duration::from_secs(options.timeout)))?;
    if options.device == Some(Kind::Cuda) && Auto::open()? == DeviceId::Cpu {
        return Err(Error::new(
            ErrorKind::DeviceUnavailable,
            "there is no GPU to use: see the example `diagnose`",
        ));
    }
    Ok(world)
}

fn main() -> Result<()> {
    let options = Options::parse();
    let world = join(&options)?;
    let report = |line: String| {
        if world.rank() == 0 {
            println!("{line}");
        }
    };

    situ::manual_seed(options.seed);
    let mut run = Run::new()?;
    world.broadcast_module(&mut run.model)?;
    if let Some(folder) = &options.checkpoints {
        run.resume(folder)?;
    }
    report(format!(
        "training on {} after epoch {}, in a world of {}",
        Auto::open()?,
        run.epochs,
        world.size()
    ));

    let (training, test) = Digits::load()?;
    let loader = Loader::new((training.images, training.labels), options.batch.div_ceil(world.size()))
        .shuffle(options.seed)
        .shard(world.rank(), world.size());
    while run.epochs < options.epochs {
        let loss = train_epoch(&world, &mut run, &loader)?;
        if let Some(folder) = options.checkpoints.as_ref().filter(|_| world.rank() == 0) {
            run.save(folder)?;
        }
        report(format!("epoch {}: loss {loss:.6}", run.epochs));
    }
    report(format!("test accuracy: {:.3}", accuracy(&world, &run, &test)?));
    Ok(())
}
