//! Copies, casts and fills.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::transpose::{copy_strided, transpose};
use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::threads;
use crate::cpu::native::{Working, store, with_bits};
use crate::cpu::reader::{Reader, Region, Stage, for_each_run, repeat_front};
use crate::cpu::{Dense, Input};
use crate::{DType, Layout, Scalar};

const TILE: usize = 2048;
const SHORT_RUN: usize = 16;

/// Writes `from`, broadcast and converted, to `region`, in which each element lies after the one before it.
pub fn copy(from: Input<'_>, region: &Layout, mut to: Dense<'_>) {
    let (reader, len, region) = (Reader::new(&from, region.shape()), region.len(), region.merged());
    let per_task = threads::task_size(len, 1);
    to.take(region.offset());
    if region.strides() == [1] {
        let tasks = (0..len).step_by(per_task).map(|start| (start, to.take(per_task.min(len - start))));
        return threads::for_each(tasks, |(start, part)| copy_run(&reader, start, part));
    }
    let tasks = (0..len).step_by(per_task).map(|start| {
        let end = len.min(start + per_task);
        let limit = if end < len { region.offset_of(end) } else { usize::MAX };
        (start..end, to.take(limit - region.offset_of(start)))
    });
    threads::for_each(tasks, |(numbers, part)| match region.axes().next_back() {
        Some((run, 1)) if run > SHORT_RUN => copy_long_runs(&reader, &region, numbers, part),
        _ => with_bits!(part.dtype, T => copy_short_runs::<T>(&reader, &region, numbers, part)),
    });
}

/// Writes the elements of `region` with these `numbers`. `to` starts at the first of them.
fn copy_long_runs(reader: &Reader<'_>, region: &Layout, numbers: Range<usize>, mut to: Dense<'_>) {
    let (outer, run) = (region.select_axes(0..region.rank() - 1), region.shape()[region.rank() - 1]);
    let (mut start, mut reached) = (numbers.start, region.offset_of(numbers.start));
    let mut column = start % run;
    for row in outer.offsets_from(start / run).take(numbers.end.div_ceil(run) - start / run) {
        let len = (run - column).min(numbers.end - start);
        to.take(row + column - reached);
        copy_run(reader, start, to.take(len));
        (start, reached, column) = (start + len, row + column + len, 0);
    }
}

/// `copy_long_runs`, which reads many runs at a time, since starting one would take longer than copying it.
fn copy_short_runs<T: Pod>(reader: &Reader<'_>, region: &Layout, numbers: Range<usize>, to: Dense<'_>) {
    let (mut buffer, dtype, first) = ([0_u64; TILE / 8], to.dtype, region.offset_of(numbers.start));
    let (buffer, to) = (cast_slice_mut::<_, T>(&mut buffer), cast_slice_mut::<_, T>(to.memory));
    let (mut start, most) = (numbers.start, buffer.len());
    while start < numbers.end {
        let [(height, pitch), (run, stride)] =
            [1, 0].map(|from_end| region.axes().nth_back(from_end).unwrap_or((1, 0)));
        let (column, left) = (start % run, most.min(numbers.end - start));
        // Whole runs that are evenly spaced, or else a part of one.
        let rows = if column == 0 { (left / run).min(height - start / run % height) } else { 0 };
        let (rows, width) = if rows > 0 { (rows, run) } else { (1, left.min(run - column)) };
        let (from, to) = (&mut buffer[..rows * width], &mut to[region.offset_of(start) - first..]);
        copy_run(reader, start, Dense { memory: cast_slice_mut(from), dtype });
        // The longer side is the inner loop.
        let [outer, inner] = if rows > width {
            [(width, 1, stride), (rows, width, pitch)]
        } else {
            [(rows, width, pitch), (width, 1, stride)]
        };
        for line in 0..outer.0 {
            let (from, to) = (&from[line * outer.1..], &mut to[line * outer.2..]);
            (0..inner.0).for_each(|i| to[i * inner.2] = from[i * inner.1]);
        }
        start += rows * width;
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
            // Floats hold these exactly, and vectors convert them. From `i64`, each would be converted on its own.
            DType::U8 | DType::Bool if to.dtype.is_float() => convert::<f32>(reader, start, to),
            DType::I32 | DType::U32 if to.dtype.is_float() => convert::<f64>(reader, start, to),
            _ => convert::<i64>(reader, start, to),
        },
        Reader::Number(number) => with_bits!(to.dtype, T => {
            let bits = bits_of::<T>(number, to.dtype);
            fill(to.elements(), bits);
        }),
        Reader::Offsets(_) => convert::<i64>(reader, start, to),
    }
}

#[inline]
fn fill<T: Copy>(to: &mut [T], value: T) {
    /// Below this, choosing the instructions would take longer than they save.
    const LONG: usize = 256;
    if size_of_val(to) < LONG {
        return to.fill(value);
    }
    autovectorize(
        #[inline(always)]
        move || to.iter_mut().for_each(|element| *element = value),
    );
}

/// `number` as an element of `dtype`, which has the size of `T`.
pub(super) fn bits_of<T: Pod>(number: Scalar, dtype: DType) -> T {
    let mut word = [0_u64];
    let first = Dense { memory: cast_slice_mut(&mut word), dtype };
    match number {
        Scalar::Real(value) => store(&[value], first),
        Scalar::Int(value) => store(&[value], first),
    }
    cast_slice(&word)[0]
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
    let (height, step) = axes.next().unwrap_or((1, usize::MAX));
    // Short rows take more of them to be worth a call.
    let band = BAND.max(TILE / width);
    let (is_transposed, is_repeated) =
        (step == 1 && stride > 1, step == 0 && width < TILE / 8 && height >= BAND);
    while !to.is_empty() {
        let rows = band.min(height - start / width % height).min(to.len() / width);
        let len = match start.is_multiple_of(width) && rows > 0 {
            true if is_transposed => {
                transpose(&from[layout.offset_of(start)..], stride, [width, rows], to, width);
                rows * width
            }
            true if is_repeated => {
                copy_strided(&from[layout.offset_of(start)..], stride, &mut to[..width]);
                repeat_front(&mut to[..rows * width], width);
                rows * width
            }
            _ => {
                let len =
                    if is_transposed || is_repeated { to.len().min(width - start % width) } else { to.len() };
                for_each_run(layout, start, &mut to[..len], |at, stride, out| match stride {
                    0 => fill(out, from[at]),
                    1 => out.copy_from_slice(&from[at..][..out.len()]),
                    _ => copy_strided(&from[at..], stride, out),
                });
                len
            }
        };
        crate::cpu::take_front(&mut to, len);
        start += len;
    }
}
