//! Turning rows into columns, in squares that fit vector registers.
#![allow(unsafe_code)]

use bytemuck::{Pod, cast_slice};
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x8, u32x4, u64x2};

use crate::cpu::machine::cache::{CACHE_LINE, prefetch_far};
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::isa::{autovectorize, with_baseline};
#[cfg(target_arch = "x86_64")]
use crate::cpu::machine::{isa::avx512, simd::Avx512};
use crate::cpu::pieces;

/// The side of the squares that are finished one after another, so that each cache line is fetched once.
const TILE: usize = 32;

/// Rows that are so many bytes apart lie in pages of their own.
const FAR: usize = 4096;

/// Writes the `[rows, columns]` matrix `from` as `[columns, rows]`. A pitch is the distance between rows.
pub(crate) fn transpose<T: Pod>(
    from: &[T],
    from_pitch: usize,
    shape: [usize; 2],
    to: &mut [T],
    to_pitch: usize,
) {
    // Rows this far apart share a few cache sets, and would push each other out while they are half written.
    if (to_pitch * size_of::<T>()).is_multiple_of(512) && shape[0] > TILE {
        let mut tile = [T::zeroed(); 2 * TILE * TILE];
        for rows in pieces(shape[0], 2 * TILE) {
            for columns in pieces(shape[1], TILE) {
                directly(
                    &from[rows.start * from_pitch + columns.start..],
                    from_pitch,
                    [rows.len(), columns.len()],
                    &mut tile,
                    2 * TILE,
                );
                for (column, line) in columns.zip(tile.chunks_exact(2 * TILE)) {
                    to[column * to_pitch..][rows.clone()].copy_from_slice(&line[..rows.len()]);
                }
            }
        }
    } else {
        directly(from, from_pitch, shape, to, to_pitch);
    }
}

/// Fills `to` with elements that are `stride` apart, from the first of `from`.
#[inline]
pub(crate) fn copy_strided<T: Pod>(from: &[T], stride: usize, to: &mut [T]) {
    let done = match stride {
        _ if to.len() < TILE => 0,
        2 => copy_firsts::<T, 2>(from, to),
        3 => copy_firsts::<T, 3>(from, to),
        4 => copy_firsts::<T, 4>(from, to),
        _ => 0,
    };
    (done..to.len()).for_each(|i| to[i] = from[i * stride]);
}

/// With a constant stride, the compiler makes vectors of it. Returns how many are done, since `from` may end before a whole stride.
fn copy_firsts<T: Pod, const STRIDE: usize>(from: &[T], to: &mut [T]) -> usize {
    let groups = from.as_chunks::<STRIDE>().0;
    let done = groups.len().min(to.len());
    autovectorize(
        #[inline(always)]
        move || {
            for (to, group) in to.iter_mut().zip(groups) {
                *to = group[0];
            }
        },
    );
    done
}

fn directly<T: Pod>(
    from: &[T],
    from_pitch: usize,
    [rows, columns]: [usize; 2],
    to: &mut [T],
    to_pitch: usize,
) {
    // A single row has any pitch.
    transpose_to_grid(from, from_pitch, Grid::new(to, [columns, rows], to_pitch.max(rows)));
}

/// Fills `to` with the transpose of a matrix whose rows start `pitch` apart.
pub(crate) fn transpose_to_grid<T: Pod>(from: &[T], pitch: usize, to: Grid<'_, T>) {
    macro_rules! in_vectors {
        ($vector:ident, $lanes:literal) => {{
            let call = Transpose { from: cast_slice(from), pitch, to: to.cast() };
            with_baseline!(simd => call.in_squares::<_, $vector<_>, $lanes>(simd));
        }};
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) =
        avx512().filter(|_| size_of::<T>() == size_of::<f32>() && to.columns() >= 16 && to.rows() >= 4)
    {
        return Transpose { from: cast_slice(from), pitch, to: to.cast() }.in_strips(simd);
    }
    // Wider squares are no faster: their shuffles across halves cost what the width gains.
    match size_of::<T>() {
        1 => in_vectors!(u8x16, 16),
        2 => in_vectors!(u16x8, 8),
        4 => in_vectors!(u32x4, 4),
        _ => in_vectors!(u64x2, 2),
    }
}

struct Transpose<'a, T> {
    from: &'a [T],
    pitch: usize,
    to: Grid<'a, T>,
}

