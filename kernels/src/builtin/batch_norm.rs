//! Batch norm, apart from its sums over each channel. Those come in parts, as the rows of the functions here.

use situ_macros::device_fn;

/// From the sums of a channel's distances from `centre` and of their squares: its mean, the inverse of its deviation,
/// the factor of its elements, and the next running mean and variance.
#[device_fn(builtin, no_gradient, interpreted)]
pub fn batch_statistics(
    distances: Row,
    squares: Row,
    centre: f32,
    count: f32,
    weight: f32,
    eps: f32,
    momentum: f32,
    running_mean: f32,
    running_variance: f32,
) -> (f32, f32, f32, f32, f32) {
    let shift = distances.sum() / count;
    let variance = (squares.sum() / count - shift * shift).maximum(0.0);
    let inverse = (variance + eps).sqrt().recip();
    let next_mean = (1.0 - momentum) * running_mean + momentum * (centre + shift);
    let next_variance = (1.0 - momentum) * running_variance + momentum * variance * count / (count - 1.0);
    (centre + shift, inverse, weight * inverse, next_mean, next_variance)
}

#[device_fn(builtin, no_gradient)]
pub fn batch_norm(x: f32, mean: f32, factor: f32, bias: f32) -> f32 {
    (x - mean) * factor + bias
}

/// From the sums of a channel's upstream gradient and of its products with the distances from the mean: the gradients
/// of the weight and the bias, and the `shift` and `tilt` of `batch_norm_backward`.
#[device_fn(builtin, no_gradient, interpreted)]
pub fn batch_slopes(upstream: Row, products: Row, inverse: f32, count: f32) -> (f32, f32, f32, f32) {
    let (of_bias, of_weight) = (upstream.sum(), products.sum() * inverse);
    (of_weight, of_bias, of_bias / count, of_weight * inverse / count)
}

#[device_fn(builtin, no_gradient)]
pub fn batch_norm_backward(x: f32, upstream: f32, mean: f32, factor: f32, shift: f32, tilt: f32) -> f32 {
    factor * (upstream - shift - (x - mean) * tilt)
}
