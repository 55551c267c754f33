//! The softmax of a block of scores, and its gradient, in place.

use crate::cpu::isa::{Vectorized, dispatch};
use crate::cpu::simd::{Flags, Numbers, Reals, Simd};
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
        for (i, row) in self.scores.chunks_exact_mut(pitch).take(rows).enumerate() {
            let seen = (self.seen)(i);
            let (row, hidden) = row[..len.next_multiple_of(lanes)].split_at_mut(seen.next_multiple_of(lanes));
            hidden.chunks_exact_mut(lanes).for_each(|vector| zero.store(vector));
            if let Some(last) = row.chunks_exact_mut(lanes).next_back() {
                let is_seen =
                    first_columns.is_at_most(Numbers::splat(simd, T::from_i64(((seen - 1) % lanes) as i64)));
                is_seen.select(Floats::<S, T>::load(simd, last), lowest).store(last);
            }

            let mut largest = lowest;
            for vector in row.chunks_exact(lanes) {
                largest = largest.max(Floats::<S, T>::load(simd, vector));
            }
            let largest =
                Some(largest.reduce_max()).filter(|&largest| largest != T::LOWEST).unwrap_or(T::ZERO);
            let mut total = zero;
            for vector in row.chunks_exact_mut(lanes) {
                let power = T::exp(simd, (Floats::<S, T>::load(simd, vector) - largest) * scale);
                power.store(vector);
                total = total + power;
            }
            let total = total.reduce_sum();
            let factor = if total == T::ZERO { T::ZERO } else { T::from_f64(1.0) / total };
            for vector in row.chunks_exact_mut(lanes) {
                (Floats::<S, T>::load(simd, vector) * factor).store(vector);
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
