//! Convolution: its checks, and the choice between a device's own kernels and the primitives.

mod unfolded;

use situ_kernels::Convolution;

use self::unfolded::Unfolded;
use super::Sliding;
use crate::autograd::Derivation;
use crate::backend::{Backend, Owned, View};
use crate::error::{Result, ensure, error};
use crate::raw::{Raw, checked_len};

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
        checked_len(&[shape[0], all_outputs, window.positions()])?;
        let (products, images) = (Products(Unfolded { sizes, rounding: self.rounding() }), self.cast(wide)?);
        let filters = weight.cast(wide)?.reshape(&[groups, sizes.outputs, inputs * window.taps()])?;
        let bias = bias.map(|bias| bias.cast(wide)?.reshape(&[all_outputs, 1, 1])).transpose()?;
        products.forward(&images, &filters, bias.as_ref())?.cast(self.dtype())
    }
}

/// The three products of a convolution. Each is linear in both of its operands, and has the other two as its gradients.
///
/// Each runs on the device's own kernel if there is one for it, and otherwise unfolded.
#[derive(Clone, Copy)]
struct Products(Unfolded);

impl Products {
    fn forward(self, images: &Raw, filters: &Raw, bias: Option<&Raw>) -> Result<Raw> {
        let (Unfolded { sizes, rounding }, untracked_bias) = (self.0, bias.map(Raw::detach));
        let result = on_either(
            [images, filters],
            |backend, [images, filters]| {
                backend.convolve(&sizes, rounding, images, filters, bias.map(Raw::view))
            },
            |[images, filters]| untracked_bias.iter().try_fold(self.0.forward(images, filters)?, Raw::plus),
        )?;
        Ok(Derivation::new()
            .passing_to(bias)
            .needing(images, [filters], move |upstream, [filters]| self.image_gradients(upstream, filters))
            .needing(filters, [images], move |upstream, [images]| self.filter_gradients(upstream, images))
            .of(result))
    }

    fn image_gradients(self, of_results: &Raw, filters: &Raw) -> Result<Raw> {
        let Unfolded { sizes, rounding } = self.0;
        let result = on_either(
            [of_results, filters],
            |backend, [of_results, filters]| backend.image_gradients(&sizes, rounding, of_results, filters),
            |[of_results, filters]| self.0.image_gradients(of_results, filters),
        )?;
        Ok(Derivation::new()
            .needing(of_results, [filters], move |upstream, [filters]| self.forward(upstream, filters, None))
            .needing(filters, [of_results], move |upstream, [of_results]| {
                self.filter_gradients(of_results, upstream)
            })
            .of(result))
    }

    fn filter_gradients(self, of_results: &Raw, images: &Raw) -> Result<Raw> {
        let Unfolded { sizes, rounding } = self.0;
        let result = on_either(
            [of_results, images],
            |backend, [of_results, images]| backend.filter_gradients(&sizes, rounding, of_results, images),
            |[of_results, images]| self.0.filter_gradients(of_results, images)?.squeeze(0),
        )?;
        Ok(Derivation::new()
            .needing(of_results, [images], move |upstream, [images]| self.forward(images, upstream, None))
            .needing(images, [of_results], move |upstream, [of_results]| {
                self.image_gradients(of_results, upstream)
            })
            .of(result))
    }
}

/// The untracked result of `fused` if the device has that kernel, and otherwise that of `unfolded`.
fn on_either(
    operands: [&Raw; 2],
    fused: impl FnOnce(&'static dyn Backend, [View<'_>; 2]) -> Result<Option<Owned>>,
    unfolded: impl FnOnce([&Raw; 2]) -> Result<Raw>,
) -> Result<Raw> {
    let (place, is_empty) = (operands[0].place(), operands.iter().any(|x| x.is_empty()));
    match if is_empty { None } else { fused(place.backend(), operands.map(Raw::view))? } {
        Some(result) => Ok(Raw::owning(place, result)),
        None => unfolded(operands.map(Raw::detach).each_ref()),
    }
}