impl<T: Pod> Transpose<'_, T> {
    fn in_squares<S: Simd, V: SimdBase<S, Element = T>, const N: usize>(self, simd: S) {
        let Self { from, pitch, mut to } = self;
        let (rows, columns) = (to.columns(), to.rows());
        if columns < N {
            return (0..columns).for_each(|column| copy_strided(&from[column..], pitch, to.row(column)));
        }
        if rows < N {
            for (row, line) in (0..rows).map(|row| (row, &from[row * pitch..][..columns])) {
                line.iter().enumerate().for_each(|(column, &element)| to.row(column)[row] = element);
            }
            return;
        }
        Self { from, pitch, to }.in_blocks::<N, N>(
            #[inline(always)]
            |rows, columns| {
                let turned = turn::<S, V, N>(rows.map(|row| V::from_slice(simd, row)));
                turned.iter().zip(columns).for_each(|(vector, column)| vector.store_slice(column));
            },
        );
    }

    /// Calls `turn` with the rows of each block, and the places of its columns.
    ///
    /// # Panics
    /// If the matrix is smaller than a block, or does not lie inside its elements.
    #[inline(always)]
    fn in_blocks<const HEIGHT: usize, const WIDTH: usize>(
        self,
        turn: impl Fn([&[T; WIDTH]; HEIGHT], [&mut [T; HEIGHT]; WIDTH]),
    ) {
        let Self { from, pitch, to } = self;
        let (rows, columns) = (to.columns(), to.rows());
        assert!(rows >= HEIGHT && columns >= WIDTH);
        assert!((rows - 1).saturating_mul(pitch).saturating_add(columns) <= from.len());
        let turn_at = {
            #[inline(always)]
            |row: usize, column: usize| {
                // The last block of a side overlaps the one before.
                let (row, column) = (row.min(rows - HEIGHT), column.min(columns - WIDTH));
                let (source, target) =
                    (from.as_ptr().wrapping_add(row * pitch + column), to.address(column, row).cast_mut());
                turn(
                    std::array::from_fn(
                        #[inline(always)]
                        // SAFETY: The block lies inside the matrix, and the assertion says that that lies inside `from`.
                        |i| unsafe { &*source.add(i * pitch).cast() },
                    ),
                    std::array::from_fn(
                        #[inline(always)]
                        // SAFETY: Its transpose lies inside the grid, whose rows do not overlap and which nothing else refers to.
                        |i| unsafe { &mut *target.add(i * to.pitch()).cast() },
                    ),
                );
            }
        };
        for band in pieces(rows, TILE) {
            for tile in pieces(columns, TILE) {
                // The processor does not follow so many rows at once, so it is shown where each goes on.
                for row in band.clone().filter(|_| pitch * size_of::<T>() >= FAR) {
                    let ahead = from.as_ptr().wrapping_add(row * pitch + tile.start + 2 * TILE);
                    for line in 0..(TILE * size_of::<T>()).div_ceil(CACHE_LINE) {
                        prefetch_far(ahead.wrapping_byte_add(line * CACHE_LINE));
                    }
                }
                let (down, across) = (
                    band.start / HEIGHT..band.end.div_ceil(HEIGHT),
                    tile.start / WIDTH..tile.end.div_ceil(WIDTH),
                );
                // Lines that are far apart may share a cache set, so each of those is finished before the next is begun.
                if to.pitch() > pitch {
                    for j in across {
                        for i in down.clone() {
                            turn_at(i * HEIGHT, j * WIDTH);
                        }
                    }
                } else {
                    for i in down {
                        for j in across.clone() {
                            turn_at(i * HEIGHT, j * WIDTH);
                        }
                    }
                }
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
impl Transpose<'_, f32> {
    /// Writes whole cache lines. It only moves bits, so it serves any type of this size.
    fn in_strips(self, simd: Avx512) {
        use crate::cpu::machine::simd::{Numbers, Simd};
        Simd::enable(
            simd,
            #[inline(always)]
            || {
                self.in_blocks(
                    #[inline(always)]
                    |rows, columns| {
                        for (vector, column) in simd.columns_of(rows).into_iter().zip(columns) {
                            Numbers::store(vector, column);
                        }
                    },
                );
            },
        );
    }
}

/// The transpose of a square: a perfect shuffle of its elements, once for each bit of a row's number.
#[inline(always)]
fn turn<S: Simd, V: SimdBase<S>, const N: usize>(mut rows: [V; N]) -> [V; N] {
    for _ in 0..N.ilog2() {
        let before = rows;
        for i in 0..N / 2 {
            (rows[2 * i], rows[2 * i + 1]) = before[i].interleave(before[i + N / 2]);
        }
    }
    rows
}
