//! Reductions along an axis. Running totals of floats are `f64`.

mod folders;
mod sums;

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use half::{bf16, f16};

use self::folders::{Extreme, Folder, Position, Product, Rows, Sum};
use self::sums::RUN;
use super::transpose::transpose;
use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::scratch::{Buffers, Shortage, list};
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::machine::threads;
use crate::cpu::native::{Working, store};
use crate::cpu::reader::{Reader, Region, Stage};
use crate::cpu::vector::{Compute, are_finite};
use crate::cpu::{Dense, View, pieces, take_front};
use crate::{Axis, DType, Reducer};

/// The most results that are worked on together.
const TILE: usize = 2048;

/// The most values in a buffer.
const BLOCK: usize = RUN * TILE;

/// The most parts that one long axis is split into.
const MAX_PARTS: usize = 64;

/// Reduces the middle axis of `from`, whose layout is `[outer, len, inner]`.
pub fn reduce(reducer: Reducer, from: View<'_>, to: Dense<'_>) -> Result<(), Shortage> {
    let axis = Axis::of(from.layout.shape(), 1);
    match from.dtype {
        DType::F32 | DType::F16 | DType::BF16 => Call::<f32>::new(from, axis)?.reduce(reducer, to),
        DType::F64 => Call::<f64>::new(from, axis)?.reduce(reducer, to),
        _ => Call::<i64>::new(from, axis)?.reduce(reducer, to),
    }
}

/// The sums of the squares of floats along `axis`.
pub fn sum_of_squares(from: View<'_>, axis: Axis, to: Dense<'_>) -> Result<(), Shortage> {
    match from.dtype {
        DType::F64 => Call::<f64>::new(from, axis)?.run::<Sum<true>>(to),
        _ => Call::<f32>::new(from, axis)?.run::<Sum<true>>(to),
    }
}

/// The products of floats along `axis`.
pub fn products(from: View<'_>, axis: Axis, to: Dense<'_>) -> Result<(), Shortage> {
    match from.dtype {
        DType::F64 => multiply::<f64>(from, axis, to),
        _ => multiply::<f32>(from, axis, to),
    }
}

fn multiply<W: Compute>(from: View<'_>, axis: Axis, mut to: Dense<'_>) -> Result<(), Shortage> {
    Call::<W>::new(from, axis)?.run::<Product>(to.reborrow())?;
    let (factors, products, Axis { len, inner, .. }) = (from.elements::<W>(), to.elements::<W>(), axis);
    if are_finite(products) {
        return Ok(());
    }
    // A group of factors may overflow although the product up to each of them does not, as after a 0.
    for (line, product) in
        products.iter_mut().enumerate().filter(|(_, product)| !product.to_f64().is_finite())
    {
        let factors = factors[line / inner * len * inner + line % inner..].iter().step_by(inner).take(len);
        *product = W::from_f64(factors.map(|factor| factor.to_f64()).product());
    }
    Ok(())
}

struct Call<'a, W> {
    reader: Reader<'a>,
    axis: Axis,
    divisor: usize,
    /// For values that cannot be read in place, and for lines that are turned.
    buffers: Buffers,
    working: PhantomData<W>,
}

impl<'a, W: Working> Call<'a, W> {
    fn new(from: View<'a>, axis: Axis) -> Result<Self, Shortage> {
        let (reader, buffers) =
            (Reader::of_view(from, from.layout.shape()), Buffers::reserve(2, BLOCK * size_of::<W>())?);
        Ok(Self { reader, axis, divisor: 1, buffers, working: PhantomData })
    }

    fn reduce(self, reducer: Reducer, to: Dense<'_>) -> Result<(), Shortage> {
        match reducer {
            Reducer::Sum => self.run::<Sum<false>>(to),
            Reducer::Mean => Self { divisor: self.axis.len, ..self }.run::<Sum<false>>(to),
            Reducer::Max => self.run::<Extreme<true>>(to),
            Reducer::Min => self.run::<Extreme<false>>(to),
            Reducer::ArgMax => self.run::<Position<true>>(to),
            Reducer::ArgMin => self.run::<Position<false>>(to),
        }
    }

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

    fn finish<F: Folder<W>>(&self, states: &[F::State], mut to: Dense<'_>) {
        let mut results = [F::Output::ZERO; 128];
        for states in states.chunks(results.len()) {
            results
                .iter_mut()
                .zip(states)
                .for_each(|(result, &state)| *result = F::finish(state, self.divisor));
            store(&results[..states.len()], to.take(states.len()));
        }
    }

