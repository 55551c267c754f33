//! Optimizer updates, each one pass that writes in place. The formulas are PyTorch's.

use situ_macros::device_fn;

#[device_fn(builtin, no_gradient)]
pub fn sgd(weight: f32, gradient: f32, rate: f32, decay: f32) -> f32 {
    weight - rate * (gradient + decay * weight)
}

/// Returns the weight and the velocity.
#[device_fn(builtin, no_gradient)]
pub fn sgd_with_momentum(
    weight: f32,
    velocity: f32,
    gradient: f32,
    rate: f32,
    decay: f32,
    momentum: f32,
    nesterov: bool,
) -> (f32, f32) {
    let gradient = gradient + decay * weight;
    let velocity = momentum * velocity + gradient;
    (weight - rate * if nesterov { gradient + momentum * velocity } else { velocity }, velocity)
}

/// Returns the weight and both moments. The host folds the bias corrections into `step` and `correction`.
#[device_fn(builtin, no_gradient)]
pub fn adamw(
    weight: f32,
    mean: f32,
    square: f32,
    gradient: f32,
    retained: f32,
    mean_rate: f32,
    square_rate: f32,
    step: f32,
    correction: f32,
    eps: f32,
) -> (f32, f32, f32) {
    let mean = flush(mean + mean_rate * (gradient - mean));
    let square = flush(square + square_rate * (gradient * gradient - square));
    (weight * retained - step * mean / (square.sqrt() * correction + eps), mean, square)
}

/// Returns the weight and the mean gradient. `direction` was made from the same mean, and orthogonalised.
#[device_fn(builtin, no_gradient)]
pub fn muon(
    weight: f32,
    mean: f32,
    gradient: f32,
    direction: f32,
    retained: f32,
    mean_rate: f32,
    step: f32,
) -> (f32, f32) {
    (weight * retained - step * direction, flush(mean + mean_rate * (gradient - mean)))
}

/// The moments of a weight that gets no gradient decay for ever, and subnormal numbers are very slow.
#[device_fn(builtin, callee)]
fn flush(moment: f32) -> f32 {
    if moment.abs() < f32::MIN_POSITIVE { 0.0 } else { moment }
}

/// The factor that brings a gradient, whose squares sum to `squares`, down to the norm `max`.
#[device_fn(builtin, no_gradient)]
pub fn clip_factor(squares: f32, max: f32) -> f32 {
    (max / (squares.sqrt() + 1e-6)).minimum(1.0)
}
