//! Sums of `f32` in `f64`: along lines, and down columns, which the gradient of every bias is.

use std::ops::{Add, Mul};

use crate::cpu::machine::cache::{CACHE_LINE, STREAM_AHEAD, prefetch};
use crate::cpu::machine::isa::{Vectorized, dispatch};
use crate::cpu::machine::simd::{Flags, Numbers, Reals, Simd};
use crate::cpu::stored::Stored;
use crate::cpu::vector::Vector;

/// The terms that are added in `f32`. Three roundings lose next to nothing, and widening each value would take most of
/// the time.
pub(super) const RUN: usize = 8;

/// Adds the whole runs among `rows` that start `pitch` apart to `sums`, and returns the number of rows in those.
pub(super) fn add_columns<T: Stored<Wide = f32>, const SQUARES: bool>(
    values: &[T],
    pitch: usize,
    rows: usize,
    sums: &mut [f64],
) -> usize {
    dispatch(Columns::<T, SQUARES> { values, pitch, runs: rows / RUN, sums });
    rows - rows % RUN
}

struct Columns<'a, T, const SQUARES: bool> {
    values: &'a [T],
    pitch: usize,
    runs: usize,
    sums: &'a mut [f64],
}

#[inline(always)]
fn term<T: Copy + Mul<Output = T>, const SQUARES: bool>(value: T) -> T {
    if SQUARES { value * value } else { value }
}

/// `term` must be an `#[inline(always)]` closure.
#[inline(always)]
fn sum_of_run<T: Add<Output = T>>(term: impl Fn(usize) -> T) -> T {
    const { assert!(RUN == 8) };
    ((term(0) + term(1)) + (term(2) + term(3))) + ((term(4) + term(5)) + (term(6) + term(7)))
}

impl<T: Stored<Wide = f32>, const SQUARES: bool> Vectorized for Columns<'_, T, SQUARES> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (width, pitch, lanes) = (self.sums.len(), self.pitch, S::F32s::LEN);
        for run in (0..self.runs).map(|run| &self.values[run * RUN * pitch..]) {
            let mut done = 0;
            for sums in self.sums.chunks_exact_mut(lanes) {
                // Short rows are read out of order, which the processor's own guesses do not follow.
                if pitch * size_of::<T>() < STREAM_AHEAD {
                    let next = run.as_ptr().wrapping_add(RUN * (pitch + done));
                    for line in 0..RUN * lanes * size_of::<T>() / CACHE_LINE {
                        prefetch(next.wrapping_byte_add(line * CACHE_LINE));
                    }
                }
                let sum = sum_of_run(
                    #[inline(always)]
                    |row| term::<_, SQUARES>(T::load(simd, &run[row * pitch..][..width][done..done + lanes])),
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
                add_widened::<T, SQUARES>(run, pitch, done, self.sums);
            }
        }
    }
}

/// Adds the columns of `run` from `first` on.
#[inline(never)]
fn add_widened<T: Stored<Wide = f32>, const SQUARES: bool>(
    run: &[T],
    pitch: usize,
    first: usize,
    sums: &mut [f64],
) {
    for (column, sum) in sums.iter_mut().enumerate().skip(first) {
        *sum += sum_of_run(|row| term::<_, SQUARES>(f64::from(run[row * pitch + column].widened())));
    }
}

/// Adds an equal share of `values` to each of `sums`.
pub(super) fn add_lines<const SQUARES: bool>(values: &[f32], sums: &mut [f64]) {
    dispatch(Lines::<SQUARES> { values, sums });
}

struct Lines<'a, const SQUARES: bool> {
    values: &'a [f32],
    sums: &'a mut [f64],
}

impl<const SQUARES: bool> Vectorized for Lines<'_, SQUARES> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (len, lanes) = (self.values.len() / self.sums.len(), S::F32s::LEN);
        let lines = self.sums.iter_mut().zip(self.values.chunks_exact(len));
        if len < lanes {
            return lines.for_each(|(sum, line)| *sum += widened_sum::<SQUARES>(line));
        }
        // The last vector of a line ends with it, and so may overlap the one before it.
        let zero = S::F32s::splat(simd, 0.0);
        let is_fresh =
            (zero + (lanes - len % lanes) as f32).is_at_most(Vector::<S, f32>::new(simd).lane_numbers());
        for (sum, line) in lines {
            let last = is_fresh.select(term::<_, SQUARES>(S::F32s::load(simd, &line[len - lanes..])), zero);
            let ([mut low, mut high], runs) = (S::widen(last), line.chunks_exact(RUN * lanes));
            for vector in runs.remainder().chunks_exact(lanes) {
                let halves = S::widen(term::<_, SQUARES>(S::F32s::load(simd, vector)));
                (low, high) = (low + halves[0], high + halves[1]);
            }
            for run in runs {
                let halves = S::widen(sum_of_run(
                    #[inline(always)]
                    |i| term::<_, SQUARES>(S::F32s::load(simd, &run[i * lanes..][..lanes])),
                ));
                (low, high) = (low + halves[0], high + halves[1]);
            }
            // It may have overflowed only for want of range.
            let total = (low + high).reduce_sum();
            *sum += if total.is_finite() { total } else { widened_sum::<SQUARES>(line) };
        }
    }
}

#[inline(never)]
fn widened_sum<const SQUARES: bool>(line: &[f32]) -> f64 {
    line.iter().map(|&value| term::<_, SQUARES>(f64::from(value))).sum()
}
