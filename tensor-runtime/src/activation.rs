//! Activations as element functions. Call them in a [`macro@crate::device_fn`], or anywhere else.
//!
//! They give what the methods of [`Tensor`](crate::Tensor) give, and their gradients are finite for any finite input.
//!
//! ```
//! use situ::activation::silu;
//! use situ::prelude::*;
//!
//! #[device_fn]
//! fn swiglu(gate: f32, up: f32) -> f32 {
//!     silu(gate) * up
//! }
//! let gate = Tensor::<Cpu>::from_slice(&[0.0, 100.0], [2])?;
//! assert_eq!(swiglu::map(&gate, 2.0)?.to_vec()?, [0.0, 200.0]);
//! # Ok::<(), situ::Error>(())
//! ```

use std::f32::consts::FRAC_1_SQRT_2;

use situ_kernels::builtin::activation;
use situ_macros::device_fn;

use crate::math::erf;

/// `1 / (1 + exp(-x))`.
#[device_fn]
pub fn sigmoid(x: f32) -> f32 {
    activation::sigmoid(x)
}

/// `x * sigmoid(x)`.
#[device_fn]
pub fn silu(x: f32) -> f32 {
    activation::silu(x)
}

/// The exact GELU, through `erf`.
#[device_fn]
pub fn gelu(x: f32) -> f32 {
    let half = 0.5 * x;
    half.mul_add(erf(x * FRAC_1_SQRT_2), half)
}

/// `ln(1 + exp(x))`.
#[device_fn]
pub fn softplus(x: f32) -> f32 {
    activation::softplus(x)
}
