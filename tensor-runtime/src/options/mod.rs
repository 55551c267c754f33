//! The rarer arguments of operations, layers and optimizers. The defaults are PyTorch's.
//!
//! ```
//! use situ::options::Conv2dOptions;
//! use situ::prelude::*;
//!
//! let (images, weight) = (Tensor::<Cpu>::rand([1, 3, 8, 8])?, Tensor::<Cpu>::rand([4, 3, 3, 3])?);
//! let features = images.conv2d_with(&weight, Conv2dOptions::new().stride(2).padding(1))?;
//! assert_eq!(features.shape(), [1, 4, 4, 4]);
//! # Ok::<(), situ::Error>(())
//! ```

mod attention;
mod layer;
mod loss;
mod optimizer;
mod sampling;
mod window;

pub use self::attention::AttentionOptions;
pub use self::layer::{
    BatchNorm2dOptions, DropoutOptions, EmbeddingOptions, LayerNormOptions, LinearOptions,
};
pub use self::loss::CrossEntropyOptions;
pub use self::optimizer::{AdamWOptions, LossScalerOptions, SgdOptions};
pub use self::sampling::MultinomialOptions;
pub use self::window::{Conv2dOptions, Pool2dOptions};
pub use crate::ops::Reduction;
