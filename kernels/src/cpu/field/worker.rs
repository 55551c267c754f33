//! One thread's walk through its tasks, a chunk at a time.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::taps::{Run, last_axes};
use super::{FieldMap, Repeats};
use crate::cpu::interpreter::{Interpreter, Registers, Room};
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::native::{Working, store};
use crate::cpu::reader::{Reader, Region, Stage};
use crate::cpu::vector::{Compute, are_finite};
use crate::cpu::{Dense, View};
use crate::ir::{self, Source, Type};
use crate::program::field::{Offset, Port, Sink};

/// A task's elements of an output.
pub(super) struct Target<'a> {
    pub to: Dense<'a>,
    /// The number of the first of them in the whole.
    pub first: usize,
}

pub(super) struct Worker<'a, T> {
    map: &'a FieldMap<'a>,
    interpreter: Interpreter<'a, T>,
    /// The inputs that are read for each chunk, and those that are hoisted: a register and its elements.
    feeds: [Vec<(Type, usize, &'a Reader<'a>)>; 2],
    /// For each input of the function, the register and the offset of each tap.
    taps: Vec<Vec<(usize, Offset)>>,
    runs: Vec<Run>,
    is_hasty: bool,
    /// Whether no result of this task shows that the guards were needed.
    is_right: bool,
}

impl<'a, T: Compute> Worker<'a, T> {
    pub(super) fn new(map: &'a FieldMap<'a>, is_hasty: bool, room: &'a mut Room) -> Self {
        let mut interpreter = Interpreter::new(map.lowered.schedule(is_hasty, &map.is_hoisted), room);
        interpreter.tables = map.tables.iter().map(|table| table.map(|(view, _)| view)).collect();
        let (mut feeds, mut taps) = (<[Vec<_>; 2]>::default(), vec![Vec::new(); map.sources.len()]);
        for &ir::Port { name, of, register } in &interpreter.schedule.inputs {
            let Source::Input(port) = name else { unreachable!("a field function has no row") };
            if let Port::Tap { input, offset } = map.lowered.ports[port] {
                taps[input].push((register, offset));
            }
            feeds[usize::from(map.is_hoisted[port])]
                .extend(map.readers[port].iter().map(|reader| (of, register, reader)));
        }
        let mut worker = Self { map, interpreter, feeds, taps, runs: Vec::new(), is_hasty, is_right: true };
        if map.repeats.is_none() {
            worker.hoist(Region::run(0, 1, worker.interpreter.len));
        }
        worker
    }

