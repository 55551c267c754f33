//! Every operation, with its checks and its gradient, compiled once. A family has a file here and one in `tensor`.

mod attention;
mod batch_norm;
mod cast;
mod convolution;
mod elementwise;
mod index;
mod join;
mod loss;
mod make;
mod matmul;
mod normalize;
mod pooling;
mod random;
mod reduce;
mod sampling;
mod sort;
mod transfer;
mod view;
mod window;

pub(crate) use self::attention::Attending;
pub(crate) use self::batch_norm::BatchNorm;
pub(crate) use self::elementwise::{Binary, Comparison, binary, compare, select};
pub use self::loss::Reduction;
pub(crate) use self::loss::{CrossEntropy, PairLoss};
pub(crate) use self::random::{Generator, check_dropout, with_generator};
pub use self::random::{manual_seed, random_state, set_random_state};
pub(crate) use self::transfer::Moving;
pub(crate) use self::window::Sliding;
