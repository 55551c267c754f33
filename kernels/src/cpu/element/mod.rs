//! Running element functions: the driver that feeds tiles of any views to a compiled loop.

mod converting;
mod flags;
mod integers;
mod interpreted;
mod pair;
mod runs;
mod tile;

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;

pub(crate) use self::converting::run_converting;
use self::flags::map_flags;
pub(crate) use self::integers::run_on_integers;
use self::interpreted::interpret_tile;
pub use self::pair::Pair;
use self::runs::Runs;
pub(crate) use self::tile::run_tile;
use super::machine::isa::has_loops;
use super::machine::scratch::{Buffers, Shortage};
use super::machine::simd::MAX_LANES;
use super::machine::threads;
use super::native::{Working, store};
use super::ops::reduce::add_cyclically;
use super::reader::{Reader, Region, Stage};
use super::vector::{Compute, are_finite};
use super::{Dense, Input};
use crate::program::loops::{Column, Extent, TileFn};
use crate::program::{ElementCode, Kind, has_float};
use crate::{DType, Precision, Summing};

/// The elements in a tile. A few tiles fit the first-level cache.
const TILE: usize = 2048;

/// From this length on, a stretch of one value is worth tiles of its own, for which the value need not be spread out.
const LONG_STRETCH: usize = 512;

type Few<T> = SmallVec<[T; 4]>;

/// Runs `code` on every element of `shape`. An output of `None` is not wanted.
pub fn map(
    code: &ElementCode,
    precision: Precision,
    shape: &[usize],
    inputs: &[Input<'_>],
    summing: Option<Summing>,
    outputs: &mut [Option<Dense<'_>>],
) -> Result<(), Shortage> {
    if let (&[a, b], [Some(to @ Dense { dtype: DType::Bool, .. })]) = (inputs, &mut *outputs)
        && map_flags([a, b], to.reborrow(), &|shape, inputs, to| {
            map(code, precision, shape, inputs, None, &mut [Some(to)])
        })?
    {
        return Ok(());
    }
    let buffers = reserve(code, shape)?;
    if let (Some(run), Precision::Single, [Some(to)]) = (code.converting, precision, &mut *outputs)
        && has_loops()
        && run(inputs, to.reborrow())
    {
        return Ok(());
    }
    if precision == Precision::Double && (has_float(code.inputs) || has_float(code.outputs)) {
        Call::<f64> { code, compiled: code.double, shape, inputs, summing, buffers, real: PhantomData }
            .run(outputs);
    } else {
        Call::<f32> { code, compiled: code.single, shape, inputs, summing, buffers, real: PhantomData }
            .run(outputs);
    }
    Ok(())
}

/// Gets the memory that [`map`] works in. After that, such a call cannot fail on this thread.
pub fn reserve_for_map(code: &ElementCode, shape: &[usize]) -> Result<(), Shortage> {
    reserve(code, shape).map(drop)
}

#[inline]
fn reserve(code: &ElementCode, shape: &[usize]) -> Result<Buffers, Shortage> {
    let tile = shape.iter().product::<usize>().min(TILE).next_multiple_of(MAX_LANES);
    Buffers::reserve(code.inputs.len() + code.outputs.len(), tile * size_of::<i64>())
}

struct Call<'a, T> {
    code: &'a ElementCode,
    compiled: Option<TileFn>,
    shape: &'a [usize],
    inputs: &'a [Input<'a>],
    summing: Option<Summing>,
    /// A tile for each input and output.
    buffers: Buffers,
    real: PhantomData<T>,
}

