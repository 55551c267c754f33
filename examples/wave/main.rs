//! Finds a hidden obstacle from the waves that it scatters, by differentiating through their simulation.

#[path = "../shared/progress.rs"]
mod progress;
mod simulation;

use std::path::PathBuf;

use clap::Parser;
use situ::prelude::*;
use situ::{Error, ErrorKind, Near};

use self::simulation::{MARGIN, Survey, cells_to_the_side};

/// Simulates waves in a square that hides an obstacle, and then recovers the medium from what is heard at the sides.
#[derive(Parser)]
struct Options {
    /// cpu, cuda or cuda:N. Without it: SITU_DEVICE, else the first GPU if there is one, else the CPU.
    #[arg(long)]
    device: Option<DeviceId>,
    /// Cells along each side.
    #[arg(long, default_value_t = 64)]
    size: u16,
    /// Steps of gradient descent, each through the whole simulation.
    #[arg(long, default_value_t = 150)]
    steps: usize,
    /// Where to draw the true and the recovered medium, as SVG.
    #[arg(long, default_value = "wave.svg")]
    plot: PathBuf,
}

/// A disc and a bar, in which waves are slower.
fn hidden_medium<D: Device>(size: usize) -> Result<Tensor<D>> {
    Tensor::from_fn([size, size], |at| {
        let [y, x] = [at[0], at[1]].map(|index| (index as f32 + 0.5) / size as f32);
        let is_inside =
            (y - 0.42).hypot(x - 0.4) < 0.11 || (y - 0.66).abs() < 0.04 && (x - 0.56).abs() < 0.14;
        if is_inside { 0.85 } else { 1.0 }
    })
}

/// Keeps the speed where the simulation is stable, and smooths it, which a wave could not tell from finer detail anyway.
#[device_fn(edge = clamp)]
fn medium_of(guess: Near<2>) -> f32 {
    // The listeners hear next to nothing of what lies behind them.
    if cells_to_the_side(guess) <= MARGIN as i32 {
        return 1.0;
    }
    let mut sum = 0.0;
    for y in -1..=1_i32 {
        for x in -1..=1_i32 {
            sum += guess[[y, x]] * ((2 - y.abs()) * (2 - x.abs())) as f32;
        }
    }
    1.0 + 0.3 * (sum / 16.0).tanh()
}

#[derive(Module)]
struct Guess<D: Device>(Param<D>);

fn recover<D: Device>(survey: &Survey<D>, heard: &Tensor<D>, options: &Options) -> Result<Tensor<D>> {
    let mut guess = Guess(Param::new(Tensor::zeros([usize::from(options.size); 2])?));
    let (mut optimizer, loudness) = (optim::AdamW::new(0.03), heard.mse(0.0)?);
    let bar = progress::bar("recovering", options.steps);
    for step in 1..=options.steps {
        let misfit = (survey.record(&medium_of::map(&guess.0)?)?.mse(heard)? / &loudness)?;
        optimizer.step(&mut guess, &misfit.backward()?)?;
        if step.is_multiple_of(options.steps.div_ceil(10)) {
            let misfit = misfit.item()?;
            bar.suspend(|| println!("step {step}: misfit {misfit:.2e}"));
        }
        bar.inc(1);
    }
    situ::no_grad(|| medium_of::map(&guess.0))
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (size, least) = (usize::from(options.size), Survey::<Auto>::LEAST_SIZE);
    if size < least {
        return Err(Error::new(ErrorKind::InvalidArgument, format!("the size must be at least {least}")));
    }
    if let Some(device) = options.device {
        Auto::select(device)?;
    }
    println!("simulating {size} × {size} cells on {}", Auto::open()?);
    let (survey, truth) = (Survey::<Auto>::new(size)?, hidden_medium(size)?);
    let found = recover(&survey, &survey.record(&truth)?, &options)?;

    plot::maps(&options.plot, size, &[("true medium", truth.to_vec()?), ("recovered", found.to_vec()?)])?;
    println!("wrote {}", options.plot.display());
    // It is 1 for a guess that there is no obstacle.
    println!("relative error: {:.3}", (found.mse(&truth)? / truth.mse(1.0))?.sqrt()?.item()?);
    Ok(())
}