    /// Adds the indices `along` of the axis to the `states` of the outputs from `first` on.
    fn accumulate<F: Folder<W>>(&self, first: usize, along: Range<usize>, states: &mut [F::State]) {
        self.buffers.with(|mut scratch| {
            let stage = Stage::new(scratch.buffer());
            match self.axis {
                Axis { inner: 1, len, .. } if along.len() == len && len <= TILE => {
                    self.fold_whole_lines::<F>(first, states, stage, cast_slice_mut(scratch.buffer()));
                }
                Axis { inner: 1, .. } => self.fold_long_lines::<F>(first, along, states, stage),
                _ => self.fold_columns::<F>(first, along, states, stage),
            }
        });
    }

    fn fold_whole_lines<F: Folder<W>>(
        &self,
        first: usize,
        states: &mut [F::State],
        mut stage: Stage<'_>,
        turned: &mut [W],
    ) {
        let len = self.axis.len;
        let together = 2 * TILE / len;
        for (start, states) in (first..).step_by(together).zip(states.chunks_mut(together)) {
            let (lines, count) = (states.len(), states.len() * len);
            let values = stage.show(&self.reader, Region::run(start * len, count, count));
            if len < F::LEAST_LINE && lines >= MAX_LANES {
                transpose(values, len, [lines, len], turned, lines);
                F::fold_columns(Rows { values: turned, pitch: lines, count: len, first: 0 }, states);
            } else {
                F::fold_lines(values, 0, states);
            }
        }
    }

    fn fold_long_lines<F: Folder<W>>(
        &self,
        first: usize,
        along: Range<usize>,
        states: &mut [F::State],
        mut stage: Stage<'_>,
    ) {
        for (line, state) in (first..).zip(states.chunks_mut(1)) {
            for piece in pieces(along.len(), 2 * TILE) {
                let index = along.start + piece.start;
                let region = Region::run(line * self.axis.len + index, piece.len(), piece.len());
                F::fold_lines(stage.show(&self.reader, region), index, state);
            }
        }
    }

    fn fold_columns<F: Folder<W>>(
        &self,
        mut first: usize,
        along: Range<usize>,
        mut states: &mut [F::State],
        mut stage: Stage<'_>,
    ) {
        let Axis { len, inner, .. } = self.axis;
        while !states.is_empty() {
            let (outer, column) = (first / inner, first % inner);
            let states = take_front(&mut states, inner - column);
            let width = states.len();
            let along = along.start
                + self.fold_halves::<F>((outer * len + along.start) * inner + column, &along, states)
                ..along.end;
            // What is read in place needs no buffer, which should stay in the first-level cache.
            let most = if self.reader.is_run_of::<W>() { 8 * BLOCK } else { 2 * TILE };
            for piece in pieces(along.len(), (most / width / RUN).max(1) * RUN) {
                let (index, count) = (along.start + piece.start, piece.len());
                let start = (outer * len + index) * inner + column;
                let (values, pitch) = match self.reader.borrow(start, (count - 1) * inner + width) {
                    Some(values) => (values, inner),
                    None => {
                        let region = Region { start, rows: count, step: inner, len: width, pitch: width };
                        (stage.show(&self.reader, region), width)
                    }
                };
                F::fold_columns(Rows { values, pitch, count, first: index }, states);
            }
            first += width;
        }
    }

    /// Folds the first of the rows `along` from element `start` on, if they are halves that `F` reads as they lie. Returns how many.
    fn fold_halves<F: Folder<W>>(
        &self,
        start: usize,
        along: &Range<usize>,
        states: &mut [F::State],
    ) -> usize {
        let Reader::Contiguous { memory, dtype } = self.reader else { return 0 };
        let (pitch, count, first) = (self.axis.inner, along.len(), along.start);
        match dtype {
            _ if const { !matches!(W::DTYPE, DType::F32) } || states.len() < MAX_LANES => 0,
            DType::F16 => F::fold_columns_of_halves::<f16>(
                Rows { values: &cast_slice(memory)[start..], pitch, count, first },
                states,
            ),
            DType::BF16 => F::fold_columns_of_halves::<bf16>(
                Rows { values: &cast_slice(memory)[start..], pitch, count, first },
                states,
            ),
            _ => 0,
        }
    }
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
