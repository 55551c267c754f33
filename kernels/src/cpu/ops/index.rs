//! Reading and adding at ids. The ids are `i64` and in range, and only a table that is read may have gaps.

use bytemuck::cast_slice;

use crate::cpu::machine::cache::{CACHE_LINE, prefetch};
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::threads;
use crate::cpu::native::{add, with_bits, with_native};
use crate::cpu::reader::for_each_run;
use crate::cpu::{Dense, View, take_front};
use crate::{Axis, Indexing, Layout};

const SHORT_ROW: usize = 16;

/// Picks `[outer, count, inner]` elements from `table`, which is read where it lies.
pub fn gather(table: View<'_>, ids: View<'_>, indexing: Indexing, to: Dense<'_>) {
    with_bits!(table.dtype, T => pick::<T>(cast_slice(table.memory), table.layout, ids.elements(), indexing, to.elements()));
}

fn pick<T: Copy + Send + Sync>(table: &[T], layout: &Layout, ids: &[i64], indexing: Indexing, to: &mut [T]) {
    let Indexing { table: Axis { len, inner, .. }, count, per_element, .. } = indexing;
    let ((origins, stride), per_task) = (indexing.origins(layout), threads::task_size(to.len(), 1));
    // For the same ids in longer rows, `pick_in_rows` is as quick, and knows a flip.
    if inner == 1 && count <= if per_element { threads::GRAIN } else { SHORT_ROW } && layout.is_contiguous() {
        return pick_in_each_row(&table[layout.offset()..], [len, count], ids, to);
    }
    if !per_element && inner == 1 && count > 1 && to.len() > count && origins.shape().last() == Some(&count) {
        return pick_in_rows(
            table,
            &origins.select_axes(0..origins.rank() - 1).merged(),
            [len, stride],
            ids,
            to,
        );
    }
    if !per_element && inner > 1 && layout.is_contiguous() {
        return pick_slices(&table[layout.offset()..], indexing.table, ids, to);
    }
    // With a single row, an id for each slice is one for each element.
    let per_element = per_element || to.len() == count;
    threads::for_each(to.chunks_mut(per_task).enumerate(), |(task, to)| {
        let start = task * per_task;
        if per_element {
            let mut ids = &ids[start..];
            return for_each_run(&origins, start, to, |at, step, to| {
                if (step, stride) == (0, 1) {
                    ask_for_line(&table[at..][..len], to.len());
                }
                for (i, (out, &id)) in to.iter_mut().zip(ids).enumerate() {
                    *out = table[at + i * step + id as usize * stride];
                }
                ids = &ids[to.len()..];
            });
        }
        // The id of the current slice, and the elements that are left of it. A run may be more or less than one.
        let (mut pick, mut left) = (start / inner % count, inner - start % inner);
        for_each_run(&origins, start, to, |mut at, step, mut to| {
            while !to.is_empty() {
                let (from, part) = (&table[at + ids[pick] as usize * stride..], take_front(&mut to, left));
                match step {
                    1 => part.copy_from_slice(&from[..part.len()]),
                    _ => part.iter_mut().enumerate().for_each(|(i, out)| *out = from[i * step]),
                }
                (at, left) = (at + part.len() * step, left - part.len());
                if left == 0 {
                    (pick, left) = (if pick + 1 == count { 0 } else { pick + 1 }, inner);
                }
            }
        });
    });
}

/// Picks the slices at `ids` in each block of a contiguous `table`.
fn pick_slices<T: Copy + Send + Sync>(table: &[T], Axis { len, inner, .. }: Axis, ids: &[i64], to: &mut [T]) {
    /// The slices by which it asks ahead, since the processor cannot guess them.
    const AHEAD: usize = 16;
    let per_task = threads::task_size(to.len() / inner, inner);
    threads::for_each(to.chunks_mut(per_task * inner).enumerate(), |(task, to)| {
        let (mut block, mut pick) = (task * per_task / ids.len() * len, task * per_task % ids.len());
        for to in to.chunks_exact_mut(inner) {
            if let Some(&id) = ids.get(pick + AHEAD) {
                let next = &table[(block + id as usize) * inner..][..inner];
                [&next[0], &next[inner - 1]].into_iter().for_each(|element| prefetch(element));
            }
            to.copy_from_slice(&table[(block + ids[pick] as usize) * inner..][..inner]);
            (block, pick) = if pick + 1 == ids.len() { (block + len, 0) } else { (block, pick + 1) };
        }
    });
}

/// Picks `count` elements from each row of `len` in a contiguous `table`. The `ids` are for all rows, or for each in turn.
fn pick_in_each_row<T: Copy + Send + Sync>(table: &[T], [len, count]: [usize; 2], ids: &[i64], to: &mut [T]) {
    let (per_task, step) =
        (threads::task_size(to.len() / count, count), if ids.len() > count { count } else { 0 });
    let tasks = to.chunks_mut(per_task * count).zip(table.chunks(per_task * len));
    threads::for_each(tasks.enumerate(), |(task, (to, table))| {
        let mut ids = &ids[task * per_task * step..];
        for (to, row) in to.chunks_exact_mut(count).zip(table.chunks_exact(len)) {
            ask_for_line(row, count);
            to.iter_mut().zip(ids).for_each(|(out, &id)| *out = row[id as usize]);
            ids = &ids[step..];
        }
    });
}

