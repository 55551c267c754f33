//! Running row functions: all passes over one cache-sized block, then the next block.

mod block;

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;

use self::block::Block;
pub(crate) use self::block::{BlockFn, run_block, run_block_on_baseline};
use super::isa::autovectorize;
use super::native::{Working, store};
use super::reader::{Reader, Region, Stage};
use super::scratch::with_scratch;
use super::vector::{Compute, MAX_LANES, has_nan};
use super::{Input, pieces, take_front, threads};
use crate::program::{Kind, MAX_PORTS, PassCode, Reduction, RowProgram, Sink};
use crate::{Precision, RowOutput, RowShape};

/// The most elements in a block. It also bounds how many terms are summed in `f32` before `f64` takes over.
const BLOCK: usize = 2048;
const MAX_BLOCK_ROWS: usize = BLOCK / MAX_LANES;

type Few<T> = SmallVec<[T; 6]>;
type Reduced<'a> = crate::Reduced<&'a [u8], &'a mut [u8]>;
type Output<'a> = RowOutput<&'a mut [u8]>;

/// The rows in a group, which is also one task. It does not depend on the number of threads, so sums don't.
pub fn row_group(rows: usize, width: usize, is_summed: bool) -> usize {
    let rows_for = |work: usize| work / width.max(MAX_LANES);
    // A summed output costs a row of memory for each group, and loses digits with each row that it adds up.
    if is_summed { rows_for(4 * threads::GRAIN).clamp(16, 256) } else { rows_for(threads::GRAIN).max(1) }
        .min(rows)
}

/// Runs `program` on every row of `shape`.
pub fn map_rows(
    program: &RowProgram,
    precision: Precision,
    shape: RowShape<'_>,
    inputs: &[Input<'_>],
    reduced: Reduced<'_>,
    outputs: &mut [Output<'_>],
) {
    let shape_of = |kind| if kind == Kind::Row { shape.shape } else { shape.leading() };
    let readers: Few<_> =
        inputs.iter().zip(program.inputs).map(|(x, &kind)| Reader::new(x, shape_of(kind))).collect();
    let (width, readers) = (shape.width(), &readers[..]);
    match precision {
        Precision::Single => {
            let careful: Code<f32> = |pass| pass.careful.unwrap_or(pass.single);
            let careful = program.last.careful.and(Some(careful));
            Call::<f32> { program, width, readers, code: |pass| pass.single, careful }
                .run(shape, reduced, outputs);
        }
        Precision::Double => {
            Call::<f64> { program, width, readers, code: |pass| pass.double, careful: None }
                .run(shape, reduced, outputs);
        }
    }
}

/// Picks one of the loops of a pass.
type Code<T> = fn(&PassCode) -> BlockFn<T>;

#[derive(Clone, Copy)]
struct Call<'a, T> {
    program: &'a RowProgram,
    width: usize,
    readers: &'a [Reader<'a>],
    code: Code<T>,
    /// What computes a group again if `code` gave NaN.
    careful: Option<Code<T>>,
}

/// The buffers of one task.
struct Workspace<'a, T> {
    stages: Few<Stage<'a>>,
    sinks: Few<&'a mut [T]>,
    reduced: &'a mut [T],
    cotangents: &'a mut [T],
    /// For each sink and row of the block, what has been folded so far.
    totals: &'a mut [f64],
    /// For the value that one pass leaves to later ones. Rows of several segments have none.
    memory: &'a mut [T],
    /// Whether hasty lanes have written a NaN.
    is_suspect: bool,
}

