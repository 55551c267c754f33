//! Rows that are shorter than a vector, moved apart and together again.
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
                let lanes = padded(values, row, len);
                values[row * MAX_LANES..][..MAX_LANES].copy_from_slice(&lanes);
            }
        },
    );
}

/// [`pad`] for rows that lie elsewhere. `from` goes on for a vector after them.
pub(super) fn copy_padded<T: Copy>(from: &[T], len: usize, to: &mut [T]) {
    autovectorize(
        #[inline(always)]
        move || {
            for (row, to) in to.as_chunks_mut().0.iter_mut().enumerate() {
                *to = padded(from, row, len);
            }
        },
    );
}

#[inline(always)]
fn padded<T: Copy>(values: &[T], row: usize, len: usize) -> [T; MAX_LANES] {
    let (mut lanes, last) = (vector_at(values, row * len), values[row * len + len - 1]);
    for (lane, value) in (0..).zip(&mut lanes) {
        *value = if lane < len as i32 { *value } else { last };
    }
    lanes
}

/// Fills `to` with the first `len` of each `MAX_LANES` in `from`.
pub(super) fn copy_unpadded<T: Copy>(from: &[T], len: usize, to: &mut [T]) {
    autovectorize(
        #[inline(always)]
        move || {
            for (row, lanes) in from.as_chunks::<MAX_LANES>().0.iter().enumerate().take(to.len() / len) {
                match to[row * len..].first_chunk_mut() {
                    Some(vector) => *vector = *lanes,
                    None => to[row * len..][..len].copy_from_slice(&lanes[..len]),
                }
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
