//! Group norm's backward pass, where it differs from batch norm's: the channels of a group have their own weights.

use situ_macros::device_fn;

/// From the gradients that one example gives the weights and biases of a group: the `shift` and `tilt` of
/// `group_norm_backward`.
#[device_fn(builtin, no_gradient, interpreted)]
pub fn group_slopes(of_weight: Row, of_bias: Row, factor: Row, inverse: f32, count: f32) -> (f32, f32) {
    ((of_bias * factor).sum() / count, (of_weight * factor).sum() * inverse / count)
}

#[device_fn(builtin, no_gradient)]
pub fn group_norm_backward(x: f32, upstream: f32, mean: f32, factor: f32, shift: f32, tilt: f32) -> f32 {
    factor * upstream - shift - (x - mean) * tilt
}

#[device_fn(builtin, no_gradient)]
pub fn group_norm_backward_of_plane(
    x: Row,
    upstream: Row,
    mean: f32,
    factor: f32,
    shift: f32,
    tilt: f32,
) -> Row {
    group_norm_backward(x, upstream, mean, factor, shift, tilt)
}
