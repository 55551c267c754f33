//! Stacking on the last axis, in one pass over the result.

use bytemuck::Pod;

use super::transpose::transpose;
use crate::cpu::machine::threads;
use crate::cpu::native::with_bits;
use crate::cpu::{Dense, View, pieces};

/// The elements and the parts that are turned together.
const ROWS: usize = 128;
const PARTS: usize = 16;

/// Each of `parts`, which are contiguous and of one type and length, becomes a column of `to`.
pub fn interleave(parts: &[View<'_>], to: Dense<'_>) {
    with_bits!(to.dtype, T => fill::<T>(parts, to.elements()));
}

fn fill<T: Pod + Send + Sync>(parts: &[View<'_>], to: &mut [T]) {
    let width = parts.len();
    let per_task = threads::task_size(to.len() / width, width);
    threads::for_each(to.chunks_mut(per_task * width).enumerate(), |(task, to)| {
        if let [a, b] = parts {
            let [a, b] = [a, b].map(|part| &part.elements::<T>()[task * per_task..]);
            return to
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(a.iter().zip(b))
                .for_each(|(to, (&a, &b))| *to = [a, b]);
        }
        let mut tile = [[T::zeroed(); ROWS]; PARTS];
        for rows in pieces(to.len() / width, ROWS) {
            for (group, parts) in parts.chunks(PARTS).enumerate() {
                for (line, part) in tile.iter_mut().zip(parts) {
                    line[..rows.len()].copy_from_slice(&part.elements()[task * per_task..][rows.clone()]);
                }
                let corner = &mut to[rows.start * width + group * PARTS..];
                transpose(tile.as_flattened(), ROWS, [parts.len(), rows.len()], corner, width);
            }
        }
    });
}
