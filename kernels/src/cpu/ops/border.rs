//! Borders, written in one pass with what they surround.

use bytemuck::Pod;

use super::copy::bits_of;
use crate::cpu::machine::threads;
use crate::cpu::native::with_bits;
use crate::cpu::{Dense, View};
use crate::{Edge, Layout, Scalar};

const KEPT_COLUMNS: usize = 256;

/// What lies around a tensor.
#[derive(Clone, Copy, Debug)]
pub struct Border<'a> {
    /// The number of elements that come before it along each axis.
    pub before: &'a [usize],
    /// Which of its own they repeat.
    pub edge: Edge,
    /// What stands in place of the zeros of [`Edge::Zero`].
    pub constant: Scalar,
}

/// Gives the contiguous `from`, which is not empty, this `shape`.
pub fn add_borders(
    from: View<'_>,
    shape: &[usize],
    Border { before, edge, constant }: Border<'_>,
    to: Dense<'_>,
) {
    let sizes = from.layout.shape();
    let source = |axis: usize, index: usize| {
        edge.resolve(index as i64 - before[axis] as i64, sizes[axis] as i64).map(|source| source as usize)
    };
    with_bits!(from.dtype, T => {
        fill::<T>(from.elements(), [sizes, shape], before, (&source, bits_of(constant, from.dtype)), to.elements());
    });
}

fn fill<T: Pod + Send + Sync>(
    from: &[T],
    [sizes, shape]: [&[usize]; 2],
    before: &[usize],
    (source, constant): (&(impl Fn(usize, usize) -> Option<usize> + Sync), T),
    to: &mut [T],
) {
    let last = shape.len() - 1;
    let (width, inside) = (shape[last], before[last]..before[last] + sizes[last]);
    // Along the axis before the last, only one index changes from row to row.
    let (planes, height) = last.checked_sub(1).map_or((0, 1), |axis| (axis, shape[axis]));
    let planes = Layout::contiguous(&shape[..planes]);
    let per_task = threads::task_size(planes.len() * height, width);
    threads::for_each(to.chunks_mut(per_task * width).enumerate(), |(task, to)| {
        let (mut odometer, mut rows) =
            (planes.offsets_from(task * per_task / height), to.chunks_exact_mut(width));
        // The sources of the columns are slow to find, and the same for all rows. Only a few are kept, to bound the memory.
        let columns = (0..inside.start).chain(inside.end..width).map(|column| (column, source(last, column)));
        let (kept, mut first) =
            (Vec::from_iter(columns.clone().take(KEPT_COLUMNS)), task * per_task % height);
        while rows.len() > 0 {
            let mut axes = odometer.index().iter().enumerate();
            let plane =
                axes.try_fold(0, |plane, (axis, &index)| Some(plane * sizes[axis] + source(axis, index)?));
            for (index, to) in (std::mem::take(&mut first)..height).zip(&mut rows) {
                let in_plane = |plane| match last.checked_sub(1) {
                    Some(axis) => Some(plane * sizes[axis] + source(axis, index)?),
                    None => Some(plane),
                };
                let Some(row) = plane.and_then(in_plane) else {
                    to.fill(constant);
                    continue;
                };
                let from = &from[row * sizes[last]..][..sizes[last]];
                to[inside.clone()].copy_from_slice(from);
                let mut write = |(column, source): (usize, Option<usize>)| {
                    to[column] = source.map_or(constant, |at| from[at])
                };
                kept.iter().copied().for_each(&mut write);
                if kept.len() == KEPT_COLUMNS {
                    columns.clone().skip(KEPT_COLUMNS).for_each(write);
                }
            }
            odometer.next();
        }
    });
}
