//! All passes of a program over one block: where each reads and writes, and what becomes of its numbers.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::interpreted::interpret_block;
use super::{BLOCK, Call, Few, MAX_BLOCK_ROWS, Output};
use crate::RowOutput;
use crate::cpu::machine::isa::{has_loops, lanes};
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::native::{Working, store};
use crate::cpu::ops::reduce::add_cyclically;
use crate::cpu::padding::{copy_unpadded, unpadded};
use crate::cpu::pieces;
use crate::cpu::reader::{Reader, Region, Stage};
use crate::cpu::vector::{Compute, are_finite};
use crate::program::loops::Block;
use crate::program::{Kind, PassCode, RowReducer, Sink};

/// The buffers of one task.
pub(super) struct Workspace<'a, T> {
    pub sinks: Few<&'a mut [T]>,
    pub reduced: &'a mut [T],
    pub cotangents: &'a mut [T],
    /// For each sink and row of the block, what has been reduced so far.
    pub totals: &'a mut [f64],
    /// For the value that one pass leaves to later ones. Rows of several segments have none.
    pub memory: &'a mut [T],
    /// Whether hasty lanes have written something that is not finite.
    pub is_suspect: bool,
}

/// Some columns of the rows of a block, with what each input shows of them.
struct Segment<'a, T> {
    rows: usize,
    columns: Range<usize>,
    pitch: usize,
    inputs: Few<(&'a [T], usize)>,
}