/// The processor does not foresee accesses that jump around in a `line`, so it is asked for if `count` of them will touch most.
#[inline(always)]
fn ask_for_line<T>(line: &[T], count: usize) {
    const MOST_BYTES: usize = 16 << 10;
    if (4 * CACHE_LINE..=MOST_BYTES.min(count * CACHE_LINE)).contains(&size_of_val(line)) {
        line.iter().step_by(CACHE_LINE / size_of::<T>()).for_each(|element| prefetch(element));
    }
}

/// Picks the same `ids` in each of `rows`, whose `len` elements are `stride` apart.
fn pick_in_rows<T: Copy + Send + Sync>(
    table: &[T],
    rows: &Layout,
    [len, stride]: [usize; 2],
    ids: &[i64],
    to: &mut [T],
) {
    let (count, per_task) = (ids.len(), threads::task_size(rows.len(), ids.len()));
    let is_flip = stride == 1 && ids.iter().rev().copied().eq(0..count as i64);
    threads::for_each(to.chunks_mut(per_task * count).enumerate(), |(task, to)| {
        // Runs of rows, since finding each row on its own would take longer than picking a few of its elements.
        let (numbers, mut to) = (&mut vec![(); to.len() / count], to.chunks_exact_mut(count));
        for_each_run(rows, task * per_task, numbers, |first, pitch, numbers| {
            for (row, to) in (0..numbers.len()).zip(&mut to) {
                let from = &table[first + row * pitch..];
                if is_flip {
                    to.iter_mut().zip(from[..count].iter().rev()).for_each(|(out, &value)| *out = value);
                } else if stride == 1 {
                    ask_for_line(&from[..len], count);
                    to.iter_mut().zip(ids).for_each(|(out, &id)| *out = from[id as usize]);
                } else {
                    to.iter_mut().zip(ids).for_each(|(out, &id)| *out = from[id as usize * stride]);
                }
            }
        });
    });
}

/// Adds `[outer, count, inner]` values to `table`, or writes them there, in the order of the ids.
pub fn scatter_add(values: View<'_>, ids: View<'_>, indexing: Indexing, table: Dense<'_>) {
    if indexing.overwrites {
        with_bits!(table.dtype, T => {
            merge_at::<T>(values.elements(), ids.elements(), indexing, table.elements(), |to, value| *to = value);
        });
    } else {
        with_native!(table.dtype, T => merge_at::<T>(values.elements(), ids.elements(), indexing, table.elements(), add));
    }
}

fn merge_at<T: Copy + Send + Sync>(
    values: &[T],
    ids: &[i64],
    indexing: Indexing,
    table: &mut [T],
    merge: impl Fn(&mut T, T) + Sync,
) {
    let Indexing { table: Axis { len, inner, .. }, count, per_element, .. } = indexing;
    if inner == 1 {
        let per_task = threads::task_size(table.len() / len, len.max(count));
        return threads::for_each(table.chunks_mut(per_task * len).enumerate(), |(task, table)| {
            let (start, step) = (task * per_task * count, if per_element { count } else { 0 });
            let mut ids = if per_element { &ids[start..] } else { ids };
            for (row, values) in table.chunks_exact_mut(len).zip(values[start..].chunks_exact(count)) {
                ask_for_line(row, count);
                for (&value, &id) in values.iter().zip(ids) {
                    merge(&mut row[id as usize], value);
                }
                ids = &ids[step..];
            }
        });
    }
    if !per_element && table.len() == len * inner {
        // Each thread owns a band of the slices and passes over the other ids, so the order of the terms stays.
        let is_worth_it = inner * size_of::<T>() >= CACHE_LINE;
        let band = len.div_ceil(if is_worth_it { threads::wanted(values.len()) } else { 1 });
        return threads::for_each(table.chunks_mut(band * inner).enumerate(), |(number, table)| {
            for (values, &id) in values.chunks_exact(inner).zip(ids) {
                if let Some(slice) = (id as usize).checked_sub(number * band).filter(|&slice| slice < band) {
                    table[slice * inner..].iter_mut().zip(values).for_each(|(to, &value)| merge(to, value));
                }
            }
        });
    }
    if per_element && table.len() < threads::count() * len * inner {
        // Each thread owns a band of the columns.
        let band =
            inner.div_ceil(threads::wanted(values.len())).next_multiple_of(CACHE_LINE / size_of::<T>());
        let bands = Grid::blocks_of_each(table, [len, inner], [len, band]);
        return threads::for_each_if_worth(values.len(), bands, |(outer, [_, left], mut table)| {
            for start in (0..count).map(|pick| (outer * count + pick) * inner + left) {
                let terms = values[start..][..table.columns()].iter().zip(&ids[start..]);
                for (column, (&value, &id)) in terms.enumerate() {
                    merge(&mut table.row(id as usize)[column], value);
                }
            }
        });
    }
    threads::for_each_part(table, len * inner, |outer, table| {
        let start = outer * count * inner;
        let (values, ids) =
            (&values[start..][..count * inner], if per_element { &ids[start..] } else { ids });
        for (pick, values) in values.chunks_exact(inner).enumerate() {
            if per_element {
                for (column, (&value, &id)) in values.iter().zip(&ids[pick * inner..]).enumerate() {
                    merge(&mut table[id as usize * inner + column], value);
                }
            } else {
                let row = &mut table[ids[pick] as usize * inner..];
                row.iter_mut().zip(values).for_each(|(to, &value)| merge(to, value));
            }
        }
    });
}
