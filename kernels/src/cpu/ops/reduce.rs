//! Reductions and running sums along an axis. Running totals of floats are `f64`.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::column_sums::{RUN, add_columns};
use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::scratch::{Buffers, Shortage, list};
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::machine::threads;
use crate::cpu::native::{Native, Working, store, with_native};
use crate::cpu::reader::{Reader, Region, Stage};
use crate::cpu::vector::Compute;
use crate::cpu::{Dense, View};
use crate::{Axis, DType, Reducer};

const TILE: usize = 2048;

/// The most parts that one long axis is split into.
const MAX_PARTS: usize = 64;

/// One way of reducing values of type `W`.
trait Folder<W: Copy> {
    type State: Copy + Send;
    type Output: Working;
    const START: Self::State;

    /// The state for `value` alone, found at `index`.
    fn single(value: W, index: usize) -> Self::State;
    fn merge(a: Self::State, b: Self::State) -> Self::State;
    fn finish(state: Self::State, divisor: usize) -> Self::Output;

    #[inline(always)]
    fn step(state: Self::State, value: W, index: usize) -> Self::State {
        Self::merge(state, Self::single(value, index))
    }

    /// The state for `groups` that follow one another, the first of which begins at index `first`.
    #[inline(always)]
    fn fold_groups(groups: &[Group<W>], first: usize) -> Self::State {
        fold_lanes::<W, Self>(groups, first)
    }

    /// Folds as many whole rows of `values` into `states` as it has a quicker way for, and returns their number.
    fn fold_quickly(_values: &[W], _states: &mut [Self::State]) -> usize {
        0
    }
}

/// Independent states are what lets a single column fill a vector.
type Group<W> = [W; 2 * MAX_LANES];

#[inline(always)]
fn fold_lanes<W: Copy, F: Folder<W> + ?Sized>(groups: &[Group<W>], first: usize) -> F::State {
    let mut lanes = [F::START; 2 * MAX_LANES];
    for (i, group) in groups.iter().enumerate() {
        for lane in 0..lanes.len() {
            lanes[lane] = F::step(lanes[lane], group[lane], first + i * lanes.len() + lane);
        }
    }
    lanes.into_iter().fold(F::START, F::merge)
}

struct Sum;

impl<W: Working> Folder<W> for Sum {
    type State = W::Wide;
    type Output = W::Wide;
    const START: W::Wide = W::Wide::ZERO;

    #[inline(always)]
    fn single(value: W, _: usize) -> W::Wide {
        W::Wide::load(value)
    }

    #[inline(always)]
    fn merge(a: W::Wide, b: W::Wide) -> W::Wide {
        a.plus(b)
    }

    fn fold_quickly(values: &[W], sums: &mut [W::Wide]) -> usize {
        if W::DTYPE == DType::F32 { add_columns(cast_slice(values), cast_slice_mut(sums)) } else { 0 }
    }

    fn finish(sum: W::Wide, divisor: usize) -> W::Wide {
        if divisor == 1 { sum } else { W::Wide::from_f64(sum.to_f64() / divisor as f64) }
    }
}

struct Extreme<const LARGEST: bool>;

impl<W: Working, const LARGEST: bool> Folder<W> for Extreme<LARGEST> {
    type State = W;
    type Output = W;
    const START: W = if LARGEST { W::LOWEST } else { W::HIGHEST };

    #[inline(always)]
    fn single(value: W, _: usize) -> W {
        value
    }

    #[inline(always)]
    fn merge(a: W, b: W) -> W {
        if b.beats::<LARGEST>(a) { b } else { a }
    }

    /// Without a test for NaN, a step is one instruction. A sum beside it shows whether one may have been missed.
    #[inline(always)]
    fn fold_groups(groups: &[Group<W>], first: usize) -> W {
        let better = |best: W, value: W| {
            if (LARGEST && value > best) || (!LARGEST && value < best) { value } else { best }
        };
        let (mut lanes, mut sums) = ([<Self as Folder<W>>::START; 2 * MAX_LANES], [W::ZERO; 2 * MAX_LANES]);
        for group in groups {
            for lane in 0..lanes.len() {
                (lanes[lane], sums[lane]) = (better(lanes[lane], group[lane]), sums[lane].plus(group[lane]));
            }
        }
        if sums.iter().fold(false, |any, sum| any | sum.is_nan()) {
            return fold_lanes::<W, Self>(groups, first);
        }
        lanes.into_iter().fold(<Self as Folder<W>>::START, better)
    }

    fn finish(best: W, _: usize) -> W {
        best
    }
}

