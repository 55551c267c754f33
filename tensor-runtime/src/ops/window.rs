//! Windows that slide over images, which convolution and pooling share.

use situ_kernels::{Dims, Window};

use crate::autograd::Derivation;
use crate::error::{Result, ensure, error};
use crate::raw::{Raw, checked_len};

/// How a window moves. Each pair is height, then width.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sliding {
    pub stride: [usize; 2],
    pub padding: [usize; 2],
    pub dilation: [usize; 2],
}

impl Sliding {
    /// Checks what does not depend on the images.
    pub(crate) fn check(self, operation: &str, kernel: [usize; 2]) -> Result<()> {
        let Self { stride, dilation, .. } = self;
        let is_positive = ![kernel, stride, dilation].as_flattened().contains(&0);
        ensure!(
            is_positive,
            InvalidArgument,
            "{operation}: the size {kernel:?}, stride {stride:?} and dilation {dilation:?} must be at least 1"
        );
        Ok(())
    }

    /// The windows of size `kernel` on images of `shape`.
    pub(super) fn over(self, operation: &str, shape: &[usize], kernel: [usize; 2]) -> Result<Window> {
        self.overhanging(operation, shape, kernel, [0; 2])
    }

    /// `over`, where the last windows may reach this far beyond the padding.
    pub(super) fn overhanging(
        self,
        operation: &str,
        shape: &[usize],
        kernel: [usize; 2],
        overhang: [usize; 2],
    ) -> Result<Window> {
        self.check(operation, kernel)?;
        let Self { stride, padding, dilation } = self;
        let image = match *shape {
            [_, height, width] | [_, _, height, width] if height > 0 && width > 0 => [height, width],
            _ => {
                return Err(error!(
                    Shape,
                    "{operation} needs images with pixels, as [batch, channels, height, width], but got {shape:?}"
                ));
            }
        };
        let count = |side: usize| {
            let padded = padding[side]
                .checked_mul(2)?
                .checked_add(image[side])?
                .checked_add(overhang[side])
                .filter(|&padded| padded <= isize::MAX as usize)?;
            let extent = (kernel[side] - 1).checked_mul(dilation[side])?.checked_add(1)?;
            Some(padded.checked_sub(extent)? / stride[side] + 1)
        };
        let output = count(0).zip(count(1)).ok_or_else(|| {
            error!(Shape, "{operation}: a window of {kernel:?} with dilation {dilation:?} does not fit images of {image:?} with padding {padding:?}")
        })?;
        checked_len(&[&shape[..shape.len() - 2], &kernel[..], &[output.0, output.1]].concat())?;
        Ok(Window { image, kernel, stride, padding, dilation, output: output.into() })
    }
}

impl Raw {
    /// From `[.., height, width]` to `[images, taps, windows]`.
    pub(super) fn unfold(&self, window: Window) -> Result<Self> {
        let (images, shape) = (self.detach().contiguous()?, self.shape().to_vec());
        let columns_shape = [self.len() / window.pixels(), window.taps(), window.positions()];
        let columns =
            self.filled_alike(&columns_shape, |to| self.backend().unfold(images.view(), &window, to))?;
        Ok(Derivation::new().from(self, move |upstream| upstream.fold(&shape, window)).of(columns))
    }

    /// Adds each element of unfolded images back onto its pixel. This and `unfold` are each other's gradient.
    pub(super) fn fold(&self, shape: &[usize], window: Window) -> Result<Self> {
        let (columns, own) =
            (self.detach().cast(self.wide_type())?.widened()?.contiguous()?, Dims::from_slice(self.shape()));
        let images =
            self.filled(shape, columns.dtype(), |to| self.backend().fold(columns.view(), &window, to))?;
        Ok(Derivation::new().from(self, move |upstream| upstream.unfold(window)?.reshape(&own)).of(images))
    }
}
