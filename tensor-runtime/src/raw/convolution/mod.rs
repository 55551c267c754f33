//! Convolution: its checks, and the choice between a device's own kernels and the primitives.

mod unfolded;

use situ_kernels::{Convolution, Fold};

use self::unfolded::Unfolded;
use super::{Raw, Sliding};
use crate::backend::Fused;
use crate::error::{Result, ensure, error};

impl Raw {
    pub(crate) fn conv2d(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        sliding: Sliding,
        groups: usize,
    ) -> Result<Self> {
        let (shape, filters) = (self.shape(), weight.shape());
        let &[all_outputs, inputs, height, width] = filters else {
            return Err(error!(
                Shape,
                "conv2d needs a weight of [outputs, inputs, height, width], but got {filters:?}"
            ));
        };
        let window = sliding.over("conv2d", shape, [height, width])?;
        if self.rank() == 3 {
            return self.unsqueeze(0)?.conv2d(weight, bias, sliding, groups)?.squeeze(0);
        }
        ensure!(groups > 0, InvalidArgument, "conv2d: there must be at least 1 group, not 0");
        ensure!(
            all_outputs.is_multiple_of(groups),
            Shape,
            "conv2d: the {all_outputs} outputs of the weight {filters:?} do not split into {groups} groups"
        );
        let (channels, expected) = (shape[1], inputs.saturating_mul(groups));
        ensure!(
            channels == expected,
            Shape,
            "conv2d: the images {shape:?} have {channels} channels, but the weight {filters:?} in {groups} groups takes {expected}"
        );

        if let Some(given) = bias.map(Self::shape).filter(|&given| given != [all_outputs]) {
            return Err(error!(
                Shape,
                "conv2d: {all_outputs} outputs need a bias of [{all_outputs}], but got {given:?}"
            ));
        }

        let (sizes, wide) =
            (Convolution { window, groups, inputs, outputs: all_outputs / groups }, self.wide_type());
        let (plan, images) = (Plan(Unfolded { sizes, rounding: self.rounding() }), self.cast(wide)?);
        let filters = weight.cast(wide)?.reshape(&[groups, sizes.outputs, inputs * window.taps()])?;
        let bias = bias.map(|bias| bias.cast(wide)?.reshape(&[all_outputs, 1, 1])).transpose()?;
        plan.forward(&images.detach(), &filters.detach(), bias.as_ref())?
            .derived()
            .from(bias.as_ref(), |upstream| Ok(upstream.clone()))
            .needing(&images, [&filters], move |upstream, [filters]| {
                plan.gradient_of_images(upstream, filters)
            })
            .needing(&filters, [&images], move |upstream, [images]| {
                plan.gradient_of_filters(upstream, images)
            })
            .done()
            .cast(self.dtype)
    }
}

/// The three products of a convolution, each by the device's kernel if there is one for it, and otherwise unfolded.
#[derive(Clone, Copy)]
struct Plan(Unfolded);

impl Plan {
    fn kernels(sizes: &Convolution, a: &Raw, b: &Raw) -> Option<&'static dyn Fused> {
        a.backend().fused().filter(|fused| !a.is_empty() && !b.is_empty() && fused.convolves(sizes))
    }

    /// An operand as those kernels take it.
    fn prepared(&self, x: &Raw) -> Result<Raw> {
        x.cast(self.0.rounding.unwrap_or(x.dtype))?.cast(x.dtype)?.contiguous()
    }

    fn convolve(
        &self,
        fused: &dyn Fused,
        sizes: &Convolution,
        [images, filters]: [&Raw; 2],
        is_flipped: bool,
        bias: Option<&Raw>,
    ) -> Result<Raw> {
        let (images, filters, [height, width]) =
            (self.prepared(images)?, self.prepared(filters)?, sizes.window.output);
        let bias = bias.map(|bias| bias.detach().contiguous()).transpose()?;
        images.filled(&[images.shape()[0], sizes.groups * sizes.outputs, height, width], images.dtype, |to| {
            fused.convolve(sizes, images.view(), filters.view(), is_flipped, bias.as_ref().map(Raw::view), to)
        })
    }

    fn forward(&self, images: &Raw, filters: &Raw, bias: Option<&Raw>) -> Result<Raw> {
        match Self::kernels(&self.0.sizes, images, filters) {
            Some(fused) => self.convolve(fused, &self.0.sizes, [images, filters], false, bias),
            None => bias.into_iter().try_fold(self.0.forward(images, filters)?, Raw::plus),
        }
    }

    fn gradient_of_images(&self, upstream: &Raw, filters: &Raw) -> Result<Raw> {
        let Convolution { window, groups, inputs, outputs } = self.0.sizes;
        if let Some(sizes) = self.0.sizes.transposed()
            && let Some(fused) = Self::kernels(&sizes, upstream, filters)
            // The transposed convolution has padding of its own, which an infinite weight would turn into NaN.
            && fused.ignores_padding(self.prepared(filters)?.view())
        {
            let swapped = filters.reshape(&[groups, outputs, inputs, window.taps()])?.swap_axes(1, 2);
            return self.convolve(fused, &sizes, [upstream, &swapped], true, None);
        }
        self.0.gradient_of_images(upstream, filters)
    }

    fn gradient_of_filters(&self, upstream: &Raw, images: &Raw) -> Result<Raw> {
        let sizes = &self.0.sizes;
        let Some(fused) = Self::kernels(sizes, upstream, images) else {
            return self.0.gradient_of_filters(upstream, images);
        };
        let (upstream, images) = (self.prepared(upstream)?, self.prepared(images)?);
        let parts = fused.filter_gradient_parts(sizes, images.shape()[0]);
        let shape = [parts, sizes.groups, sizes.inputs * sizes.window.taps(), sizes.outputs];
        let of_each = images.filled(&shape, images.dtype, |to| {
            fused.filter_gradients(sizes, images.view(), upstream.view(), to)
        })?;
        Ok(of_each.folded(Fold::Sum, 0..1, of_each.dtype)?.transposed())
    }
}
