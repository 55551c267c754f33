//! Running row functions: all passes over one cache-sized block, then the next block.

mod block;
mod interpreted;
mod passes;

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;

pub(crate) use self::block::run_block;
use self::passes::Workspace;
use super::machine::scratch::{Buffers, Shortage};
use super::machine::simd::MAX_LANES;
use super::machine::threads;
use super::reader::{Reader, Stage};
use super::vector::{Compute, are_finite};
use super::{Input, take_front};
use crate::program::loops::BlockFn;
use crate::program::{Kind, MAX_PORTS, PassCode, RowProgram, VAST};
use crate::{Precision, RowOutput, RowShape};

/// The most elements in a block. It also bounds how many terms are summed in `f32` before `f64` takes over.
const BLOCK: usize = 4096;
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
) -> Result<(), Shortage> {
    let buffers = Buffers::reserve(inputs.len() + sinks_for(outputs) + 4, BLOCK * size_of::<f64>())?;
    let shape_of = |kind| if kind == Kind::Row { shape.shape } else { shape.leading() };
    let readers: Few<_> =
        inputs.iter().zip(program.inputs).map(|(x, &kind)| Reader::new(x, shape_of(kind))).collect();
    let (width, readers) = (shape.width(), &readers[..]);
    match precision {
        Precision::Single => {
            Call::<f32> { program, width, readers, buffers, is_careful: false, code: |pass| pass.single }
                .run(shape, reduced, outputs);
        }
        Precision::Double => {
            Call::<f64> { program, width, readers, buffers, is_careful: false, code: |pass| pass.double }
                .run(shape, reduced, outputs);
        }
    }
    Ok(())
}

/// The most sinks of any pass. That of an extreme's gradient has two.
fn sinks_for(outputs: &[Output<'_>]) -> usize {
    outputs.len().max(2)
}

#[derive(Clone, Copy)]
struct Call<'a, T> {
    program: &'a RowProgram,
    width: usize,
    readers: &'a [Reader<'a>],
    /// One for each input, and those of a `Workspace`.
    buffers: Buffers,
    /// Whether the passes are interpreted with their guards, after a hasty try has failed.
    is_careful: bool,
    /// Picks the compiled loop of a pass, if it has one.
    code: fn(&PassCode) -> Option<BlockFn<T>>,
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
            if !self.run_group(rows.clone(), &mut first_try, save, saved) {
                drop(first_try);
                Self { is_careful: true, ..*self }.run_group(rows, &mut parts, save, saved);
            }
        });
    }

    fn is_hasty(&self) -> bool {
        !self.is_careful && self.program.is_backward
    }

    fn len_of(&self, kind: Kind) -> usize {
        if kind == Kind::Row { self.width } else { 1 }
    }

    /// Returns `false` if hasty lanes meet a vast reduction or give what is not finite. The outputs are then unfinished.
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
        let (reductions, sinks) = (self.program.reductions(), sinks_for(outputs));
        let is_vast = |result: &T| result.to_f64().abs() > VAST;
        if self.is_hasty() && saved[rows.start * reductions..rows.end * reductions].iter().any(is_vast) {
            return false;
        }
        const { assert!(MAX_PORTS * MAX_BLOCK_ROWS <= BLOCK, "the numbers of a block fit one buffer") };
        self.buffers.with(|mut scratch| {
            let mut stages: Few<_> = self.readers.iter().map(|_| Stage::new(scratch.buffer())).collect();
            let mut space = Workspace {
                sinks: (0..sinks).map(|_| cast_slice_mut(scratch.buffer())).collect(),
                reduced: cast_slice_mut(scratch.buffer()),
                cotangents: cast_slice_mut(scratch.buffer()),
                totals: cast_slice_mut(scratch.buffer()),
                memory: if self.width <= BLOCK { cast_slice_mut(scratch.buffer()) } else { &mut [] },
                is_suspect: false,
            };
            let block_rows = (BLOCK / self.width.max(MAX_LANES)).max(1);
            for first in rows.clone().step_by(block_rows) {
                let count = block_rows.min(rows.end - first);
                if self.program.is_backward {
                    space.reduced[..count * reductions]
                        .copy_from_slice(&saved[first * reductions..][..count * reductions]);
                }
                self.run_block(first..first + count, &mut stages, &mut space, outputs);
                if space.is_suspect {
                    return false;
                }
                let save = take_front(&mut save, count * reductions);
                save.copy_from_slice(&space.reduced[..save.len()]);
            }
            let is_wrong = |output: &Output<'_>| matches!(output, RowOutput::Summed(sums) if !are_finite::<T>(cast_slice(sums)));
            !self.is_hasty() || !outputs.iter().any(is_wrong)
        })
    }
}
