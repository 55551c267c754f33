//! Products of `bf16` by an instruction that takes two terms at a time.
//!
//! Two neighbouring terms are moved about as one `f32`, so the strips and the panels are those of any product.

use bytemuck::{cast_slice, cast_slice_mut, try_cast_slice};

use super::dots::Dots;
use super::factor::for_each_strip;
use super::pack::panel_step;
use super::strip::multiply_paired_strip;
use super::unpacked::Unpacked;
use super::{Addend, BAND, Matrix, Panels, packed, panel_width};
use crate::DType;
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::isa::{BF16_DOTS, autovectorize};
use crate::cpu::machine::simd::{Bf16Dots, MAX_LANES};
use crate::cpu::pieces;
use crate::cpu::vector::Compute;

/// A right factor, packed in pairs.
pub(in crate::cpu) struct Pairs<'a> {
    dots: Bf16Dots,
    panels: Panels<'a, f32>,
}

impl<'a> Pairs<'a> {
    pub(super) fn instruction_for(right: Matrix<'_>) -> Option<Bf16Dots> {
        (right.dtype == DType::BF16 && right.shape[0].is_multiple_of(2)).then(|| *BF16_DOTS)?
    }

    pub(super) fn new(dots: Bf16Dots, right: Matrix<'_>, room: &'a mut [f32]) -> Self {
        if let Some(pairs) = paired_in_place(right.transposed()) {
            return Self { dots, panels: packed(pairs.transposed(), room) };
        }
        let ([depth, columns], width) = (right.shape, panel_width::<f32>());
        let panel_step = panel_step::<f32>(depth / 2, width);
        for (panel, columns) in room.chunks_mut(panel_step).zip(pieces(columns, width)) {
            pair_rows(right.columns(columns), panel, width);
        }
        Self { dots, panels: Panels { elements: room, step: width, panel_step } }
    }

    /// Multiplies a band of `bf16`, which computes in `f32`, so that is what `T` is.
    pub(super) fn multiply<T: Compute>(
        &self,
        band: Matrix<'_>,
        next: Option<Matrix<'_>>,
        room: &mut [T],
        addend: Addend<'_, T>,
        to: Grid<'_, T>,
    ) {
        let [rows, depth] = band.shape;
        let (copy, room) = cast_slice_mut(room).split_at_mut(depth / 2 * BAND);
        let pairs = paired_in_place(band).unwrap_or_else(|| {
            pair_rows(band.transposed(), copy, BAND);
            Matrix::of(copy, [depth / 2, rows], BAND).transposed()
        });
        for_each_strip(pairs, next, room, to.cast(), |strip, terms, to| {
            multiply_paired_strip(self.dots, strip, &self.panels, terms, addend.cast(), to);
        });
    }
}

/// Multiplies a few rows by columns as both lie, if they are whole vectors of pairs. Says whether it has.
pub(super) fn multiply_unpacked<T: Compute>(
    left: Matrix<'_>,
    right: Matrix<'_>,
    addend: Addend<'_, T>,
    to: Grid<'_, T>,
) -> bool {
    // With fewer rows, widening the columns takes less time than waiting for them.
    let suits = left.dtype == DType::BF16 && to.rows() > 2 && left.shape[1].is_multiple_of(2 * MAX_LANES);
    let found = suits.then(|| {
        Some((Pairs::instruction_for(right)?, paired_in_place(left)?, paired_in_place(right.transposed())?))
    });
    let Some((dots, left, right)) = found.flatten() else { return false };
    let call = Dots::<f32>(Unpacked {
        left: cast_slice(left.memory),
        left_pitch: left.strides[0],
        right: cast_slice(right.memory),
        pitch: right.strides[0],
        depth: left.shape[1],
        addend: addend.cast(),
        to: to.cast(),
    });
    dots.enable(
        #[inline(always)]
        || {
            call.in_tiles::<_, 4, 4>(
                dots.0,
                #[inline(always)]
                move |a, b, sum| dots.mul_add(a, b, sum),
            );
        },
    );
    true
}

/// The pairs along each row, if they lie as `f32` would.
fn paired_in_place(matrix: Matrix<'_>) -> Option<Matrix<'_>> {
    let ([rows, columns], [down, across]) = (matrix.shape, matrix.strides);
    let elements: &[f32] = try_cast_slice(&matrix.memory[..matrix.memory.len() / 4 * 4]).ok()?;
    (across == 1 && down.is_multiple_of(2)).then(|| Matrix::of(elements, [rows, columns / 2], down / 2))
}

/// Joins each two rows into one of `to`, which zeros fill up to `pitch`.
fn pair_rows(matrix: Matrix<'_>, to: &mut [f32], pitch: usize) {
    let ([rows, columns], [down, across]) = (matrix.shape, matrix.strides);
    let (halves, to) = (cast_slice::<u8, u16>(matrix.memory), cast_slice_mut::<f32, u32>(to));
    let pair = |even: u16, odd: u16| u32::from(even) | u32::from(odd) << 16;
    autovectorize(
        #[inline(always)]
        move || {
            for (row, to) in to.chunks_exact_mut(pitch).take(rows / 2).enumerate() {
                let ((to, padding), even, odd) =
                    (to.split_at_mut(columns), &halves[2 * row * down..], &halves[(2 * row + 1) * down..]);
                if across == 1 {
                    to.iter_mut().zip(even).zip(odd).for_each(|((to, &even), &odd)| *to = pair(even, odd));
                } else {
                    (0..columns).for_each(|i| to[i] = pair(even[i * across], odd[i * across]));
                }
                if !padding.is_empty() {
                    padding.fill(0);
                }
            }
        },
    );
}
