//! Shows any view of any element type as plain slices of a working type.
//!
//! So the compiled loops need to know nothing of strides, broadcasting and halves.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::machine::isa::autovectorize;
use super::machine::simd::MAX_LANES;
use super::native::{Native, Working, with_native};
use super::padding::{copy_padded, pad};
use super::{Input, View};
use crate::{DType, Layout, Offsets, Scalar};

/// Calls `run` with the position, the stride and the part of `out` for each evenly spaced run of elements,
/// from element number `start` of `layout` on.
#[inline]
pub(super) fn for_each_run<T>(
    layout: &Layout,
    start: usize,
    mut out: &mut [T],
    mut run: impl FnMut(usize, usize, &mut [T]),
) {
    let [(rows, pitch), (len, stride)] =
        [1, 0].map(|from_end| layout.axes().nth_back(from_end).unwrap_or((1, 0)));
    let (outer, mut row, mut column) = (layout.rank().saturating_sub(2), start / len % rows, start % len);
    // The odometer is too slow to turn for each short run.
    for corner in Offsets::new(
        &layout.shape()[..outer],
        &layout.strides()[..outer],
        layout.offset(),
        start / len / rows,
    ) {
        for row in std::mem::take(&mut row)..rows {
            run(corner + row * pitch + column * stride, stride, super::take_front(&mut out, len - column));
            if out.is_empty() {
                return;
            }
            column = 0;
        }
    }
}

/// Fills `out` with elements that are `stride` apart, from the first of `stored`.
#[inline]
pub(super) fn read_run<T: Native, W: Working>(stored: &[T], stride: usize, out: &mut [W]) {
    match stride {
        0 => out.fill(W::load(stored[0])),
        // For a few, the call would take longer than the copy.
        1 if out.len() > 4 => W::load_run(&stored[..out.len()], out),
        _ => out.iter_mut().enumerate().for_each(|(i, out)| *out = W::load(stored[i * stride])),
    }
}

/// Fills `values` with its first `len` elements, again and again.
pub(super) fn repeat_front<T: Copy>(values: &mut [T], mut len: usize) {
    while len < values.len() {
        let more = len.min(values.len() - len);
        values.copy_within(..more, len);
        len += more;
    }
}

