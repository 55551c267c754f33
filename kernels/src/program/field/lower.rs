//! From a field function to an element function: edges and strides become arithmetic on integers.
//!
//! Each index is brought inside its axis here, so no back end can leave a tensor's memory.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::{FieldCall, FieldCode, Output, Port, lock};
use crate::field::MAX_RANK;
use crate::ir::{Function, Instruction, Op, Schedule, Source, Tracer, Var, trace};
use crate::lanes::{IntFunction, Lanes};
use crate::program::{ElementCode, Kind};
use crate::{DType, Edge, Input};

/// The indices of a tap, after a 0 for each axis that it lacks.
pub(crate) type Offset = [i64; MAX_RANK];

/// The outputs that a lowered function computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    /// All of them, for a back end that reads taps itself.
    Whole,
    /// Those that are no fields.
    Elements,
    /// What the output of this number gets at constant offsets.
    Taps(usize),
    /// What the instruction of this number adds at computed indices.
    Scatter(usize),
}

/// What to do with an output of a lowered function. Each names an output of the field function.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sink {
    Element(usize),
    /// Add it at a constant offset, by the rule of the edge.
    Tap(usize, Offset),
    /// Add it at the place that the next output gives.
    Term(usize),
    Place,
}

#[derive(Debug)]
pub(crate) struct Lowered {
    pub code: ElementCode,
    pub ports: Vec<Port>,
    pub sinks: Vec<Sink>,
    schedules: Mutex<BTreeMap<(bool, Vec<bool>), &'static Schedule>>,
}

impl Lowered {
    /// One that computes apart what depends only on the ports that are `is_hoisted`.
    pub(crate) fn schedule(&self, is_hasty: bool, is_hoisted: &[bool]) -> &'static Schedule {
        lock(&self.schedules).entry((is_hasty, is_hoisted.to_vec())).or_insert_with(|| {
            let function = self.code.trace.get().function.executable(is_hasty);
            let is_of_a_row = |source| matches!(source, Source::Input(port) if is_hoisted[port]);
            Box::leak(Box::new(Schedule::new(&function, &is_of_a_row)))
        })
    }
}

impl<M: Copy> FieldCall<'_, M> {
    pub(crate) fn lowered(&self, part: Part) -> &'static Lowered {
        let stored_type = |(input, kind): (&Input<'_, M>, &Kind)| match (input, kind) {
            (Input::View(view), Kind::Field(_)) => view.dtype,
            _ => DType::F32,
        };
        let dtypes = self.inputs.iter().zip(&self.code.inputs).map(stored_type).collect();
        lock(&self.code.lowered)
            .entry((part, dtypes))
            .or_insert_with_key(|(_, dtypes)| Box::leak(Box::new(self.code.lower(part, dtypes))))
    }
}

impl FieldCode {
    /// The parts that together are the whole, each with an output that it writes.
    pub(crate) fn parts(&self) -> Vec<(Part, usize)> {
        let mut parts = Vec::new();
        for (part, output) in (0..self.function.0.len()).filter_map(|number| self.part_of(number)) {
            if parts.iter().all(|&(known, _)| known != part) {
                parts.push((part, output));
            }
        }
        parts
    }

    /// The part and the output of the instruction with this number, if it writes any.
    fn part_of(&self, number: usize) -> Option<(Part, usize)> {
        match self.function.0[number] {
            Instruction { op: Op::Write(output), .. } => Some((Part::Elements, output)),
            Instruction { op: Op::Deposit(output), ref operands } => {
                let is_tap = self.offset(&self.function, self.target(output), &operands[1..]).is_some();
                Some((if is_tap { Part::Taps(output) } else { Part::Scatter(number) }, output))
            }
            _ => None,
        }
    }

    /// The offset that `index` is, if that is constant and `input` is a `Near`.
    fn offset(&self, function: &Function, input: usize, index: &[Var]) -> Option<Offset> {
        let mut offset = Offset::default();
        for (to, var) in offset[MAX_RANK - index.len()..].iter_mut().zip(index) {
            let Op::Int(constant) = function.0[var.0].op else { return None };
            *to = constant;
        }
        self.field(input).is_near.then_some(offset)
    }

    fn lower(&self, part: Part, dtypes: &[DType]) -> Lowered {
        let mut numbers = 0..;
        let source = self.function.rewritten(&mut |_, _, operands| {
            let (own, _) = self.part_of(numbers.next()?)?;
            (part != Part::Whole && own != part).then(|| operands[0])
        });
        let (mut ports, mut sinks) = (Vec::new(), Vec::new());
        let function = trace(&mut |tracer| {
            let mut lowering = Lowering { code: self, tracer, dtypes, ports: &mut ports, sinks: &mut sinks };
            let mut renamed = Vec::<Var>::new();
            for Instruction { op, operands } in &source.0 {
                let tap = match *op {
                    Op::Fetch(input) if part == Part::Whole => self.offset(&source, input, &operands[1..]),
                    Op::Deposit(output) => self.offset(&source, self.target(output), &operands[1..]),
                    _ => None,
                };
                renamed.push(lowering.instruction(
                    op,
                    &Vec::from_iter(operands.iter().map(|var| renamed[var.0])),
                    tap,
                ));
            }
        });
        let inputs = ports.iter().map(|port| match *port {
            Port::Argument(input) => self.inputs[input],
            Port::Tap { .. } => Kind::Real,
            _ => Kind::Int,
        });
        let outputs = sinks.iter().map(|sink| match *sink {
            Sink::Element(output) if matches!(self.outputs[output], Output::Element(Kind::Int)) => Kind::Int,
            Sink::Place => Kind::Int,
            _ => Kind::Real,
        });
        let code = ElementCode::derived(self.name, inputs.collect(), outputs.collect(), function);
        Lowered { code, ports, sinks, schedules: Mutex::default() }
    }
}

