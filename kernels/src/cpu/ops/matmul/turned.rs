//! Products whose right factor lies column by column and is much the larger, as a linear layer's weight is beside a short batch.
//!
//! They are computed as their transposes. The weight is then the left factor, which is read as it lies, and only the batch is
//! packed.

use smallvec::SmallVec;

use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::isa::lanes;
use crate::cpu::machine::scratch::{MAX_ROOM, Shortage, reserve_room, with_room};
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::machine::threads;
use crate::cpu::ops::transpose::transpose_to_grid;
use crate::cpu::pieces;
use crate::cpu::product::{Addend, BAND, FEW_ROWS, Matrix, Right, left_room};
use crate::cpu::vector::Compute;

/// With more rows, packing the right factor is a small part of the work.
const MOST_ROWS: usize = 256;

pub(super) fn pays<T>(a: Matrix<'_>, b: Matrix<'_>) -> bool {
    let ([m, k], n) = (a.shape, b.shape[1]);
    b.strides[0] == 1
        && (FEW_ROWS + 1..=MOST_ROWS.min(n / 2).min(k / 2)).contains(&m)
        && k <= MAX_ROOM / 2 / size_of::<T>() / m.next_multiple_of(4 * MAX_LANES)
}

/// Sums `depth` terms at a time. The whole is as much work as `cost` simple elements.
pub(super) fn multiply<T: Compute>(
    [a, b]: [Matrix<'_>; 2],
    bias: Option<&[T]>,
    depth: usize,
    cost: usize,
    to: &mut [T],
) -> Result<(), Shortage> {
    let ([m, k], n, weights) = (a.shape, b.shape[1], b.transposed());
    // Whole vectors, so that no tile ends in a ragged edge.
    let (pitch, block) = (m.next_multiple_of(lanes::<T>()), Right::<T>::room([depth, m]));
    let rooms = [left_room::<T>(depth), k.div_ceil(depth) * block, BAND * pitch];
    reserve_room::<T>(&rooms)?;
    let work = |bands: &mut dyn Iterator<Item = (usize, [usize; 2], Grid<'_, T>)>| {
        let Some(first) = bands.next() else { return };
        with_room(rooms, |[room, for_batch, sums]| {
            let blocks: SmallVec<[_; 4]> = (pieces(k, depth).zip(for_batch.chunks_exact_mut(block)))
                .map(|(terms, room)| {
                    (terms.clone(), Right::packed_for_its_type(a.columns(terms).transposed(), room))
                })
                .collect();
            for (_, [_, column], to) in std::iter::once(first).chain(bands) {
                let count = to.columns();
                for (terms, right) in &blocks {
                    let addend = if terms.start == 0 { Addend::Zero } else { Addend::Result };
                    let left = weights.rows(column..n).columns(terms.clone());
                    right.multiply(left, room, addend, Grid::new(sums, [count, pitch], pitch));
                }
                for (sums, &bias) in
                    sums.chunks_exact_mut(pitch).zip(bias.map_or(&[][..], |bias| &bias[column..][..count]))
                {
                    sums.iter_mut().for_each(|sum| *sum += bias);
                }
                transpose_to_grid(sums, pitch, to);
            }
        });
    };
    let mut bands = Grid::blocks_of_each(to, [m, n], [m, BAND]);
    if threads::wanted(cost) == 1 {
        work(&mut bands)
    } else {
        threads::hand_out(bands, work)
    }
    Ok(())
}
