//! Trains a convolutional network on Fashion-MNIST, with a checkpoint after each epoch.

mod clothes;
mod model;
#[path = "../shared/progress.rs"]
mod progress;
mod run;

use std::path::PathBuf;

use clap::Parser;
use indicatif::ProgressIterator;
use situ::data::{Dataset, Loader};
use situ::prelude::*;

use self::clothes::Clothes;
use self::run::Run;

const BATCH: usize = 64;

/// Trains a convolutional network to tell ten kinds of clothes apart.
///
/// The data is Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf (2017), under the MIT licence.
#[derive(Parser)]
struct Options {
    /// cpu, cuda or cuda:N. Without it: SITU_DEVICE, else the first GPU if there is one, else the CPU.
    #[arg(long)]
    device: Option<DeviceId>,
    /// The folder of the four idx files, gzipped or not. The default is where Debian's package puts them.
    #[arg(long, default_value = "/usr/share/datasets/fashion-mnist")]
    data: PathBuf,
    /// Passes over the training set, counting those before a resume.
    #[arg(long, default_value_t = 3)]
    epochs: u32,
    /// Decides the first weights and the order of the examples.
    #[arg(long, default_value_t = 0, conflicts_with = "resume")]
    seed: u32,
    /// A folder to save the model and the optimizer in, after each epoch.
    #[arg(long)]
    checkpoints: Option<PathBuf>,
    /// Goes on from the last epoch in the checkpoints.
    #[arg(long, requires = "checkpoints")]
    resume: bool,
    /// Trains with activations in `bf16`.
    #[arg(long)]
    mixed_precision: bool,
    /// Where to write the chart of the loss, as SVG.
    #[arg(long, default_value = "loss.svg")]
    plot: PathBuf,
}

/// Gives the mean loss.
fn train_epoch<D: Device>(run: &mut Run<D>, loader: &Loader<Clothes>, is_mixed: bool) -> Result<f32> {
    let bar = progress::bar(format!("epoch {}", run.epochs + 1), loader.len());
    let mut losses = Vec::new();
    for batch in loader.epoch::<D>(run.epochs as usize).progress_with(bar) {
        let batch = batch?;
        let forward = || run.model.forward(&batch.images)?.cross_entropy(&batch.labels);
        let loss = if is_mixed { situ::mixed_precision::<situ::bf16, _>(forward) } else { forward() }?;
        run.optimizer.step(&mut run.model, &loss.backward()?)?;
        // Reading each loss here would make the host wait for the GPU in every step.
        losses.push(loss.detach());
    }
    let losses = Tensor::stack(&losses.iter().collect::<Vec<_>>(), 0)?.cpu()?;
    run.losses.extend(losses.to_vec()?);
    run.epochs += 1;
    losses.mean_all()?.item()
}

fn accuracy<D: Device>(model: &impl Forward<D>, loader: &Loader<Clothes>) -> Result<f64> {
    let mut right = Tensor::<D, i64>::scalar(0)?;
    for batch in loader.epoch::<D>(0).progress_with(progress::bar("testing", loader.len())) {
        let batch = batch?;
        let guesses = situ::no_grad(|| model.forward(&batch.images))?.argmax(-1)?;
        right = right.add(guesses.eq(batch.labels.cast::<i64>()?)?.cast::<i64>()?.sum_all()?)?;
    }
    Ok(right.item()? as f64 / loader.dataset().len() as f64)
}

fn train<D: Device>(options: &Options) -> Result<()> {
    let (training, test) = (Clothes::load(&options.data, "train")?, Clothes::load(&options.data, "t10k")?);
    println!("training on {} with {} images, and testing on {}", D::open()?, training.len(), test.len());
    let mut run = match &options.checkpoints {
        Some(folder) if options.resume => {
            Run::<D>::load(folder).inspect(|run| println!("resuming after epoch {}", run.epochs))?
        }
        _ => Run::new(options.seed)?,
    };
    let training = Loader::new(training, BATCH).shuffle(run.seed.into()).workers(1);
    let test = Loader::new(test, BATCH).workers(1);

    while run.epochs < options.epochs {
        let loss = train_epoch(&mut run, &training, options.mixed_precision)?;
        if let Some(folder) = &options.checkpoints {
            run.save(folder)?;
        }
        println!("epoch {}: loss {loss:.4}, test accuracy {:.4}", run.epochs, accuracy(&run.model, &test)?);
    }
    plot::losses(&options.plot, &run.losses)?;
    println!("wrote {}", options.plot.display());
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(device) = options.device {
        Auto::select(device)?;
    }
    train::<Auto>(&options)
}
