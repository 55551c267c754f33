//! Reductions over several axes, and those that are built from others.

use situ_kernels::builtin::{float, rows};
use situ_kernels::{Dims, Reducer};

use super::Binary;
use crate::dispatch::{apply, map_rows};
use crate::error::{Result, ensure};
use crate::raw::{Raw, args, resolve_axis};

/// What can be taken over several axes.
#[derive(Clone, Copy)]
pub(crate) enum Statistic {
    Of(Reducer),
    Variance,
}

impl Raw {
    /// Reduces `axes`, or as in PyTorch all if there are none. With `keeps_axes` they stay with size 1.
    pub(crate) fn reduce_over(
        &self,
        name: &str,
        statistic: Statistic,
        axes: &[isize],
        keeps_axes: bool,
    ) -> Result<Self> {
        let (shape, mut named) = (self.shape(), Dims::new());
        for &axis in axes {
            let resolved = resolve_axis(name, axis, self.rank().max(1), shape)?;
            ensure!(
                !named.contains(&resolved),
                Shape,
                "{name}: {axes:?} names axis {resolved} of the shape {shape:?} twice"
            );
            named.push(resolved);
        }
        let is_reduced = |axis: &usize| named.is_empty() || named.contains(axis);
        let (reduced, others): (Dims, Dims) = (0..self.rank()).partition(is_reduced);
        let kept: Dims =
            (0..self.rank()).map(|axis| if is_reduced(&axis) { 1 } else { shape[axis] }).collect();
        let dropped: Dims = others.iter().map(|&axis| shape[axis]).collect();
        let (first, len) =
            (reduced.first().map_or(0, |&axis| axis), reduced.iter().map(|&axis| shape[axis]).product());
        let lines = || {
            let order: Vec<_> = others.iter().chain(&reduced).map(|&axis| axis.cast_signed()).collect();
            self.permute(&order)?.reshape(&[&dropped[..], &[len]].concat())
        };
        let result = match statistic {
            Statistic::Of(reducer) if reduced.iter().copied().eq(first..first + reduced.len()) => {
                self.reduce_axes(name, reducer, first..first + reduced.len())?
            }
            // A sum may be taken in steps, which saves the copy that would put its axes side by side.
            Statistic::Of(Reducer::Sum) => self.sum_to(&kept)?.cast(self.dtype())?,
            Statistic::Of(Reducer::Mean) => {
                self.sum_to(&kept)?.binary(Binary::Div, len as f64)?.cast(self.dtype())?
            }
            Statistic::Of(reducer) => {
                ensure!(len > 0, Shape, "{name} of no elements is not defined: the shape is {shape:?}");
                lines()?.reduce(name, reducer, -1)?
            }
            Statistic::Variance => lines()?.var(-1)?,
        };
        result.reshape(if keeps_axes { &kept } else { &dropped })
    }

    pub(crate) fn std(&self, axis: isize) -> Result<Self> {
        // The variance of halves may overflow where its root does not.
        self.along("std", axis, |x, axis| x.cast(x.wide_type())?.var(axis.cast_signed())?.root_of_squares(x))
    }

    pub(crate) fn norm(&self, axis: isize) -> Result<Self> {
        self.along("norm", axis, |x, axis| {
            let (place, wide) = (x.place(), x.wide_type());
            let squares = if axis + 1 == x.rank() && !x.is_empty() {
                map_rows(rows::sum_of_squares::kernel(), place, wide.precision(), &args![x], wide)?
                    .swap_remove(0)
            } else {
                apply(float::square::kernel(), place, wide, args![x])?.reduce(
                    "norm",
                    Reducer::Sum,
                    axis.cast_signed(),
                )?
            };
            squares.root_of_squares(x)
        })
    }

    /// The root of these sums of squares, in the type of `like`.
    fn root_of_squares(&self, like: &Self) -> Result<Self> {
        self.unary(float::root_of_squares::kernel())?.cast(like.dtype())
    }

    pub(crate) fn logsumexp(&self, axis: isize) -> Result<Self> {
        self.along("logsumexp", axis, |x, axis| {
            if x.shape()[axis] == 0 {
                return x
                    .reduce("logsumexp", Reducer::Sum, axis.cast_signed())?
                    .binary(Binary::Add, f64::NEG_INFINITY);
            }
            x.apply_to_rows(rows::logsumexp::kernel(), &args![&x.with_axis_last(axis)?])
        })
    }
}
