//! Options of convolution and pooling.

use crate::ops::{Pooling, Sliding};

/// For [`Tensor::conv2d_with`](crate::Tensor::conv2d_with) and [`Conv2d::with`](crate::nn::Conv2d::with).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Conv2dOptions {
    pub(crate) sliding: Sliding,
    pub(crate) groups: usize,
    pub(crate) bias: bool,
}

impl Conv2dOptions {
    /// Stride 1, no padding, dilation 1, one group, and for a layer a bias.
    pub fn new() -> Self {
        Self { sliding: Sliding { stride: [1; 2], padding: [0; 2], dilation: [1; 2] }, groups: 1, bias: true }
    }

    /// The distance between windows.
    pub fn stride(self, stride: usize) -> Self {
        self.stride_2d(stride, stride)
    }

    /// [`stride`](Self::stride), for each direction.
    pub fn stride_2d(mut self, vertical: usize, horizontal: usize) -> Self {
        self.sliding.stride = [vertical, horizontal];
        self
    }

    /// The width of a border of zeros on every side.
    pub fn padding(self, padding: usize) -> Self {
        self.padding_2d(padding, padding)
    }

    /// [`padding`](Self::padding), for each direction.
    pub fn padding_2d(mut self, vertical: usize, horizontal: usize) -> Self {
        self.sliding.padding = [vertical, horizontal];
        self
    }

    /// The distance between the taps of a window.
    pub fn dilation(self, dilation: usize) -> Self {
        self.dilation_2d(dilation, dilation)
    }

    /// [`dilation`](Self::dilation), for each direction.
    pub fn dilation_2d(mut self, vertical: usize, horizontal: usize) -> Self {
        self.sliding.dilation = [vertical, horizontal];
        self
    }

    /// Splits the input and output channels into groups that do not see each other.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Whether a layer has a bias. The operation never has one.
    pub fn bias(self, bias: bool) -> Self {
        Self { bias, ..self }
    }
}

impl Default for Conv2dOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// For [`Tensor::conv1d_with`](crate::Tensor::conv1d_with) and [`Conv1d::with`](crate::nn::Conv1d::with).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct Conv1dOptions {
    /// For signals as images of one row.
    pub(crate) images: Conv2dOptions,
}

impl Conv1dOptions {
    /// Stride 1, no padding, dilation 1, one group, and for a layer a bias.
    pub fn new() -> Self {
        Self::default()
    }

    /// The distance between windows.
    pub fn stride(self, stride: usize) -> Self {
        Self { images: self.images.stride_2d(1, stride) }
    }

    /// The number of zeros at each end.
    pub fn padding(self, padding: usize) -> Self {
        Self { images: self.images.padding_2d(0, padding) }
    }

    /// The distance between the taps of a window.
    pub fn dilation(self, dilation: usize) -> Self {
        Self { images: self.images.dilation_2d(1, dilation) }
    }

    /// Splits the input and output channels into groups that do not see each other.
    pub fn groups(self, groups: usize) -> Self {
        Self { images: self.images.groups(groups) }
    }

    /// Whether a layer has a bias. The operation never has one.
    pub fn bias(self, bias: bool) -> Self {
        Self { images: self.images.bias(bias) }
    }
}

/// For [`Tensor::conv_transpose2d_with`](crate::Tensor::conv_transpose2d_with) and
/// [`ConvTranspose2d::with`](crate::nn::ConvTranspose2d::with).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct ConvTranspose2dOptions {
    /// Of the convolution that goes the other way.
    pub(crate) reverse: Conv2dOptions,
    pub(crate) output_padding: [usize; 2],
}

impl ConvTranspose2dOptions {
    /// Stride 1, no padding of either kind, dilation 1, one group, and for a layer a bias.
    pub fn new() -> Self {
        Self::default()
    }

    /// The distance in the result between the windows of neighbouring pixels.
    pub fn stride(self, stride: usize) -> Self {
        self.stride_2d(stride, stride)
    }

    /// [`stride`](Self::stride), for each direction.
    pub fn stride_2d(self, vertical: usize, horizontal: usize) -> Self {
        Self { reverse: self.reverse.stride_2d(vertical, horizontal), ..self }
    }

    /// The width of a border that is cut from every side of the result.
    pub fn padding(self, padding: usize) -> Self {
        self.padding_2d(padding, padding)
    }

    /// [`padding`](Self::padding), for each direction.
    pub fn padding_2d(self, vertical: usize, horizontal: usize) -> Self {
        Self { reverse: self.reverse.padding_2d(vertical, horizontal), ..self }
    }

    /// The rows and columns that the result has more at its end: fewer than the stride or the dilation.
    pub fn output_padding(self, padding: usize) -> Self {
        self.output_padding_2d(padding, padding)
    }

    /// [`output_padding`](Self::output_padding), for each direction.
    pub fn output_padding_2d(self, vertical: usize, horizontal: usize) -> Self {
        Self { output_padding: [vertical, horizontal], ..self }
    }

    /// The distance between the taps of a window.
    pub fn dilation(self, dilation: usize) -> Self {
        self.dilation_2d(dilation, dilation)
    }

    /// [`dilation`](Self::dilation), for each direction.
    pub fn dilation_2d(self, vertical: usize, horizontal: usize) -> Self {
        Self { reverse: self.reverse.dilation_2d(vertical, horizontal), ..self }
    }

    /// Splits the input and output channels into groups that do not see each other.
    pub fn groups(self, groups: usize) -> Self {
        Self { reverse: self.reverse.groups(groups), ..self }
    }

    /// Whether a layer has a bias. The operation never has one.
    pub fn bias(self, bias: bool) -> Self {
        Self { reverse: self.reverse.bias(bias), ..self }
    }
}

/// For [`Tensor::max_pool2d_with`](crate::Tensor::max_pool2d_with) and
/// [`Tensor::avg_pool2d_with`](crate::Tensor::avg_pool2d_with).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct Pool2dOptions {
    stride: Option<usize>,
    padding: usize,
    rounds_up: bool,
    skips_padding: bool,
}

impl Pool2dOptions {
    /// Windows that touch but do not overlap, and no padding.
    pub fn new() -> Self {
        Self::default()
    }

    /// The distance between windows.
    pub fn stride(self, stride: usize) -> Self {
        Self { stride: Some(stride), ..self }
    }

    /// The width of a border on every side, at most half a window. A maximum skips it, and a mean counts it as zeros.
    pub fn padding(self, padding: usize) -> Self {
        Self { padding, ..self }
    }

    /// Whether a last window that does not fit is cut short, and not left out. It must still start on a pixel.
    pub fn ceil_mode(self, ceil_mode: bool) -> Self {
        Self { rounds_up: ceil_mode, ..self }
    }

    /// Whether a mean counts the padding as zeros, as it does by default, or skips it.
    pub fn count_include_pad(self, count_include_pad: bool) -> Self {
        Self { skips_padding: !count_include_pad, ..self }
    }

    pub(crate) fn pooling(self, size: usize) -> Pooling {
        let sliding = Sliding {
            stride: [self.stride.unwrap_or(size); 2],
            padding: [self.padding; 2],
            dilation: [1; 2],
        };
        Pooling { size: [size; 2], sliding, rounds_up: self.rounds_up, counts_padding: !self.skips_padding }
    }
}
