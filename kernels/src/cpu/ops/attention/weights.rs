//! The softmax of a block of scores, and its gradient, in place.

use super::QUERIES;
use crate::cpu::machine::isa::{Vectorized, dispatch};
use crate::cpu::machine::simd::{Flags, Numbers, Reals, Simd};
use crate::cpu::vector::{Compute, Floats, Vector};

/// The first `rows` rows of a buffer, of which the first `len` elements count. A pitch is whole vectors.
#[derive(Clone, Copy)]
pub(super) struct Block<T> {
    pub rows: usize,
    pub len: usize,
    pub pitch: usize,
    /// What the scores are multiplied by.
    pub scale: T,
}

impl<T: Compute> Block<T> {
    /// Turns `scores` into weights. Row `i` sees `seen(i)` keys, and if it sees none, its weights are zeros.
    pub(super) fn normalize(self, scores: &mut [T], seen: impl Fn(usize) -> usize) {
        dispatch(Normalize { block: self, scores, seen });
    }

    /// Turns the `gradients` of `weights` into those of the scores.
    pub(super) fn pull_back(self, weights: &[T], gradients: &mut [T]) {
        dispatch(PullBack { block: self, weights, gradients });
    }
}

struct Normalize<'a, T, F> {
    block: Block<T>,
    scores: &'a mut [T],
    seen: F,
}

impl<T: Compute, F: Fn(usize) -> usize> Vectorized for Normalize<'_, T, F> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (Block { rows, len, pitch, scale }, lanes) = (self.block, Vector::<S, T>::LANES);
        let (zero, lowest) = (Floats::<S, T>::splat(simd, T::ZERO), Floats::<S, T>::splat(simd, T::LOWEST));
        let first_columns = Vector::<S, T>::new(simd).lane_numbers();
        // Each step is taken for all rows before the next, since within one short row they would wait for each other.
        let mut numbers = [T::ZERO; QUERIES];
        let span = |row: usize| row * pitch..row * pitch + (self.seen)(row).next_multiple_of(lanes);
        for (i, number) in numbers[..rows].iter_mut().enumerate() {
            let hidden = &mut self.scores[span(i).end..i * pitch + len.next_multiple_of(lanes)];
            hidden.chunks_exact_mut(lanes).for_each(|vector| zero.store(vector));
            let mut vectors = self.scores[span(i)].chunks_exact_mut(lanes);
            let Some(last) = vectors.next_back() else { continue };
            let last_seen = Numbers::splat(simd, T::from_i64((((self.seen)(i) - 1) % lanes) as i64));
            let mut largest =
                first_columns.is_at_most(last_seen).select(Floats::<S, T>::load(simd, last), lowest);
            largest.store(last);
            for vector in vectors {
                largest = largest.max(Floats::<S, T>::load(simd, vector));
            }
            *number = Some(largest.reduce_max()).filter(|&largest| largest != T::LOWEST).unwrap_or(T::ZERO);
        }
        for (i, number) in numbers[..rows].iter_mut().enumerate() {
            let (largest, mut total) = (*number, zero);
            for vector in self.scores[span(i)].chunks_exact_mut(lanes) {
                let power = T::exp(simd, (Floats::<S, T>::load(simd, vector) - largest) * scale);
                power.store(vector);
                total = total + power;
            }
            *number = total.reduce_sum();
        }
        for (i, &total) in numbers[..rows].iter().enumerate() {
            let factor = if total == T::ZERO { T::ZERO } else { T::from_f64(1.0) / total };
            for vector in self.scores[span(i)].chunks_exact_mut(lanes) {
                (Floats::<S, T>::load(simd, vector) * factor).store(vector);
            }
            // As in any softmax, NaN reaches the whole row, and not only the vectors that were computed.
            if total.is_nan() {
                self.scores[i * pitch..][..len].fill(total);
            }
        }
    }
}

struct PullBack<'a, T> {
    block: Block<T>,
    weights: &'a [T],
    gradients: &'a mut [T],
}

impl<T: Compute> Vectorized for PullBack<'_, T> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (Block { rows, len, pitch, scale }, lanes) = (self.block, Vector::<S, T>::LANES);
        for (weights, row) in
            self.weights.chunks_exact(pitch).zip(self.gradients.chunks_exact_mut(pitch)).take(rows)
        {
            let row = &mut row[..len.next_multiple_of(lanes)];
            row[len..].fill(T::ZERO);
            let mut mean = Floats::<S, T>::splat(simd, T::ZERO);
            for (weights, vector) in weights.chunks_exact(lanes).zip(row.chunks_exact(lanes)) {
                mean = Floats::<S, T>::load(simd, weights).mul_add(Floats::<S, T>::load(simd, vector), mean);
            }
            let mean = mean.reduce_sum();
            for (weights, vector) in weights.chunks_exact(lanes).zip(row.chunks_exact_mut(lanes)) {
                let excess = Floats::<S, T>::load(simd, vector) - mean;
                (Floats::<S, T>::load(simd, weights) * scale * excess).store(vector);
            }
        }
    }
}
