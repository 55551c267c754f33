//! Copying a matrix into panels of a few columns each, so that the inner loop reads memory in order.

use bytemuck::{cast_slice, cast_slice_mut};

use super::Matrix;
use crate::cpu::machine::cache::{CACHE_LINE, prefetch};
use crate::cpu::machine::isa::autovectorize;
use crate::cpu::pieces;
use crate::cpu::vector::Compute;

/// The distance between panels. It is a line more than needed, or their rows would compete for one cache set.
pub(super) fn panel_step<T>(depth: usize, width: usize) -> usize {
    depth.saturating_mul(width).saturating_add(CACHE_LINE / size_of::<T>())
}

/// Writes `matrix` to `to` as panels of `width` columns, the last of which is filled up with zeros.
pub(super) fn pack<T: Compute>(matrix: Matrix<'_>, width: usize, to: &mut [T]) {
    let [depth, columns] = matrix.shape;
    let step = panel_step::<T>(depth, width);
    let dealt = if matrix.strides[1] == 1 { columns / width } else { 0 };
    if dealt > 0 {
        deal(matrix.columns(0..dealt * width), width, to, step);
    }
    for (panel, columns) in to.chunks_mut(step).zip(pieces(columns, width)).skip(dealt) {
        // What it held might be subnormal numbers, which are slow even if their products are dropped.
        if columns.len() < width {
            panel[..depth * width].fill(T::ZERO);
        }
        matrix.columns(columns).copy_to(panel, width);
    }
}

/// Packs contiguous rows of whole panels.
fn deal<T: Compute>(matrix: Matrix<'_>, width: usize, to: &mut [T], step: usize) {
    let deal_stored = match width * size_of::<T>() {
        24 => deal_rows::<T, 24>,
        32 => deal_rows::<T, 32>,
        48 => deal_rows::<T, 48>,
        64 => deal_rows::<T, 64>,
        256 => deal_rows::<T, 256>,
        _ => unreachable!("a panel is a strip, or two or four vectors"),
    };
    if let Some(stored) = matrix.stored() {
        return deal_stored(stored, matrix.strides[0], matrix.shape, to, step);
    }
    // Halves are widened a tile at a time. Its width is a multiple of every panel's.
    const TILE: [usize; 2] = [8, 192];
    let mut tile = [T::ZERO; TILE[0] * TILE[1]];
    for rows in pieces(matrix.shape[0], TILE[0]) {
        for columns in pieces(matrix.shape[1], TILE[1]) {
            let corner = columns.start / width * step + rows.start * width;
            let part = matrix.rows(rows.clone()).columns(columns);
            part.copy_to(&mut tile, TILE[1]);
            deal_stored(&tile, TILE[1], part.shape, &mut to[corner..], step);
        }
    }
}

/// Deals each row out to the panels, `BYTES` to each. With a constant size, no copy is a call.
fn deal_rows<T: Compute, const BYTES: usize>(
    from: &[T],
    pitch: usize,
    [rows, columns]: [usize; 2],
    to: &mut [T],
    step: usize,
) {
    /// The processor does not guess by itself where the next short row will be.
    const ROWS_AHEAD: usize = 8;
    autovectorize(
        #[inline(always)]
        move || {
            let width = BYTES / size_of::<T>();
            for row in 0..rows {
                let pieces = cast_slice::<T, u8>(&from[row * pitch..][..columns]).as_chunks::<BYTES>().0;
                for (panel, piece) in pieces.iter().enumerate() {
                    prefetch(piece.as_ptr().wrapping_add(ROWS_AHEAD * pitch * size_of::<T>()));
                    cast_slice_mut(&mut to[panel * step + row * width..][..width]).copy_from_slice(piece);
                }
            }
        },
    );
}
