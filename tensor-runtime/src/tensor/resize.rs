//! Images at another size.

use super::{Call, Tensor};
use crate::error::Result;
use crate::ops::Resize;
use crate::raw::args;
use crate::{Device, Element};

/// # Resizing
impl<D: Device, E: Element> Tensor<D, E> {
    /// The images in the last two axes at `[height, width]`, as PyTorch's `interpolate` makes them without
    /// `align_corners` and without `antialias`. Blends of integers are rounded, and saturate.
    ///
    /// ```
    /// use situ::Resize;
    /// use situ::prelude::*;
    ///
    /// let x = Tensor::<Cpu>::from_slice(&[0.0, 4.0], [1, 2])?;
    /// assert_eq!(x.resize([1, 4], Resize::Nearest)?.to_vec()?, [0.0, 0.0, 4.0, 4.0]);
    /// assert_eq!(x.resize([1, 4], Resize::Bilinear)?.to_vec()?, [0.0, 1.0, 3.0, 4.0]);
    /// # Ok::<(), situ::Error>(())
    /// ```
    #[track_caller]
    pub fn resize(&self, size: [usize; 2], mode: Resize) -> Result<Self> {
        let x = &*self.raw();
        Call::start("resize").computes(&args![x], x.resize(size, mode))
    }
}