impl<T: Compute> Call<'_, T> {
    fn run(&self, shape: RowShape<'_>, reduced: Reduced<'_>, outputs: &mut [Output<'_>]) {
        let (mut save, saved): (&mut [T], &[T]) = match reduced {
            Reduced::Forget => (&mut [], &[]),
            Reduced::Save(memory) => (cast_slice_mut(memory), &[]),
            Reduced::Saved(memory) => (&mut [], cast_slice(memory)),
        };
        let tasks = (0..shape.rows()).step_by(shape.group).map(|first| {
            let parts = outputs.iter_mut().zip(self.program.outputs).map(|(output, &kind)| match output {
                RowOutput::Dense(dense) => RowOutput::Dense(dense.take(shape.group * self.len_of(kind))),
                RowOutput::Summed(sums) => RowOutput::Summed(take_front(sums, self.width * size_of::<T>())),
                RowOutput::Unwanted => RowOutput::Unwanted,
            });
            (first, parts.collect::<Few<_>>(), take_front(&mut save, shape.group * self.program.reductions()))
        });
        threads::for_each(tasks, |(first, mut parts, save)| {
            let rows = first..shape.rows().min(first + shape.group);
            let mut first_try: Few<_> =
                parts.iter_mut().map(|part| part.with_memory(|memory| &mut **memory)).collect();
            if !self.run_group(rows.clone(), &mut first_try, save, saved)
                && let Some(code) = self.careful
            {
                drop(first_try);
                Self { code, careful: None, ..*self }.run_group(rows, &mut parts, save, saved);
            }
        });
    }

    fn len_of(&self, kind: Kind) -> usize {
        if kind == Kind::Row { self.width } else { 1 }
    }

    /// Returns `false` if hasty lanes gave a NaN, and then the outputs are unfinished.
    fn run_group(
        &self,
        rows: std::ops::Range<usize>,
        outputs: &mut [Output<'_>],
        mut save: &mut [T],
        saved: &[T],
    ) -> bool {
        for output in &mut *outputs {
            if let RowOutput::Summed(sums) = output {
                sums.fill(0);
            }
        }
        let (reductions, sinks) = (self.program.reductions(), outputs.len().max(2));
        const { assert!(MAX_PORTS * MAX_BLOCK_ROWS <= BLOCK, "the numbers of a block fit one buffer") };
        with_scratch(self.readers.len() + sinks + 4, BLOCK * size_of::<f64>(), |mut scratch| {
            let mut space = Workspace {
                stages: self.readers.iter().map(|_| Stage::new(scratch.buffer())).collect(),
                sinks: (0..sinks).map(|_| cast_slice_mut(scratch.buffer())).collect(),
                reduced: cast_slice_mut(scratch.buffer()),
                cotangents: cast_slice_mut(scratch.buffer()),
                totals: cast_slice_mut(scratch.buffer()),
                memory: if self.width <= BLOCK { cast_slice_mut(scratch.buffer()) } else { &mut [] },
                is_suspect: false,
            };
            let block_rows = (BLOCK / self.width.next_multiple_of(MAX_LANES)).max(1);
            for first in rows.clone().step_by(block_rows) {
                let count = block_rows.min(rows.end - first);
                if self.program.is_backward {
                    space.reduced[..count * reductions]
                        .copy_from_slice(&saved[first * reductions..][..count * reductions]);
                }
                self.run_block(first, count, &mut space, outputs);
                if space.is_suspect {
                    return false;
                }
                let save = take_front(&mut save, count * reductions);
                save.copy_from_slice(&space.reduced[..save.len()]);
            }
            let is_wrong = |output: &Output<'_>| matches!(output, RowOutput::Summed(sums) if has_nan::<T>(cast_slice(sums)));
            self.careful.is_none() || !outputs.iter().any(is_wrong)
        })
    }

    fn run_block(&self, first: usize, rows: usize, space: &mut Workspace<'_, T>, outputs: &mut [Output<'_>]) {
        let reductions = self.program.reductions();
        let mut ahead = self.needed_soon(first + rows, outputs).into_iter();
        let for_last = ahead.next();
        for (stage, pass) in self.program.schedule() {
            self.run_pass(pass, first, rows, ahead.next(), space, &mut []);
            let results = if self.program.is_backward { &mut *space.cotangents } else { &mut *space.reduced };
            for row in 0..rows {
                let ties =
                    if pass.sinks.len() == 2 { space.totals[MAX_BLOCK_ROWS + row].max(1.0) } else { 1.0 };
                results[row * reductions + stage] = T::from_f64(space.totals[row] / ties);
            }
        }
        self.run_pass(&self.program.last, first, rows, for_last, space, outputs);
        for ((output, &kind), totals) in
            outputs.iter_mut().zip(self.program.outputs).zip(space.totals.chunks(MAX_BLOCK_ROWS))
        {
            if let (RowOutput::Dense(dense), Kind::Real) = (output, kind) {
                store(&totals[..rows], dense.take(rows));
            }
        }
    }

    /// Where the inputs of the block from row `next` on begin, and the outputs of this one: a stream for each pass.
    fn needed_soon(&self, next: usize, outputs: &[Output<'_>]) -> Few<*const T> {
        let mut streams = Few::new();
        for (reader, &kind) in self.readers.iter().zip(self.program.inputs) {
            if let (Reader::Contiguous { memory, dtype }, Kind::Row) = (reader, kind) {
                streams.push(memory.as_ptr().wrapping_add(next * self.width * dtype.size()).cast());
            }
        }
        for (output, &kind) in outputs.iter().zip(self.program.outputs) {
            if let (RowOutput::Dense(dense), Kind::Row) = (output, kind) {
                streams.push(dense.memory.as_ptr().cast());
            }
        }
        streams
    }

    /// Walks `rows` rows. Rows go to the front of `outputs`, and numbers to `space.totals`.
    fn run_pass(
        &self,
        pass: &PassCode,
        first: usize,
        rows: usize,
        ahead: Option<*const T>,
        space: &mut Workspace<'_, T>,
        outputs: &mut [Output<'_>],
    ) {
        for columns in pieces(self.width, BLOCK) {
            let (first_column, len) = (columns.start, columns.len());
            let pitch = len.next_multiple_of(MAX_LANES);
            let region =
                Region { start: first * self.width + first_column, rows, step: self.width, len, pitch };
            let mut inputs = Few::new();
            for ((stage, reader), &kind) in space.stages.iter_mut().zip(self.readers).zip(self.program.inputs)
            {
                inputs.push(match kind {
                    // A weight for each column is the same in every row.
                    Kind::Row if [1, self.width].contains(&reader.period()) => {
                        (stage.show(reader, Region::run(first_column, len, pitch)), 0)
                    }
                    Kind::Row => (stage.show(reader, region), pitch),
                    _ => (stage.show(reader, Region::run(first, rows, rows)), 0),
                });
            }
            let is_direct = |dtype| region.is_packed() && dtype == T::DTYPE;
            let dense = outputs
                .iter()
                .rev()
                .fold(0_u32, |bits, output| bits << 1 | u32::from(matches!(output, RowOutput::Dense(_))));
            let (mut sinks, mut summed) = (Few::new(), 0);
            let mut given = outputs.iter_mut();
            for (i, (spare, kind)) in space.sinks.iter_mut().zip(pass.sinks).enumerate() {
                sinks.push(match (given.next(), kind) {
                    (Some(RowOutput::Dense(dense)), Sink::Row) if is_direct(dense.dtype) => {
                        dense.take(rows * len).elements()
                    }
                    (Some(RowOutput::Summed(sums)), Sink::Row) if region.is_packed() => {
                        summed |= 1 << i;
                        &mut cast_slice_mut(sums)[first_column..]
                    }
                    _ => &mut **spare,
                });
            }
            // Asking for what is here already costs least.
            let ahead = ahead.map_or(space.reduced.as_ptr(), |ahead| ahead.wrapping_add(first_column));
            let (reduced, cotangents, reductions) =
                (&*space.reduced, &*space.cotangents, self.program.reductions());
            let block = Block {
                rows,
                len,
                pitch,
                first_column,
                width: self.width,
                inputs: &inputs,
                summed,
                ahead,
                reduced,
                cotangents,
                reductions,
            };
            (self.code)(pass)(&block, &mut sinks, space.memory);
            for (i, (&kind, values)) in pass.sinks.iter().zip(&sinks).enumerate() {
                if self.careful.is_some() && dense >> i & 1 == 1 {
                    space.is_suspect |=
                        has_nan(&values[..if kind == Sink::Row { rows * pitch } else { rows }]);
                }
            }
            drop(sinks);

            for (i, (&kind, values)) in pass.sinks.iter().zip(&space.sinks).enumerate() {
                let written = || values.chunks(pitch).take(rows).map(|row| &row[..len]);
                match (kind, outputs.get_mut(i)) {
                    (Sink::Row, Some(RowOutput::Dense(dense))) if !is_direct(dense.dtype) => {
                        written().for_each(|row| store(row, dense.take(len)));
                    }
                    (Sink::Row, Some(RowOutput::Summed(sums))) if !region.is_packed() => {
                        add_rows(written(), &mut cast_slice_mut(sums)[first_column..]);
                    }
                    (Sink::Row, _) => {}
                    (_, _) => fold(
                        kind,
                        first_column == 0,
                        &values[..rows],
                        &mut space.totals[i * MAX_BLOCK_ROWS..],
                    ),
                }
            }
        }
    }
}

fn add_rows<'a, T: Compute>(rows: impl Iterator<Item = &'a [T]>, sums: &mut [T]) {
    autovectorize(
        #[inline(always)]
        || {
            for row in rows {
                sums.iter_mut().zip(row).for_each(|(sum, &term)| *sum += term);
            }
        },
    );
}

/// Joins the numbers from one segment of each row to those from the segments before it.
fn fold<T: Compute>(sink: Sink, is_first: bool, values: &[T], totals: &mut [f64]) {
    for (total, value) in totals.iter_mut().zip(values.iter().map(|value| value.to_f64())) {
        *total = match sink {
            _ if is_first => value,
            Sink::Fold(Reduction::Sum) => *total + value,
            Sink::Fold(Reduction::Max) if value.beats::<true>(*total) => value,
            Sink::Fold(Reduction::Min) if value.beats::<false>(*total) => value,
            _ => *total,
        };
    }
}
