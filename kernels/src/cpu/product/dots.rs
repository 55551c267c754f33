//! A few rows times a right factor that lies column by column: each result is a dot product.

use std::ops::Range;

use super::tile::MulAdd;
use super::unpacked::Unpacked;
use crate::cpu::machine::cache::{CACHE_LINE, prefetch};
use crate::cpu::machine::isa::Vectorized;
use crate::cpu::machine::simd::{Numbers, Reals, Simd};
use crate::cpu::native::Working;
use crate::cpu::stored::Stored;
use crate::cpu::vector::{Floats, Vector};

/// The least number of bytes by which a stream of columns is fetched ahead.
const AHEAD: usize = 1024;

pub(super) struct Dots<'a, W: Stored>(pub Unpacked<'a, W>);

impl<W: Stored> Vectorized for Dots<'_, W> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        match self.0.to.rows() {
            1 => self.in_tiles::<S, 1, 4>(simd, Reals::mul_add),
            2 => self.in_tiles::<S, 2, 4>(simd, Reals::mul_add),
            _ => self.in_tiles::<S, 4, 3>(simd, Reals::mul_add),
        }
    }
}

impl<W: Stored> Dots<'_, W> {
    /// Takes `R` rows and `C` columns at a time. Those are far apart, so that memory is read in `C` long streams, which is
    /// half as fast again as in short ones side by side.
    #[inline(always)]
    pub(super) fn in_tiles<S: Simd, const R: usize, const C: usize>(
        self,
        simd: S,
        mul_add: impl MulAdd<Floats<S, W::Wide>>,
    ) {
        let mut call = self.0;
        let Unpacked { right, pitch, depth, .. } = call;
        let (height, width) = (call.to.rows(), call.to.columns());
        let (apart, ahead) = (width.div_ceil(C), AHEAD.div_ceil(depth * size_of::<W>()) * pitch);
        for first in 0..apart {
            let mut columns = [right; C];
            for (i, column) in columns.iter_mut().enumerate() {
                *column = &right[(first + i * apart).min(width - 1) * pitch..][..depth];
            }
            for top in (0..height.div_ceil(R)).map(|tile| tile * R) {
                let sums = dots::<S, W, R, C>(simd, mul_add, call.left_rows(top), columns, ahead);
                for (row, sums) in (top..height).zip(sums) {
                    let row = call.to.row(row);
                    for (column, sum) in (0..C).map(|i| first + i * apart).zip(sums) {
                        if column < width {
                            call.addend.add_to(&[sum], column, row);
                        }
                    }
                }
            }
        }
    }
}

/// The product of each of `rows` with each of `columns`. Later columns, which it asks for, are `ahead` of these.
#[inline(always)]
fn dots<S: Simd, W: Stored, const R: usize, const C: usize>(
    simd: S,
    mul_add: impl MulAdd<Floats<S, W::Wide>>,
    rows: [&[W::Wide]; R],
    columns: [&[W]; C],
    ahead: usize,
) -> [[W::Wide; C]; R] {
    let (lanes, line, depth) = (Vector::<S, W::Wide>::LANES, CACHE_LINE / size_of::<W>(), rows[0].len());
    let mut sums = [[Floats::<S, W::Wide>::splat(simd, W::Wide::ZERO); C]; R];
    let mut at = 0;
    while at + line <= depth {
        for column in columns {
            prefetch(column.as_ptr().wrapping_add(at + ahead));
        }
        add_terms(simd, mul_add, rows, columns, at..at + line, &mut sums);
        at += line;
    }
    while at + lanes <= depth {
        add_terms(simd, mul_add, rows, columns, at..at + lanes, &mut sums);
        at += lanes;
    }
    let mut totals = [[W::Wide::ZERO; C]; R];
    for r in 0..R {
        for c in 0..C {
            totals[r][c] = sums[r][c].reduce_sum();
        }
    }
    for at in at..depth {
        for (totals, row) in totals.iter_mut().zip(rows) {
            totals
                .iter_mut()
                .zip(columns)
                .for_each(|(total, column)| *total += row[at] * column[at].widened());
        }
    }
    totals
}

/// Adds some `terms`, which are whole vectors, to the lanes of `sums`.
#[inline(always)]
fn add_terms<S: Simd, W: Stored, const R: usize, const C: usize>(
    simd: S,
    mul_add: impl MulAdd<Floats<S, W::Wide>>,
    rows: [&[W::Wide]; R],
    columns: [&[W]; C],
    terms: Range<usize>,
    sums: &mut [[Floats<S, W::Wide>; C]; R],
) {
    let lanes = Vector::<S, W::Wide>::LANES;
    for vector in 0..(terms.end - terms.start) / lanes {
        let mut vectors = sums[0];
        for c in 0..C {
            vectors[c] = W::load(simd, &columns[c][terms.clone()][vector * lanes..][..lanes]);
        }
        for r in 0..R {
            let row = Floats::<S, W::Wide>::load(simd, &rows[r][terms.clone()][vector * lanes..][..lanes]);
            for c in 0..C {
                sums[r][c] = mul_add(vectors[c], row, sums[r][c]);
            }
        }
    }
}
