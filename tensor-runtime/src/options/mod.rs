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
mod world;

pub use self::attention::AttentionOptions;
pub use self::layer::{
    BatchNorm1dOptions, BatchNorm2dOptions, DropoutOptions, EmbeddingOptions, GroupNormOptions, GruOptions,
    KaimingOptions, LayerNormOptions, LinearOptions, LstmOptions, MultiheadAttentionOptions, RmsNormOptions,
};
pub use self::loss::CrossEntropyOptions;
pub(crate) use self::optimizer::Common;
pub use self::optimizer::{AdamWOptions, LossScalerOptions, MuonOptions, SgdOptions};
pub use self::sampling::MultinomialOptions;
pub use self::window::{Conv1dOptions, Conv2dOptions, ConvTranspose2dOptions, Pool2dOptions};
pub use self::world::WorldOptions;
pub use crate::ops::Reduction;
