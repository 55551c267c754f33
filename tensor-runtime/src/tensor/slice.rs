//! Parts of a tensor that are named by ranges and indices.

use super::{Call, State, Tensor};
use crate::error::{AtCaller, Result};
use crate::ops::Slice;
use crate::{Device, Element, Of, On};

/// # Slices
///
/// [`s!`](crate::s) says what to take of each axis.
///
/// ```
/// use situ::prelude::*;
/// use situ::s;
///
/// let mut x = Tensor::<Cpu, i32>::zeros([3, 3])?;
/// x.slice_assign(s![1.., ..;2], 7)?;
/// assert_eq!(x.slice(s![-1])?.to_vec()?, [7, 0, 7]);
/// # Ok::<(), situ::Error>(())
/// ```
impl<D: Device, E: Element> Tensor<D, E> {
    /// A view of a part. A range that ends before it starts is empty, but unlike in PyTorch none may pass its axis.
    ///
    /// # Errors
    /// [`IndexOutOfRange`](crate::ErrorKind::IndexOutOfRange) for a single index outside its axis, and
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a step that is not positive.
    #[track_caller]
    pub fn slice(&self, slices: impl AsRef<[Slice]>) -> Result<Self> {
        Call::start("slice").returns(self.raw().slice(slices.as_ref()))
    }

    /// Overwrites a [`slice`](Self::slice) with `values`, which broadcast to it. The gradient of that part goes to them.
    ///
    /// It works in place, unless the storage is shared. Clones and views keep their values, and after an error so does `self`.
    #[track_caller]
    pub fn slice_assign(&mut self, slices: impl AsRef<[Slice]>, values: impl On<D> + Of<E>) -> Result<()> {
        let (values, _call) = (values.operand()?, Call::start("slice_assign"));
        match &mut self.state {
            State::Value(raw) => raw.slice_assign(slices.as_ref(), values.stored_as(E::DTYPE)).at_caller(),
            State::Live(_) => unreachable!("a `Param` lends its tensor only as `&Tensor`"),
        }
    }

    /// A view of a diagonal of each matrix in the last two axes, which become one. 0 is the main diagonal, and 1 the one above it.
    #[track_caller]
    pub fn diagonal(&self, offset: isize) -> Result<Self> {
        Call::start("diagonal").returns(self.raw().diagonal(offset))
    }
}
