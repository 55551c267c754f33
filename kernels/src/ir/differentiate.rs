//! The gradient of a function, as another function.
//!
//! It is run again on numbers with a tangent, once for each input, and traced. So the derivatives are those of
//! [`lanes`](crate::lanes), to any order, and what the runs have in common is merged afterwards.

use super::{Function, Instruction, Op, Operands, Source, Tracer, Type, trace};
use crate::lanes::{Bool, Plain, Real, RealFunction, Value};

/// Integers and masks are carried in it too, and have no tangent.
type Dual<'a> = Real<Tracer<'a>, 1>;

impl Function {
    /// A function that gives the gradients of those `inputs` on which anything depends, and a list of these.
    ///
    /// It reads the parameters of this one, and from number `first` on the gradient of each of `outputs`.
    pub(crate) fn gradients(&self, inputs: &[usize], outputs: &[usize], first: usize) -> (Self, Vec<usize>) {
        let mut found = Vec::new();
        let function = trace(&mut |tracer| {
            for &input in inputs {
                let mut sum = Dual::splat(tracer, 0.0);
                for (output, value) in self.results(tracer, input) {
                    if let Some(number) = outputs.iter().position(|&given| given == output) {
                        let upstream = tracer.emit(Op::Read(Source::Input(first + number)), &[]);
                        sum = sum.pulling_back(value, Plain::new(tracer, upstream));
                    }
                }
                if let Some(gradient) = sum.tangent(0) {
                    tracer.emit(Op::Write(found.len()), &[gradient.raw()]);
                    found.push(input);
                }
            }
        });
        (function, found)
    }

    /// The number and the value of each output, with its derivative by `input`.
    fn results<'a>(&self, tracer: Tracer<'a>, input: usize) -> Vec<(usize, Dual<'a>)> {
        let (mut values, mut results) = (Vec::<Dual<'a>>::new(), Vec::new());
        for Instruction { op, operands } in &self.0 {
            let given: Vec<_> = operands.iter().map(|var| values[var.0]).collect();
            let value = match (op, &given[..]) {
                (&Op::Read(Source::Input(number)), _) if number == input => {
                    Dual::input(tracer, tracer.emit(op.clone(), &[]), 0)
                }
                (&Op::Write(output), &[value]) => {
                    results.push((output, value));
                    value
                }
                (Op::Store(Type::Real), &[mut variable, value]) => {
                    variable.store(value);
                    variable
                }
                _ => evaluate(tracer, op, &given),
            };
            values.push(value);
        }
        results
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
