//! Layers. Their weights are laid out and initialised as in PyTorch.
//!
//! Activations, pooling, attention and losses have no parameters, and are methods of [`Tensor`].
//!
//! ```
//! use situ::prelude::*;
//!
//! let (conv, head) = (nn::Conv2d::<Auto>::new(1, 4, 3)?, nn::Linear::new(4 * 3 * 3, 10)?);
//! let images = Tensor::<Auto>::rand([2, 1, 8, 8])?;
//! let features = conv.forward(&images)?.relu()?.max_pool2d(2)?.flatten(1, -1)?;
//! assert_eq!(head.forward(features)?.shape(), [2, 10]);
//! # Ok::<(), situ::Error>(())
//! ```

mod batch_norm;
mod conv2d;
mod dropout;
mod embedding;
mod layer_norm;
mod linear;
mod mode;

use situ_kernels::DType;

pub use self::batch_norm::BatchNorm2d;
pub use self::conv2d::Conv2d;
pub use self::dropout::Dropout;
pub use self::embedding::Embedding;
pub use self::layer_norm::LayerNorm;
pub use self::linear::Linear;
pub use self::mode::Mode;
use crate::error::ensure;
use crate::raw::{Binary, Raw};
use crate::{Device, Float, Param, Result, Tensor};

/// A parameter that is uniform within ±1/√`fan_in`.
#[track_caller]
fn uniform<D: Device, E: Float>(shape: &[usize], fan_in: usize) -> Result<Param<D, E>> {
    let bound = if fan_in == 0 { 0.0 } else { (fan_in as f64).sqrt().recip() };
    // Drawn as `f32`, so that one seed gives the same model in every float type.
    let drawn = Tensor::<D>::rand(shape)?;
    Tensor::wrap(centred(&drawn.raw(), bound, E::DTYPE)).map(Param::new)
}

/// From `0..1` to `-bound..bound`. It is not generic, so that users' crates do not compile it.
fn centred(drawn: &Raw, bound: f64, dtype: DType) -> Result<Raw> {
    drawn.binary(Binary::Sub, 0.5)?.binary(Binary::Mul, 2.0 * bound)?.cast(dtype)
}

fn check_eps(layer: &str, eps: f64) -> Result<()> {
    ensure!(eps >= 0.0, InvalidArgument, "{layer}: eps must not be negative, but is {eps}");
    Ok(())
}
