//! The sizes that the hand-written kernels work with, the same on every device.

use std::ops::Range;

use crate::{Dims, Layout};

/// A shape seen from one of its axes, as `[outer, len, inner]`.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// The product of the axes before it.
    pub outer: usize,
    /// Its size.
    pub len: usize,
    /// The product of the axes after it.
    pub inner: usize,
}

impl Axis {
    /// Splits `shape` around the axes in `axes`, which count as one.
    pub fn spanning(shape: &[usize], axes: Range<usize>) -> Self {
        Self {
            outer: shape[..axes.start].iter().product(),
            inner: shape[axes.end..].iter().product(),
            len: shape[axes].iter().product(),
        }
    }

    /// Splits `shape` around `axis`.
    pub fn of(shape: &[usize], axis: usize) -> Self {
        Self::spanning(shape, axis..axis + 1)
    }
}

/// How an axis is reduced to one value. NaN wins every comparison, and the first of equals is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant is the tensor method of its name")]
pub enum Reducer {
    Sum,
    Mean,
    Max,
    Min,
    ArgMax,
    ArgMin,
}

/// A table `[outer, len, inner]`, and the `[outer, count, inner]` elements that ids pick from it.
#[derive(Clone, Copy, Debug)]
pub struct Indexing {
    /// The table, seen from the indexed axis.
    pub table: Axis,
    /// The number of that axis.
    pub axis: usize,
    /// The number of picks along that axis.
    pub count: usize,
    /// Whether each picked element has its own id. Otherwise `count` ids pick whole slices.
    pub per_element: bool,
    /// For a scatter: whether a value takes the place of what is there, instead of being added to it.
    pub overwrites: bool,
}

impl Indexing {
    /// Where each picked element would lie in `table` if its id were 0, and the distance that each id adds to that.
    pub(crate) fn origins(&self, table: &Layout) -> (Layout, usize) {
        let (mut shape, mut strides) = (Dims::from_slice(table.shape()), Dims::from_slice(table.strides()));
        shape[self.axis] = self.count;
        let stride = std::mem::take(&mut strides[self.axis]);
        (Layout::strided(&shape, &strides, table.offset()).merged(), stride)
    }
}

/// What pooling makes of windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooler {
    /// The first NaN, or else the largest pixel.
    Max,
    /// The mean of the taps, of which those outside the image are zeros.
    Mean,
    /// The transpose of `Mean`, from windows to pixels.
    MeanGradient,
}

/// A window that slides over images. Each pair is height, then width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// The size of an image, without padding.
    pub image: [usize; 2],
    /// The number of taps.
    pub kernel: [usize; 2],
    /// The distance between windows.
    pub stride: [usize; 2],
    /// The border added on both sides.
    pub padding: [usize; 2],
    /// The distance between taps.
    pub dilation: [usize; 2],
    /// The number of windows.
    pub output: [usize; 2],
}

impl Window {
    /// The pixels of one image.
    pub fn pixels(&self) -> usize {
        self.image[0] * self.image[1]
    }

    /// The taps of one window.
    pub fn taps(&self) -> usize {
        self.kernel[0] * self.kernel[1]
    }

    /// The windows on one image.
    pub fn positions(&self) -> usize {
        self.output[0] * self.output[1]
    }

    /// The pixels from the first tap of a window to its last, along `axis`.
    pub(crate) fn reach(&self, axis: usize) -> usize {
        (self.kernel[axis] - 1) * self.dilation[axis] + 1
    }

    /// Rows of windows, among which are all that reach some `rows` of the image, and how far above those the first begins.
    pub(crate) fn rows_over(&self, rows: Range<usize>) -> (Range<usize>, usize) {
        let ([top, bottom], stride) =
            ([rows.start, rows.end - 1].map(|row| row + self.padding[0]), self.stride[0]);
        let first = top.saturating_sub(self.reach(0) - 1) / stride;
        (first..(bottom / stride + 1).min(self.output[0]).max(first), top - first * stride)
    }

    /// Whether every tap of every window lies inside the image. Even without padding, the last may hang over its edge.
    pub fn stays_inside(&self) -> bool {
        let last = |axis: usize| {
            (self.output[axis] - 1) * self.stride[axis] + (self.kernel[axis] - 1) * self.dilation[axis]
        };
        self.padding == [0, 0] && last(0) < self.image[0] && last(1) < self.image[1]
    }

    /// Along `axis`, the pixels under the window with this `number`. The dilation must be 1, and the padding less than the size.
    pub(crate) fn covered(&self, axis: usize, number: usize) -> Range<usize> {
        let (corner, padding) = (number * self.stride[axis], self.padding[axis]);
        corner.saturating_sub(padding)..(corner + self.kernel[axis] - padding).min(self.image[axis])
    }

    /// Likewise, the windows over this `pixel`. There may be none.
    pub(crate) fn covering(&self, axis: usize, pixel: usize) -> Range<usize> {
        let (padded, stride) = (pixel + self.padding[axis], self.stride[axis]);
        let end = (padded / stride + 1).min(self.output[axis]);
        (padded + 1).saturating_sub(self.kernel[axis]).div_ceil(stride).min(end)..end
    }

    /// Along `axis`, the windows whose tap number `tap` falls inside the image, and the pixel under the first.
    pub(crate) fn inside(&self, axis: usize, tap: usize) -> (Range<usize>, usize) {
        let (reach, padding, stride) = (tap * self.dilation[axis], self.padding[axis], self.stride[axis]);
        let end = (self.image[axis] + padding).saturating_sub(reach).div_ceil(stride).min(self.output[axis]);
        let start = padding.saturating_sub(reach).div_ceil(stride);
        if start < end { (start..end, start * stride + reach - padding) } else { (0..0, 0) }
    }
}

/// The sizes of a convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    /// How the filters move over each channel.
    pub window: Window,
    /// The number of independent groups of channels.
    pub groups: usize,
    /// The channels of an image in one group.
    pub inputs: usize,
    /// The channels of the result in one group.
    pub outputs: usize,
}

impl Convolution {
    /// The convolution that takes the gradient of this one's result to that of its images, if its filters are
    /// flipped and their channels swapped. There is none if windows skip pixels, or lie wholly in the padding.
    pub fn transposed(&self) -> Option<Self> {
        let Window { image, kernel, stride, padding, dilation, output } = self.window;
        let border = |axis: usize| ((kernel[axis] - 1) * dilation[axis]).checked_sub(padding[axis]);
        let window =
            Window { image: output, output: image, padding: [border(0)?, border(1)?], ..self.window };
        (stride == [1, 1]).then_some(Self {
            window,
            groups: self.groups,
            inputs: self.outputs,
            outputs: self.inputs,
        })
    }
}

/// One of the three products of a convolution, each of which makes one of its tensors from the two others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// Of the images and the filters.
    Forward,
    /// Of the results' gradients and the filters.
    ImageGradients,
    /// Of the results' gradients and the images.
    FilterGradients,
}

impl Pass {
    /// That of its result.
    pub fn shape(
        self,
        &Convolution { window, groups, inputs, outputs }: &Convolution,
        batch: usize,
    ) -> [usize; 4] {
        match self {
            Self::Forward => [batch, groups * outputs, window.output[0], window.output[1]],
            Self::ImageGradients => [batch, groups * inputs, window.image[0], window.image[1]],
            Self::FilterGradients => [groups, outputs, inputs, window.taps()],
        }
    }
}
