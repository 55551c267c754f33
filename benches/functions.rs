//! Times some `#[device_fn]`s, in whichever profile it was built. `benches/debug-times` compares two.

#[path = "speed/timing.rs"]
mod timing;

use std::time::Duration;

use situ::prelude::*;

#[device_fn]
fn axpy(a: f32, x: f32, y: f32) -> f32 {
    a * x + y
}

#[device_fn]
fn huber(prediction: f32, target: f32, delta: f32) -> f32 {
    let error = (prediction - target).abs();
    if error < delta { 0.5 * error * error } else { delta * (error - 0.5 * delta) }
}

#[device_fn]
fn gelu(x: f32, w: f32, b: f32) -> f32 {
    let u = x * w + b;
    0.5 * u * (1.0 + (0.797_884_6 * (u + 0.044715 * u * u * u)).tanh())
}

/// The rounds until a point escapes from the Mandelbrot set.
#[device_fn]
fn escape_time(a: f32, b: f32) -> i32 {
    let (mut x, mut y, mut rounds) = (0.0, 0.0, 0);
    while rounds < 64 && x * x + y * y < 4.0 {
        (x, y) = (x * x - y * y + a, 2.0 * x * y + b);
        rounds += 1;
    }
    rounds
}

#[device_fn]
fn softmax(x: Row) -> Row {
    let powers = (x - x.max()).exp();
    powers / powers.sum()
}

#[device_fn]
fn rms_norm(x: Row, weight: Row, eps: f32) -> Row {
    x * ((x * x).mean() + eps).sqrt().recip() * weight
}

fn report<T>(name: &str, call: impl Fn() -> Result<T>) -> Result<()> {
    let seconds = timing::median_seconds(Duration::from_millis(300), || call().map(drop))?;
    println!("{name} {:.3}", 1e3 * seconds);
    Ok(())
}

fn main() -> Result<()> {
    let (x, y, row) =
        (Tensor::<Cpu>::randn([1024, 1024])?, Tensor::randn([1024, 1024])?, Tensor::randn([1024])?);
    let (tracked, narrow) = (x.requires_grad(), x.reshape([1 << 16, 16])?);
    report("axpy", || axpy::map(2.0, &x, &y))?;
    report("huber", || huber::map(&x, &y, 1.0))?;
    report("huber_grad", || huber::map(&tracked, &y, 1.0)?.backward_with(&y))?;
    report("gelu", || gelu::map(&x, &row, &row))?;
    report("gelu_grad", || gelu::map(&tracked, &row, &row)?.backward_with(&y))?;
    report("escape_time", || escape_time::map(&x, &y))?;
    report("softmax", || softmax::map(&x))?;
    report("narrow_softmax", || softmax::map(&narrow))?;
    report("rms_norm", || rms_norm::map(&x, &row, 1e-5))?;
    report("rms_norm_grad", || rms_norm::map(&tracked, &row, 1e-5)?.backward_with(&y))
}
