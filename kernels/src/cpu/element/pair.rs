//! Arithmetic on two small tensors, for which setting up tiles would take longer than the function.

use crate::cpu::View;
use crate::cpu::machine::isa::has_loops;
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::machine::threads;
use crate::program::loops::{Column, Extent, TileFn};
use crate::program::{ElementCode, Kind};
use crate::{DType, Precision};

/// A call of two operands with one result, all of which are a few vectors of `f32` as they lie.
pub struct Pair<'a> {
    run: TileFn,
    operands: [Column<'a>; 2],
    len: usize,
}

impl<'a> Pair<'a> {
    /// The call of `code` for a result of `len` elements of `dtype`, if it is one of these.
    #[inline(always)]
    pub fn new(
        code: &ElementCode,
        precision: Precision,
        [a, b]: [View<'a>; 2],
        len: usize,
        dtype: DType,
    ) -> Option<Self> {
        let applies = (precision, dtype) == (Precision::Single, DType::F32)
            && (MAX_LANES..2 * threads::GRAIN).contains(&len)
            && matches!(
                (code.inputs, code.outputs, code.is_backward),
                ([Kind::Real, Kind::Real], [Kind::Real], false)
            )
            && has_loops();
        let run = code.single.filter(|_| applies)?;
        Some(Self { run, operands: [column(a, len)?, column(b, len)?], len })
    }

    /// Writes the result.
    #[inline(always)]
    pub fn map(&self, to: &mut [u8]) {
        (self.run)(&Extent::run(self.len), &self.operands, &mut [to]);
    }
}

#[inline(always)]
fn column(view: View<'_>, len: usize) -> Option<Column<'_>> {
    (view.dtype == DType::F32 && view.layout.is_run_of(len))
        .then(|| Column::Each(&view.memory[view.layout.offset() * size_of::<f32>()..]))
}
