//! Reductions and running sums.

use std::ops::Range;

use situ_kernels::builtin::{float, rows};
use situ_kernels::{Axis, DType, Dims, Layout, Reducer};

use super::{Binary, select};
use crate::autograd::Derivation;
use crate::dispatch::compute;
use crate::error::{Result, ensure};
use crate::raw::{Bounds, Raw, args, spliced};

impl Raw {
    /// Reduces one axis and drops it. `name` is for messages.
    pub(crate) fn reduce(&self, name: &str, reducer: Reducer, axis: isize) -> Result<Self> {
        self.along(name, axis, |x, axis| x.reduce_axes(name, reducer, axis..axis + 1))
    }

    pub(crate) fn reduce_all(&self, name: &str, reducer: Reducer) -> Result<Self> {
        self.reduce_axes(name, reducer, 0..self.rank())
    }

    pub(super) fn reduce_axes(&self, name: &str, reducer: Reducer, axes: Range<usize>) -> Result<Self> {
        let (shape, len) = (Dims::from_slice(self.shape()), Axis::spanning(self.shape(), axes.clone()).len);
        ensure!(
            len > 0 || matches!(reducer, Reducer::Sum | Reducer::Mean),
            Shape,
            "{name} of no elements is not defined: the shape is {shape:?}"
        );
        let finds_position = matches!(reducer, Reducer::ArgMax | Reducer::ArgMin);
        let kept =
            self.reduced(reducer, axes.clone(), if finds_position { DType::I64 } else { self.dtype() })?;
        let result_shape = spliced(&shape, axes.clone(), &[]);
        let result = match reducer {
            Reducer::Sum => {
                Derivation::new().from(self, move |upstream| upstream.broadcast_to(&shape)).of(kept)
            }
            Reducer::Mean => Derivation::new()
                .from(self, move |upstream| upstream.binary(Binary::Div, len as f64)?.broadcast_to(&shape))
                .of(kept),
            Reducer::Max | Reducer::Min => {
                let extreme = kept.bounded(self.bounds());
                let rule = move |upstream: &Self, [x, extreme]: [&Self; 2]| {
                    x.share_among_ties(upstream, extreme, axes.clone())
                };
                Derivation::new().needing(self, [self, &extreme], rule).of(extreme)
            }
            Reducer::ArgMax | Reducer::ArgMin => kept.bounded(Bounds::of_range(0..=len as i64 - 1)),
        };
        result.reshape(&result_shape)
    }

    fn share_among_ties(&self, upstream: &Self, extreme: &Self, axes: Range<usize>) -> Result<Self> {
        let wide = self.wide_type();
        let ties =
            compute(float::tie::kernel(), self.place(), wide.precision(), &args![self, extreme], wide)?;
        let share = upstream.cast(wide)?.binary(Binary::Div, &ties.reduced(Reducer::Sum, axes, wide)?)?;
        select(&ties, wide, (&share).into(), 0.0.into())
    }

    /// The untracked reduction of `axes`, which stay with size 1. Only a sum or mean may have no terms.
    pub(crate) fn reduced(&self, reducer: Reducer, axes: Range<usize>, dtype: DType) -> Result<Self> {
        let Axis { outer, len, inner } = Axis::spanning(self.shape(), axes.clone());
        let shape = spliced(self.shape(), axes.clone(), &Dims::from_elem(1, axes.len()));
        if len == 0 {
            return Self::full(
                self.place(),
                &shape,
                dtype,
                if reducer == Reducer::Mean { f64::NAN } else { 0.0 },
            );
        }
        if let Some((order, run)) = self.run_in_memory(reducer, &axes) {
            let result =
                self.viewed(self.layout().select_axes(order.iter().copied())).reduced(reducer, run, dtype)?;
            return result.viewed(Layout::in_order(&shape, order.into_iter(), 1)).contiguous();
        }
        let grouped = self.detach().reshape(&[outer, len, inner])?;
        self.filled(&shape, dtype, |to| self.backend().reduce(reducer, grouped.view(), to))
    }

