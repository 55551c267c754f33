//! Softmax, as a row function or down the columns of images.

use situ_kernels::builtin::{float, rows};
use situ_kernels::program::RowKernel;
use situ_kernels::{Axis, Reducer};

use super::Binary;
use crate::error::Result;
use crate::raw::{Raw, args};
use crate::scope::without_narrowing;

impl Raw {
    pub(crate) fn softmax(&self, axis: isize) -> Result<Self> {
        self.normalize_along(rows::softmax::kernel(), axis, |Columns { powers, total, .. }| {
            // Unlike that of a product, the gradient of a quotient keeps a zero that meets an infinity.
            in_place(powers, Binary::Div, &total)
        })
    }

    pub(crate) fn log_softmax(&self, axis: isize) -> Result<Self> {
        self.normalize_along(rows::log_softmax::kernel(), axis, |Columns { shifted, total, .. }| {
            in_place(shifted, Binary::Sub, &total.unary(float::ln::kernel())?)
        })
    }

    fn normalize_along(
        &self,
        of_rows: &'static RowKernel,
        axis: isize,
        of_columns: fn(Columns) -> Result<Self>,
    ) -> Result<Self> {
        // Losses are made of these.
        without_narrowing(|| {
            self.along(of_rows.forward.name, axis, |x, axis| {
                if Columns::suit(x, axis) {
                    return of_columns(Columns::new(x, axis)?)?.cast(x.dtype());
                }
                // The other axes keep their order, so that they merge into one as they lie.
                let rows = x.rows_along(axis)?;
                rows.apply_to_rows(of_rows, &args![&rows])?.with_last_axis_at(axis)
            })
        })
    }
}

/// The result of `operation`, in the memory of `x` unless a gradient needs that.
fn in_place(x: Raw, operation: Binary, other: &Raw) -> Result<Raw> {
    if x.is_tracked() { x.binary(operation, other) } else { x.into_binary(operation, other) }
}

/// The parts of a softmax, by element functions and reductions. They have the type that the logits compute in.
pub(super) struct Columns {
    /// The logits less the largest of each column.
    pub shifted: Raw,
    pub powers: Raw,
    /// The sums of the powers, which keep their axis.
    pub total: Raw,
}

impl Columns {
    /// Whether `axis` is as the channels of large images in main memory are. A row function would have to turn those, and then
    /// spend its time on starting and finishing short rows.
    pub(super) fn suit(logits: &Raw, axis: usize) -> bool {
        const MOST_CLASSES: usize = 128;
        let (layout, last) = (logits.layout(), logits.rank() - 1);
        logits.place().is_host()
            && layout.is_contiguous()
            && Axis::of(layout.shape(), axis).len <= MOST_CLASSES
            && layout.select_axes((0..=last).filter(|&other| other != axis).chain([axis])).is_crosswise()
    }

    pub(super) fn new(logits: &Raw, axis: usize) -> Result<Self> {
        without_narrowing(|| {
            let largest = logits.reduced(Reducer::Max, axis..axis + 1, logits.wide_type())?;
            let shifted = logits.as_wide().binary(Binary::Sub, &largest)?;
            let (powers, axis) = (shifted.unary(float::exp::kernel())?, axis.cast_signed());
            let total = powers.reduce("softmax", Reducer::Sum, axis)?.unsqueeze(axis)?;
            Ok(Self { shifted, powers, total })
        })
    }
}
