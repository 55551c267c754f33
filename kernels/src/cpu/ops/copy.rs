//! Copies, casts and fills.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::transpose::transpose;
use crate::cpu::machine::threads;
use crate::cpu::native::{Working, store, with_bits};
use crate::cpu::reader::{Reader, Region, Stage, for_each_run};
use crate::cpu::{Dense, Input, pieces};
use crate::{DType, Layout, Scalar};

const TILE: usize = 2048;
const SHORT_RUN: usize = 16;

/// Writes `from`, broadcast and converted, to `region`: all of `to`, or a part of one of its axes.
pub fn copy(from: Input<'_>, region: &Layout, mut to: Dense<'_>) {
    let (reader, len, merged) = (Reader::new(&from, region.shape()), region.len(), region.merged());
    let (run, pitch) = match (merged.shape(), merged.strides()) {
        (&[_, run], &[pitch, 1]) => (run, pitch),
        ([_], [1]) => (len, len),
        ([_], &[pitch]) => (1, pitch),
        _ => unreachable!("a part of one axis is evenly spaced runs"),
    };
    to.take(region.offset());
    if run == len {
        let per_task = threads::task_size(len, 1);
        let tasks = (0..len).step_by(per_task).map(|start| (start, to.take(per_task.min(len - start))));
        return threads::for_each(tasks, |(start, part)| copy_run(&reader, start, part));
    }
    let (runs, per_task) = (len / run, threads::task_size(len / run, run));
    let tasks = (0..runs).step_by(per_task).map(|first| (first, to.take(per_task * pitch)));
    threads::for_each(tasks, |(first, mut part)| {
        let indices = first..runs.min(first + per_task);
        if run <= SHORT_RUN {
            return copy_short_runs(&reader, indices, [run, pitch], part);
        }
        for index in indices {
            copy_run(&reader, index * run, part.take(pitch).take(run));
        }
    });
}

/// Reads many runs at a time, since starting one would take longer than copying it.
fn copy_short_runs(reader: &Reader<'_>, indices: Range<usize>, [run, pitch]: [usize; 2], mut to: Dense<'_>) {
    let (mut buffer, dtype) = ([0_u64; 8 * SHORT_RUN], to.dtype);
    for piece in pieces(indices.len(), buffer.len() / run) {
        let memory = &mut cast_slice_mut(&mut buffer)[..piece.len() * run * dtype.size()];
        copy_run(reader, (indices.start + piece.start) * run, Dense { memory, dtype });
        with_bits!(dtype, T => {
            let (from, to) = (cast_slice::<_, T>(memory), to.take(piece.len() * pitch).elements::<T>());
            for column in 0..run {
                (0..piece.len()).for_each(|index| to[index * pitch + column] = from[index * run + column]);
            }
        });
    }
}

fn copy_run(reader: &Reader<'_>, start: usize, to: Dense<'_>) {
    match *reader {
        // Equal types move as bits, which is faster and keeps the payload of a NaN.
        Reader::Contiguous { memory, dtype } if dtype == to.dtype => {
            to.memory.copy_from_slice(&memory[start * dtype.size()..][..to.memory.len()]);
        }
        Reader::Strided { memory, dtype, ref layout } if dtype == to.dtype => {
            with_bits!(dtype, T => rearrange::<T>(cast_slice(memory), layout, start, cast_slice_mut(to.memory)));
        }
        Reader::Contiguous { dtype, .. } | Reader::Strided { dtype, .. } => match dtype {
            DType::F32 | DType::F16 | DType::BF16 => convert::<f32>(reader, start, to),
            DType::F64 => convert::<f64>(reader, start, to),
            _ => convert::<i64>(reader, start, to),
        },
        Reader::Number(number) => fill(number, to),
        Reader::Offsets(_) => convert::<i64>(reader, start, to),
    }
}

fn fill(number: Scalar, to: Dense<'_>) {
    let mut word = [0_u64];
    let first = Dense { memory: cast_slice_mut(&mut word), dtype: to.dtype };
    match number {
        Scalar::Real(value) => store(&[value], first),
        Scalar::Int(value) => store(&[value], first),
    }
    with_bits!(to.dtype, T => to.elements().fill(cast_slice::<_, T>(&word)[0]));
}

fn convert<W: Working>(reader: &Reader<'_>, first: usize, mut to: Dense<'_>) {
    if to.dtype == W::DTYPE {
        return reader.read::<W>(first, to.elements());
    }
    if let Some(stored) = reader.borrow::<W>(first, to.len()) {
        return store(stored, to);
    }
    // On the stack, so that a copy cannot run out of memory.
    let mut buffer = [W::ZERO; TILE];
    let mut stage = Stage::new(cast_slice_mut(&mut buffer));
    for start in (0..to.len()).step_by(TILE) {
        let tile = to.take(TILE);
        store::<W>(stage.show(reader, Region::run(first + start, tile.len(), tile.len())), tile);
    }
}

/// The rows of a transposed matrix that are filled together, so that each cache line read is used up.
const BAND: usize = 32;

fn rearrange<T: Pod>(from: &[T], layout: &Layout, mut start: usize, mut to: &mut [T]) {
    let mut axes = layout.axes().rev();
    let (width, stride) = axes.next().expect("a merged layout has an axis");
    let transposed_height =
        axes.next().filter(|&(_, step)| step == 1 && stride > 1).map(|(height, _)| height);
    while !to.is_empty() {
        let rows = transposed_height
            .map_or(0, |height| BAND.min(height - start / width % height).min(to.len() / width));
        let len = match transposed_height {
            Some(_) if start.is_multiple_of(width) && rows > 0 => {
                transpose(&from[layout.offset_of(start)..], stride, [width, rows], to, width);
                rows * width
            }
            _ => {
                let len =
                    if transposed_height.is_some() { to.len().min(width - start % width) } else { to.len() };
                for_each_run(layout, start, &mut to[..len], |at, stride, out| match stride {
                    0 => out.fill(from[at]),
                    1 => out.copy_from_slice(&from[at..][..out.len()]),
                    _ => out.iter_mut().enumerate().for_each(|(i, out)| *out = from[at + i * stride]),
                });
                len
            }
        };
        crate::cpu::take_front(&mut to, len);
        start += len;
    }
}
