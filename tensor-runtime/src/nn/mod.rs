//! Layers. Their weights are laid out and initialised as in PyTorch.
//!
//! Activations, pooling and losses have no parameters, and are methods of [`Tensor`](crate::Tensor).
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

mod attention;
mod batch_norm;
mod conv1d;
mod conv2d;
mod conv_transpose2d;
mod dropout;
mod embedding;
mod group_norm;
pub mod init;
mod layer_norm;
mod linear;
mod mode;
mod recurrent;
mod rms_norm;
mod stateless;

pub use self::attention::MultiheadAttention;
pub use self::batch_norm::{BatchNorm1d, BatchNorm2d};
pub use self::conv_transpose2d::ConvTranspose2d;
pub use self::conv1d::Conv1d;
pub use self::conv2d::Conv2d;
pub use self::dropout::Dropout;
pub use self::embedding::Embedding;
pub use self::group_norm::GroupNorm;
pub use self::layer_norm::LayerNorm;
pub use self::linear::Linear;
pub use self::mode::Mode;
pub use self::recurrent::{Gru, Lstm};
pub use self::rms_norm::RmsNorm;
pub use self::stateless::{Flatten, Gelu, Relu, Silu};
use crate::error::{Result, ensure};

fn check_eps(layer: &str, eps: f64) -> Result<()> {
    ensure!(eps >= 0.0, InvalidArgument, "{layer}: eps must not be negative, but is {eps}");
    Ok(())
}
