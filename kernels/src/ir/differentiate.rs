//! The gradient of a function, as another function.
//!
//! It is run again on numbers with a tangent, once for each input or read of a field, and traced. So the derivatives are
//! those of [`lanes`](crate::lanes), to any order, and what the runs have in common is merged afterwards.

use smallvec::SmallVec;

use super::{Function, Instruction, Op, Operands, Source, Tracer, Type, Var, trace};
use crate::lanes::{Bool, Lanes, Plain, Real, RealFunction, Value};

/// Integers and masks are carried in it too, and have no tangent.
type Dual<'a> = Real<Tracer<'a>, 1>;

/// Gives the tangent of the instruction with this number and these operands, if it is where one starts.
type Seed<'s, 'a> = dyn FnMut(usize, &[Dual<'a>]) -> Option<Var> + 's;

impl Function {
    /// A function that gives the gradients of those `inputs` on which anything depends, and a list of these. It leaves out
    /// what reaches a field through reads in loops.
    ///
    /// It reads the parameters of this one, and from number `first` on the gradient of each of `outputs`.
    pub(crate) fn gradients(&self, inputs: &[usize], outputs: &[usize], first: usize) -> (Self, Vec<usize>) {
        let (mut found, are_in_loops) = (Vec::new(), self.are_in_loops());
        let function = trace(&mut |tracer| {
            let pull_back = |is_seed: &dyn Fn(usize) -> bool| {
                let values =
                    self.with_tangents(tracer, &mut |number, _| is_seed(number).then(|| tracer.real(1.0)));
                Some((self.pulled_back(tracer, &values, outputs, first)?, values))
            };
            for &input in inputs {
                let (output, read) = (found.len(), Op::Read(Source::Input(input)));
                let mut is_found = false;
                if self.0.iter().any(|instruction| instruction.op == read)
                    && let Some((gradient, _)) = pull_back(&|number| self.0[number].op == read)
                {
                    tracer.emit(Op::Write(output), &[gradient]);
                    is_found = true;
                }
                for (fetch, Instruction { op, operands }) in self.0.iter().enumerate() {
                    if (op, are_in_loops[fetch]) == (&Op::Fetch(input), false)
                        && let Some((gradient, values)) = pull_back(&|number| number == fetch)
                    {
                        let index = operands[1..].iter().map(|var| values[var.0].raw());
                        tracer.emit(
                            Op::Deposit(output),
                            &Operands::from_iter([gradient].into_iter().chain(index)),
                        );
                        is_found = true;
                    }
                }
                found.extend(is_found.then_some(input));
            }
        });
        (function, found)
    }

    /// For the reads that loops make of the field `input`, of `rank` axes: a function that counts them, and one that gives the
    /// gradient through one of them. That has the parameters of `gradients`, and then the number of the read.
    pub(crate) fn gradient_of_turn(
        &self,
        input: usize,
        rank: usize,
        outputs: &[usize],
        first: usize,
    ) -> [Self; 2] {
        let are_in_loops = self.are_in_loops();
        let both = trace(&mut |tracer| {
            let (turn, variable) =
                (tracer.emit(Op::ReadInt(first + outputs.len()), &[]), || tracer.int_copy(tracer.int(0)));
            let (mut count, mut index) =
                (variable(), Vec::from_iter(std::iter::repeat_with(variable).take(rank)));
            let values = self.with_tangents(tracer, &mut |number, operands| {
                if self.0[number].op != Op::Fetch(input) || !are_in_loops[number] {
                    return None;
                }
                let active = operands[0].raw();
                let is_due = tracer.and(active, tracer.int_eq(count, turn));
                for (kept, given) in index.iter_mut().zip(&operands[1..]) {
                    tracer.int_store(kept, tracer.int_select(is_due, given.raw(), *kept));
                }
                let counted = tracer.int_select(active, tracer.int_add(count, tracer.int(1)), count);
                tracer.int_store(&mut count, counted);
                Some(tracer.select(is_due, tracer.real(1.0), tracer.real(0.0)))
            });
            let gradient =
                self.pulled_back(tracer, &values, outputs, first).unwrap_or_else(|| tracer.real(0.0));
            tracer.emit(Op::Write(0), &[count]);
            tracer.emit(Op::Deposit(0), &[&[gradient], &index[..]].concat());
        });
        [Op::Deposit(0), Op::Write(0)]
            .map(|dropped| both.rewritten(&mut |_, op, operands| (*op == dropped).then(|| operands[0])))
    }

    /// The value of each instruction, with its derivative by what is seeded. No output is handed over.
    fn with_tangents<'a>(&self, tracer: Tracer<'a>, seed: &mut Seed<'_, 'a>) -> Vec<Dual<'a>> {
        let mut values = Vec::<Dual<'a>>::with_capacity(self.0.len());
        for (number, Instruction { op, operands }) in self.0.iter().enumerate() {
            let given: SmallVec<[_; 4]> = operands.iter().map(|var| values[var.0]).collect();
            let mut value = match (op, &given[..]) {
                (Op::Write(_) | Op::Deposit(_), &[value, ..]) => value,
                (Op::Store(Type::Real), &[mut variable, value]) => {
                    variable.store(value);
                    variable
                }
                _ => evaluate(tracer, op, &given),
            };
            if let Some(tangent) = seed(number, &given) {
                value.add_tangent(0, Plain::new(tracer, tangent));
            }
            values.push(value);
        }
        values
    }

    /// The sum of the derivatives of `outputs` times their gradients, unless none has a derivative.
    fn pulled_back<'a>(
        &self,
        tracer: Tracer<'a>,
        values: &[Dual<'a>],
        outputs: &[usize],
        first: usize,
    ) -> Option<Var> {
        let mut sum = Dual::splat(tracer, 0.0);
        for (Instruction { op, operands }, &value) in self.0.iter().zip(values) {
            let (Op::Write(output) | Op::Deposit(output)) = op else { continue };
            let Some(number) = outputs.iter().position(|given| given == output) else { continue };
            let upstream = match Vec::from_iter(operands[1..].iter().map(|var| values[var.0].raw()))[..] {
                [] => tracer.emit(Op::Read(Source::Input(first + number)), &[]),
                ref index => tracer.fetch(first + number, tracer.mask(true), index),
            };
            sum = sum.pulling_back(value, Plain::new(tracer, upstream));
        }
        sum.tangent(0).map(Plain::raw)
    }
}