struct Position<const LARGEST: bool>;

impl<W: Working, const LARGEST: bool> Folder<W> for Position<LARGEST> {
    type State = (W, usize);
    type Output = i64;
    const START: (W, usize) = (<Extreme<LARGEST> as Folder<W>>::START, usize::MAX);

    #[inline(always)]
    fn single(value: W, index: usize) -> (W, usize) {
        (value, index)
    }

    #[inline(always)]
    fn merge(a: (W, usize), b: (W, usize)) -> (W, usize) {
        let b_wins = b.0.beats::<LARGEST>(a.0) | (!a.0.beats::<LARGEST>(b.0) & (b.1 < a.1));
        if b_wins { b } else { a }
    }

    fn finish((_, index): (W, usize), _: usize) -> i64 {
        index as i64
    }
}

/// Reduces the middle axis of `from`, whose layout is `[outer, len, inner]`.
pub fn reduce(reducer: Reducer, from: View<'_>, to: Dense<'_>) -> Result<(), Shortage> {
    let (reader, axis) = (Reader::of_view(from, from.layout.shape()), Axis::of(from.layout.shape(), 1));
    match from.dtype {
        DType::F32 | DType::F16 | DType::BF16 => reduce_as::<f32>(reducer, &reader, axis, to),
        DType::F64 => reduce_as::<f64>(reducer, &reader, axis, to),
        _ => reduce_as::<i64>(reducer, &reader, axis, to),
    }
}

fn reduce_as<W: Working>(
    reducer: Reducer,
    reader: &Reader<'_>,
    axis: Axis,
    to: Dense<'_>,
) -> Result<(), Shortage> {
    let divisor = if reducer == Reducer::Mean { axis.len } else { 1 };
    let buffers = Buffers::reserve(1, TILE * size_of::<W>())?;
    let call = Call::<W> { reader, axis, divisor, buffers, working: PhantomData };
    match reducer {
        Reducer::Sum | Reducer::Mean => call.run::<Sum>(to),
        Reducer::Max => call.run::<Extreme<true>>(to),
        Reducer::Min => call.run::<Extreme<false>>(to),
        Reducer::ArgMax => call.run::<Position<true>>(to),
        Reducer::ArgMin => call.run::<Position<false>>(to),
    }
}

struct Call<'a, W> {
    reader: &'a Reader<'a>,
    axis: Axis,
    divisor: usize,
    buffers: Buffers,
    working: PhantomData<W>,
}

impl<W: Working> Call<'_, W> {
    fn run<F: Folder<W>>(&self, mut to: Dense<'_>) -> Result<(), Shortage> {
        let (outputs, len) = (to.len(), self.axis.len);
        let has_few_outputs = outputs <= if self.axis.inner == 1 { MAX_LANES } else { TILE };
        if has_few_outputs {
            let part = len.div_ceil((outputs * len / threads::GRAIN).clamp(1, MAX_PARTS));
            let mut states = list(std::iter::repeat_n(F::START, outputs * len.div_ceil(part)))?;
            threads::for_each(states.chunks_mut(outputs).enumerate(), |(i, states)| {
                self.accumulate::<F>(0, i * part..len.min((i + 1) * part), states);
            });
            let (first, rest) = states.split_at_mut(outputs);
            for part in rest.chunks(outputs) {
                first.iter_mut().zip(part).for_each(|(state, &more)| *state = F::merge(*state, more));
            }
            self.finish::<F>(first, to);
            return Ok(());
        }
        let per_task = threads::task_size(outputs, len).max(self.axis.inner.min(TILE / 2));
        let tasks = (0..outputs).step_by(per_task).map(|first| (first, to.take(per_task)));
        threads::for_each(tasks, |(first, mut to)| {
            let mut states = Vec::new();
            for start in (0..to.len()).step_by(TILE) {
                let tile = to.take(TILE);
                states.clear();
                states.resize(tile.len(), F::START);
                self.accumulate::<F>(first + start, 0..len, &mut states);
                self.finish::<F>(&states, tile);
            }
        });
        Ok(())
    }

    fn finish<F: Folder<W>>(&self, states: &[F::State], to: Dense<'_>) {
        store(&states.iter().map(|&state| F::finish(state, self.divisor)).collect::<Vec<_>>(), to);
    }

    /// Adds the indices `along` of the axis to the `states` of the outputs from `first` on.
    fn accumulate<F: Folder<W>>(&self, mut first: usize, along: Range<usize>, mut states: &mut [F::State]) {
        let Axis { len, inner, .. } = self.axis;
        self.buffers.with(|mut scratch| {
            let mut stage = Stage::new(scratch.buffer());
            while !states.is_empty() {
                let (outer, column) = (first / inner, first % inner);
                let states = crate::cpu::take_front(&mut states, inner - column);
                let width = states.len();
                // What is read in place needs no buffer, and so is not held to its size.
                let most = if self.reader.is_run_of::<W>() { 8 * TILE } else { TILE };
                let rows_at_once = if width == inner { most / width } else { 1 };
                // Whole runs of rows, where that many fit.
                let rows_at_once = if rows_at_once > RUN { rows_at_once / RUN * RUN } else { rows_at_once };
                for index in along.clone().step_by(rows_at_once) {
                    let count = rows_at_once.min(along.end - index) * width;
                    let start = (outer * len + index) * inner + column;
                    fold_rows::<W, F>(
                        stage.show(self.reader, Region::run(start, count, count)),
                        index,
                        states,
                    );
                }
                first += width;
            }
        });
    }
}

