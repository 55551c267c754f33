//! One row times a few long ones. A strip would spend longer on starting each tile than on its few terms.

use super::Matrix;
use crate::cpu::machine::isa::{Vectorized, dispatch, lanes};
use crate::cpu::machine::simd::{Numbers, Reals, Simd};
use crate::cpu::vector::{Compute, Floats, Vector};

/// The rows of a right factor that are read side by side, where each is used about once.
pub(in crate::cpu) const FEW_TERMS: usize = 8;

/// Adds the product to `to`, as a strip would bit for bit, if `left` is `[1, FEW_TERMS]` and the rows of `right` are whole
/// vectors as they lie. Otherwise it does nothing and returns `false`.
pub(in crate::cpu) fn add_scaled_rows<T: Compute>(left: Matrix<'_>, right: Matrix<'_>, to: &mut [T]) -> bool {
    let fits = left.shape == [1, FEW_TERMS] && right.strides[1] == 1 && to.len().is_multiple_of(lanes::<T>());
    let (true, Some(scales), Some(rows)) = (fits, left.stored::<T>(), right.stored()) else { return false };
    let terms =
        std::array::from_fn(|i| (scales[i * left.strides[1]], &rows[i * right.strides[0]..][..to.len()]));
    dispatch(Sum { terms, to });
    true
}

struct Sum<'a, T> {
    terms: [(T, &'a [T]); FEW_TERMS],
    to: &'a mut [T],
}

impl<T: Compute> Vectorized for Sum<'_, T> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (lanes, len, terms) = (Vector::<S, T>::LANES, self.to.len(), self.terms);
        assert!(terms.iter().all(|(_, row)| row.len() == len));
        for (i, to) in self.to.chunks_exact_mut(lanes).enumerate() {
            let mut sum = Floats::<S, T>::splat(simd, T::ZERO);
            for (scale, row) in &terms {
                let vector = Floats::<S, T>::load(simd, &row[i * lanes..i * lanes + lanes]);
                sum = vector.mul_add(Numbers::splat(simd, *scale), sum);
            }
            (sum + Floats::<S, T>::load(simd, to)).store(to);
        }
    }
}
