//! A few rows times a right factor that lies row by row: each row of the result is a sum of those, scaled.

use std::ops::Range;

use super::tile::each_row;
use super::unpacked::Unpacked;
use super::{Addend, ROWS};
use crate::cpu::machine::cache::{CACHE_LINE, prefetch_far};
use crate::cpu::machine::isa::Vectorized;
use crate::cpu::machine::simd::{Numbers, Reals, Simd};
use crate::cpu::native::Working;
use crate::cpu::pieces;
use crate::cpu::stored::Stored;
use crate::cpu::vector::{Floats, Vector};

/// The most rows of a right factor that are read side by side. Up to this many terms are summed as a strip sums them.
pub(in crate::cpu) const SOME_TERMS: usize = 64;

/// The same where the rows are long, and each is a stream of its own.
pub(in crate::cpu) const FEW_TERMS: usize = 8;

pub(in crate::cpu) fn is_long<T>(row: usize) -> bool {
    row > 1024 / size_of::<T>()
}

pub(super) struct ScaledRows<'a, W: Stored>(pub Unpacked<'a, W>);

impl<W: Stored> Vectorized for ScaledRows<'_, W> {
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        for terms in pieces(self.0.depth, SOME_TERMS) {
            match self.0.to.rows() {
                1 => self.in_tiles::<S, 1, 4>(simd, terms),
                _ => self.in_tiles::<S, 4, 2>(simd, terms),
            }
            self.0.addend = Addend::Result;
        }
    }
}

impl<W: Stored> ScaledRows<'_, W> {
    /// Takes `R` rows and `V` vectors at a time.
    #[inline(always)]
    fn in_tiles<S: Simd, const R: usize, const V: usize>(&mut self, simd: S, terms: Range<usize>) {
        let (lanes, width) = (Vector::<S, W::Wide>::LANES, self.0.to.columns());
        for top in (0..self.0.to.rows().div_ceil(R)).map(|tile| tile * R) {
            let (mut scales, mut done) = (self.0.left_rows::<R>(top), 0);
            for row in &mut scales {
                *row = &row[terms.clone()];
            }
            while done + V * lanes <= width {
                let sums = self.sums::<S, R, V>(simd, scales, terms.start, done);
                each_row!(sums, |row, sums| if top + row < self.0.to.rows() {
                    self.0.addend.add_to_vectors::<S, V>(simd, sums, done, self.0.to.row(top + row));
                });
                done += V * lanes;
            }
            while done < width {
                // The last vector overlaps the one before.
                let first = done.min(width - lanes);
                let sums = self.sums::<S, R, 1>(simd, scales, terms.start, first);
                for (row, [sums]) in (top..self.0.to.rows()).zip(&sums) {
                    self.0.addend.add_to(&sums.to_array()[done - first..lanes], done, self.0.to.row(row));
                }
                done += lanes;
            }
        }
    }

    /// `V` vectors from `column` on, of the rows from `first` on, summed with each row of `scales`.
    #[inline(always)]
    fn sums<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        scales: [&[W::Wide]; R],
        first: usize,
        column: usize,
    ) -> [[Floats<S, W::Wide>; V]; R] {
        let (lanes, len, Unpacked { right, pitch, .. }) =
            (Vector::<S, W::Wide>::LANES, scales[0].len(), &self.0);
        let zero = Floats::<S, W::Wide>::splat(simd, W::Wide::ZERO);
        let mut sums = [[zero; V]; R];
        // The processor fetches long rows ahead by itself.
        let asks = !is_long::<W>(*pitch);
        for term in 0..len {
            let (stored, mut vectors) = (&right[(first + term) * pitch + column..][..V * lanes], [zero; V]);
            for v in 0..V {
                if asks && (v * lanes * size_of::<W>()).is_multiple_of(CACHE_LINE) {
                    prefetch_far(stored.as_ptr().wrapping_add(len * pitch + v * lanes));
                }
                vectors[v] = W::load(simd, &stored[v * lanes..][..lanes]);
            }
            for r in 0..R {
                let scale = Floats::<S, W::Wide>::splat(simd, scales[r][term]);
                for v in 0..V {
                    sums[r][v] = vectors[v].mul_add(scale, sums[r][v]);
                }
            }
        }
        sums
    }
}
