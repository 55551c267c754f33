//! Choosing elements at random by weight, which is composed of other operations.

use std::panic::Location;

use situ_kernels::builtin::float;
use situ_kernels::{DType, Reducer};

use super::{Binary, Comparison, binary, select};
use crate::error::{Result, ensure};
use crate::raw::{Bounds, Raw, resized};

impl Raw {
    /// `count` ids for each row of weights along the last axis.
    #[track_caller]
    pub(crate) fn multinomial(&self, count: usize, replacement: bool) -> Result<Self> {
        self.ensure_rank_at_least("multinomial", 1)?;
        let (shape, axis) = (self.shape(), self.rank() - 1);
        ensure!(shape[axis] > 0, Shape, "multinomial: the rows of {shape:?} have no weights to draw from");
        // In `f64`, the devices' different rounding is too small to change a draw.
        let weights = self.detach();
        let largest = weights.reduced(Reducer::Max, axis..axis + 1, DType::F64)?;
        if !weights.is_empty() {
            weights.check_weights(&largest, if replacement { 1 } else { count })?;
        }
        if replacement {
            return weights.draw_independently(&largest, count);
        }
        ensure!(count <= shape[axis], Shape, "multinomial: the rows of {shape:?} are shorter than {count}");
        // With Gumbel noise on the logarithms, the order of size is the order of drawing without replacement.
        let waits = Self::rand(self.place(), shape, DType::F64)?.unary(float::ln::kernel())?.neg()?;
        weights
            .cast(DType::F64)?
            .unary(float::ln::kernel())?
            .binary(Binary::Sub, &waits.unary(float::ln::kernel())?)?
            .sorted_ids(axis, true, count)
    }

    /// Reads three numbers back, to see that each row has `draws` ids to give.
    #[track_caller]
    fn check_weights(&self, largest: &Self, draws: usize) -> Result<()> {
        let extreme = |x: &Self, reducer| x.reduce_all("multinomial", reducer);
        // For one draw, the largest weight of a row stands for all.
        let counted = if draws > 1 { self } else { largest };
        let positive = counted.compared(Comparison::NotEqual, 0.0)?.cast(DType::F64)?.reduce(
            "multinomial",
            Reducer::Sum,
            -1,
        )?;
        let summary = [
            &extreme(self, Reducer::Min)?.cast(DType::F64)?,
            &extreme(largest, Reducer::Max)?,
            &extreme(&positive, Reducer::Min)?,
        ];
        let summary = Self::stack(&summary, 0)?.inspect(Location::caller())?;
        let [lowest, highest, fewest]: [f64; 3] =
            bytemuck::pod_read_unaligned(summary.host_bytes().unwrap_or_default());
        ensure!(
            lowest >= 0.0 && highest.is_finite(),
            InvalidArgument,
            "multinomial: the weights must be finite and not negative, but one is {}",
            if lowest >= 0.0 { highest } else { lowest }
        );
        ensure!(fewest > 0.0, InvalidArgument, "multinomial: a row has no weight above 0");
        ensure!(
            fewest >= draws as f64,
            InvalidArgument,
            "multinomial: cannot draw {draws} without replacement from a row with {fewest} weights above 0"
        );
        Ok(())
    }

    /// Lays the weights of a row end to end, and finds random points on them by binary search.
    fn draw_independently(&self, largest: &Self, count: usize) -> Result<Self> {
        let axis = self.rank() - 1;
        let (last, shape) = (self.shape()[axis] - 1, resized(self.shape(), axis, count));
        // Dividing by the largest keeps the sum finite.
        let ends = binary(Binary::Div, self.place(), DType::F64, self.into(), largest.into())?.cumsum(-1)?;
        let points =
            Self::rand(self.place(), &shape, DType::F64)?.binary(Binary::Mul, &ends.part(axis, last, 1))?;
        let mut ids = Self::zeros(self.place(), &shape, DType::I64)?;
        for bit in (0..usize::BITS - last.leading_zeros()).rev() {
            let further = ids.binary(Binary::Add, 1_i64 << bit)?.binary(Binary::Minimum, last as i64)?;
            let starts = ends.gathered(axis, &further.binary(Binary::Sub, 1)?, true)?;
            ids = starts.compared(Comparison::LessOrEqual, &points)?.choose(&further, &ids)?;
        }
        Ok(ids.bounded(Bounds::of_range(0..=last as i64)))
    }

    fn choose(&self, if_true: &Self, if_false: &Self) -> Result<Self> {
        select(self, if_true.dtype(), if_true.into(), if_false.into())
    }
}
