//! Convolution along one axis, as that of images with one row.

use crate::error::{Result, ensure};
use crate::ops::Sliding;
use crate::raw::Raw;

impl Raw {
    pub(crate) fn conv1d(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        sliding: Sliding,
        groups: usize,
    ) -> Result<Self> {
        let (shape, filters) = (self.shape(), weight.shape());
        ensure!(
            matches!(shape, [_, length] | [_, _, length] if *length > 0),
            Shape,
            "conv1d needs signals with samples, as [batch, channels, length], but got {shape:?}"
        );
        ensure!(
            filters.len() == 3,
            Shape,
            "conv1d needs a weight of [outputs, inputs, size], but got {filters:?}"
        );
        let images = self.unsqueeze(-2)?.conv2d(&weight.unsqueeze(-2)?, bias, sliding, groups);
        let explained = format_args!("conv1d of {shape:?} with {filters:?}, as images of one row");
        images.map_err(|error| error.within(explained))?.squeeze(-2)
    }
}
