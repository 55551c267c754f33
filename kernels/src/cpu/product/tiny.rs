//! Stacks of matrices so small that choosing blocks and strips for each would take longer than its product.
#![allow(unsafe_code)]

use super::Matrix;
use crate::cpu::machine::isa::{Vectorized, dispatch};
use crate::cpu::machine::simd::{Numbers, Reals, Simd};
use crate::cpu::pieces;
use crate::cpu::vector::{Compute, Floats, Vector};

/// The most rows and columns of either factor.
const SIDE: usize = 16;

/// The rows that are summed side by side.
const ROWS: usize = 8;

/// Fills the start of `to` with the products of the `factors` of each number, and returns how many it made.
///
/// They must all have the sizes and strides of the first. It reads and writes whole vectors, so it stops where those
/// would pass an end. Its sums are the same, bit for bit, as those of the strips that must make the rest.
pub(in crate::cpu) fn multiply_tiny<'a, T: Compute>(
    factors: impl Fn(usize) -> (Matrix<'a>, Matrix<'a>),
    to: &mut [T],
) -> usize {
    let ((a, b), mut done) = (factors(0), 0);
    let has_rows = b.strides[1] == 1 && b.strides[0] > 1;
    if has_rows && a.shape.into_iter().chain(b.shape).all(|size| size <= SIDE) {
        dispatch(Products { factors, to, done: &mut done });
    }
    done
}

struct Products<'a, T, F> {
    factors: F,
    to: &'a mut [T],
    done: &'a mut usize,
}

impl<'a, T: Compute, F: Fn(usize) -> (Matrix<'a>, Matrix<'a>)> Vectorized for Products<'_, T, F> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let ((a, b), lanes) = ((self.factors)(0), Vector::<S, T>::LANES);
        let ([m, k], n, [down, across], step) = (a.shape, b.shape[1], a.strides, b.strides[0]);
        let padded = n.next_multiple_of(lanes);
        while let Some(out) = self.to.get_mut(*self.done * m * n..(*self.done + 1) * m * n + padded - n) {
            let (a, b) = (self.factors)(*self.done);
            let (Some(a), Some(b)) = (a.stored::<T>(), b.stored::<T>()) else { return };
            if (m - 1) * down + (k - 1) * across >= a.len() || (k - 1) * step + padded > b.len() {
                return;
            }
            for rows in pieces(m, ROWS) {
                let starts: [_; ROWS] = std::array::from_fn(|i| (rows.start + i).min(m - 1) * down);
                // The last vector of a row runs into the next one, which must therefore be written later.
                for column in (0..padded / lanes).rev().map(|vector| vector * lanes) {
                    let mut sums = [Floats::<S, T>::splat(simd, T::ZERO); ROWS];
                    for term in 0..k {
                        // SAFETY: The last row of `b` has `padded` elements, as checked above.
                        let vector = Floats::<S, T>::load(simd, unsafe {
                            b.get_unchecked(term * step + column..).get_unchecked(..lanes)
                        });
                        for i in 0..ROWS {
                            // SAFETY: Likewise, `a` reaches to the last term of its last row.
                            let factor = unsafe { *a.get_unchecked(starts[i] + term * across) };
                            sums[i] = vector.mul_add(Numbers::splat(simd, factor), sums[i]);
                        }
                    }
                    for (i, sum) in sums.iter().enumerate() {
                        if i < rows.len() {
                            let at = (rows.start + i) * n + column;
                            sum.store(&mut out[at..at + lanes]);
                        }
                    }
                }
            }
            *self.done += 1;
        }
    }
}
