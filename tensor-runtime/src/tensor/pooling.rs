//! The maximum or the mean of each window of an image.

use super::{Call, Tensor};
use crate::error::Result;
use crate::options::Pool2dOptions;
use crate::raw::args;
use crate::{Device, Element, Float, Numeric};

/// # Pooling
///
/// Images are `[batch, channels, height, width]`, or a single `[channels, height, width]`.
impl<D: Device, E: Element> Tensor<D, E> {
    /// The largest value in each square of `size`. The first of equal values gets the gradient.
    #[track_caller]
    pub fn max_pool2d(&self, size: usize) -> Result<Self>
    where
        E: Numeric,
    {
        self.max_pool2d_with(size, Pool2dOptions::new())
    }

    /// [`max_pool2d`](Self::max_pool2d) with options.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if size or stride is 0, or the padding too wide.
    #[track_caller]
    pub fn max_pool2d_with(&self, size: usize, options: Pool2dOptions) -> Result<Self>
    where
        E: Numeric,
    {
        let x = &*self.raw();
        Call::start("max_pool2d").computes(&args![x], x.max_pool2d(options.pooling(size)))
    }

    /// The mean of each square of `size`.
    #[track_caller]
    pub fn avg_pool2d(&self, size: usize) -> Result<Self>
    where
        E: Float,
    {
        self.avg_pool2d_with(size, Pool2dOptions::new())
    }

    /// [`avg_pool2d`](Self::avg_pool2d) with options.
    ///
    /// # Errors
    /// As for [`max_pool2d_with`](Self::max_pool2d_with).
    #[track_caller]
    pub fn avg_pool2d_with(&self, size: usize, options: Pool2dOptions) -> Result<Self>
    where
        E: Float,
    {
        let x = &*self.raw();
        Call::start("avg_pool2d").computes(&args![x], x.avg_pool2d(options.pooling(size)))
    }

    /// The means of windows that cover the image evenly, so that the result has the `size` `[height, width]`. Where
    /// that does not divide the image's, they overlap as PyTorch's do.
    #[track_caller]
    pub fn adaptive_avg_pool2d(&self, size: [usize; 2]) -> Result<Self>
    where
        E: Float,
    {
        let x = &*self.raw();
        Call::start("adaptive_avg_pool2d").computes(&args![x], x.adaptive_avg_pool2d(size))
    }
}
