//! Normalisations along a row.

use situ_macros::device_fn;

// Subtracting the maximum changes nothing but the rounding, so its gradient is not computed.

#[device_fn(builtin, costly)]
pub fn softmax(x: Row) -> Row {
    let powers = (x - x.max().detach()).exp();
    powers * powers.sum().recip()
}

#[device_fn(builtin, costly)]
pub fn log_softmax(x: Row) -> Row {
    let shifted = x - x.max().detach();
    shifted - shifted.exp().sum().ln()
}

/// The softmax of the scores that may be seen: those that `allowed` marks, up to `lead` past the query.
/// A row in which none may, or all are -∞, is all zeros.
#[device_fn(builtin, no_gradient)]
pub fn attention_weights(scores: Row, scale: f32, bias: Row, allowed: Row, query: f32, lead: f32) -> Row {
    let is_seen = (allowed != 0.0) & (scores.position() <= query + lead);
    let scaled = is_seen.select(scores * scale + bias, f32::NEG_INFINITY);
    let largest = scaled.max().detach();
    let powers = (scaled - (largest == f32::NEG_INFINITY).select(0.0, largest)).exp();
    let total = powers.sum();
    powers * (total == 0.0).select(0.0, total.recip())
}

/// From the `gradients` of the results of `attention_weights` to those of its scores.
#[device_fn(builtin, no_gradient)]
pub fn attention_slopes(weights: Row, gradients: Row, scale: f32) -> Row {
    weights * scale * (gradients - (weights * gradients).sum())
}

#[device_fn(builtin)]
pub fn layer_norm(x: Row, weight: Row, bias: Row, eps: f32) -> Row {
    let centred = x - x.mean();
    // A sum is quicker than a mean, and nothing magnifies its rounding here.
    let variance = (centred * centred).sum() / x.len() as f32;
    centred * (variance + eps.detach()).sqrt().recip() * weight + bias
}

#[device_fn(builtin)]
pub fn rms_norm(x: Row, weight: Row, eps: f32) -> Row {
    x * ((x * x).sum() / x.len() as f32 + eps.detach()).sqrt().recip() * weight
}

/// The sum of squared distances from the mean, over `divisor`.
#[device_fn(builtin)]
pub fn variance(x: Row, divisor: f32) -> f32 {
    let centred = x - x.mean();
    (centred * centred).sum() / divisor.detach()
}

#[device_fn(builtin)]
pub fn sum_of_squares(x: Row) -> f32 {
    (x * x).sum()
}

#[device_fn(builtin)]
pub fn logsumexp(x: Row) -> f32 {
    let shift = finite_or_zero(x.max().detach());
    (x - shift).exp().sum().ln() + shift
}

#[device_fn(builtin, callee)]
fn finite_or_zero(x: f32) -> f32 {
    if x.is_finite() { x } else { 0.0 }
}