/// The elements of an input, broadcast to a shape and numbered in row-major order.
pub(super) enum Reader<'a> {
    Contiguous { memory: &'a [u8], dtype: DType },
    Strided { memory: &'a [u8], dtype: DType, layout: Layout },
    Offsets(Layout),
    Number(Scalar),
}

impl<'a> Reader<'a> {
    /// # Panics
    /// For [`Input::Output`], which only the caller can resolve.
    #[inline]
    pub(super) fn new(input: &Input<'a>, shape: &[usize]) -> Self {
        match *input {
            Input::View(view) => Self::of_view(view, shape),
            Input::Number(number) => Self::Number(number),
            Input::Offsets(layout) => Self::of_offsets(layout, shape),
            Input::Output(_) => unreachable!("only element functions update in place"),
        }
    }

    #[inline]
    pub(super) fn of_view(View { memory, dtype, layout }: View<'a>, shape: &[usize]) -> Self {
        if layout.is_run_of(shape.iter().product()) {
            Self::Contiguous { memory: &memory[layout.offset() * dtype.size()..], dtype }
        } else {
            Self::Strided { memory, dtype, layout: cycle(layout, shape) }
        }
    }

    pub(super) fn of_offsets(layout: &Layout, shape: &[usize]) -> Self {
        Self::Offsets(cycle(layout, shape))
    }

    /// The number of elements after which the values repeat.
    #[inline]
    pub(super) fn period(&self) -> usize {
        match self {
            Self::Contiguous { .. } => usize::MAX,
            Self::Strided { layout, .. } | Self::Offsets(layout) => layout.len(),
            Self::Number(_) => 1,
        }
    }

    /// The length of the stretches that have one value each, as a number for each row has, if they are longer than 1.
    #[inline]
    pub(super) fn stretch(&self) -> Option<usize> {
        let Self::Strided { layout, .. } = self else { return None };
        layout.axes().next_back().and_then(|(len, stride)| (stride == 0 && len > 1).then_some(len))
    }

    /// Whether every region of it is read in place.
    pub(super) fn is_run_of<W: Working>(&self) -> bool {
        matches!(*self, Self::Contiguous { dtype, .. } if dtype == W::DTYPE)
    }

    /// Elements `start..start + len`, if they are stored just like that.
    #[inline]
    pub(super) fn borrow<W: Working>(&self, start: usize, len: usize) -> Option<&'a [W]> {
        match *self {
            Self::Contiguous { memory, dtype } if dtype == W::DTYPE => {
                Some(&cast_slice(memory)[start..][..len])
            }
            Self::Strided { memory, dtype, ref layout } if dtype == W::DTYPE => {
                let (run, stride) = layout.axes().next_back()?;
                (stride == 1 && start % run + len <= run)
                    .then(|| &cast_slice(memory)[layout.offset_of(start)..][..len])
            }
            _ => None,
        }
    }

    /// Fills `out` with the elements from `start` on.
    pub(super) fn read<W: Working>(&self, start: usize, out: &mut [W]) {
        match *self {
            Self::Contiguous { memory, dtype } => {
                with_native!(dtype, T => W::load_run::<T>(&cast_slice(memory)[start..][..out.len()], out));
            }
            Self::Strided { memory, dtype, ref layout }
                if self.stretch().is_some_and(|len| out.len() > 2 * len) =>
            {
                let values =
                    Self::Strided { memory, dtype, layout: layout.select_axes(0..layout.rank() - 1) };
                values.read_repeating(layout.shape()[layout.rank() - 1], start, out);
            }
            Self::Strided { memory, dtype, ref layout } => with_native!(dtype, T => {
                let stored: &[T] = cast_slice(memory);
                for_each_run(layout, start, out, |at, stride, out| read_run(&stored[at..], stride, out));
            }),
            Self::Offsets(ref layout) => for_each_run(layout, start, out, |at, stride, out| match stride {
                0 => out.fill(W::from_i64(at as i64)),
                // Vectors convert `i32`, but not `i64`.
                1 if W::DTYPE == DType::F64 && i32::try_from(at + out.len()).is_ok() => {
                    (0..out.len()).for_each(|i| out[i] = W::load((at + i) as i32));
                }
                _ => out
                    .iter_mut()
                    .enumerate()
                    .for_each(|(i, out)| *out = W::from_i64((at + i * stride) as i64)),
            }),
            Self::Number(number) => out.fill(W::from_scalar(number)),
        }
    }

    /// `read`, as if each element stood `times` times in a row.
    fn read_repeating<W: Working>(&self, times: usize, start: usize, out: &mut [W]) {
        let (mut values, mut next) = ([W::ZERO; 64], start / times);
        let (mut at, mut end) = (0, times - start % times);
        while at < out.len() {
            let values = &mut values[..(out.len() - at).div_ceil(times).min(64)];
            self.read(next, values);
            next += values.len();
            autovectorize(
                #[inline(always)]
                || (at, end) = repeat_each(values, times, at..end, out),
            );
        }
    }
}

/// Writes the first of `values` to `stretch` and each other one `times` times, as far as `out` goes. Returns the next stretch.
#[inline(always)]
fn repeat_each<W: Copy>(values: &[W], times: usize, stretch: Range<usize>, out: &mut [W]) -> (usize, usize) {
    let Range { start: mut at, mut end } = stretch;
    for &value in values {
        // Whole vectors, whose excess the next value overwrites.
        while at < end {
            match out.get_mut(at..at + MAX_LANES) {
                Some(vector) => vector.fill(value),
                None => out.iter_mut().skip(at).for_each(|out| *out = value),
            }
            at += MAX_LANES;
        }
        (at, end) = (end, end + times);
    }
    (at, end)
}

