//! The back end that computes nothing, and writes down what it is asked.

use std::cell::RefCell;

use super::simplify::simplify;
use super::{Function, Instruction, Op, Operands, Type, Var};
use crate::lanes::{IntFunction, Lanes, RealFunction};

#[derive(Clone, Copy)]
pub(crate) struct Tracer<'a>(&'a RefCell<Vec<Instruction>>);

/// What `body` asks of a tracer, simplified.
pub(crate) fn trace(body: &mut dyn FnMut(Tracer<'_>)) -> Function {
    let instructions = RefCell::default();
    body(Tracer(&instructions));
    simplify(&instructions.into_inner())
}

impl Tracer<'_> {
    pub(crate) fn emit(self, op: Op, operands: &[Var]) -> Var {
        let mut instructions = self.0.borrow_mut();
        instructions.push(Instruction { op, operands: Operands::from_slice(operands) });
        Var(instructions.len() - 1)
    }
}

/// Methods that are one instruction. The parameters after a semicolon are part of its `Op`.
macro_rules! instructions {
    ($($name:ident($($operand:ident),* $(; $($setting:ident: $type:ty),+)?) = $op:expr;)*) => {$(
        #[inline(never)]
        fn $name(self, $($operand: Var,)* $($($setting: $type),+)?) -> Var {
            self.emit($op, &[$($operand),*])
        }
    )*};
}

impl Lanes for Tracer<'_> {
    type Real = Var;
    type Int = Var;
    type Mask = Var;

    const IS_TRACER: bool = true;

    instructions! {
        real(; value: f64) = Op::Real(value.to_bits());
        add(a, b) = Op::Add;
        sub(a, b) = Op::Sub;
        mul(a, b) = Op::Mul;
        div(a, b) = Op::Div;
        mul_add(a, b, c) = Op::MulAdd;
        copysign(a, b) = Op::Copysign;
        powf(a, b) = Op::Powf;
        neg(x) = Op::Neg;
        abs(x) = Op::Abs;
        sqrt(x) = Op::Sqrt;
        floor(x) = Op::Floor;
        ceil(x) = Op::Ceil;
        trunc(x) = Op::Trunc;
        round(x) = Op::Round;
        round_ties_even(x) = Op::RoundTiesEven;
        exp(x) = Op::Exp;
        exp_m1(x) = Op::ExpM1;
        ln(x) = Op::Ln;
        ln_1p(x) = Op::Ln1p;
        tanh(x) = Op::Tanh;
        erf(x) = Op::Erf;
        sin(x) = Op::Sin;
        cos(x) = Op::Cos;
        lt(a, b) = Op::Lt;
        le(a, b) = Op::Le;
        eq(a, b) = Op::Eq;
        is_normal(x) = Op::IsNormal;
        select(mask, a, b) = Op::Select;
        copy(x) = Op::Copy(Type::Real);
        detach(x) = Op::Detach;
        with_slope(argument, slope, x) = Op::WithSlope;

        mask(; value: bool) = Op::Mask(value);
        and(a, b) = Op::And;
        or(a, b) = Op::Or;
        xor(a, b) = Op::Xor;
        not(mask) = Op::Not;
        mask_copy(mask) = Op::Copy(Type::Mask);

        int(; value: i64) = Op::Int(value);
        int_add(a, b) = Op::IntAdd;
        int_sub(a, b) = Op::IntSub;
        int_mul(a, b) = Op::IntMul;
        int_and(a, b) = Op::IntAnd;
        int_or(a, b) = Op::IntOr;
        int_xor(a, b) = Op::IntXor;
        int_shl(a, b) = Op::IntShl;
        int_shr(a, b; signed: bool) = Op::IntShr { signed };
        int_wrap(x; bits: u32, signed: bool) = Op::IntWrap { bits, signed };
        int_lt(a, b; signed: bool) = Op::IntLt { signed };
        int_eq(a, b) = Op::IntEq;
        int_select(mask, a, b) = Op::IntSelect;
        int_to_real(x; signed: bool) = Op::IntToReal { signed };
        real_to_int(x; signed: bool) = Op::RealToInt { signed };
        int_copy(x) = Op::Copy(Type::Int);

        size(; input: usize, axis: usize) = Op::Size { input, axis };
        coordinate(; axis: usize) = Op::Coordinate(axis);
    }

    fn fetch(self, input: usize, active: Var, index: &[Var]) -> Var {
        self.emit(Op::Fetch(input), &[&[active], index].concat())
    }

    fn guard(self, is_zero: Var, x: Var) -> Var {
        self.emit(Op::Guard, &[is_zero, is_zero, x])
    }

    fn library(self, function: RealFunction, a: Var, b: Var) -> Var {
        self.emit(Op::Library(function), &[a, b])
    }

    fn int_library(self, function: IntFunction, a: Var, b: Var) -> Var {
        self.emit(Op::IntLibrary(function), &[a, b])
    }

    fn look_up(self, len: usize, entry: impl Fn(usize) -> f64, index: Var) -> Var {
        self.emit(Op::LookUp((0..len).map(entry).map(f64::to_bits).collect()), &[index])
    }

    fn int_look_up(self, len: usize, entry: impl Fn(usize) -> i64, index: Var) -> Var {
        self.emit(Op::IntLookUp((0..len).map(entry).collect()), &[index])
    }

    fn store(self, variable: &mut Var, x: Var) {
        self.emit(Op::Store(Type::Real), &[*variable, x]);
    }

    fn int_store(self, variable: &mut Var, x: Var) {
        self.emit(Op::Store(Type::Int), &[*variable, x]);
    }

    fn mask_store(self, variable: &mut Var, mask: Var) {
        self.emit(Op::Store(Type::Mask), &[*variable, mask]);
    }

    fn open_loop(self) {
        self.emit(Op::OpenLoop, &[]);
    }

    fn stay_in_loop(self, running: Var) -> bool {
        self.emit(Op::StayInLoop, &[running]);
        true
    }

    fn close_loop(self) -> bool {
        self.emit(Op::CloseLoop, &[]);
        false
    }
}
