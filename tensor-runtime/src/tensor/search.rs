//! Finding positions: of values in sorted rows, and of the elements that are set.

use super::{Call, Tensor};
use crate::error::{AtCaller, Result};
use crate::{Device, Element, Numeric, Of, On};

/// # Searching
///
/// The size of a result of `nonzero` or `masked_select` depends on the values. On any device but [`Cpu`](crate::Cpu),
/// reading it is a transfer of 8 bytes, which waits for the work that is queued. [`select`](Self::select) needs none.
///
/// ```
/// use situ::prelude::*;
///
/// let x = Tensor::<Cpu, i32>::from_slice(&[0, 5, 5, 9], [4])?;
/// assert_eq!(x.searchsorted(Tensor::from_slice(&[5, 6, 10], [3]))?.to_vec()?, [1, 3, 4]);
/// assert_eq!(x.reshape([2, 2])?.nonzero()?.to_vec()?, [0, 1, 1, 0, 1, 1]);
/// assert_eq!(x.masked_select(x.ne(5))?.to_vec()?, [0, 9]);
/// # Ok::<(), situ::Error>(())
/// ```
impl<D: Device, E: Element> Tensor<D, E> {
    /// For each of `values`, the first place where it could be inserted into this ascending row. NaN comes last.
    ///
    /// With one row, `values` may have any shape. With several, along the last axis, the other axes must agree.
    /// If a row is not sorted, the places are still within `0..=len`.
    #[track_caller]
    pub fn searchsorted(&self, values: impl On<D> + Of<E>) -> Result<Tensor<D, i64>>
    where
        E: Numeric,
    {
        Call::start("searchsorted").returns(self.raw().searchsorted(values.operand()?.arg()))
    }

    /// The indices of each element that is not zero or `false`, as `[count, rank]`, in row-major order.
    ///
    /// # Errors
    /// [`Transfer`](crate::ErrorKind::Transfer) inside a `#[device_fn(resident)]`.
    #[track_caller]
    pub fn nonzero(&self) -> Result<Tensor<D, i64>> {
        Call::start("nonzero").returns(self.raw().nonzero())
    }

    /// The elements where `mask` is `true`, along one axis, in row-major order. Both broadcast.
    ///
    /// # Errors
    /// [`Transfer`](crate::ErrorKind::Transfer) inside a `#[device_fn(resident)]`.
    #[track_caller]
    pub fn masked_select(&self, mask: impl On<D> + Of<bool>) -> Result<Self> {
        let mask = Tensor::<D, bool>::raw_operand(&mask).at_caller()?;
        Call::start("masked_select").returns(self.raw().masked_select(&mask))
    }
}