impl<T: Compute> Call<'_, T> {
    fn working_type(kind: Kind) -> DType {
        if kind == Kind::Int { DType::I64 } else { T::DTYPE }
    }

    /// The length of a row, if this output is the sum of all rows of a task.
    fn summed_width(&self, output: usize) -> Option<usize> {
        self.summing.filter(|summing| summing.includes(output)).map(|summing| summing.width)
    }

    fn run(&self, outputs: &mut [Option<Dense<'_>>]) {
        let len = self.shape.iter().product();
        // The cheapest functions are those that convert as they go. The others are worth sharing sooner, and in smaller
        // tasks, so that a thread can take over from a slow one.
        let (shared_from, cost) =
            if self.code.converting.is_some() { (2 * threads::GRAIN, 1) } else { (threads::GRAIN, 4) };
        if let Some((code, runs)) = self.as_runs(len, outputs) {
            return runs.map(code, cost, self.buffers, outputs);
        }
        if len < shared_from && self.summing.is_none() {
            return self.run_task(0, len, outputs);
        }
        let per_task = match self.summing {
            Some(Summing { width, group, .. }) => width * group,
            None => threads::task_size(len, cost).next_multiple_of(TILE),
        };
        let tasks = (0..len).step_by(per_task).map(|start| {
            let part = |(i, output): (usize, &mut Option<_>)| {
                output.as_mut().map(|output| Dense::take(output, self.summed_width(i).unwrap_or(per_task)))
            };
            (start, outputs.iter_mut().enumerate().map(part).collect::<Few<_>>())
        });
        threads::for_each(tasks, |(start, mut parts)| {
            self.run_task(start, per_task.min(len - start), &mut parts)
        });
    }

    /// The compiled loop and the operands, if [`Runs`] can compute this call.
    #[inline]
    fn as_runs(&self, len: usize, outputs: &[Option<Dense<'_>>]) -> Option<(TileFn, Runs<'_, T>)> {
        let is_plain = len >= 2 * TILE
            && !self.code.is_backward
            && self.summing.is_none()
            && !self.code.inputs.iter().chain(self.code.outputs).any(|&kind| kind == Kind::Int)
            && outputs.iter().all(|output| output.as_ref().is_some_and(|output| output.dtype == T::DTYPE));
        let code = self.compiled.filter(|_| is_plain && has_loops())?;
        Some((code, Runs::new(self.inputs, self.shape)?))
    }

    fn run_task(&self, first: usize, len: usize, outputs: &mut [Option<Dense<'_>>]) {
        self.buffers.with(|mut scratch| {
            let mut feeds = Few::new();
            for input in self.inputs {
                let origin = match *input {
                    Input::Output(index) => Origin::Output(index),
                    _ => Origin::Reader(Reader::new(input, self.shape)),
                };
                feeds.push(Feed { origin, stage: Stage::new(scratch.buffer()) });
            }
            let mut spares = Few::new();
            for (i, output) in outputs.iter_mut().enumerate() {
                spares.push(scratch.buffer());
                if let (Some(sums), Some(_)) = (output, self.summed_width(i)) {
                    sums.memory.fill(0);
                }
            }
            // Tiles are for what must be staged. Without any of that, they would only interrupt the loop.
            let whole = if self.needs_no_staging(&feeds, outputs) { len - len % MAX_LANES } else { 0 };
            let stretch = feeds.iter().filter_map(Feed::long_stretch).min();
            let mut done = 0;
            while done < len {
                let start = first + done;
                let most = match stretch {
                    _ if done < whole => whole,
                    Some(stretch) => TILE.min(stretch - start % stretch),
                    None => TILE,
                };
                let tile = most.min(len - done);
                let region = Region::run(start, tile, tile.next_multiple_of(MAX_LANES));
                done += tile;
                self.run_region(region, &mut feeds, outputs, &mut spares);
            }
        });
    }

    fn needs_no_staging(&self, feeds: &[Feed<'_>], outputs: &[Option<Dense<'_>>]) -> bool {
        let is_plain = |(feed, &kind): (&Feed<'_>, _)| match &feed.origin {
            Origin::Reader(Reader::Contiguous { dtype, .. }) => *dtype == Self::working_type(kind),
            Origin::Reader(reader) => reader.period() == 1,
            Origin::Output(_) => true,
        };
        let is_direct = |(output, &kind): (&Option<Dense<'_>>, _)| {
            output.as_ref().is_some_and(|output| output.dtype == Self::working_type(kind))
        };
        !self.code.is_backward
            && self.summing.is_none()
            && feeds.iter().zip(self.code.inputs).all(is_plain)
            && outputs.iter().zip(self.code.outputs).all(is_direct)
    }

    /// Computes one tile into the front of `outputs`, and moves past it.
    #[inline]
    fn run_region(
        &self,
        region: Region,
        feeds: &mut [Feed<'_>],
        outputs: &mut [Option<Dense<'_>>],
        spares: &mut [&mut [u8]],
    ) {
        let is_direct = |i: usize, output: &Dense<'_>| {
            region.is_packed()
                && output.dtype == Self::working_type(self.code.outputs[i])
                && self.summed_width(i).is_none()
        };
        let (mut columns, mut targets) = (SmallVec::<[_; 12]>::new(), Few::new());
        for (feed, &kind) in feeds.iter_mut().zip(self.code.inputs) {
            columns.push(match (&feed.origin, kind) {
                (&Origin::Output(i), _) if outputs[i].as_ref().is_some_and(|output| is_direct(i, output)) => {
                    Column::Output(i)
                }
                (_, Kind::Int) => feed.show::<i64>(region, outputs),
                _ => feed.show::<T>(region, outputs),
            });
        }
        let wanted = outputs.iter().rev().fold(0_u32, |bits, output| bits << 1 | u32::from(output.is_some()));
        for (i, (output, spare)) in outputs.iter_mut().zip(&mut *spares).enumerate() {
            targets.push(match output {
                Some(output) if is_direct(i, output) => &mut *output.memory,
                _ => &mut **spare,
            });
        }
        let interpret = |is_hasty, targets: &mut [&mut [u8]]| {
            let schedule = self.code.trace.get().schedule(is_hasty, wanted, &|_| false);
            interpret_tile::<T>(schedule, region.pitch, &columns, targets);
        };
        match self.compiled.filter(|_| has_loops()) {
            Some(run) => run(&Extent::run(region.pitch), &columns, &mut targets),
            None => interpret(self.code.is_backward, &mut targets),
        }
        let is_wrong = |(i, tile): (usize, &&mut [u8])| {
            wanted >> i & 1 == 1 && !are_finite::<T>(&cast_slice(tile)[..region.len])
        };
        if self.code.is_backward && targets.iter().enumerate().any(is_wrong) {
            interpret(false, &mut targets);
        }
        drop(columns);
        drop(targets);
        for (i, (output, spare)) in outputs.iter_mut().zip(spares).enumerate() {
            let Some(output) = output else { continue };
            if let Some(width) = self.summed_width(i) {
                add_cyclically::<T>(
                    &cast_slice(spare)[..region.len],
                    region.start % width,
                    cast_slice_mut(output.memory),
                );
                continue;
            }
            match (output.take(region.len), self.code.outputs[i]) {
                (tile, _) if is_direct(i, &tile) => {}
                (tile, Kind::Int) => store::<i64>(&cast_slice(spare)[..region.len], tile),
                (tile, _) => store::<T>(&cast_slice(spare)[..region.len], tile),
            }
        }
    }
}

enum Origin<'a> {
    Reader(Reader<'a>),
    Output(usize),
}

/// The source of one input's tiles.
struct Feed<'a> {
    origin: Origin<'a>,
    stage: Stage<'a>,
}

impl Feed<'_> {
    fn long_stretch(&self) -> Option<usize> {
        let Origin::Reader(reader) = &self.origin else { return None };
        reader.stretch().filter(|&len| len >= LONG_STRETCH && len.is_multiple_of(MAX_LANES))
    }

    #[inline]
    fn show<W: Working>(&mut self, region: Region, outputs: &[Option<Dense<'_>>]) -> Column<'_> {
        match &self.origin {
            Origin::Reader(reader) if reader.period() == 1 => {
                Column::Uniform(cast_slice(self.stage.show::<W>(reader, Region::run(0, 1, MAX_LANES))))
            }
            Origin::Reader(reader)
                if reader.stretch().is_some_and(|len| region.start % len + region.len <= len) =>
            {
                Column::Uniform(cast_slice(self.stage.spread::<W>(reader, region.start)))
            }
            Origin::Reader(reader) => Column::Each(cast_slice(self.stage.show::<W>(reader, region))),
            Origin::Output(index) => {
                let Dense { memory, dtype } = outputs[*index].as_ref().expect("an updated output is wanted");
                let reader = Reader::Contiguous { memory, dtype: *dtype };
                Column::Each(cast_slice(self.stage.copy::<W>(&reader, Region { start: 0, ..region })))
            }
        }
    }
}
