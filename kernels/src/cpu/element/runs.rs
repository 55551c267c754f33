//! A second driver, for operands that lie in runs: rows with gaps, a bias, or a number for each row or plane.
//!
//! It hands them to the compiled loop as they lie. Copying them into tiles would take as long as a cheap function does.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Few, TILE};
use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::scratch::Buffers;
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::machine::threads;
use crate::cpu::vector::Compute;
use crate::cpu::{Dense, Input, take_front};
use crate::program::loops::{Column, Extent, TileFn};
use crate::{Dims, Layout};

/// Fewer elements do not pay for a call of the loop.
const LEAST_CALL: usize = 256;

/// A forward pass whose inputs and outputs are all stored as `T`.
pub(super) struct Runs<'a, T> {
    operands: Few<Operand<'a, T>>,
    /// The elements of each.
    len: usize,
    count: usize,
}

enum Operand<'a, T> {
    /// The elements, and where each run starts in them.
    Each(&'a [T], Layout),
    /// The same, where a run has one number.
    Uniform(&'a [T], Layout),
    Number(T),
}

impl<'a, T: Compute> Runs<'a, T> {
    pub(super) fn new(inputs: &[Input<'a>], shape: &[usize]) -> Option<Self> {
        let all = shape.iter().product();
        if inputs.iter().all(|input| !matches!(input, Input::View(view) if !view.layout.is_run_of(all))) {
            return None;
        }
        let operand = |input: &Input<'a>| match *input {
            Input::Number(number) => Some(Operand::Number(T::from_scalar(number))),
            Input::View(view) if view.dtype == T::DTYPE => {
                let (elements, layout) = (cast_slice(view.memory), view.layout.broadcast_to(shape).merged());
                match *layout.strides() {
                    [0] => Some(Operand::Number(elements[layout.offset()])),
                    [.., 0] => Some(Operand::Uniform(elements, layout)),
                    [.., 1] => Some(Operand::Each(elements, layout)),
                    _ => None,
                }
            }
            _ => None,
        };
        let mut operands: Few<_> = inputs.iter().map(operand).collect::<Option<_>>()?;
        let len = operands.iter_mut().filter_map(Operand::layout).map(|layout| last_axis(layout).0).min()?;
        // Long runs are as well served by tiles. The last vector of a short one is in part wasted.
        if !(2 * MAX_LANES..=2 * TILE).contains(&len) || 3 * len.next_multiple_of(MAX_LANES) > 4 * len {
            return None;
        }
        let mut layouts = operands.iter_mut().filter_map(Operand::layout);
        let pays = layouts.all(|layout| {
            *layout = starts(layout, len);
            len * last_axis(layout).0 >= LEAST_CALL
        });
        pays.then_some(Self { operands, len, count: all / len })
    }

    /// Each element is as much work as `cost` simple ones. `buffers` has a whole tile for each input.
    pub(super) fn map(&self, code: TileFn, cost: usize, buffers: Buffers, outputs: &mut [Option<Dense<'_>>]) {
        let per_task = threads::task_size(self.count, self.len * cost);
        let tasks = (0..self.count).step_by(per_task).map(|first| {
            let parts = outputs.iter_mut().flatten().map(|output| output.take(per_task * self.len).memory);
            (first..self.count.min(first + per_task), parts.collect::<Few<_>>())
        });
        threads::for_each(tasks, |(runs, mut parts)| {
            buffers.with(|mut scratch| {
                let mut rooms: Few<_> =
                    self.operands.iter().map(|_| cast_slice_mut(scratch.buffer())).collect();
                self.map_task(code, runs, &mut rooms, &mut parts);
            });
        });
    }

    fn map_task(
        &self,
        code: TileFn,
        mut runs: Range<usize>,
        rooms: &mut [&mut [T]],
        outputs: &mut [&mut [u8]],
    ) {
        while !runs.is_empty() {
            let most = self.operands.iter().map(|operand| operand.most_from(runs.start));
            let count = most.fold(runs.len(), usize::min);
            let (mut columns, mut steps) = (Few::new(), Few::new());
            for (operand, room) in self.operands.iter().zip(&mut *rooms) {
                let (column, step) = operand.show(runs.start, count, room.as_chunks_mut().0);
                columns.push(column);
                steps.push(step);
            }
            let mut targets: Few<_> = outputs
                .iter_mut()
                .map(|output| take_front(output, count * self.len * size_of::<T>()))
                .collect();
            code(&Extent { len: self.len, runs: count, steps: &steps }, &columns, &mut targets);
            runs.start += count;
        }
    }
}

impl<T: Compute> Operand<'_, T> {
    fn layout(&mut self) -> Option<&mut Layout> {
        if let Self::Each(_, layout) | Self::Uniform(_, layout) = self { Some(layout) } else { None }
    }

    /// The most runs that it can show from `first` on. They must be evenly spaced, and their numbers fit a tile.
    fn most_from(&self, first: usize) -> usize {
        let left = |starts: &Layout| last_axis(starts).0 - first % last_axis(starts).0;
        match self {
            Self::Each(_, starts) => left(starts),
            Self::Uniform(_, starts) => left(starts).min(TILE / MAX_LANES),
            Self::Number(_) => usize::MAX,
        }
    }

    /// `count` runs from `first` on, and the distance between them.
    fn show<'s>(&'s self, first: usize, count: usize, room: &'s mut [[T; MAX_LANES]]) -> (Column<'s>, usize) {
        match *self {
            Self::Each(elements, ref starts) => {
                (Column::Each(cast_slice(&elements[starts.offset_of(first)..])), last_axis(starts).1)
            }
            Self::Uniform(elements, ref starts) => {
                let (numbers, step, vectors) =
                    (&elements[starts.offset_of(first)..], last_axis(starts).1, &mut room[..count]);
                autovectorize(
                    #[inline(always)]
                    move || {
                        for (run, vector) in vectors.iter_mut().enumerate() {
                            *vector = [numbers[run * step]; _];
                        }
                    },
                );
                (Column::Uniform(cast_slice(room)), MAX_LANES)
            }
            Self::Number(number) => {
                room[0] = [number; _];
                (Column::Uniform(cast_slice(room)), 0)
            }
        }
    }
}

/// Its size and its stride.
fn last_axis(merged: &Layout) -> (usize, usize) {
    merged.axes().next_back().expect("a merged layout has an axis")
}

/// Every `len`-th element of a layout whose last axis is a multiple of that.
fn starts(layout: &Layout, len: usize) -> Layout {
    let (mut shape, mut strides) = (Dims::from_slice(layout.shape()), Dims::from_slice(layout.strides()));
    shape[layout.rank() - 1] /= len;
    strides[layout.rank() - 1] *= len;
    Layout::strided(&shape, &strides, layout.offset()).merged()
}
