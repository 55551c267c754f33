//! Rows that are shorter than a vector, moved apart and together again in place.
//!
//! Each move is of a whole vector. Moving a row's own length would be a call, which takes longer than its arithmetic.

use super::machine::isa::autovectorize;
use super::machine::simd::MAX_LANES;

/// Moves the rows of `len` at the front of `values` to `MAX_LANES` apart, and repeats the last element of each.
pub(super) fn pad<T: Copy>(values: &mut [T], len: usize) {
    autovectorize(
        #[inline(always)]
        move || {
            for row in (0..values.len() / MAX_LANES).rev() {
                let (mut lanes, last) = (vector_at(values, row * len), values[row * len + len - 1]);
                for (lane, value) in (0..).zip(&mut lanes) {
                    *value = if lane < len as i32 { *value } else { last };
                }
                values[row * MAX_LANES..][..MAX_LANES].copy_from_slice(&lanes);
            }
        },
    );
}

/// The rows of `values` as one run. They lie `pitch` apart, which is `len` or `MAX_LANES`.
pub(super) fn unpadded<T: Copy>(values: &mut [T], [rows, len]: [usize; 2], pitch: usize) -> &[T] {
    if len < pitch {
        for row in 1..rows {
            let lanes = vector_at(values, row * MAX_LANES);
            values[row * len..][..MAX_LANES].copy_from_slice(&lanes);
        }
    }
    &values[..rows * len]
}

#[inline(always)]
fn vector_at<T: Copy>(values: &[T], start: usize) -> [T; MAX_LANES] {
    *values[start..].first_chunk().expect("the padded rows end with a whole vector")
}
