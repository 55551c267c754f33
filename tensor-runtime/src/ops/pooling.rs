//! The maximum or the mean of each window of an image.

use situ_kernels::{DType, Dims, Reducer, Window};

use super::Sliding;
use crate::autograd::Derivation;
use crate::error::{Result, ensure};
use crate::raw::{Raw, spliced};

impl Raw {
    /// The windows, and the shape of the result.
    fn pooling(&self, operation: &str, size: [usize; 2], sliding: Sliding) -> Result<(Window, Dims)> {
        let (window, padding) = (sliding.over(operation, self.shape(), size)?, sliding.padding);
        // Otherwise a window could lie wholly in the padding.
        let is_narrow = padding[0] <= size[0] / 2 && padding[1] <= size[1] / 2;
        ensure!(
            is_narrow,
            InvalidArgument,
            "{operation}: the padding {padding:?} may be at most half of the size {size:?}"
        );
        Ok((window, spliced(self.shape(), self.rank() - 2..self.rank(), &window.output)))
    }

    pub(crate) fn max_pool2d(&self, size: [usize; 2], sliding: Sliding) -> Result<Self> {
        let (window, shape) = self.pooling("max_pool2d", size, sliding)?;
        let (images, count, own) =
            (self.detach().contiguous()?, self.len() / window.pixels(), Dims::from_slice(self.shape()));
        let mut pixels = Self::unset(self.place(), &[count, window.positions()], DType::I64)?;
        let values = self.filled(&shape, self.dtype(), |to| {
            self.backend().max_pool(images.view(), &window, to, pixels.dense())
        })?;
        let rule = move |upstream: &Self, [pixels]: [&Self; 1]| {
            upstream
                .reshape(pixels.shape())?
                .scattered(&[count, window.pixels()], 1, pixels, true)?
                .reshape(&own)
        };
        Ok(Derivation::new().needing(self, [&pixels], rule).of(values))
    }

    /// As in PyTorch, the padding counts as zeros.
    pub(crate) fn avg_pool2d(&self, size: [usize; 2], sliding: Sliding) -> Result<Self> {
        let (window, shape) = self.pooling("avg_pool2d", size, sliding)?;
        self.unfold(window)?.reduce("avg_pool2d", Reducer::Mean, 1)?.reshape(&shape)
    }
}
