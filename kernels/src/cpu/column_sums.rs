//! Sums down the columns of `f32` rows, which the gradient of every bias is.

use std::ops::{Add, Range};

use super::cache::{CACHE_LINE, STREAM_AHEAD, prefetch};
use super::isa::{Vectorized, dispatch};
use super::simd::{Flags, Numbers, Reals, Simd};

/// The rows that are added in `f32`. Three roundings lose next to nothing, and widening each value would take most of
/// the time.
pub(super) const RUN: usize = 8;

/// Adds the whole runs of rows in `values` to `sums`, and returns the number of rows in those.
pub(super) fn add_columns(values: &[f32], sums: &mut [f64]) -> usize {
    let rows = values.len() / sums.len();
    dispatch(Columns { values, sums });
    rows - rows % RUN
}

struct Columns<'a> {
    values: &'a [f32],
    sums: &'a mut [f64],
}

/// `term` must be an `#[inline(always)]` closure.
#[inline(always)]
fn sum_of_run<T: Add<Output = T>>(term: impl Fn(usize) -> T) -> T {
    const { assert!(RUN == 8) };
    ((term(0) + term(1)) + (term(2) + term(3))) + ((term(4) + term(5)) + (term(6) + term(7)))
}

impl Vectorized for Columns<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (width, lanes) = (self.sums.len(), S::F32s::LEN);
        for run in self.values.chunks_exact(RUN * width) {
            for column in (0..width / lanes).map(|vector| vector * lanes) {
                // Short rows are read out of order, which the processor's own guesses do not follow.
                if width * size_of::<f32>() < STREAM_AHEAD {
                    let next = run.as_ptr().wrapping_add(RUN * (width + column));
                    for line in 0..RUN * size_of::<S::F32s>() / CACHE_LINE {
                        prefetch(next.wrapping_byte_add(line * CACHE_LINE));
                    }
                }
                let sum = sum_of_run(
                    #[inline(always)]
                    |row| S::F32s::load(simd, &run[row * width..][..width][column..column + lanes]),
                );
                // It may have overflowed only for want of range.
                if !sum.abs().is_below(S::F32s::splat(simd, f32::INFINITY)).all() {
                    add_widened(run, column..column + lanes, self.sums);
                    continue;
                }
                for (sums, half) in
                    self.sums[column..column + lanes].chunks_exact_mut(lanes / 2).zip(S::widen(sum))
                {
                    (S::F64s::load(simd, sums) + half).store(sums);
                }
            }
            add_widened(run, width - width % lanes..width, self.sums);
        }
    }
}

#[inline(always)]
fn add_widened(run: &[f32], columns: Range<usize>, sums: &mut [f64]) {
    let width = sums.len();
    for column in columns {
        sums[column] += sum_of_run(|row| f64::from(run[row * width + column]));
    }
}