    /// If this is a permuted view in main memory: the order of its axes there, and where `axes` lie side by side in that.
    ///
    /// The processor is many times slower to read across the grain.
    fn run_in_memory(&self, reducer: Reducer, axes: &Range<usize>) -> Option<(Dims, Range<usize>)> {
        let order = self.layout().permutation().filter(|_| self.place().is_host())?;
        let is_reduced = |axis: &usize| axes.contains(axis) && self.shape()[*axis] > 1;
        let run = order.iter().position(is_reduced)?..order.iter().rposition(is_reduced)? + 1;
        let keeps_positions =
            !matches!(reducer, Reducer::ArgMax | Reducer::ArgMin) || order[run.clone()].is_sorted();
        (keeps_positions && order[run.clone()].iter().all(is_reduced)).then_some((order, run))
    }

    /// Undoes a broadcast from `shape`, by summing. Halves become `f32`.
    pub(crate) fn sum_to(&self, shape: &[usize]) -> Result<Self> {
        if let Some(order) =
            self.chosen_order().filter(|_| shape.len() <= self.rank() && shape != self.shape())
        {
            return self.sum_in_order(shape, &order);
        }
        let added = self.rank().saturating_sub(shape.len());
        let was_broadcast = |&axis: &usize| axis < added || shape[shape.len() + axis - self.rank()] == 1;
        let (mut sum, mut start) = (self.clone(), 0);
        while start < self.rank() {
            let end = start + (start..self.rank()).take_while(was_broadcast).count();
            if sum.shape()[start..end].iter().any(|&size| size != 1) {
                let terms = Dims::from_slice(sum.shape());
                let derivation = Derivation::new().from(&sum, move |upstream| upstream.broadcast_to(&terms));
                sum = derivation.of(sum.reduced(Reducer::Sum, start..end, self.wide_type())?);
            }
            start = end + 1;
        }
        sum.reshape(shape)
    }

    /// `sum_to`, with the axes in the `order` that they have in memory, so that nothing is copied first.
    fn sum_in_order(&self, shape: &[usize], order: &[usize]) -> Result<Self> {
        let sizes = spliced(shape, 0..0, &Dims::from_elem(1, self.rank() - shape.len()));
        let (there, back): (Vec<_>, Vec<_>) = (0..self.rank())
            .map(|axis| {
                (
                    order[axis].cast_signed(),
                    order.iter().take_while(|&&other| other != axis).count().cast_signed(),
                )
            })
            .unzip();
        let sizes: Dims = order.iter().map(|&axis| sizes[axis]).collect();
        self.permute(&there)?.sum_to(&sizes)?.permute(&back)?.reshape(shape)
    }

    /// `any` if `reducer` is `Max`, and `all` if it is `Min`.
    pub(crate) fn reduce_flags(&self, name: &str, reducer: Reducer, axis: isize) -> Result<Self> {
        self.cast(DType::Bool)?.along(name, axis, |x, axis| match x.shape()[axis] {
            0 => Self::full(
                x.place(),
                &spliced(x.shape(), axis..axis + 1, &[]),
                x.dtype(),
                reducer == Reducer::Min,
            ),
            _ => x.reduce_axes(name, reducer, axis..axis + 1),
        })
    }

    /// The unbiased variance, as in PyTorch: NaN for fewer than two elements.
    pub(crate) fn var(&self, axis: isize) -> Result<Self> {
        self.along("var", axis, |x, axis| {
            let len = x.shape()[axis];
            if len == 0 {
                return x.reduce("var", Reducer::Mean, axis.cast_signed());
            }
            x.apply_to_rows(rows::variance::kernel(), &args![&x.with_axis_last(axis)?, (len - 1) as f64])
        })
    }

    pub(crate) fn cumsum(&self, axis: isize) -> Result<Self> {
        self.along("cumsum", axis, |x, axis| x.running_sum(axis, false))
    }

    fn running_sum(&self, axis: usize, reversed: bool) -> Result<Self> {
        let terms = self.detach().widened()?.contiguous()?;
        let sums = self.filled(self.shape(), self.dtype(), |to| {
            self.backend().cumsum(terms.view(), Axis::of(self.shape(), axis), reversed, to)
        })?;
        // A term is part of every later sum.
        Ok(Derivation::new().from(self, move |upstream| upstream.running_sum(axis, !reversed)).of(sums))
    }
}
