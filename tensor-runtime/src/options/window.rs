//! Options of convolution and pooling.

use crate::ops::Sliding;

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

/// For [`Tensor::max_pool2d_with`](crate::Tensor::max_pool2d_with) and
/// [`Tensor::avg_pool2d_with`](crate::Tensor::avg_pool2d_with).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct Pool2dOptions {
    stride: Option<usize>,
    padding: usize,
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

    pub(crate) fn sliding(self, size: usize) -> Sliding {
        Sliding { stride: [self.stride.unwrap_or(size); 2], padding: [self.padding; 2], dilation: [1; 2] }
    }
}
