//! Matrix products.

use super::{Call, Tensor};
use crate::error::{AtCaller, Result};
use crate::raw::args;
use crate::{Device, Element, Numeric, Of, On};

/// # Matrix products
impl<D: Device, E: Element> Tensor<D, E> {
    /// The matrix product over the last two axes. Leading axes broadcast.
    ///
    /// A vector counts as a row on the left and as a column on the right, and its axis is dropped again.
    #[track_caller]
    pub fn matmul(&self, other: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Numeric,
    {
        let (x, other) = (&*self.raw(), &*Self::raw_operand(&other).at_caller()?);
        Call::start("matmul").computes(&args![x, other], x.matmul(other))
    }
}
