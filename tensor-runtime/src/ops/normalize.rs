//! Softmax and layer norm, which are row functions.

use situ_kernels::builtin::rows;
use situ_kernels::program::RowKernel;

use crate::dispatch::map_rows_as;
use crate::error::{Result, ensure};
use crate::raw::{Arg, Raw, args, spliced};
use crate::scope::without_narrowing;

impl Raw {
    pub(crate) fn softmax(&self, axis: isize) -> Result<Self> {
        self.normalize_along(rows::softmax::kernel(), axis)
    }

    pub(crate) fn log_softmax(&self, axis: isize) -> Result<Self> {
        self.normalize_along(rows::log_softmax::kernel(), axis)
    }

    fn normalize_along(&self, kernel: &'static RowKernel, axis: isize) -> Result<Self> {
        self.along(kernel.forward.name, axis, |x, axis| {
            let rows = x.swap_axes(axis, x.rank() - 1);
            // Losses are made of these.
            Ok(without_narrowing(|| rows.apply_to_rows(kernel, &args![&rows]))?.swap_axes(axis, x.rank() - 1))
        })
    }

    /// Normalises over as many last axes as `weight` and `bias` have, or over one if both are numbers.
    pub(crate) fn layer_norm(&self, weight: Arg<'_>, bias: Arg<'_>, eps: f64) -> Result<Self> {
        ensure!(eps >= 0.0, InvalidArgument, "layer_norm: eps must not be negative, but is {eps}");
        let (shape, count) = (self.shape(), weight.shape().len().max(bias.shape().len()).max(1));
        let first = shape.len().saturating_sub(count);
        let fits = |arg: Arg<'_>| arg.shape().is_empty() || arg.shape() == &shape[first..];
        ensure!(
            count <= shape.len() && fits(weight) && fits(bias),
            Shape,
            "layer_norm: the weight {:?} and the bias {:?} must match the last axes of {shape:?}",
            weight.shape(),
            bias.shape()
        );
        let width = shape[first..].iter().product();
        let flat = |arg| match arg {
            Arg::Tensor(tensor) if tensor.rank() > 1 => tensor.reshape(&[width]).map(Some),
            _ => Ok(None),
        };
        let (x, flat_weight, flat_bias) =
            (self.reshape(&spliced(shape, first..shape.len(), &[width]))?, flat(weight)?, flat(bias)?);
        let args = args![
            &x,
            flat_weight.as_ref().map_or(weight, Arg::Tensor),
            flat_bias.as_ref().map_or(bias, Arg::Tensor),
            eps
        ];
        let (precision, stored) = (x.dtype().precision(), Some(x.activation_type()));
        map_rows_as(rows::layer_norm::kernel(), x.place(), precision, &args, x.dtype(), stored)?[0]
            .reshape(shape)
    }
}
