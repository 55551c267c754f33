//! A physics-informed network: it learns Burgers' equation from the equation's residual, without any data.

mod model;
#[path = "../shared/progress.rs"]
mod progress;
mod reference;

use std::f64::consts::PI;
use std::path::PathBuf;

use clap::Parser;
use situ::prelude::*;
use situ::{Error, ErrorKind};

use self::model::Solution;

const DEPTH: usize = 4;
const WIDTH: usize = 32;
const BATCH: usize = 1024;
const LEARNING_RATE: f64 = 1e-2;
/// The moments at which it is compared with the exact solution, and the places. None is the very middle of the shock.
const TIMES: [f64; 3] = [0.25, 0.5, 1.0];
const PLACES: usize = 256;

/// Solves u_t + u u_x = viscosity u_xx for u = -sin(πx) at t = 0. The wave steepens into a shock at x = 0.
#[derive(Parser)]
struct Options {
    /// cpu, cuda or cuda:N. Without it: SITU_DEVICE, else the first GPU if there is one, else the CPU.
    #[arg(long)]
    device: Option<DeviceId>,
    /// Steps of training, each on new random points.
    #[arg(long, default_value_t = 10_000)]
    steps: usize,
    /// From 0.001 to 1. The smaller it is, the sharper is the shock.
    #[arg(long, default_value_t = 0.01 / PI)]
    viscosity: f64,
    /// Decides the first weights and the points.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Where to write the chart of both solutions, as SVG.
    #[arg(long, default_value = "pinn.svg")]
    plot: PathBuf,
}

/// Rows of `x` and `t`. They are denser near the shock, which is narrow.
fn random_points<D: Device>() -> Result<Tensor<D>> {
    let even = Tensor::<D>::rand([BATCH, 1])?.mul(2)?.sub(1)?;
    let x = (even.pow(3)?.mul(0.8)? + even.mul(0.2))?;
    Tensor::concat(&[&x, &Tensor::rand([BATCH, 1])?], 1)
}

fn train<D: Device>(options: &Options) -> Result<Solution<D>> {
    let (mut model, mut optimizer) = (Solution::new(DEPTH, WIDTH)?, optim::AdamW::new(LEARNING_RATE));
    let schedule = optim::Schedule::cosine(LEARNING_RATE, options.steps);
    let bar = progress::bar("training", options.steps);
    for step in 1..=options.steps {
        let loss = model.residual(&random_points()?, options.viscosity)?.mse(0.0)?;
        let mut gradients = loss.backward()?;
        _ = gradients.clip_norm_of(&model, 1.0)?;
        optimizer.set_learning_rate(schedule.rate(step - 1));
        optimizer.step(&mut model, &gradients)?;
        if step.is_multiple_of(options.steps.div_ceil(10)) {
            let loss = loss.item()?;
            bar.suspend(|| println!("step {step}: mean squared residual {loss:.2e}"));
        }
        bar.inc(1);
    }
    Ok(model)
}

fn compare<D: Device>(model: &Solution<D>, t: f64, viscosity: f64) -> Result<plot::Comparison> {
    let places: Vec<_> = (0..PLACES).map(|i| 2.0 * i as f64 / (PLACES - 1) as f64 - 1.0).collect();
    let points = Tensor::from_vec(places.iter().flat_map(|&x| [x as f32, t as f32]).collect(), [PLACES, 2])?;
    Ok(plot::Comparison {
        title: format!("t = {t}"),
        learned: situ::no_grad(|| model.at(&points))?.cast()?.to_vec()?,
        exact: places.iter().map(|&x| reference::solution(x, t, viscosity)).collect(),
        places,
    })
}

fn main() -> Result<()> {
    let options = Options::parse();
    if !(0.001..=1.0).contains(&options.viscosity) {
        return Err(Error::new(ErrorKind::InvalidArgument, "the viscosity must be from 0.001 to 1"));
    }
    if let Some(device) = options.device {
        Auto::select(device)?;
    }
    println!("training on {} with {BATCH} points in each step", Auto::open()?);
    situ::manual_seed(options.seed);
    let model = train::<Auto>(&options)?;

    let comparisons =
        TIMES.into_iter().map(|t| compare(&model, t, options.viscosity)).collect::<Result<Vec<_>>>()?;
    plot::comparisons(&options.plot, &comparisons)?;
    println!("wrote {}", options.plot.display());
    let pairs = comparisons.iter().flat_map(|comparison| comparison.learned.iter().zip(&comparison.exact));
    let (misses, sizes) =
        pairs.fold((0.0, 0.0), |(misses, sizes), (a, b)| (misses + (a - b).powi(2), sizes + b * b));
    println!("relative error: {:.4}", f64::sqrt(misses / sizes));
    Ok(())
}
