//! Convolution: its checks, and the choice between a device's own kernels and the primitives.

mod signals;
mod transposed;
mod unfolded;

use situ_kernels::{Convolution, DType};

use self::unfolded::Unfolded;
use super::Sliding;
use crate::autograd::Derivation;
use crate::backend::{Convolve, FILTERS_BY_TAP, IMAGES_BY_PIXEL, Pass};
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

        let sizes = Convolution { window, groups, inputs, outputs: all_outputs / groups };
        checked_len(&[shape[0], all_outputs, window.positions()])?;
        let filters = weight.as_wide().reshape(&Pass::FilterGradients.shape(&sizes, 0))?;
        let bias = bias.map(|bias| bias.as_wide().reshape(&[all_outputs, 1, 1])).transpose()?;
        let products = Products(Unfolded { sizes, rounding: self.rounding() });
        products
            .make(Pass::Forward, [&self.as_wide(), &filters], bias.as_ref(), self.activation_type())?
            .cast(self.dtype())
    }
}

/// The three products of a convolution. Each is linear in both of its operands, and has the other two as its gradients.
#[derive(Clone, Copy)]
struct Products(Unfolded);

impl Products {
    /// The result of `pass`, stored as `stored`.
    fn make(self, pass: Pass, [first, second]: [&Raw; 2], bias: Option<&Raw>, stored: DType) -> Result<Raw> {
        let order_of = |order| first.backend().has_channels_last().then_some(order);
        let of_second = if pass == Pass::FilterGradients { IMAGES_BY_PIXEL } else { FILTERS_BY_TAP };
        let rounded = match self.0.rounding.filter(|_| stored != first.dtype()) {
            Some(half) => Some([
                first.kept_as(half, order_of(IMAGES_BY_PIXEL))?,
                second.kept_as(half, order_of(of_second))?,
            ]),
            None => None,
        };
        let [a, b] = rounded.as_ref().map_or([first, second], |pair| pair.each_ref());
        // For each operand, the pass that gives its gradient, and whether the upstream gradient comes first there.
        let rules = match pass {
            Pass::Forward => [(Pass::ImageGradients, true), (Pass::FilterGradients, true)],
            Pass::ImageGradients => [(Pass::Forward, true), (Pass::FilterGradients, false)],
            Pass::FilterGradients => [(Pass::Forward, false), (Pass::ImageGradients, false)],
        };
        let mut derivation = Derivation::new().passing_to(bias);
        for ((input, other), (pass, is_first)) in [(first, b), (second, a)].into_iter().zip(rules) {
            derivation = derivation.storing(input, [other], move |upstream, [other], stored| {
                self.make(pass, if is_first { [upstream, other] } else { [other, upstream] }, None, stored)
            });
        }
        let result =
            derivation.of(self.compute(pass, [a, b], bias, stored)?.into_result(first.dtype(), stored)?);
        Ok(if rounded.is_some() { result.rounding_its_gradient() } else { result })
    }

    /// The untracked result of the device's own kernel if it has one for this, and otherwise that of the primitives.
    fn compute(self, pass: Pass, operands: [&Raw; 2], bias: Option<&Raw>, dtype: DType) -> Result<Raw> {
        let (Unfolded { sizes, rounding }, place) = (self.0, operands[0].place());
        let call = Convolve {
            pass,
            sizes,
            rounding,
            operands: operands.map(Raw::view),
            bias: bias.map(Raw::view),
            packed: operands[1].packed_filters(),
        };
        if operands.iter().all(|x| !x.is_empty())
            && let Some(result) = place.backend().convolve(&call, dtype)?
        {
            return Ok(if pass == Pass::Forward {
                operands[0].keeping_order(result)
            } else {
                Raw::owning(place, result)
            });
        }
        let result = self.0.compute(pass, operands.map(Raw::detach))?;
        bias.map(Raw::detach).iter().try_fold(result, Raw::plus)
    }
}
