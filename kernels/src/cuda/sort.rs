//! The positions that sort lines: by a network in shared memory if they are short or few are wanted, and otherwise by
//! their digits.

use std::ops::Range;

use super::fixed::{Source, Variant, source, words};
use super::{Address, Arguments, BLOCK, Dense, Plan, View, cumsum, needs_wide_index};
use crate::{Axis, DType, Layout};

const BITONIC: Source = source!("sort_tiles": "keys", "bitonic");
const RADIX: Source = source!("sort_digits": "keys", "radix");

/// The elements that a block takes.
const TILE: usize = 2048;
const DIGIT_BITS: usize = 8;

/// The lines along the middle axis of a contiguous `[outer, len, inner]`.
pub(super) struct Lines<'a> {
    pub elements: View<'a>,
    pub axis: Axis,
    pub is_descending: bool,
    /// The bits of the keys that can differ.
    pub bits: Range<usize>,
}

/// How many of the first of `len` positions [`sort`] should write if `count` are wanted. Selecting most of a tile would
/// take longer than sorting.
pub fn sorted_count(len: usize, count: usize) -> usize {
    if len <= TILE || count <= TILE / 4 { count } else { len }
}

/// Writes the first `count` positions, which is a [`sorted_count`], of each row of the contiguous `rows` in their order.
pub fn sort(plan: &mut Plan, rows: View<'_>, is_descending: bool, count: usize, to: Address) {
    let bits = match rows.dtype {
        // The key of a half is that of its `f32`.
        DType::BF16 => 16..32,
        DType::F16 => 8..32,
        dtype => 0..8 * dtype.size(),
    };
    let axis = Axis::of(rows.layout.shape(), rows.layout.rank() - 1);
    Lines { elements: rows, axis, is_descending, bits }.sort(plan, count, to);
}

impl Lines<'_> {
    /// Writes `[outer × inner, count]` as `i64`.
    pub(super) fn sort(&self, plan: &mut Plan, count: usize, to: Address) {
        if self.axis.len <= TILE || count < self.axis.len {
            self.select(plan, count, to)
        } else {
            self.by_digits(plan, to)
        }
    }

    fn lines(&self) -> usize {
        self.axis.outer * self.axis.inner
    }

    fn key_type(&self) -> DType {
        if self.bits.end > 32 { DType::I64 } else { DType::U32 }
    }

    fn kernel(&self, source: Source) -> Variant {
        (source.reaching(self.elements.layout.len()))
            .typedef("In", self.elements.dtype)
            .define("KEY_BITS", 8 * self.key_type().size())
            .define("TILE", TILE)
    }

    fn after(&self, mut arguments: Arguments) -> Arguments {
        arguments.extend(words![self.elements.first(), self.axis.len, self.axis.inner, self.is_descending]);
        arguments
    }

    /// A tournament: the best `keep` of each tile go on, until one tile is left.
    fn select(&self, plan: &mut Plan, keep: usize, to: Address) {
        let (mut candidates, mut count) = (0, self.axis.len);
        while candidates != to {
            let span = count.next_power_of_two().min(TILE);
            let (results, segments) =
                (count / span * keep + (count % span).min(keep), self.lines() * count.div_ceil(span));
            let winners =
                if count <= span { to } else { plan.scratch(self.lines() * results, DType::I64).memory };
            let arguments =
                words![candidates, winners, count, results, span, keep.next_power_of_two(), keep, segments];
            plan.push(
                self.kernel(BITONIC).launch(segments.div_ceil(TILE / span) * BLOCK, self.after(arguments)),
            );
            (candidates, count) = (winners, results);
        }
    }

    fn by_digits(&self, plan: &mut Plan, to: Address) {
        let len = self.elements.layout.len();
        let index = if needs_wide_index(len) { DType::I64 } else { DType::U32 };
        let digits = &Layout::contiguous(&[self.lines(), self.axis.len.div_ceil(TILE), 1 << DIGIT_BITS]);
        let [counts, starts] = [(); 2].map(|()| plan.scratch(digits.len(), index));
        let passes = self.bits.len().div_ceil(DIGIT_BITS).max(1);
        let mut room = || [self.key_type(), index].map(|dtype| plan.scratch(len, dtype).memory);
        let buffers: Vec<_> = (1..passes.min(3)).map(|_| room()).collect();
        let mut from = [0; 2];
        for pass in 0..passes {
            let (next, sorted) = if pass + 1 == passes { ([0; 2], to) } else { (buffers[pass % 2], 0) };
            let launch = |places: bool, counts: Dense| {
                let shift = self.bits.start + pass * DIGIT_BITS;
                let arguments = words![from[0], from[1], counts.memory, next[0], next[1], sorted, shift];
                self.kernel(RADIX).define("PLACES", places).launch(digits.len(), self.after(arguments))
            };
            plan.push(launch(false, counts));
            cumsum(plan, counts.view(digits), Axis::of(digits.shape(), 1), false, starts);
            plan.push(launch(true, starts));
            from = next;
        }
    }
}
