//! Convolution.

use super::{Call, Tensor};
use crate::error::{AtCaller, Result};
use crate::options::Conv2dOptions;
use crate::raw::args;
use crate::{Device, Element, Float, Of, On};

/// # Convolution
///
/// Images are `[batch, channels, height, width]`, or a single `[channels, height, width]`.
impl<D: Device, E: Element> Tensor<D, E> {
    /// Convolves images with a weight of `[outputs, channels, height, width]`, with stride 1 and no padding.
    #[track_caller]
    pub fn conv2d(&self, weight: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        self.conv2d_with(weight, Conv2dOptions::new())
    }

    /// [`conv2d`](Self::conv2d) with options. With groups, the weight has the channels of one.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the stride, the dilation or the groups are 0.
    #[track_caller]
    pub fn conv2d_with(&self, weight: impl On<D> + Of<E>, options: Conv2dOptions) -> Result<Self>
    where
        E: Float,
    {
        let (x, weight) = (&*self.raw(), &*Self::raw_operand(&weight).at_caller()?);
        Call::start("conv2d")
            .computes(&args![x, weight], x.conv2d(weight, None, options.sliding, options.groups))
    }
}
