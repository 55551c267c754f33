//! One pass over a block, fed to the interpreter. A chunk takes vectors from as many rows as fill it.

use crate::cpu::interpreter::{CHUNK, Interpreter};
use crate::cpu::machine::isa::{Vectorized, dispatch_body};
use crate::cpu::machine::simd::{Flags, Numbers, Reals, Simd};
use crate::cpu::vector::{Compute, Floats, Vector};
use crate::ir::{Port, Source};
use crate::lanes::Lanes;
use crate::program::loops::Block;
use crate::program::{Kind, PassCode, RowReducer, Sink};

/// What the compiled loop of `pass` would do, with the guards that it lacks. Its program takes `inputs`.
pub(super) fn interpret_block<T: Compute>(
    pass: &PassCode,
    inputs: &[Kind],
    block: &Block<'_, T>,
    sinks: &mut [&mut [T]],
) {
    for (sink, values) in pass.sinks.iter().zip(&mut *sinks) {
        if let Sink::Reduce(reducer) = sink {
            values.fill(T::from_f64(reducer.identity()));
        }
    }
    dispatch_body::<T, true>(Walk { pass, inputs, block, sinks });
}

struct Walk<'a, 'b, T> {
    pass: &'a PassCode,
    inputs: &'a [Kind],
    block: &'a Block<'a, T>,
    sinks: &'a mut [&'b mut [T]],
}

/// Where a vector lies. The last of a row ends with it, and so may begin before its first new column.
#[derive(Clone, Copy, Default)]
struct Position {
    row: usize,
    at: usize,
    fresh: usize,
}

impl<T: Compute> Vectorized for Walk<'_, '_, T> {
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        let (lanes, width, block) = (Vector::<S, T>::new(simd), Vector::<S, T>::LANES, self.block);
        let schedule = self.pass.trace.get().schedule(false);
        let mut interpreter = Interpreter::new(lanes, schedule);
        let mut partials = vec![Partial::new(lanes); schedule.outputs.len()];
        let end = if self.pass.sinks.iter().all(|&sink| sink == Sink::Once) { 1 } else { block.len };
        let (mut positions, mut row, mut fresh) = ([Position::default(); CHUNK], 0, 0);
        while row < block.rows {
            let mut count = 0;
            while count < CHUNK && row < block.rows {
                positions[count] = Position { row, at: fresh.min(block.len.saturating_sub(width)), fresh };
                (row, fresh) = if fresh + width < end { (row, fresh + width) } else { (row + 1, 0) };
                count += 1;
            }
            for &Port { name, register, .. } in &schedule.inputs {
                self.read(lanes, name, &positions[..count], &mut interpreter.reals[register]);
            }
            interpreter.run(count);
            for (&Port { name, register, .. }, partial) in schedule.outputs.iter().zip(&mut partials) {
                self.write(lanes, name, &positions[..count], &interpreter.reals[register], partial);
            }
        }
    }
}

impl<T: Compute> Walk<'_, '_, T> {
    #[inline(always)]
    fn read<S: Simd>(
        &self,
        lanes: Vector<S, T>,
        source: Source,
        positions: &[Position],
        to: &mut [Floats<S, T>],
    ) {
        let (block, width) = (self.block, [T::from_i64(self.block.width as i64)]);
        let (numbers, pitch) = match source {
            Source::Input(input) => block.inputs[input],
            Source::Reduced(reduction) => (&block.reduced[reduction..], block.reductions),
            Source::Cotangent(reduction) => (&block.cotangents[reduction..], block.reductions),
            Source::Width | Source::Position => (&width[..], 0),
        };
        let is_row = matches!(source, Source::Input(input) if self.inputs[input] == Kind::Row);
        for (to, &Position { row, at, .. }) in to.iter_mut().zip(positions) {
            *to = match source {
                _ if is_row => Numbers::load(lanes.0, &numbers[row * pitch + at..][..Vector::<S, T>::LANES]),
                Source::Position => lanes.lane_numbers() + T::from_i64((block.first_column + at) as i64),
                _ => Numbers::splat(lanes.0, numbers[row * pitch]),
            };
        }
    }

    #[inline(always)]
    fn write<S: Simd>(
        &mut self,
        lanes: Vector<S, T>,
        sink: usize,
        positions: &[Position],
        values: &[Floats<S, T>],
        partial: &mut Partial<S, T>,
    ) {
        let (block, width, to) = (self.block, Vector::<S, T>::LANES, &mut *self.sinks[sink]);
        for (&value, &Position { row, at, fresh }) in values.iter().zip(positions) {
            match self.pass.sinks[sink] {
                Sink::Row if block.summed >> sink & 1 == 1 => {
                    let sums = &mut to[at..][..width];
                    (value + Floats::<S, T>::load(lanes.0, sums)).store(sums);
                }
                Sink::Row => value.store(&mut to[row * block.pitch + at..][..width]),
                Sink::Once if fresh == 0 => to[row] = value.to_array()[0],
                Sink::Once => {}
                Sink::Reduce(reducer) if fresh + width < block.len => partial.add(reducer, value),
                Sink::Reduce(reducer) => {
                    let columns = lanes.lane_numbers() + T::from_i64(at as i64);
                    let is_new = lanes.real(fresh as f64).is_at_most(columns)
                        & columns.is_below(lanes.real(block.len as f64));
                    partial.add(reducer, is_new.select(value, lanes.real(reducer.identity())));
                    to[row] = std::mem::replace(partial, Partial::new(lanes)).finish(reducer, block.len);
                }
            }
        }
    }
}

/// The reduction of the vectors of a row so far.
#[derive(Clone, Copy)]
struct Partial<S: Simd, T: Compute> {
    total: S::F64s,
    /// Of the negated elements, for a minimum.
    largest: Floats<S, T>,
}

impl<S: Simd, T: Compute> Partial<S, T> {
    #[inline(always)]
    fn new(lanes: Vector<S, T>) -> Self {
        Self { total: Numbers::splat(lanes.0, 0.0), largest: lanes.real(f64::NEG_INFINITY) }
    }

    #[inline(always)]
    fn add(&mut self, reducer: RowReducer, terms: Floats<S, T>) {
        if reducer.is_extreme() {
            let terms = if reducer == RowReducer::Min { -terms } else { terms };
            self.largest = (self.largest.is_below(terms) | terms.is_nan()).select(terms, self.largest);
        } else {
            let [low, high] = T::widen::<S>(terms);
            self.total =
                self.total + if const { Vector::<S, T>::LANES > S::F64s::LEN } { low + high } else { low };
        }
    }

    #[inline(always)]
    fn finish(self, reducer: RowReducer, len: usize) -> T {
        T::from_f64(match reducer {
            RowReducer::Sum => self.total.reduce_sum(),
            RowReducer::Mean => self.total.reduce_sum() / len as f64,
            _ if self.largest.is_nan().any() => f64::NAN,
            RowReducer::Max => self.largest.reduce_max().to_f64(),
            RowReducer::Min => -self.largest.reduce_max().to_f64(),
        })
    }
}
