//! One pass over a block, fed to the interpreter. A chunk takes vectors from as many rows as fill it.

use crate::cpu::interpreter::{CHUNK, Interpreter, Room};
use crate::cpu::machine::isa::{Vectorized, dispatch};
use crate::cpu::machine::simd::{Flags, Numbers, Reals, Simd};
use crate::cpu::take_front;
use crate::cpu::vector::{Compute, Floats, Vector};
use crate::ir::{Port, Schedule, Source};
use crate::lanes::Lanes;
use crate::program::loops::Block;
use crate::program::{Kind, PassCode, RowReducer, Sink};

/// What the compiled loop of `pass` would do, with the guards that it lacks unless this `is_hasty` too. Its program takes
/// `inputs`.
pub(super) fn interpret_block<T: Compute>(
    pass: &PassCode,
    inputs: &[Kind],
    is_hasty: bool,
    block: &Block<'_, T>,
    sinks: &mut [&mut [T]],
) {
    for (sink, values) in pass.sinks.iter().zip(&mut *sinks) {
        if let Sink::Reduce(reducer) = sink {
            values.fill(T::from_f64(reducer.identity()));
        }
    }
    let schedule = pass.trace.get().schedule(is_hasty, u32::MAX, &|source| is_of_a_row(source, inputs));
    dispatch(Walk { pass, schedule, inputs, block, sinks });
}

fn is_of_a_row(source: Source, inputs: &[Kind]) -> bool {
    match source {
        Source::Input(input) => inputs[input] != Kind::Row,
        Source::Position => false,
        Source::Reduced(_) | Source::Cotangent(_) | Source::Width => true,
    }
}

struct Walk<'a, 'b, T> {
    pass: &'a PassCode,
    schedule: &'a Schedule,
    inputs: &'a [Kind],
    block: &'a Block<'a, T>,
    sinks: &'a mut [&'b mut [T]],
}

/// Vectors that follow each other in a row. The last of a row ends with it, and so may begin before its first new
/// column. It is a run of its own.
#[derive(Clone, Copy, Default)]
struct Run {
    row: usize,
    at: usize,
    fresh: usize,
    vectors: usize,
}

impl<T: Compute> Vectorized for Walk<'_, '_, T> {
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        let (lanes, width) = (Vector::<S, T>::new(simd), Vector::<S, T>::LANES);
        let (block, schedule) = (self.block, self.schedule);
        let mut room = Room::new();
        let mut interpreter = Interpreter::new(schedule, &mut room);
        let mut partials = vec![Partial::new(lanes); schedule.outputs.len()];
        let end = if self.pass.sinks.iter().all(|&sink| sink == Sink::Once) { 1 } else { block.len };
        let (mut runs, mut row, mut fresh, mut started) = ([Run::default(); CHUNK], 0, 0, None);
        while row < block.rows {
            let (mut count, mut len) = (0, 0);
            // A long row has its chunks to itself, so that its own numbers are computed once.
            while count < CHUNK && row < block.rows && (count == 0 || fresh > 0 || end < CHUNK * width / 2) {
                let vectors = ((end - fresh - 1) / width).clamp(1, CHUNK - count);
                runs[len] = Run { row, at: fresh.min(block.len.saturating_sub(width)), fresh, vectors };
                fresh += vectors * width;
                (row, fresh) = if fresh < end { (row, fresh) } else { (row + 1, 0) };
                (count, len) = (count + vectors, len + 1);
            }
            let runs = &runs[..len];
            let only_row = Some(runs[0].row).filter(|&first| first == runs[len - 1].row);
            let is_new = only_row.is_none() || only_row != started;
            for &Port { name, register, .. } in &schedule.inputs {
                if is_new || !is_of_a_row(name, self.inputs) {
                    self.read(lanes, name, runs, interpreter.reals.get_mut(register));
                }
            }
            if is_new {
                interpreter.start_rows(count * width, only_row.is_some());
                started = only_row;
            }
            interpreter.run(count * width);
            for (&Port { name, register, .. }, partial) in schedule.outputs.iter().zip(&mut partials) {
                self.write(lanes, name, runs, interpreter.reals.get(register), partial);
            }
        }
    }
}

impl<T: Compute> Walk<'_, '_, T> {
    #[inline(always)]
    fn read<S: Simd>(&self, lanes: Vector<S, T>, source: Source, runs: &[Run], mut to: &mut [T]) {
        let (block, width) = (self.block, Vector::<S, T>::LANES);
        let columns = [T::from_i64(block.width as i64)];
        let (numbers, pitch) = match source {
            Source::Input(input) => block.inputs[input],
            Source::Reduced(reduction) => (&block.reduced[reduction..], block.reductions),
            Source::Cotangent(reduction) => (&block.cotangents[reduction..], block.reductions),
            Source::Width | Source::Position => (&columns[..], 0),
        };
        let is_number = is_of_a_row(source, self.inputs);
        for &Run { row, at, vectors, .. } in runs {
            let to = take_front(&mut to, vectors * width);
            if is_number {
                to.fill(numbers[row * pitch]);
            } else if let Source::Position = source {
                for (i, to) in to.chunks_exact_mut(width).enumerate() {
                    (lanes.lane_numbers() + T::from_i64((block.first_column + at + i * width) as i64))
                        .store(to);
                }
            } else {
                let from = &numbers[row * pitch + at..][..vectors * width];
                for (to, from) in to.chunks_exact_mut(width).zip(from.chunks_exact(width)) {
                    Floats::<S, T>::load(lanes.0, from).store(to);
                }
            }
        }
    }

    #[inline(always)]
    fn write<S: Simd>(
        &mut self,
        lanes: Vector<S, T>,
        sink: usize,
        runs: &[Run],
        mut values: &[T],
        partial: &mut Partial<S, T>,
    ) {
        let (block, width, to) = (self.block, Vector::<S, T>::LANES, &mut *self.sinks[sink]);
        for &Run { row, at, fresh, vectors } in runs {
            let values = values.split_off(..vectors * width).expect("a chunk holds all its runs");
            match self.pass.sinks[sink] {
                Sink::Row if block.summed >> sink & 1 == 1 => {
                    for (terms, sums) in values.chunks_exact(width).zip(to[at..].chunks_exact_mut(width)) {
                        (Floats::<S, T>::load(lanes.0, terms) + Floats::<S, T>::load(lanes.0, sums))
                            .store(sums);
                    }
                }
                Sink::Row => {
                    let to = to[row * block.pitch + at..].chunks_exact_mut(width);
                    for (from, to) in values.chunks_exact(width).zip(to) {
                        Floats::<S, T>::load(lanes.0, from).store(to);
                    }
                }
                Sink::Once if fresh == 0 => to[row] = values[0],
                Sink::Once => {}
                Sink::Reduce(reducer) if fresh + width < block.len => {
                    let mut local = *partial;
                    for terms in values.chunks_exact(width) {
                        local.add(reducer, Numbers::load(lanes.0, terms));
                    }
                    *partial = local;
                }
                Sink::Reduce(reducer) => {
                    let columns = lanes.lane_numbers() + T::from_i64(at as i64);
                    let is_new = lanes.real(fresh as f64).is_at_most(columns);
                    let is_inside = columns.is_below(lanes.real(block.len as f64));
                    let identity = lanes.real(reducer.identity());
                    let terms = Numbers::load(lanes.0, &values[..width]);
                    partial.add(reducer, is_new.select(is_inside.select(terms, identity), identity));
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
            self.largest =
                terms.is_nan().select(terms, self.largest.is_below(terms).select(terms, self.largest));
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