fn evaluate<'a>(tracer: Tracer<'a>, op: &Op, operands: &[Dual<'a>]) -> Dual<'a> {
    let unchanged = || {
        Dual::new(tracer, tracer.emit(op.clone(), &operands.iter().map(|x| x.raw()).collect::<Operands>()))
    };
    match (op, operands) {
        (Op::Add, &[a, b]) => a + b,
        (Op::Sub, &[a, b]) => a - b,
        (Op::Mul, &[a, b]) => a * b,
        (Op::Div, &[a, b]) => a / b,
        (Op::MulAdd, &[a, b, c]) => a.mul_add(b, c),
        (Op::Copysign, &[a, b]) => a.copysign(b),
        (Op::Powf, &[a, b]) => a.powf(b),
        (Op::Neg, &[x]) => -x,
        (Op::Abs, &[x]) => x.abs(),
        (Op::Sqrt, &[x]) => x.sqrt(),
        (Op::Exp, &[x]) => x.exp(),
        (Op::ExpM1, &[x]) => x.exp_m1(),
        (Op::Ln, &[x]) => x.ln(),
        (Op::Ln1p, &[x]) => x.ln_1p(),
        (Op::Tanh, &[x]) => x.tanh(),
        (Op::Erf, &[x]) => x.erf(),
        (Op::Sin, &[x]) => x.sin(),
        (Op::Cos, &[x]) => x.cos(),
        (&Op::Library(function), &[a, b]) => call(function, a, b),
        (Op::Select, &[mask, a, b]) => Bool::new(tracer, mask.raw()).select(a, b),
        (Op::Copy(Type::Real), &[x]) => x.variable(),
        (Op::WithSlope, &[argument, slope, x]) => x.with_slope(argument, slope.plain()),
        (Op::Guard, &[_, cause, x]) => {
            // A product keeps its derivative where it is zero. Without that, a Hessian would vanish at an optimum.
            let mut guarded = unchanged();
            if let Some(tangent) = x.tangent(0) {
                let is_zero = Bool::new(tracer, cause.raw()) & !tangent.is_finite();
                let tangent = tracer.emit(Op::Guard, &[is_zero.raw(), cause.raw(), tangent.raw()]);
                guarded.add_tangent(0, Plain::new(tracer, tangent));
            }
            guarded
        }
        _ => {
            let is_flat =
                matches!(op, Op::Detach | Op::Floor | Op::Ceil | Op::Trunc | Op::Round | Op::RoundTiesEven);
            let has_tangent =
                op.result() == Some(Type::Real) && operands.iter().any(|x| x.tangent(0).is_some());
            assert!(is_flat || !has_tangent, "{op:?} has no derivative");
            unchanged()
        }
    }
}

fn call<'a>(function: RealFunction, a: Dual<'a>, b: Dual<'a>) -> Dual<'a> {
    match function {
        RealFunction::Log2 => a.log2(),
        RealFunction::Log10 => a.log10(),
        RealFunction::Exp2 => a.exp2(),
        RealFunction::Cbrt => a.cbrt(),
        RealFunction::Tan => a.tan(),
        RealFunction::Asin => a.asin(),
        RealFunction::Acos => a.acos(),
        RealFunction::Atan => a.atan(),
        RealFunction::Sinh => a.sinh(),
        RealFunction::Cosh => a.cosh(),
        RealFunction::Asinh => a.asinh(),
        RealFunction::Acosh => a.acosh(),
        RealFunction::Atanh => a.atanh(),
        RealFunction::Hypot => a.hypot(b),
        RealFunction::Atan2 => a.atan2(b),
        RealFunction::Rem => a % b,
    }
}
