//! Trains a classifier on handwritten digits, through one loop that is generic over the device.

mod digits;

use std::path::PathBuf;

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use situ::prelude::*;

use self::digits::{CLASSES, Digits, PIXELS};

const HIDDEN: usize = 128;
const BATCH: usize = 64;
const LEARNING_RATE: f64 = 3e-3;

/// Trains a classifier on 8×8 handwritten digits.
///
/// The data is by E. Alpaydin and C. Kaynak (1998), from the UCI Machine Learning Repository, under CC BY 4.0.
#[derive(Parser)]
struct Options {
    /// cpu, cuda or cuda:N. Without it: SITU_DEVICE, else the first GPU if there is one, else the CPU.
    #[arg(long)]
    device: Option<DeviceId>,
    /// Passes over the training set.
    #[arg(long, default_value_t = 30)]
    epochs: u64,
    /// Decides the first weights and the order of the examples.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Where to write the chart of the loss, as SVG.
    #[arg(long, default_value = "loss.svg")]
    plot: PathBuf,
}

#[derive(Module)]
struct Mlp<D: Device> {
    hidden: nn::Linear<D>,
    out: nn::Linear<D>,
}

impl<D: Device> Forward<D> for Mlp<D> {
    fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        self.out.forward(self.hidden.forward(x)?.relu()?)
    }
}

fn step<D: Device>(
    model: &mut Mlp<D>,
    optimizer: &mut impl Optimizer<D>,
    batch: &Digits<Cpu>,
) -> Result<f32> {
    let batch = batch.to::<D>()?; // without this line it does not compile
    let loss = model.forward(&batch.images)?.cross_entropy(&batch.labels)?;
    optimizer.step(model, &loss.backward()?)?;
    loss.item()
}

fn accuracy<D: Device>(model: &Mlp<D>, test: &Digits<Cpu>) -> Result<f32> {
    let test = test.to::<D>()?;
    let guesses = situ::no_grad(|| model.forward(&test.images))?.argmax(-1)?;
    guesses.eq(test.labels.cast::<i64>()?)?.cast::<f32>()?.mean_all()?.item()
}

fn train<D: Device>(options: &Options) -> Result<()> {
    let (training, test) = Digits::load()?;
    println!(
        "training on {} with {} digits, and testing on {}",
        D::open()?,
        training.labels.len(),
        test.labels.len()
    );
    situ::manual_seed(options.seed);
    let mut model =
        Mlp::<D> { hidden: nn::Linear::new(PIXELS, HIDDEN)?, out: nn::Linear::new(HIDDEN, CLASSES)? };
    let mut optimizer = optim::AdamW::new(LEARNING_RATE);

    let style = ProgressStyle::with_template("{bar:40} epoch {pos}/{len}, {eta} left")
        .expect("the template is valid");
    let (progress, mut losses) = (ProgressBar::new(options.epochs).with_style(style), Vec::new());
    for epoch in 1..=options.epochs {
        let batches = training.shuffled(BATCH)?;
        for batch in &batches {
            losses.push(step(&mut model, &mut optimizer, batch)?);
        }
        let mean = losses.iter().rev().take(batches.len()).sum::<f32>() / batches.len() as f32;
        progress.suspend(|| println!("epoch {epoch}: loss {mean:.5}"));
        progress.inc(1);
    }
    progress.finish_and_clear();

    plot::losses(&options.plot, &losses)?;
    println!("wrote {}", options.plot.display());
    println!("test accuracy: {:.3}", accuracy(&model, &test)?);
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(device) = options.device {
        Auto::select(device)?;
    }
    train::<Auto>(&options)
}
