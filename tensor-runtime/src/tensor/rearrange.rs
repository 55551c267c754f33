//! Copies of the same elements in another order, or several times over.

use super::{Call, Tensor};
use crate::error::Result;
use crate::{Device, Element};

/// # Rearranging
///
/// ```
/// use situ::prelude::*;
///
/// let x = Tensor::<Cpu, i32>::arange(3)?;
/// assert_eq!((x.flip(0)?.to_vec()?, x.roll(1, 0)?.to_vec()?), (vec![2, 1, 0], vec![2, 0, 1]));
/// assert_eq!(x.tile([2])?.to_vec()?, [0, 1, 2, 0, 1, 2]);
/// assert_eq!(x.repeat_interleave(2, 0)?.to_vec()?, [0, 0, 1, 1, 2, 2]);
/// # Ok::<(), situ::Error>(())
/// ```
impl<D: Device, E: Element> Tensor<D, E> {
    /// Reverses an axis.
    #[track_caller]
    pub fn flip(&self, axis: isize) -> Result<Self> {
        Call::start("flip").returns(self.raw().flip(axis))
    }

    /// Moves each element `shift` places up an axis. What passes one end comes back at the other.
    #[track_caller]
    pub fn roll(&self, shift: isize, axis: isize) -> Result<Self> {
        Call::start("roll").returns(self.raw().roll(shift, axis))
    }

    /// Repeats the whole tensor `counts` times along the last axes. More counts than axes add leading ones.
    #[track_caller]
    pub fn tile(&self, counts: impl AsRef<[usize]>) -> Result<Self> {
        Call::start("tile").returns(self.raw().tile(counts.as_ref()))
    }

    /// Repeats each index of an axis `count` times in a row.
    #[track_caller]
    pub fn repeat_interleave(&self, count: usize, axis: isize) -> Result<Self> {
        Call::start("repeat_interleave").returns(self.raw().repeat_interleave(count, axis))
    }
}
