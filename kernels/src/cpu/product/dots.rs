//! Products with very few rows, whose right factor lies column by column: each result is a dot product.
//!
//! That is a linear layer on one input. Its time goes to reading the weights, so they are not packed first.

use super::{Addend, Matrix};
use crate::cpu::machine::cache::{CACHE_LINE, prefetch};
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::isa::{Vectorized, dispatch};
use crate::cpu::machine::simd::{Numbers, Reals, Simd};
use crate::cpu::vector::{Compute, Floats, Vector};

/// The columns that are read side by side.
pub(super) const COLUMNS: usize = 4;

/// Sets `to` to `addend` plus the product of `rows`, which start `pitch` apart, and `right`.
/// `room` can hold [`COLUMNS`] columns.
pub(super) fn multiply<T: Compute>(
    (rows, pitch): (&[T], usize),
    right: Matrix<'_>,
    room: &mut [T],
    addend: Addend<'_, T>,
    to: Grid<'_, T>,
) {
    dispatch(Dots { rows, pitch, right, room, addend, to });
}

struct Dots<'a, T> {
    rows: &'a [T],
    pitch: usize,
    right: Matrix<'a>,
    room: &'a mut [T],
    addend: Addend<'a, T>,
    to: Grid<'a, T>,
}

impl<T: Compute> Vectorized for Dots<'_, T> {
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        let (depth, width) = (self.right.shape[0], self.to.columns());
        for first in (0..width).step_by(COLUMNS) {
            let count = COLUMNS.min(width - first);
            let (stored, pitch) = self.right.columns(first..first + count).transposed().as_rows(self.room);
            let columns = std::array::from_fn(|i| &stored[i.min(count - 1) * pitch..][..depth]);
            for row in 0..self.to.rows() {
                let sums = dots(simd, &self.rows[row * self.pitch..][..depth], columns, COLUMNS * pitch);
                self.addend.add_to(&sums[..count], first, self.to.row(row));
            }
        }
    }
}

/// The product of `row` with each of `columns`. The next ones, which it asks for early, are `ahead` of them.
#[inline(always)]
fn dots<S: Simd, T: Compute>(simd: S, row: &[T], columns: [&[T]; COLUMNS], ahead: usize) -> [T; COLUMNS] {
    let lanes = Vector::<S, T>::LANES;
    let mut sums = [[Floats::<S, T>::splat(simd, T::ZERO); 2]; COLUMNS];
    let mut at = 0;
    while at + 2 * lanes <= row.len() {
        let row = &row[at..][..2 * lanes];
        for i in 0..COLUMNS {
            let column = &columns[i][at..][..2 * lanes];
            for (half, sum) in sums[i].iter_mut().enumerate() {
                let span = half * lanes..(half + 1) * lanes;
                if (span.start * size_of::<T>()).is_multiple_of(CACHE_LINE) {
                    prefetch(column.as_ptr().wrapping_add(span.start + ahead));
                }
                let weights = Floats::<S, T>::load(simd, &column[span.clone()]);
                *sum = weights.mul_add(Floats::<S, T>::load(simd, &row[span]), *sum);
            }
        }
        at += 2 * lanes;
    }
    let mut totals = [T::ZERO; COLUMNS];
    for i in 0..COLUMNS {
        totals[i] = (sums[i][0] + sums[i][1]).reduce_sum();
        for (&a, &b) in row[at..].iter().zip(&columns[i][at..]) {
            totals[i] += a * b;
        }
    }
    totals
}
