//! Ids, weights and values that follow from positions. A device computes them itself, so nothing is transferred.

use situ_macros::device_fn;

/// The position of an axis that the border at `position` mirrors, at most `last` from either end.
#[device_fn(builtin, interpreted)]
pub fn reflected(position: i64, last: i64) -> i64 {
    last - (last - position.abs()).abs()
}

#[device_fn(builtin, interpreted)]
pub fn replicated(position: i64, last: i64) -> i64 {
    position.clamp(0, last)
}

#[device_fn(builtin, interpreted)]
pub fn wrapped(position: i64, last: i64) -> i64 {
    position.rem_euclid(last + 1)
}

/// Each half counts from its own end, so both ends are exact.
#[device_fn(builtin, no_gradient)]
pub fn linspace(position: f32, last: f32, start: f32, end: f32, step: f32) -> f32 {
    if position + position <= last { start + step * position } else { end - step * (last - position) }
}

/// The pixel in which that at `position` starts, if it is `scale` times as wide.
#[device_fn(builtin, interpreted)]
pub fn nearest_pixel(position: f32, scale: f32, last: i64) -> i64 {
    ((position * scale) as i64).min(last)
}

/// Pixel number `tap` of the two around the centre of that at `position`, and its weight.
#[device_fn(builtin, interpreted, no_gradient)]
pub fn linear_tap(position: f32, tap: i64, scale: f32, last: i64) -> (i64, f32) {
    let centre = (scale * (position + 0.5) - 0.5).max(0.0);
    let part = centre - centre.floor();
    ((centre as i64 + tap).min(last), if tap == 0 { 1.0 - part } else { part })
}

/// The same for the four taps of Keys' cubic convolution.
#[device_fn(builtin, interpreted, no_gradient)]
pub fn cubic_tap(position: f32, tap: i64, scale: f32, last: i64) -> (i64, f32) {
    /// The slope of the filter at a distance of 1, as in PyTorch and OpenCV.
    const A: f32 = -0.75;
    let centre = scale * (position + 0.5) - 0.5;
    let distance = (centre - centre.floor() - (tap - 1) as f32).abs();
    let weight = if distance <= 1.0 {
        ((A + 2.0) * distance - (A + 3.0)) * distance * distance + 1.0
    } else {
        A * (distance - 1.0) * (distance - 2.0) * (distance - 2.0)
    };
    ((centre.floor() as i64 + tap - 1).clamp(0, last), weight)
}

/// A step of a binary search: `position` moves on if the `entry` there comes before `value`. NaN comes last.
#[device_fn(builtin, interpreted)]
pub fn search_floats(position: i64, step: i64, entry: f32, value: f32) -> i64 {
    if entry >= value || entry.is_nan() { position } else { position + step }
}

#[device_fn(builtin, interpreted)]
pub fn search_integers(position: i64, step: i64, entry: i64, value: i64) -> i64 {
    if entry >= value { position } else { position + step }
}
