//! Reading and adding at ids. All operands are contiguous, the ids are `i64`, and all are in range.

use super::native::{Native, add, with_bits, with_native};
use super::{Dense, View, threads};
use crate::{Axis, Indexing};

/// Picks `[outer, count, inner]` elements from `table`.
pub fn gather(table: View<'_>, ids: View<'_>, indexing: Indexing, to: Dense<'_>) {
    with_bits!(table.dtype, T => pick::<T>(table.elements(), ids.elements(), indexing, to.elements()));
}

fn pick<T: Copy + Send + Sync>(table: &[T], ids: &[i64], indexing: Indexing, to: &mut [T]) {
    let Indexing { table: Axis { len, inner, .. }, count, per_element } = indexing;
    threads::for_each_part(to, inner, |pick, to| {
        let table = &table[pick / count * len * inner..];
        if per_element {
            for (column, (out, &id)) in to.iter_mut().zip(&ids[pick * inner..]).enumerate() {
                *out = table[id as usize * inner + column];
            }
        } else {
            to.copy_from_slice(&table[ids[pick % count] as usize * inner..][..inner]);
        }
    });
}

/// Adds `[outer, count, inner]` values to `table`, in the order of the ids.
pub fn scatter_add(values: View<'_>, ids: View<'_>, indexing: Indexing, table: Dense<'_>) {
    with_native!(table.dtype, T => add_at::<T>(values.elements(), ids.elements(), indexing, table.elements()));
}

fn add_at<T: Native>(values: &[T], ids: &[i64], indexing: Indexing, table: &mut [T]) {
    let Indexing { table: Axis { len, inner, .. }, count, per_element } = indexing;
    threads::for_each_part(table, len * inner, |outer, table| {
        let start = outer * count * inner;
        for (pick, values) in values[start..][..count * inner].chunks_exact(inner).enumerate() {
            if per_element {
                for (column, (&value, &id)) in values.iter().zip(&ids[start + pick * inner..]).enumerate() {
                    add(&mut table[id as usize * inner + column], value);
                }
            } else {
                table[ids[pick] as usize * inner..]
                    .iter_mut()
                    .zip(values)
                    .for_each(|(sum, &value)| add(sum, value));
            }
        }
    });
}