struct Lowering<'a, 't> {
    code: &'a FieldCode,
    tracer: Tracer<'t>,
    dtypes: &'a [DType],
    ports: &'a mut Vec<Port>,
    sinks: &'a mut Vec<Sink>,
}

impl Lowering<'_, '_> {
    /// `tap` is the offset of a read or deposit that is left to the back end.
    fn instruction(&mut self, op: &Op, operands: &[Var], tap: Option<Offset>) -> Var {
        let tracer = self.tracer;
        match (op, tap) {
            (&Op::Read(Source::Input(input)), _) => self.real(Port::Argument(input)),
            (&Op::ReadInt(input), _) => self.int(Port::Argument(input)),
            (&Op::Size { input, axis }, _) => self.size(input, axis),
            (&Op::Coordinate(axis), _) => self.int(Port::Coordinate(axis)),
            (&Op::Write(output), _) => self.write(Sink::Element(output), operands[0]),
            (&Op::Fetch(input), Some(offset)) => self.real(Port::Tap { input, offset }),
            (&Op::Deposit(output), Some(offset)) => self.write(Sink::Tap(output, offset), operands[0]),
            (&Op::Fetch(input), None) => {
                let (index, is_inside) = self.resolved(input, &operands[1..]);
                let mut offset = tracer.int(0);
                for (axis, &index) in index.iter().rev().enumerate() {
                    offset =
                        tracer.int_add(offset, tracer.int_mul(index, self.int(Port::Stride { input, axis })));
                }
                let place = tracer.int_add(offset, self.int(Port::Origin(input)));
                let load = Op::Load { input: self.number(Port::Memory(input)), dtype: self.dtypes[input] };
                tracer.select(is_inside, tracer.emit(load, &[place]), tracer.real(0.0))
            }
            (&Op::Deposit(output), None) => {
                let input = self.code.target(output);
                let (index, is_inside) = self.resolved(input, &operands[1..]);
                let mut offset = index[0];
                for (axis, &index) in index[1..].iter().rev().enumerate().rev() {
                    offset = tracer.int_add(tracer.int_mul(offset, self.size(input, axis)), index);
                }
                let place = tracer.int_add(offset, self.int(Port::TargetOrigin(input)));
                self.write(Sink::Term(output), tracer.select(is_inside, operands[0], tracer.real(0.0)));
                self.write(Sink::Place, place)
            }
            _ => tracer.emit(op.clone(), operands),
        }
    }

    /// The indices that `index` stands for within the axes of a field, and whether it reads that element or a 0.
    fn resolved(&mut self, input: usize, index: &[Var]) -> (Vec<Var>, Var) {
        let (tracer, field) = (self.tracer, self.code.field(input));
        let (zero, mut is_inside, mut resolved) = (tracer.int(0), tracer.mask(true), Vec::new());
        for (axis, &given) in index.iter().rev().enumerate().rev() {
            let size = self.size(input, axis);
            let index =
                if field.is_near { tracer.int_add(self.int(Port::Coordinate(axis)), given) } else { given };
            let fits = tracer.int_lt(index, size, false);
            resolved.push(match field.edge {
                Edge::Zero => {
                    is_inside = tracer.and(is_inside, fits);
                    tracer.int_select(fits, index, zero)
                }
                Edge::Clamp => {
                    let last = tracer.int_sub(size, tracer.int(1));
                    tracer.int_select(
                        fits,
                        index,
                        tracer.int_select(tracer.int_lt(index, zero, true), zero, last),
                    )
                }
                Edge::Wrap => tracer.int_library(IntFunction::Wrap, index, size),
                Edge::Reflect => tracer.int_library(IntFunction::Reflect, index, size),
            });
        }
        (resolved, is_inside)
    }

    fn size(&mut self, input: usize, axis: usize) -> Var {
        self.int(Port::Size { input, axis })
    }

    fn number(&mut self, port: Port) -> usize {
        self.ports.iter().position(|&known| known == port).unwrap_or_else(|| {
            self.ports.push(port);
            self.ports.len() - 1
        })
    }

    fn real(&mut self, port: Port) -> Var {
        self.tracer.emit(Op::Read(Source::Input(self.number(port))), &[])
    }

    fn int(&mut self, port: Port) -> Var {
        self.tracer.emit(Op::ReadInt(self.number(port)), &[])
    }

    fn write(&mut self, sink: Sink, value: Var) -> Var {
        self.sinks.push(sink);
        self.tracer.emit(Op::Write(self.sinks.len() - 1), &[value])
    }
}