impl<T: Compute> Call<'_, T> {
    /// Computes `rows` into the front of `outputs`, and moves past them.
    pub(super) fn run_block(
        &self,
        rows: Range<usize>,
        stages: &mut [Stage<'_>],
        space: &mut Workspace<'_, T>,
        outputs: &mut [Output<'_>],
    ) {
        if self.width <= BLOCK {
            let (segment, soon) =
                (self.segment(rows.clone(), 0..self.width, stages), self.needed_soon(&rows, outputs));
            let passes = self.program.schedule().count() + 1;
            self.run_passes(rows.len(), space, outputs, |pass, number, space, outputs| {
                // The last pass gets the first stream, and so on, so that no pass waits while another only computes.
                let ahead = [passes, 2 * passes].map(|turn| soon.get(turn - 1 - number).copied());
                self.run_pass(pass, &segment, ahead, space, outputs);
            });
        } else {
            self.run_passes(rows.len(), space, outputs, |pass, _, space, outputs| {
                for columns in pieces(self.width, BLOCK) {
                    self.run_pass(
                        pass,
                        &self.segment(rows.clone(), columns, stages),
                        [None; 2],
                        space,
                        outputs,
                    );
                }
            });
        }
    }

    /// Has `walk` run each pass in turn, and tells it the number of the pass.
    #[inline]
    fn run_passes(
        &self,
        rows: usize,
        space: &mut Workspace<'_, T>,
        outputs: &mut [Output<'_>],
        mut walk: impl FnMut(&PassCode, usize, &mut Workspace<'_, T>, &mut [Output<'_>]),
    ) {
        let (reductions, mut number) = (self.program.reductions(), 0);
        for (stage, pass) in self.program.schedule() {
            walk(pass, number, space, &mut []);
            number += 1;
            let results = if self.program.is_backward { &mut *space.cotangents } else { &mut *space.reduced };
            for row in 0..rows {
                let total = space.totals[row];
                let share = if pass.sinks.len() == 2 {
                    total / space.totals[MAX_BLOCK_ROWS + row].max(1.0)
                } else {
                    total
                };
                results[row * reductions + stage] = T::from_f64(share);
            }
        }
        walk(&self.program.last, number, space, outputs);
        for (i, (output, &kind)) in outputs.iter_mut().zip(self.program.outputs).enumerate() {
            if let (RowOutput::Dense(dense), Kind::Real) = (output, kind) {
                store(&space.totals[i * MAX_BLOCK_ROWS..][..rows], dense.take(rows));
            }
        }
    }

    /// Where the block after `rows` begins in each output and input that is read in the order of memory.
    fn needed_soon(&self, rows: &Range<usize>, outputs: &[Output<'_>]) -> Few<*const T> {
        let mut streams = Few::new();
        for (output, &kind) in outputs.iter().zip(self.program.outputs) {
            if let (RowOutput::Dense(dense), Kind::Row) = (output, kind) {
                streams.push(
                    dense.memory.as_ptr().wrapping_add(rows.len() * self.width * dense.dtype.size()).cast(),
                );
            }
        }
        for (reader, &kind) in self.readers.iter().zip(self.program.inputs) {
            if let (Reader::Contiguous { memory, dtype }, Kind::Row) = (reader, kind) {
                streams.push(memory.as_ptr().wrapping_add(rows.end * self.width * dtype.size()).cast());
            }
        }
        streams
    }

    #[inline]
    fn segment<'s>(
        &'s self,
        rows: Range<usize>,
        columns: Range<usize>,
        stages: &'s mut [Stage<'_>],
    ) -> Segment<'s, T> {
        // Only a row shorter than a vector is padded. In a longer one, the last vector overlaps the one before it.
        let len = columns.len();
        let pitch = if len < lanes::<T>() { MAX_LANES } else { len };
        let region = Region {
            start: rows.start * self.width + columns.start,
            rows: rows.len(),
            step: self.width,
            len,
            pitch,
        };
        let mut inputs = Few::new();
        for ((stage, reader), &kind) in stages.iter_mut().zip(self.readers).zip(self.program.inputs) {
            inputs.push(match kind {
                // A weight for each column is the same in every row.
                Kind::Row if [1, self.width].contains(&reader.period()) => {
                    (stage.show(reader, Region::run(columns.start, len, pitch)), 0)
                }
                Kind::Row => (stage.show(reader, region), pitch),
                _ if reader.period() == 1 => (stage.show(reader, Region::run(0, 1, 1)), 0),
                _ => (stage.show(reader, Region::run(rows.start, rows.len(), rows.len())), 1),
            });
        }
        Segment { rows: rows.len(), columns, pitch, inputs }
    }

    /// Walks a segment. Rows go to the front of `outputs`, and numbers to `space.totals`.
    fn run_pass(
        &self,
        pass: &PassCode,
        segment: &Segment<'_, T>,
        ahead: [Option<*const T>; 2],
        space: &mut Workspace<'_, T>,
        outputs: &mut [Output<'_>],
    ) {
        let &Segment { rows, ref columns, pitch, ref inputs } = segment;
        let (first_column, len) = (columns.start, columns.len());
        let is_direct = |output: &Output<'_>| match output {
            RowOutput::Dense(dense) => len == pitch && dense.dtype == T::DTYPE,
            // Vectors that overlap would add some elements twice.
            RowOutput::Summed(_) => len.is_multiple_of(MAX_LANES),
            RowOutput::Unwanted => false,
        };
        let (mut sinks, mut summed, mut checked, mut given) = (Few::new(), 0, 0, outputs.iter_mut());
        for (i, (spare, &kind)) in space.sinks.iter_mut().zip(pass.sinks).enumerate() {
            let output = given.next();
            checked |= u32::from(self.is_hasty() && matches!(output, Some(RowOutput::Dense(_)))) << i;
            sinks.push(match output.filter(|output| kind == Sink::Row && is_direct(output)) {
                Some(RowOutput::Dense(dense)) => dense.take(rows * len).elements(),
                Some(RowOutput::Summed(sums)) => {
                    summed |= 1 << i;
                    &mut cast_slice_mut(sums)[first_column..]
                }
                _ if kind != Sink::Row => &mut spare[..rows],
                _ => {
                    // Narrow vectors leave some padding unwritten. A NaN that earlier work left there would
                    // call for the interpreter, which rounds differently.
                    if len < pitch && checked >> i & 1 == 1 {
                        spare[..rows * pitch].fill(T::ZERO);
                    }
                    &mut spare[..rows * pitch]
                }
            });
        }
        let (width, reductions) = (self.width, self.program.reductions());
        let (reduced, cotangents) = (&*space.reduced, &*space.cotangents);
        // Asking for what is here already costs least.
        let ahead = ahead.map(|ahead| ahead.unwrap_or(inputs[0].0.as_ptr()));
        let block = Block {
            rows,
            len,
            pitch,
            first_column,
            width,
            inputs,
            summed,
            ahead,
            reduced,
            cotangents,
            reductions,
        };
        match (self.code)(pass).filter(|_| !self.is_careful && has_loops()) {
            Some(run) => run(&block, &mut sinks, space.memory),
            None => interpret_block(pass, self.program.inputs, self.is_hasty(), &block, &mut sinks),
        }
        space.is_suspect |= checked != 0
            && sinks.iter().enumerate().any(|(i, values)| checked >> i & 1 == 1 && !are_finite(values));
        drop(sinks);

        for (i, (&kind, values)) in pass.sinks.iter().zip(&mut space.sinks).enumerate() {
            if kind != Sink::Row {
                join(kind, columns, &values[..rows], &mut space.totals[i * MAX_BLOCK_ROWS..]);
                continue;
            }
            match outputs.get_mut(i).filter(|output| !is_direct(output)) {
                Some(RowOutput::Dense(dense)) if len < pitch && dense.dtype == T::DTYPE => {
                    copy_unpadded(values, len, dense.take(rows * len).elements());
                }
                Some(RowOutput::Dense(dense)) => {
                    store(unpadded(values, [rows, len], pitch), dense.take(rows * len))
                }
                Some(RowOutput::Summed(sums)) => {
                    add_cyclically(unpadded(values, [rows, len], pitch), first_column, cast_slice_mut(sums));
                }
                _ => {}
            }
        }
    }
}

/// Joins the numbers from some `columns` of each row to those from the columns before them.
fn join<T: Compute>(sink: Sink, columns: &Range<usize>, values: &[T], totals: &mut [f64]) {
    for (total, value) in totals.iter_mut().zip(values.iter().map(|value| value.to_f64())) {
        *total = match sink {
            _ if columns.start == 0 => value,
            Sink::Reduce(RowReducer::Sum) => *total + value,
            Sink::Reduce(RowReducer::Mean) => {
                (*total * columns.start as f64 + value * columns.len() as f64) / columns.end as f64
            }
            Sink::Reduce(RowReducer::Max) if value.beats::<true>(*total) => value,
            Sink::Reduce(RowReducer::Min) if value.beats::<false>(*total) => value,
            _ => *total,
        };
    }
}
