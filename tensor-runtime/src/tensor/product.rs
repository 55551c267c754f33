//! Products along an axis.

use super::{Call, Tensor};
use crate::error::Result;
use crate::raw::args;
use crate::{Device, Element, Numeric};

/// # Products along an axis
///
/// Floats are multiplied in `f64`, and integers wrap. The gradients are right where a factor is 0, too.
impl<D: Device, E: Element> Tensor<D, E> {
    /// The product along an axis, which is dropped. That of no elements is 1.
    #[track_caller]
    pub fn prod(&self, axis: isize) -> Result<Self>
    where
        E: Numeric,
    {
        let x = &*self.raw();
        Call::start("prod").computes(&args![x], x.prod(axis))
    }

    /// The running products along an axis, which stays.
    #[track_caller]
    pub fn cumprod(&self, axis: isize) -> Result<Self>
    where
        E: Numeric,
    {
        let x = &*self.raw();
        Call::start("cumprod").computes(&args![x], x.cumprod(axis))
    }
}
