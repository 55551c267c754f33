//! The norms of each example by itself, which are row functions.

use situ_kernels::builtin::{float, rows};
use situ_kernels::program::RowKernel;

use super::Binary;
use crate::dispatch::map_rows_as;
use crate::error::{Result, ensure};
use crate::raw::{Arg, Raw, args, spliced};

impl Raw {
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
        x.normed(rows::layer_norm::kernel(), &args)?.reshape(shape)
    }

    /// `apply_to_rows`, stored as an activation.
    fn normed(&self, kernel: &'static RowKernel, args: &[Arg<'_>]) -> Result<Self> {
        let (precision, stored) = (self.dtype().precision(), Some(self.activation_type()));
        Ok(map_rows_as(kernel, self.place(), precision, args, self.dtype(), stored)?.swap_remove(0))
    }

    /// Normalises over as many last axes as `weight` has, or over one if it is a number.
    pub(crate) fn rms_norm(&self, weight: Arg<'_>, eps: f64) -> Result<Self> {
        ensure!(eps >= 0.0, InvalidArgument, "rms_norm: eps must not be negative, but is {eps}");
        let (shape, given) = (self.shape(), weight.shape());
        ensure!(
            !shape.is_empty() && shape.ends_with(given),
            Shape,
            "rms_norm: the weight {given:?} must match the last axes of {shape:?}"
        );
        match weight {
            Arg::Tensor(weight) if given.len() > 1 => {
                let rows = self.flatten(-given.len().cast_signed(), -1)?;
                rows.rms_norm((&weight.flatten(0, -1)?).into(), eps)?.reshape(shape)
            }
            _ => self.normed(rows::rms_norm::kernel(), &args![self, weight, eps]),
        }
    }

    /// Divides by the Euclidean norm along `axis`.
    pub(crate) fn normalize(&self, axis: isize) -> Result<Self> {
        const LEAST_NORM: f64 = 1e-12;
        self.along("normalize", axis, |x, axis| {
            if x.is_empty() {
                return Ok(x.clone());
            }
            // The floor comes before the root, whose slope at 0 is infinite.
            let squares = x.squares_along(axis)?.binary(Binary::Maximum, LEAST_NORM * LEAST_NORM)?;
            x.apply(float::div::kernel(), args![x, &squares.unary(float::sqrt::kernel())?])
        })
    }
}
