//! How threads share the reduction of an axis. `source/columns.cu` is the other half.

use super::fixed::{Variant, words};
use super::{Arguments, BLOCK, ENOUGH_THREADS, Launch, WARP};
use crate::Axis;

/// The bytes that the threads abreast should read together.
const CACHE_LINE: usize = 128;

#[derive(Clone, Copy)]
pub(super) struct Split {
    pub axis: Axis,
    /// The neighbours that a thread reads at once.
    pack: usize,
    /// Whether those are of several columns, or else of one.
    is_across: bool,
    abreast: usize,
    team: usize,
    pub parts: usize,
    pub part_len: usize,
}

impl Split {
    /// In one part. If it `is_across`, neighbours in memory are in neighbouring columns, and otherwise along the axis.
    pub(super) fn new(axis: Axis, element_size: usize, pack: usize, is_across: bool) -> Self {
        let mut split = Self { axis, pack, is_across, abreast: 1, team: 1, parts: 1, part_len: axis.len };
        let (columns, steps) = (split.columns(), split.steps());
        if is_across {
            split.abreast = columns.next_power_of_two().min((CACHE_LINE / (element_size * pack)).min(WARP));
        }
        // Where the columns do not fill a warp, it reads on along the axis.
        let is_wide = is_across && columns >= WARP;
        let least = if is_wide { 1 } else { (WARP / split.abreast).min(steps.next_power_of_two()) };
        let wanted = (ENOUGH_THREADS / (axis.outer * columns)).min(steps / 4).next_power_of_two();
        Self { team: wanted.clamp(least, BLOCK / split.abreast), ..split }
    }

    fn columns(&self) -> usize {
        if self.is_across { self.axis.inner / self.pack } else { self.axis.inner }
    }

    /// The elements of a column that a thread reads at once.
    fn step(&self) -> usize {
        if self.is_across { 1 } else { self.pack }
    }

    fn steps(&self) -> usize {
        self.axis.len.div_ceil(self.step())
    }

    /// The parts that keep the GPU busy, and still give each thread enough to do.
    pub(super) fn parts_to_fill(&self) -> usize {
        const LEAST_STEPS: usize = 16;
        let threads = self.axis.outer * self.columns() * self.team;
        (ENOUGH_THREADS / threads).min(self.steps() / (self.team * LEAST_STEPS)).max(1)
    }

    /// The parts in which no thread reads more than `terms` elements of a column.
    pub(super) fn parts_of_at_most(&self, terms: usize) -> usize {
        self.axis.len.div_ceil(self.team * terms)
    }

    /// In about as many `parts`, each of which begins at a whole round of the team.
    pub(super) fn in_parts(self, parts: usize) -> Self {
        let part_len = self.axis.len.div_ceil(parts).next_multiple_of(self.team * self.step());
        Self { parts: self.axis.len.div_ceil(part_len), part_len, ..self }
    }

    /// Launches `kernel`, whose last parameter is the split.
    pub(super) fn launch(self, kernel: Variant, mut arguments: Arguments) -> Launch {
        let Self { axis: Axis { outer, len, inner }, abreast, team, parts, part_len, .. } = self;
        arguments.extend(words![outer, len, inner, parts, part_len, abreast, team]);
        let threads = outer * parts * self.columns().next_multiple_of(abreast) * team;
        kernel
            .define("PACK", self.pack)
            .define("ACROSS", self.is_across && self.pack > 1)
            .launch(threads, arguments)
    }
}
