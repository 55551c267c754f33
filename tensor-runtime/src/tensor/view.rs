//! Views.

use super::{Call, Tensor};
use crate::error::{AtCaller, Result, error};
use crate::{Device, Element};

/// # Views
///
/// These share the storage and take no time, and every operation accepts their results.
///
/// ```
/// use situ::prelude::*;
///
/// let x = Tensor::<Cpu, i32>::arange(6)?.reshape([2, 3])?;
/// assert_eq!(x.narrow(1, 1, 2)?.transpose(0, 1)?.to_vec()?, [1, 4, 2, 5]);
/// # Ok::<(), situ::Error>(())
/// ```
impl<D: Device, E: Element> Tensor<D, E> {
    /// The same elements in the same order, under another shape. It copies only if strides cannot express that.
    ///
    /// One size may be [`INFER`](crate::INFER): `x.reshape([batch, INFER])`.
    #[track_caller]
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Call::start("reshape").returns(self.raw().reshape_inferring(shape.as_ref()))
    }

    /// Merges the axes from `first` to `last`, both included.
    #[track_caller]
    pub fn flatten(&self, first: isize, last: isize) -> Result<Self> {
        Call::start("flatten").returns(self.raw().flatten(first, last))
    }

    /// Swaps two axes.
    #[track_caller]
    pub fn transpose(&self, a: isize, b: isize) -> Result<Self> {
        Call::start("transpose").returns(self.raw().transpose(a, b))
    }

    /// Axis `i` of the result is axis `axes[i]` of this tensor.
    #[track_caller]
    pub fn permute(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        Call::start("permute").returns(self.raw().permute(axes.as_ref()))
    }

    /// `len` indices of an axis, from `start`.
    #[track_caller]
    pub fn narrow(&self, axis: isize, start: usize, len: usize) -> Result<Self> {
        Call::start("narrow").returns(self.raw().narrow(axis, start, len))
    }

    /// Drops an axis of size 1. As in PyTorch, an axis of another size stays.
    #[track_caller]
    pub fn squeeze(&self, axis: isize) -> Result<Self> {
        Call::start("squeeze").returns(self.raw().squeeze(axis))
    }

    /// Adds an axis of size 1, which becomes axis `axis` of the result.
    #[track_caller]
    pub fn unsqueeze(&self, axis: isize) -> Result<Self> {
        Call::start("unsqueeze").returns(self.raw().unsqueeze(axis))
    }

    /// Repeats axes of size 1, and adds leading axes, to reach `shape`.
    #[track_caller]
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Call::start("broadcast_to").returns(self.raw().broadcast_to(shape.as_ref()))
    }

    /// Splits an axis into parts of its size divided by `count`, rounded up. As in PyTorch, the last part may be
    /// smaller, and there may be fewer than `count`.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `count` is 0.
    #[track_caller]
    pub fn chunk(&self, count: usize, axis: isize) -> Result<Vec<Self>> {
        let _call = Call::start("chunk");
        Ok(self.raw().chunk(count, axis).at_caller()?.into_iter().map(Self::new).collect())
    }

    /// [`chunk`](Self::chunk) into exactly `N` parts: `let [q, k, v] = x.chunks(-1)?;`.
    #[track_caller]
    pub fn chunks<const N: usize>(&self, axis: isize) -> Result<[Self; N]> {
        let shape = self.shape();
        let fewer = |parts: Vec<_>| {
            error!(Shape, "chunks: axis {axis} of {shape:?} splits into {} parts, not {N}", parts.len())
        };
        self.chunk(N, axis)?.try_into().map_err(fewer).at_caller()
    }

    /// Splits an axis into parts of these `sizes`, which must add up to it.
    #[track_caller]
    pub fn split(&self, sizes: impl AsRef<[usize]>, axis: isize) -> Result<Vec<Self>> {
        let _call = Call::start("split");
        Ok(self.raw().split(sizes.as_ref(), axis).at_caller()?.into_iter().map(Self::new).collect())
    }

    /// A tensor for each index of an axis, without that axis. It undoes [`stack`](Self::stack).
    #[track_caller]
    pub fn unbind(&self, axis: isize) -> Result<Vec<Self>> {
        let _call = Call::start("unbind");
        Ok(self.raw().unbind(axis).at_caller()?.into_iter().map(Self::new).collect())
    }
}
