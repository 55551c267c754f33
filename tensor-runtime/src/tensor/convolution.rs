//! Convolution.

use super::{Call, Tensor};
use crate::error::{AtCaller, Result};
use crate::options::{Conv1dOptions, Conv2dOptions, ConvTranspose2dOptions};
use crate::raw::args;
use crate::{Device, Element, Float, Of, On};

/// # Convolution
///
/// Images are `[batch, channels, height, width]`, or a single `[channels, height, width]`. Signals have a length in place
/// of height and width.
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

    /// Convolves signals with a weight of `[outputs, channels, size]`, with stride 1 and no padding.
    #[track_caller]
    pub fn conv1d(&self, weight: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        self.conv1d_with(weight, Conv1dOptions::new())
    }

    /// [`conv1d`](Self::conv1d) with options. With groups, the weight has the channels of one.
    ///
    /// # Errors
    /// As for [`conv2d_with`](Self::conv2d_with).
    #[track_caller]
    pub fn conv1d_with(&self, weight: impl On<D> + Of<E>, options: Conv1dOptions) -> Result<Self>
    where
        E: Float,
    {
        let (x, weight) = (&*self.raw(), &*Self::raw_operand(&weight).at_caller()?);
        let Conv2dOptions { sliding, groups, .. } = options.images;
        Call::start("conv1d").computes(&args![x, weight], x.conv1d(weight, None, sliding, groups))
    }

    /// Spreads each pixel over a window, by a weight of `[channels, outputs, height, width]`, with stride 1 and no
    /// padding. It is the gradient that [`conv2d`](Self::conv2d) gives its images.
    #[track_caller]
    pub fn conv_transpose2d(&self, weight: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        self.conv_transpose2d_with(weight, ConvTranspose2dOptions::new())
    }

    /// [`conv_transpose2d`](Self::conv_transpose2d) with options. With groups, the weight has the outputs of one.
    ///
    /// A side of `n` pixels becomes `(n - 1) * stride - 2 * padding + (size - 1) * dilation + output_padding + 1`.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the stride, the dilation or the groups are 0, or the
    /// output padding is too wide.
    #[track_caller]
    pub fn conv_transpose2d_with(
        &self,
        weight: impl On<D> + Of<E>,
        options: ConvTranspose2dOptions,
    ) -> Result<Self>
    where
        E: Float,
    {
        let (x, weight) = (&*self.raw(), &*Self::raw_operand(&weight).at_caller()?);
        let Conv2dOptions { sliding, groups, .. } = options.reverse;
        Call::start("conv_transpose2d").computes(
            &args![x, weight],
            x.conv_transpose2d(weight, None, sliding, options.output_padding, groups),
        )
    }
}
