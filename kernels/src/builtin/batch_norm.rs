//! Batch norm, apart from its sums over each channel. A GPU gives those in parts, as rows.

use situ_macros::device_fn;

/// From the sums of a channel's distances from `centre` and of their squares: its mean, the inverse of its deviation,
/// the factor of its elements, and the next running mean and variance.
#[device_fn(builtin, no_gradient, interpreted)]
pub fn statistics(
    distances: f32,
    squares: f32,
    centre: f32,
    count: f32,
    weight: f32,
    eps: f32,
    momentum: f32,
    running_mean: f32,
    running_variance: f32,
) -> (f32, f32, f32, f32, f32) {
    let shift = distances / count;
    let variance = (squares / count - shift * shift).maximum(0.0);
    let inverse = (variance + eps).sqrt().recip();
    let next_mean = (1.0 - momentum) * running_mean + momentum * (centre + shift);
    let next_variance = (1.0 - momentum) * running_variance + momentum * variance * count / (count - 1.0);
    (centre + shift, inverse, weight * inverse, next_mean, next_variance)
}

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
    statistics(
        distances.sum(),
        squares.sum(),
        centre,
        count,
        weight,
        eps,
        momentum,
        running_mean,
        running_variance,
    )
}

#[device_fn(builtin, no_gradient)]
pub fn batch_norm(x: f32, mean: f32, factor: f32, bias: f32) -> f32 {
    (x - mean) * factor + bias
}

/// The same for a plane of pixels, whose numbers the processor then keeps in registers.
#[device_fn(builtin, no_gradient)]
pub fn batch_norm_of_plane(x: Row, mean: f32, factor: f32, bias: f32) -> Row {
    batch_norm(x, mean, factor, bias)
}

/// From the sums of a channel's upstream gradient and of its products with the distances from the mean: the gradients
/// of the weight and the bias, and the `shift` and `tilt` of `batch_norm_backward`.
#[device_fn(builtin, no_gradient, interpreted)]
pub fn slopes(upstream: f32, products: f32, inverse: f32, count: f32) -> (f32, f32, f32, f32) {
    let of_weight = products * inverse;
    (of_weight, upstream, upstream / count, of_weight * inverse / count)
}

#[device_fn(builtin, no_gradient, interpreted)]
pub fn batch_slopes(upstream: Row, products: Row, inverse: f32, count: f32) -> (f32, f32, f32, f32) {
    slopes(upstream.sum(), products.sum(), inverse, count)
}

#[device_fn(builtin, no_gradient)]
pub fn batch_norm_backward(x: f32, upstream: f32, mean: f32, factor: f32, shift: f32, tilt: f32) -> f32 {
    factor * (upstream - shift - (x - mean) * tilt)
}

#[device_fn(builtin, no_gradient)]
pub fn batch_norm_backward_of_plane(
    x: Row,
    upstream: Row,
    mean: f32,
    factor: f32,
    shift: f32,
    tilt: f32,
) -> Row {
    batch_norm_backward(x, upstream, mean, factor, shift, tilt)
}
