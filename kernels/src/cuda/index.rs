//! Reading and adding at ids.

use super::fixed::{Source, bits, source, words};
use super::sort::Lines;
use super::{Dense, ENOUGH_THREADS, Launch, Plan, View};
use crate::{Axis, DType, Indexing};

const GATHER: Source = source!("gather": "gather");
const SCATTER_ADD: Source = source!("scatter_add": "scatter_add");

/// Picks `[outer, count, inner]` elements from `table`, which is read where it lies. The ids are contiguous.
pub fn gather(table: View<'_>, ids: View<'_>, indexing: Indexing, to: Dense) -> Launch {
    /// The axes that a contiguous table may need. With never fewer, all such tables share one kernel.
    const LEAST_RANK: usize = 3;
    let Indexing { table: Axis { inner, .. }, count, per_element, .. } = indexing;
    let (origins, stride) = indexing.origins(table.layout);
    let (rank, total) = (origins.rank().max(LEAST_RANK), origins.len());
    let mut arguments =
        words![table.first(), ids.first(), to.memory, stride, count, inner, per_element, total];
    let axes = origins.axes().rev().chain(std::iter::repeat((1, 0))).take(rank);
    arguments.extend(axes.flat_map(|(size, stride)| [size as u64, stride as u64]));
    (GATHER.reaching(table.layout.span().max(total)))
        .typedef("In", ids.dtype)
        .typedef("Out", bits(to.dtype))
        .define("RANK", rank)
        .launch(total, arguments)
}

/// Adds `[outer, count, inner]` values to `table`, or writes them there, in a fixed order. All operands are contiguous.
pub fn scatter_add(plan: &mut Plan, values: View<'_>, ids: View<'_>, indexing: Indexing, table: Dense) {
    /// One thread goes through so many ids sooner than they are sorted.
    const FEW_IDS: usize = 64;
    const LEAST_CHUNK: usize = 256;
    let Indexing { table: Axis { outer, len, inner }, count, per_element, overwrites, .. } = indexing;
    // A thread adds at most one chunk and the carries of the others, so this is the best balance.
    let chunk = count.isqrt().max(LEAST_CHUNK);
    let launch = |[order, carries]: [u64; 2], sums_carries: bool, shares: usize| {
        let total = outer * shares * inner;
        let mut arguments = words![values.first(), ids.first(), table.memory, order, carries];
        arguments.extend(words![len, count, inner, per_element, chunk, shares, total]);
        (SCATTER_ADD.reaching(outer * len.max(count) * inner))
            .typedef("In", ids.dtype)
            .typedef("Out", if overwrites { bits(table.dtype) } else { table.dtype })
            .define("OVERWRITES", overwrites)
            .define("SORTED", order != 0)
            .define("CARRIES", sums_carries)
            .launch(total, arguments)
    };
    let has_enough_columns = inner >= 8 && outer * inner >= ENOUGH_THREADS / 4;
    if count <= FEW_IDS || has_enough_columns {
        return plan.push(launch([0, 0], false, 1));
    }
    let axis =
        if per_element { Axis { outer, len: count, inner } } else { Axis { outer: 1, len: count, inner: 1 } };
    let (order, chunks) = (plan.scratch(ids.layout.len(), DType::I64).memory, count.div_ceil(chunk));
    let bits = 0..(len.next_power_of_two().ilog2() as usize).min(8 * ids.dtype.size());
    Lines { elements: ids, axis, is_descending: false, bits }.sort(plan, count, order);
    if overwrites {
        return plan.push(launch([order, 0], false, count));
    }
    let carries = if chunks > 1 { plan.scratch(outer * chunks * inner, table.dtype).memory } else { 0 };
    if chunks > 1 {
        plan.push(launch([order, carries], true, chunks));
    }
    plan.push(launch([order, carries], false, count));
}
