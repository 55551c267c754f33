//! Reductions over several axes, and those that are built from others.

use situ_kernels::builtin::{float, rows};
use situ_kernels::{Dims, Reducer};

use super::{Binary, binary};
use crate::autograd::Derivation;
use crate::dispatch::map_rows;
use crate::error::{Result, ensure};
use crate::raw::{Raw, args, resized, resolve_axis, spliced};
use crate::scope::without_narrowing;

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
        let size = |x: &Self| reduced.iter().map(|&axis| x.shape()[axis]).product();
        let len: usize = size(self);
        let lines = |x: &Self| {
            let order: Vec<_> = others.iter().chain(&reduced).map(|&axis| axis.cast_signed()).collect();
            x.permute(&order)?.reshape(&[&dropped[..], &[size(x)]].concat())
        };
        // The last axes that lie side by side. Taking them first leaves little, and needs no copy.
        let end = reduced.last().map_or(0, |&axis| axis + 1);
        let run = end - reduced.iter().rev().zip((0..end).rev()).take_while(|&(&a, b)| a == b).count()..end;
        let shrunk = spliced(shape, run.clone(), &kept[run.clone()]);
        let sum = || self.sum_to(&shrunk)?.sum_to(&kept);
        let result = match statistic {
            Statistic::Of(reducer) if run.len() == reduced.len() => self.reduce_axes(name, reducer, run)?,
            Statistic::Of(Reducer::Sum) => sum()?.cast(self.dtype())?,
            Statistic::Of(Reducer::Mean) => sum()?.binary(Binary::Div, len as f64)?.cast(self.dtype())?,
            Statistic::Of(reducer) => {
                ensure!(len > 0, Shape, "{name} of no elements is not defined: the shape is {shape:?}");
                // In steps, ties would not get equal shares of the gradient.
                let rest = if self.is_tracked() {
                    self.clone()
                } else {
                    self.reduce_axes(name, reducer, run)?.reshape(&shrunk)?
                };
                lines(&rest)?.reduce(name, reducer, -1)?
            }
            Statistic::Variance => lines(self)?.var(-1)?,
        };
        result.reshape(if keeps_axes { &kept } else { &dropped })
    }

    pub(crate) fn std(&self, axis: isize) -> Result<Self> {
        // The variance of halves may overflow where its root does not.
        self.along("std", axis, |x, axis| x.cast(x.wide_type())?.var(axis.cast_signed())?.root_of_squares(x))
    }

    pub(crate) fn norm(&self, axis: isize) -> Result<Self> {
        self.along("norm", axis, |x, axis| {
            x.squares_along(axis)?.squeeze(axis.cast_signed())?.root_of_squares(x)
        })
    }

    /// The sums of the squares along `axis`, which stays with size 1. Halves become `f32`.
    pub(super) fn squares_along(&self, axis: usize) -> Result<Self> {
        let (place, wide, shape) = (self.place(), self.wide_type(), resized(self.shape(), axis, 1));
        if !self.is_empty()
            && let Some(sums) = self.backend().squares_along(self.view(), axis)?
        {
            let rule = move |upstream: &Self, [x]: [&Self; 1]| {
                without_narrowing(|| upstream.binary(Binary::Mul, 2.0)?.binary(Binary::Mul, &x.as_wide()))
            };
            return Ok(Derivation::new().needing(self, [self], rule).of(Self::owning(place, sums)));
        }
        if axis + 1 == self.rank() && !self.is_empty() {
            return map_rows(rows::sum_of_squares::kernel(), place, wide.precision(), &args![self], wide)?[0]
                .reshape(&shape);
        }
        let squares = binary(Binary::Pow, place, wide, self.into(), 2.into())?;
        squares.reduce("norm", Reducer::Sum, axis.cast_signed())?.reshape(&shape)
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