/// Folds each row of `values`, the first of which has index `first`, into `states`.
fn fold_rows<W: Working, F: Folder<W>>(values: &[W], first: usize, states: &mut [F::State]) {
    let done = if states.len() > 1 { F::fold_quickly(values, states) } else { 0 };
    let (values, first) = (&values[done * states.len()..], first + done);
    autovectorize(
        #[inline(always)]
        || {
            let [state] = states else {
                // Four rows at a time, or loading and storing the states would be most of the work.
                let (width, mut index) = (states.len(), first);
                let fours = values.chunks_exact(4 * width);
                let rest = fours.remainder();
                for four in fours {
                    let (early, late) = four.split_at(2 * width);
                    let ((a, b), (c, d)) = (early.split_at(width), late.split_at(width));
                    for i in 0..width {
                        let early = F::step(F::single(a[i], index), b[i], index + 1);
                        let late = F::step(F::single(c[i], index + 2), d[i], index + 3);
                        states[i] = F::merge(states[i], F::merge(early, late));
                    }
                    index += 4;
                }
                for (row, values) in rest.chunks_exact(width).enumerate() {
                    for (state, &value) in states.iter_mut().zip(values) {
                        *state = F::step(*state, value, index + row);
                    }
                }
                return;
            };
            let (groups, rest) = values.as_chunks();
            if !groups.is_empty() {
                *state = F::merge(*state, F::fold_groups(groups, first));
            }
            for (i, &value) in rest.iter().enumerate() {
                *state = F::step(*state, value, first + values.len() - rest.len() + i);
            }
        },
    );
}

/// Adds `terms` to `sums` from `column` on, and starts over at its end.
pub(crate) fn add_cyclically<T: Compute>(terms: &[T], column: usize, sums: &mut [T]) {
    autovectorize(
        #[inline(always)]
        || {
            let (head, rest) = terms.split_at(terms.len().min(sums.len() - column));
            sums[column..].iter_mut().zip(head).for_each(|(sum, &term)| *sum += term);
            for row in rest.chunks(sums.len()) {
                sums.iter_mut().zip(row).for_each(|(sum, &term)| *sum += term);
            }
        },
    );
}

/// The running sums along the middle axis of the contiguous `from`, from its end if `reversed`.
pub fn cumsum(from: View<'_>, axis: Axis, reversed: bool, to: Dense<'_>) {
    with_native!(from.dtype, T => running_sums::<T>(from.elements(), axis, reversed, to.elements()));
}

fn running_sums<T: Native>(from: &[T], Axis { len, inner, .. }: Axis, reversed: bool, to: &mut [T]) {
    const COLUMNS: usize = 64;
    threads::for_each_part(to, len * inner, |outer, to| {
        let from = &from[outer * len * inner..];
        if inner == 1 {
            let (pairs, mut sum) = (from.iter().zip(to), T::Wide::ZERO);
            let add = |(&term, out): (&T, &mut T)| {
                sum = sum.plus(T::Wide::load(term));
                *out = sum.store();
            };
            return if reversed { pairs.rev().for_each(add) } else { pairs.for_each(add) };
        }
        for column in (0..inner).step_by(COLUMNS) {
            let sums = &mut [T::Wide::ZERO; COLUMNS][..COLUMNS.min(inner - column)];
            for step in 0..len {
                let start = if reversed { len - 1 - step } else { step } * inner + column;
                for ((sum, &term), out) in sums.iter_mut().zip(&from[start..]).zip(&mut to[start..]) {
                    *sum = sum.plus(T::Wide::load(term));
                    *out = sum.store();
                }
            }
        }
    });
}
