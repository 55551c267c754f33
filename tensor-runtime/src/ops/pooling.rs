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
        if self.is_empty() {
            return self.reshape(&shape);
        }
        let [values, pixels] =
            self.backend().max_pool(self.view(), &window)?.map(|result| Self::owning(self.place(), result));
        let rule =
            move |upstream: &Self, [pixels]: [&Self; 1], stored| upstream.unpooled(pixels, window, stored);
        Ok(Derivation::new().storing(self, [&pixels], rule).of(values.typed(self.dtype())))
    }

    /// Images in which each of `pixels` has the sum of its elements of this tensor.
    fn unpooled(&self, pixels: &Self, window: Window, stored: DType) -> Result<Self> {
        if !self.is_tracked()
            && let Some(images) =
                self.backend().max_pool_gradient(self.view(), pixels.view(), &window, stored)?
        {
            return Self::owning(self.place(), images).into_result(self.dtype(), stored);
        }
        let (count, shape) = (
            self.len() / window.positions(),
            spliced(self.shape(), self.rank() - 2..self.rank(), &window.image),
        );
        let [values, pixels] = [self, pixels].map(|x| x.reshape(&[count, window.positions()]));
        values?.scattered(&[count, window.pixels()], 1, &pixels?, true)?.reshape(&shape)
    }

    /// As in PyTorch, the padding counts as zeros.
    pub(crate) fn avg_pool2d(&self, size: [usize; 2], sliding: Sliding) -> Result<Self> {
        let (window, shape) = self.pooling("avg_pool2d", size, sliding)?;
        self.unfold(window)?.reduce("avg_pool2d", Reducer::Mean, 1)?.reshape(&shape)
    }
}
