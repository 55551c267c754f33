//! Views, joins and writing.

use super::{State, Tensor};
use crate::error::{AtCaller, Result, error};
use crate::raw::Raw;
use crate::{Device, Element, Of, On};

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
    #[track_caller]
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::wrap(self.raw().reshape(shape.as_ref()))
    }

    /// Merges the axes from `first` to `last`, both included.
    #[track_caller]
    pub fn flatten(&self, first: isize, last: isize) -> Result<Self> {
        Self::wrap(self.raw().flatten(first, last))
    }

    /// Swaps two axes.
    #[track_caller]
    pub fn transpose(&self, a: isize, b: isize) -> Result<Self> {
        Self::wrap(self.raw().transpose(a, b))
    }

    /// Axis `i` of the result is axis `axes[i]` of this tensor.
    #[track_caller]
    pub fn permute(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        Self::wrap(self.raw().permute(axes.as_ref()))
    }

    /// `len` indices of an axis, from `start`.
    #[track_caller]
    pub fn narrow(&self, axis: isize, start: usize, len: usize) -> Result<Self> {
        Self::wrap(self.raw().narrow(axis, start, len))
    }

    /// Drops an axis of size 1. As in PyTorch, an axis of another size stays.
    #[track_caller]
    pub fn squeeze(&self, axis: isize) -> Result<Self> {
        Self::wrap(self.raw().squeeze(axis))
    }

    /// Adds an axis of size 1, which becomes axis `axis` of the result.
    #[track_caller]
    pub fn unsqueeze(&self, axis: isize) -> Result<Self> {
        Self::wrap(self.raw().unsqueeze(axis))
    }

    /// Repeats axes of size 1, and adds leading axes, to reach `shape`.
    #[track_caller]
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::wrap(self.raw().broadcast_to(shape.as_ref()))
    }

    /// Splits an axis into parts of its size divided by `count`, rounded up. As in PyTorch, the last part may be
    /// smaller, and there may be fewer than `count`.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `count` is 0.
    #[track_caller]
    pub fn chunk(&self, count: usize, axis: isize) -> Result<Vec<Self>> {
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

    /// The same values in row-major order. It copies only if they are not already.
    #[track_caller]
    pub fn contiguous(&self) -> Result<Self> {
        Self::wrap(self.raw().contiguous())
    }
}

/// # Joining and writing
impl<D: Device, E: Element> Tensor<D, E> {
    /// Joins tensors along an axis that they have. Their other sizes must agree.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if there are none.
    #[track_caller]
    pub fn concat(parts: &[&Self], axis: isize) -> Result<Self> {
        Self::join(parts, axis, Raw::concat)
    }

    /// Joins tensors of one shape along a new axis.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if there are none.
    #[track_caller]
    pub fn stack(parts: &[&Self], axis: isize) -> Result<Self> {
        Self::join(parts, axis, Raw::stack)
    }

    #[track_caller]
    fn join(parts: &[&Self], axis: isize, join: fn(&[&Raw], isize) -> Result<Raw>) -> Result<Self> {
        let parts: Vec<_> = parts.iter().map(|part| part.raw()).collect();
        Self::wrap(join(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>(), axis))
    }

    /// Overwrites a part of `axis`, from `start`, with `values`, whose other sizes must agree.
    ///
    /// This is for key-value caches. It works in place, unless the storage is shared or a gradient is being
    /// recorded. Clones and views keep their values, and after an error so does `self`.
    ///
    /// ```
    /// use situ::prelude::*;
    ///
    /// let mut cache = Tensor::<Cpu>::zeros([4])?;
    /// let before = cache.clone();
    /// cache.assign(0, 1, Tensor::ones([2]))?;
    /// assert_eq!((cache.to_vec()?, before.to_vec()?), (vec![0.0, 1.0, 1.0, 0.0], vec![0.0; 4]));
    /// # Ok::<(), situ::Error>(())
    /// ```
    #[track_caller]
    pub fn assign(&mut self, axis: isize, start: usize, values: impl On<D> + Of<E>) -> Result<()> {
        let values = Self::raw_operand(&values).at_caller()?;
        match &mut self.state {
            State::Value(raw) => raw.assign(axis, start, &values).at_caller(),
            State::Live(_) => unreachable!("a `Param` lends its tensor only as `&Tensor`"),
        }
    }
}
