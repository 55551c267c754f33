//! Sums down the columns of `f32` rows, which the gradient of every bias is.

use std::ops::Add;

use crate::cpu::machine::cache::{CACHE_LINE, STREAM_AHEAD, prefetch};
use crate::cpu::machine::isa::{Vectorized, dispatch};
use crate::cpu::machine::simd::{Flags, Numbers, Reals, Simd};

/// The rows that are added in `f32`. Three roundings lose next to nothing, and widening each value would take most of
/// the time.
pub(crate) const RUN: usize = 8;

/// Adds the whole runs of rows in `values` to `sums`, and returns the number of rows in those.
pub(crate) fn add_columns(values: &[f32], sums: &mut [f64]) -> usize {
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
            let mut done = 0;
            for sums in self.sums.chunks_exact_mut(lanes) {
                // Short rows are read out of order, which the processor's own guesses do not follow.
                if width * size_of::<f32>() < STREAM_AHEAD {
                    let next = run.as_ptr().wrapping_add(RUN * (width + done));
                    for line in 0..RUN * size_of::<S::F32s>() / CACHE_LINE {
                        prefetch(next.wrapping_byte_add(line * CACHE_LINE));
                    }
                }
                let sum = sum_of_run(
                    #[inline(always)]
                    |row| S::F32s::load(simd, &run[row * width..][..width][done..done + lanes]),
                );
                // It may have overflowed only for want of range.
                if !sum.abs().is_below(S::F32s::splat(simd, f32::INFINITY)).all() {
                    break;
                }
                for (sums, half) in sums.chunks_exact_mut(lanes / 2).zip(S::widen(sum)) {
                    (S::F64s::load(simd, sums) + half).store(sums);
                }
                done += lanes;
            }
            if done < width {
                add_widened(run, done, self.sums);
            }
        }
    }
}

/// Adds the columns of `run` from `first` on.
#[inline(never)]
fn add_widened(run: &[f32], first: usize, sums: &mut [f64]) {
    let width = sums.len();
    for column in first..width {
        sums[column] += sum_of_run(|row| f64::from(run[row * width + column]));
    }
}