    /// Computes the elements `own`. If it returns `false`, a worker that is not hasty must do so again.
    pub(super) fn run(&mut self, own: Range<usize>, targets: &mut [Target<'_>]) -> bool {
        let map = self.map;
        let is_field = |output: usize| map.planes[output].is_some();
        self.is_right = true;
        (0..targets.len())
            .filter(|&output| is_field(output))
            .for_each(|output| targets[output].to.memory.fill(0));
        self.walk(own.clone(), true, targets);
        for halo in map.sharing.around(own) {
            self.walk(halo, false, targets);
        }
        let is_finite =
            |output: usize| !is_field(output) || are_finite::<T>(cast_slice(targets[output].to.memory));
        !self.is_hasty || self.is_right && (0..targets.len()).all(is_finite)
    }

    /// Computes `elements`. Unless they are the task's `own`, only their taps count.
    fn walk(&mut self, mut elements: Range<usize>, is_own: bool, targets: &mut [Target<'_>]) {
        while !elements.is_empty() {
            let Range { start, end } = elements;
            let (first, planes) = match self.map.repeats {
                None => (start..end, 1),
                Some(Repeats { count, plane }) if start.is_multiple_of(plane) && end - start >= plane => {
                    (start..start + plane, ((end - start) / plane).min(count - start / plane % count))
                }
                Some(Repeats { plane, .. }) => (start..end.min((start + 1).next_multiple_of(plane)), 1),
            };
            let mut at = start;
            while at < first.end {
                let len = self.chunk_len(at).min(first.end - at);
                let chunk = |plane: usize| {
                    Region::run(at + plane * first.len(), len, len.next_multiple_of(MAX_LANES))
                };
                if self.map.repeats.is_some() {
                    self.hoist(chunk(0));
                }
                for plane in 0..planes {
                    self.compute(chunk(plane), plane);
                    self.hand_over(chunk(plane), plane, is_own, targets);
                }
                at += len;
            }
            elements.start += planes * first.len();
        }
    }

    /// A chunk ends with a long row, since taps are then read where they lie.
    fn chunk_len(&self, start: usize) -> usize {
        let (most, &[.., width]) = (self.interpreter.len, self.map.call.shape) else {
            unreachable!("a field has an axis")
        };
        let follows_rows = width >= most / 2 && width.is_multiple_of(MAX_LANES);
        if follows_rows { most.min(width - start % width) } else { most }
    }

    fn hoist(&mut self, chunk: Region) {
        self.feed(true, chunk);
        self.interpreter.start_rows(chunk.pitch, false);
    }

    fn feed(&mut self, is_hoisted: bool, chunk: Region) {
        fn feed<'a, W: Working>(
            registers: &mut Registers<'a, W>,
            register: usize,
            reader: &Reader<'a>,
            chunk: Region,
        ) {
            match reader.borrow(chunk.start, chunk.len).filter(|_| chunk.is_packed()) {
                Some(stored) => registers.show(register, stored, chunk.len),
                None => _ = Stage::new(cast_slice_mut(registers.get_mut(register))).copy::<W>(reader, chunk),
            }
        }
        for &(of, register, reader) in &self.feeds[usize::from(is_hoisted)] {
            match of {
                Type::Int => feed(&mut self.interpreter.ints, register, reader, chunk),
                _ => feed(&mut self.interpreter.reals, register, reader, chunk),
            }
        }
    }

    /// `repeat` counts the planes since the one that was hoisted.
    fn compute(&mut self, chunk: Region, repeat: usize) {
        for (shown, table) in self.interpreter.tables.iter_mut().zip(&self.map.tables) {
            if let Some((shown, (View { memory, dtype, .. }, step))) = shown.as_mut().zip(*table) {
                shown.memory = &memory[repeat * step * dtype.size()..];
            }
        }
        self.find_runs(chunk);
        self.feed(false, chunk);
        let (reals, may_lend) = (&mut self.interpreter.reals, self.runs.len() == 1 && chunk.is_packed());
        for (source, taps) in self.map.sources.iter().zip(&self.taps) {
            let Some(source) = source else { continue };
            source.read(&self.runs, taps, may_lend, reals);
            // A real element, since the user's loop might never end on a made-up one.
            for &(register, _) in taps.iter().filter(|_| !chunk.is_packed()) {
                let (values, padding) = reals.get_mut(register)[..chunk.pitch].split_at_mut(chunk.len);
                padding.fill(values[chunk.len - 1]);
            }
        }
        self.interpreter.run(chunk.pitch);
    }

    fn find_runs(&mut self, Region { start, len, .. }: Region) {
        self.runs.clear();
        if !self.map.has_taps {
            return;
        }
        let [depth, height, width] = last_axes(self.map.call.shape, 1);
        let (mut at, mut position) =
            (0, [start / width / height % depth, start / width % height, start % width]);
        while at < len {
            let [layer, row, column] = position;
            let run = Run { at, start: start + at, len: (width - column).min(len - at), position };
            position = match (row + 1 < height, layer + 1 < depth) {
                (true, _) => [layer, row + 1, 0],
                (false, true) => [layer + 1, 0, 0],
                (false, false) => [0; 3],
            };
            at += run.len;
            self.runs.push(run);
        }
    }

    fn hand_over(&mut self, chunk: Region, repeat: usize, is_own: bool, targets: &mut [Target<'_>]) {
        let Interpreter { schedule, reals, ints, .. } = &self.interpreter;
        for (number, (&sink, port)) in self.map.lowered.sinks.iter().zip(&schedule.outputs).enumerate() {
            match sink {
                Sink::Tap(output, offset) => {
                    let (Target { to, first }, plane) =
                        (&mut targets[output], self.map.planes[output].as_ref());
                    let plane = plane.expect("a tap belongs to a field");
                    plane.deposit(
                        &self.runs,
                        &offset,
                        reals.get(port.register),
                        cast_slice_mut(to.memory),
                        *first,
                    );
                }
                Sink::Element(output) if is_own => {
                    let Target { to: Dense { memory, dtype }, first } = &mut targets[output];
                    let to =
                        Dense { memory: &mut memory[(chunk.start - *first) * dtype.size()..], dtype: *dtype };
                    if port.of == Type::Int {
                        store(&ints.get(port.register)[..chunk.len], to);
                    } else {
                        let values = &reals.get(port.register)[..chunk.len];
                        self.is_right &= !self.is_hasty || are_finite(values);
                        store(values, to);
                    }
                }
                Sink::Term(output) if is_own => {
                    let (Target { to, first }, places) =
                        (&mut targets[output], schedule.outputs[number + 1].register);
                    scatter(
                        reals.get(port.register),
                        &ints.get(places)[..chunk.len],
                        &mut cast_slice_mut(to.memory)[repeat * self.map.target_steps[output]..],
                        *first,
                    );
                }
                _ => {}
            }
        }
    }
}

/// Adds `terms` at `places`, in their order. The `sums` begin at `first`.
fn scatter<T: Compute>(terms: &[T], places: &[i64], sums: &mut [T], first: usize) {
    // All elements add to the same weight of a filter, whose sum would be slow and inexact term by term.
    if let [place, others @ ..] = places
        && others.iter().rev().all(|other| other == place)
    {
        let total = terms[..places.len()].iter().map(|&term| term.to_f64()).sum();
        return sums[*place as usize - first] += T::from_f64(total);
    }
    terms.iter().zip(places).for_each(|(&term, &place)| sums[place as usize - first] += term);
}
