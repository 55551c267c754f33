//! Borders around the last axes.

use super::{Call, Tensor};
use crate::error::Result;
use crate::ops::Pad;
use crate::{Device, Element, On};

/// # Padding
impl<D: Device, E: Element> Tensor<D, E> {
    /// Adds borders of `(before, after)` to as many last axes as there are `widths`, in the order of the axes.
    /// PyTorch lists the last axis first.
    ///
    /// ```
    /// use situ::Pad;
    /// use situ::prelude::*;
    ///
    /// let x = Tensor::<Cpu, i32>::from_slice(&[1, 2, 3], [1, 3])?;
    /// assert_eq!(x.pad([(2, 1)], Pad::Reflect)?.to_vec()?, [3, 2, 1, 2, 3, 2]);
    /// assert_eq!(x.pad([(1, 0), (0, 2)], Pad::Constant(0.0))?.shape(), [2, 5]);
    /// # Ok::<(), situ::Error>(())
    /// ```
    #[track_caller]
    pub fn pad(&self, widths: impl AsRef<[(usize, usize)]>, mode: Pad) -> Result<Self> {
        let constant = if let Pad::Constant(number) = mode { number } else { 0.0 };
        let constant = On::<D>::operand(&constant)?;
        Call::start("pad").returns(self.raw().pad(widths.as_ref(), mode, constant.stored_as(E::DTYPE)))
    }
}
