//! Borders that repeat a tensor's own elements, written in one pass.

use crate::cpu::machine::threads;
use crate::cpu::native::with_bits;
use crate::cpu::{Dense, View};
use crate::{Edge, Layout};

const KEPT_COLUMNS: usize = 256;

/// Gives the contiguous `from` this `shape`. Along each axis it comes after so many elements `before`, and `edge`, which is not
/// `Zero`, says what lies around it.
pub fn add_borders(from: View<'_>, shape: &[usize], before: &[usize], edge: Edge, to: Dense<'_>) {
    let sizes = from.layout.shape();
    let source = |axis: usize, index: usize| {
        let source = edge.resolve(index as i64 - before[axis] as i64, sizes[axis] as i64);
        source.expect("the axis has an element to repeat") as usize
    };
    with_bits!(from.dtype, T => fill::<T>(from.elements(), [sizes, shape], before, &source, to.elements()));
}

fn fill<T: Copy + Send + Sync>(
    from: &[T],
    [sizes, shape]: [&[usize]; 2],
    before: &[usize],
    source: &(impl Fn(usize, usize) -> usize + Sync),
    to: &mut [T],
) {
    let last = shape.len() - 1;
    let (width, inside) = (shape[last], before[last]..before[last] + sizes[last]);
    let rows = Layout::contiguous(&shape[..last]);
    let per_task = threads::task_size(rows.len(), width);
    threads::for_each(to.chunks_mut(per_task * width).enumerate(), |(task, to)| {
        let mut odometer = rows.offsets_from(task * per_task);
        // The sources of the columns are slow to find, and the same for all rows. Only a few are kept, to bound the memory.
        let columns = (0..inside.start).chain(inside.end..width).map(|column| (column, source(last, column)));
        let kept = Vec::from_iter(columns.clone().take(KEPT_COLUMNS));
        for to in to.chunks_exact_mut(width) {
            let index = odometer.index();
            let row = (0..last).fold(0, |row, axis| row * sizes[axis] + source(axis, index[axis]));
            let from = &from[row * sizes[last]..][..sizes[last]];
            to[inside.clone()].copy_from_slice(from);
            kept.iter().for_each(|&(column, source)| to[column] = from[source]);
            if kept.len() == KEPT_COLUMNS {
                columns.clone().skip(KEPT_COLUMNS).for_each(|(column, source)| to[column] = from[source]);
            }
            odometer.next();
        }
    });
}