/// The shortest layout that yields `layout` broadcast to `shape` when it is walked again and again.
fn cycle(layout: &Layout, shape: &[usize]) -> Layout {
    let merged = layout.broadcast_to(shape).merged();
    if merged.strides()[0] == 0 { merged.select_axes(1..merged.rank()).merged() } else { merged }
}

/// `rows` runs of `len` elements, which start `step` apart, to be shown `pitch` apart.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Region {
    pub start: usize,
    pub rows: usize,
    pub step: usize,
    pub len: usize,
    pub pitch: usize,
}

impl Region {
    /// One run, padded to `pitch`.
    #[inline]
    pub(super) fn run(start: usize, len: usize, pitch: usize) -> Self {
        Self { start, rows: 1, step: len, len, pitch }
    }

    #[inline]
    pub(super) fn is_packed(&self) -> bool {
        self.len == self.pitch && (self.rows == 1 || self.len == self.step)
    }
}

/// A buffer for the regions of one reader that cannot be borrowed.
pub(super) struct Stage<'a> {
    buffer: &'a mut [u8],
    holds: Option<Region>,
}

impl<'a> Stage<'a> {
    #[inline]
    pub(super) fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, holds: None }
    }

    /// The elements of `region`, borrowed if possible.
    #[inline]
    pub(super) fn show<'s, W: Working>(&'s mut self, reader: &Reader<'s>, region: Region) -> &'s [W] {
        if region.is_packed()
            && let Some(stored) = reader.borrow(region.start, region.rows * region.len)
        {
            return stored;
        }
        // A bias or a scale comes round again with every few rows, and need not be fetched again.
        let (period, len) = (reader.period(), region.rows * region.pitch);
        let phase = Region { start: region.start % period, ..region };
        // With one period more, the buffer has it at every phase.
        let is_cyclic =
            region.is_packed() && period < len && (period + len) * size_of::<W>() <= self.buffer.len();
        let (held, skipped) =
            if is_cyclic { (Region::run(0, period + len, period + len), phase.start) } else { (phase, 0) };
        if self.holds != Some(held) {
            self.copy::<W>(reader, held);
            self.holds = Some(held);
        }
        &cast_slice(self.buffer)[skipped..][..len]
    }

    /// Element number `index`, in all lanes of a vector.
    #[inline]
    pub(super) fn spread<W: Working>(&mut self, reader: &Reader<'_>, index: usize) -> &[W] {
        let mut value = [W::ZERO];
        match *reader {
            Reader::Strided { memory, dtype, ref layout } => {
                with_native!(dtype, T => value[0] = W::load(cast_slice::<_, T>(memory)[layout.offset_of(index)]));
            }
            _ => reader.read(index, &mut value),
        }
        self.holds = None;
        let out = &mut cast_slice_mut(self.buffer)[..MAX_LANES];
        out.fill(value[0]);
        out
    }

    /// The elements of `region`, always copied.
    pub(super) fn copy<W: Working>(&mut self, reader: &Reader<'_>, region: Region) -> &[W] {
        let out = &mut cast_slice_mut(self.buffer)[..region.rows * region.pitch];
        if region.is_packed() {
            let period = reader.period().min(out.len());
            reader.read(region.start, &mut out[..period]);
            repeat_front(out, period);
            return out;
        }
        if region.pitch == MAX_LANES && region.len == region.step {
            let len = region.rows * region.len;
            match *reader {
                Reader::Contiguous { memory, dtype }
                    if dtype == W::DTYPE
                        && (region.start + len + MAX_LANES) * size_of::<W>() <= memory.len() =>
                {
                    copy_padded(&cast_slice(memory)[region.start..], region.len, out);
                }
                _ => {
                    reader.read(region.start, &mut out[..len]);
                    pad(out, region.len);
                }
            }
            return out;
        }
        for (row, out) in out.chunks_exact_mut(region.pitch).enumerate() {
            let (values, padding) = out.split_at_mut(region.len);
            reader.read(region.start + row * region.step, values);
            // A real element, since the user's loop might never end on a made-up one.
            padding.fill(values[region.len - 1]);
        }
        out
    }
}
