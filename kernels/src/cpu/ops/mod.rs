//! The kernels that are written by hand.

pub(super) mod attention;
pub(super) mod blend;
pub(super) mod border;
pub(super) mod channel_sums;
pub(super) mod convolution;
pub(super) mod copy;
pub(super) mod cumprod;
pub(super) mod cumsum;
pub(super) mod index;
pub(super) mod interleave;
pub(super) mod matmul;
pub(super) mod pooling;
pub(super) mod reduce;
pub(super) mod sort;
pub(super) mod transpose;
pub(super) mod triangle;
pub(super) mod window;
