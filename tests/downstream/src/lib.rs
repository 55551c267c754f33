//! A library that knows situ as `tensors`, and exports what the macros make. None of it may raise a lint.
#![deny(warnings, missing_debug_implementations, unreachable_pub, clippy::pedantic)]

use tensors::prelude::*;

/// How many times `x` must be halved to fall below 1, and what is then left of it.
#[device_fn(inline)]
#[must_use]
pub fn halvings(mut x: f32) -> (i32, f32) {
    let mut count = 0;
    while x >= 1.0 {
        x /= 2.0;
        count += 1;
    }
    (count, x)
}

/// A layer with one weight.
#[derive(Debug, Module)]
pub struct Gain<D: Device> {
    /// What it multiplies by.
    pub factor: Param<D>,
}

/// Applies `gain` to `x`.
///
/// # Errors
/// If their shapes do not broadcast.
#[device_fn(resident)]
pub fn amplify<D: Device>(gain: &Gain<D>, x: &Tensor<D>) -> Result<Tensor<D>> {
    x * &gain.factor
}

/// The second difference along the last axis.
#[device_fn(edge = zero)]
#[must_use]
pub fn curvature(u: tensors::Near<1>) -> f32 {
    u[[-1]] - 2.0 * u[[0]] + u[[1]]
}

/// The square of each element, times `scale`.
///
/// # Errors
/// Unless there is a scale for each column.
#[device_fn(shapes(x = [.., columns], scale = [columns], return = [.., columns]))]
pub fn scaled_square<D: Device>(x: &Tensor<D>, scale: &Tensor<D>) -> Result<Tensor<D>> {
    tensors::fuse!(|x, scale| x * x * scale)
}
