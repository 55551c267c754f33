//! Copies in another type or order.

use super::{Call, Tensor};
use crate::error::Result;
use crate::{Device, Element};

/// # Converting
impl<D: Device, E: Element> Tensor<D, E> {
    /// The same values as `T`. Gradients flow between float types.
    ///
    /// Floats round to nearest. A float becomes an integer by truncation, saturating at the type's ends, and NaN
    /// becomes its minimum. Integers wrap. Anything but zero is `true`.
    #[track_caller]
    pub fn cast<T: Element>(&self) -> Result<Tensor<D, T>> {
        Call::start("cast").returns(self.raw().cast(T::DTYPE))
    }

    /// The same values in row-major order. It copies only if they are not already.
    #[track_caller]
    pub fn contiguous(&self) -> Result<Self> {
        Call::start("contiguous").returns(self.raw().contiguous())
    }
}
