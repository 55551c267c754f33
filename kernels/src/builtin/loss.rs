//! Losses, before their mean is taken.

use situ_macros::device_fn;

use super::activation::sigmoid;

#[device_fn(builtin)]
pub fn squared_error(prediction: f32, target: f32) -> f32 {
    (prediction - target) * (prediction - target)
}

#[device_fn(builtin)]
pub fn absolute_error(prediction: f32, target: f32) -> f32 {
    (prediction - target).abs()
}

#[device_fn(builtin)]
pub fn huber(prediction: f32, target: f32, delta: f32) -> f32 {
    let (error, delta) = (prediction - target, delta.detach());
    // The square is of the error itself: that of its size would have no curvature at 0.
    if error.abs() <= delta { 0.5 * error * error } else { delta * (error.abs() - 0.5 * delta) }
}

/// A term of the Kullback-Leibler divergence. What never happens adds nothing, however unlikely it was held to be.
#[device_fn(builtin, interpreted)]
pub fn divergence(log_probability: f32, target: f32) -> f32 {
    if target == 0.0 { 0.0 } else { target * (target.ln() - log_probability) }
}

/// `-target * ln(sigmoid(logit)) - (1 - target) * ln(1 - sigmoid(logit))`, in a form that cannot overflow.
#[device_fn(builtin, gradient = bce_with_logits_slopes)]
pub fn bce_with_logits(logit: f32, target: f32) -> f32 {
    logit.maximum(0.0) - logit * target + (-logit.abs()).exp().ln_1p()
}

#[device_fn(builtin, callee)]
fn bce_with_logits_slopes(logit: f32, target: f32) -> (f32, f32) {
    (sigmoid(logit) - target, -logit)
}

/// `factor * x`, where a factor of 0 also removes an infinite `x`.
#[device_fn(builtin, callee)]
fn weigh(factor: f32, x: f32) -> f32 {
    if factor == 0.0 { 0.0 } else { factor * x }
}

/// The loss of one row of logits, and 1 if the row counts. Labels arrive as floats, which is exact here.
#[device_fn(builtin)]
pub fn cross_entropy(logits: Row, label: f32, ignored: f32) -> (f32, f32) {
    let counts = (label != ignored) as u8 as f32;
    let shifted = logits - logits.max().detach();
    let picked = (logits.position() == label).select(shifted, 0.0).sum();
    (weigh(counts.detach(), shifted.exp().sum().ln() - picked), counts)
}

/// The same with a weight for each class, and label smoothing. The second result is the label's weight.
#[device_fn(builtin)]
pub fn weighted_cross_entropy(
    logits: Row,
    label: f32,
    ignored: f32,
    weights: Row,
    smoothing: f32,
) -> (f32, f32) {
    let counts = (label != ignored) as u8 as f32;
    let shifted = logits - logits.max().detach();
    let losses = shifted.exp().sum().ln() - shifted;
    let is_label = logits.position() == label;
    let target = is_label.select(1.0 - smoothing, 0.0) + smoothing / logits.len() as f32;
    let loss = weigh(weigh(target, weights).detach(), losses).sum();
    (weigh(counts, loss), counts * is_label.select(weights, 0.0).detach().sum())
}

/// `total / count`, and 0 if nothing was counted.
#[device_fn(builtin)]
pub fn average(total: f32, count: f32) -> f32 {
    if count == 0.0 { 0.0 } else { total / count }
}
