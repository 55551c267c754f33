//! Transposed convolution, which is the gradient that a convolution gives its images.

use situ_kernels::Convolution;

use super::{Products, Unfolded};
use crate::backend::Pass;
use crate::error::{Result, ensure, error};
use crate::ops::Sliding;
use crate::raw::{Raw, checked_len, resized};

impl Sliding {
    /// Checks what does not depend on the images.
    pub(crate) fn check_transposed(self, kernel: [usize; 2], output_padding: [usize; 2]) -> Result<()> {
        self.check("conv_transpose2d", kernel)?;
        let Self { stride, dilation, .. } = self;
        ensure!(
            (0..2).all(|side| output_padding[side] < stride[side].max(dilation[side])),
            InvalidArgument,
            "conv_transpose2d: the output padding {output_padding:?} must be less than the stride {stride:?} or the dilation {dilation:?}"
        );
        Ok(())
    }

    /// The height and the width that `windows` cover, without the padding.
    fn covered(self, windows: [usize; 2], kernel: [usize; 2], extra: [usize; 2]) -> Option<[usize; 2]> {
        let size = |side: usize| {
            let last_window = (windows[side] - 1).checked_mul(self.stride[side])?;
            let last_tap = (kernel[side] - 1).checked_mul(self.dilation[side])?;
            let padded = last_window.checked_add(last_tap)?.checked_add(extra[side] + 1)?;
            padded.checked_sub(self.padding[side].checked_mul(2)?).filter(|&size| size > 0)
        };
        Some([size(0)?, size(1)?])
    }
}

impl Raw {
    pub(crate) fn conv_transpose2d(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        sliding: Sliding,
        output_padding: [usize; 2],
        groups: usize,
    ) -> Result<Self> {
        let (shape, filters) = (self.shape(), weight.shape());
        let &[inputs, outputs, rows, columns] = filters else {
            return Err(error!(
                Shape,
                "conv_transpose2d needs a weight of [inputs, outputs, height, width], but got {filters:?}"
            ));
        };
        let kernel = [rows, columns];
        sliding.check_transposed(kernel, output_padding)?;
        let (batch, channels, pixels) = match *shape {
            [_, height, width] if height > 0 && width > 0 => {
                let batch = self.unsqueeze(0)?;
                return batch.conv_transpose2d(weight, bias, sliding, output_padding, groups)?.squeeze(0);
            }
            [batch, channels, height, width] if height > 0 && width > 0 => (batch, channels, [height, width]),
            _ => {
                return Err(error!(
                    Shape,
                    "conv_transpose2d needs images with pixels, as [batch, channels, height, width], but got {shape:?}"
                ));
            }
        };
        ensure!(groups > 0, InvalidArgument, "conv_transpose2d: there must be at least 1 group, not 0");
        ensure!(
            channels == inputs,
            Shape,
            "conv_transpose2d: the images {shape:?} have {channels} channels, but the weight {filters:?} takes {inputs}"
        );
        ensure!(
            inputs.is_multiple_of(groups),
            Shape,
            "conv_transpose2d: the {inputs} inputs of the weight {filters:?} do not split into {groups} groups"
        );
        let all_outputs = outputs.saturating_mul(groups);
        if let Some(given) = bias.map(Self::shape).filter(|&given| given != [all_outputs]) {
            return Err(error!(
                Shape,
                "conv_transpose2d: {all_outputs} outputs need a bias of [{all_outputs}], but got {given:?}"
            ));
        }
        let [height, width] = sliding.covered(pixels, kernel, output_padding).ok_or_else(|| {
            let Sliding { stride, padding, .. } = sliding;
            error!(
                Shape,
                "conv_transpose2d: images of {pixels:?} with a window of {kernel:?}, stride {stride:?} and padding {padding:?} give no pixels, or too many"
            )
        })?;
        let result_shape = [batch, all_outputs, height, width];
        checked_len(&result_shape)?;
        let window = sliding.over("conv_transpose2d", &result_shape, kernel)?;

        let sizes = Convolution { window, groups, inputs: outputs, outputs: inputs / groups };
        let images = self.as_wide().extended(2, window.output[0])?.extended(3, window.output[1])?;
        let filters = weight.as_wide().reshape(&Pass::FilterGradients.shape(&sizes, 0))?;
        let products = Products(Unfolded { sizes, rounding: self.rounding() });
        // Halves are rounded once, after the bias.
        let stored = if self.dtype() == images.dtype() || bias.is_none() {
            self.activation_type()
        } else {
            images.dtype()
        };
        let result = products.make(Pass::ImageGradients, [&images, &filters], None, stored)?;
        let bias = bias.map(|bias| bias.as_wide().reshape(&[all_outputs, 1, 1])).transpose()?;
        bias.iter().try_fold(result, Self::plus)?.cast(self.dtype())
    }

    /// With zeros up to `size`. An output padding of a whole stride makes room for windows that no pixel has.
    fn extended(self, axis: usize, size: usize) -> Result<Self> {
        if self.shape()[axis] == size {
            return Ok(self);
        }
        let whole = Self::zeros(self.place(), &resized(self.shape(), axis, size), self.dtype())?;
        whole.with_parts(axis, &[(0, &self)])
    }
}
