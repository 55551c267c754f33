//! A body as data. The [`Tracer`] writes down the operations that it is asked for, as a [`Function`].
//!
//! A function can be differentiated into another, to any order, and given registers for an interpreter.

mod differentiate;
mod fold;
mod schedule;
mod simplify;
mod tracer;
mod unroll;

use std::sync::Arc;

use smallvec::SmallVec;

pub(crate) use self::schedule::{Link, Port, Schedule, Step};
pub(crate) use self::tracer::{Tracer, trace};
use crate::DType;
use crate::lanes::{IntFunction, Lanes, RealFunction};

/// A value that a function can read. [`RowPorts`](crate::program::RowPorts) says what each is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Input(usize),
    Reduced(usize),
    Cotangent(usize),
    Width,
    Position,
}

/// The result of the instruction with this number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Var(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Real,
    Int,
    Mask,
}

/// A variant without docs is the method of [`Lanes`] of its name. Floats are kept as the bits of
/// an `f64`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Read(Source),
    /// The integer parameter of this number.
    ReadInt(usize),
    /// Hands its operand over as the output of this number.
    Write(usize),

    /// Of whether the lane is active, and the indices.
    Fetch(usize),
    /// Of a term and the indices: adds it to that element of the output of this number. It is the transpose of `Fetch`.
    Deposit(usize),
    Size {
        input: usize,
        axis: usize,
    },
    Coordinate(usize),
    /// The element at a place in all the memory of an input. Back ends get this for a `Fetch`.
    Load {
        input: usize,
        dtype: DType,
    },

    Real(u64),
    Add,
    Sub,
    Mul,
    Div,
    MulAdd,
    Copysign,
    Powf,
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    Round,
    RoundTiesEven,
    Exp,
    ExpM1,
    Ln,
    Ln1p,
    Tanh,
    Erf,
    Sin,
    Cos,
    Library(RealFunction),
    Select,
    IntToReal {
        signed: bool,
    },
    LookUp(Arc<[u64]>),

    Mask(bool),
    Lt,
    Le,
    Eq,
    IsNormal,
    And,
    Or,
    Xor,
    Not,
    IntLt {
        signed: bool,
    },
    IntEq,

    Int(i64),
    IntAdd,
    IntSub,
    IntMul,
    IntAnd,
    IntOr,
    IntXor,
    IntShl,
    IntShr {
        signed: bool,
    },
    IntWrap {
        bits: u32,
        signed: bool,
    },
    IntLibrary(IntFunction),
    IntSelect,
    RealToInt {
        signed: bool,
    },
    IntLookUp(Arc<[i64]>),

    /// Of where it is zero, where its derivatives are unless they are finite, and its value.
    Guard,
    Detach,
    WithSlope,

    /// A new variable that starts from its operand. If that is a variable too, it is a reading of it.
    Copy(Type),
    /// Gives its first operand, a variable, the value of the second.
    Store(Type),
    OpenLoop,
    StayInLoop,
    CloseLoop,
}

impl Op {
    /// The type of its result, if it has one.
    pub(crate) fn result(&self) -> Option<Type> {
        use Op::*;
        match self {
            Write(_) | Deposit(_) | Store(_) | OpenLoop | StayInLoop | CloseLoop => None,
            Copy(of) => Some(*of),
            Mask(_) | Lt | Le | Eq | IsNormal | And | Or | Xor | Not | IntLt { .. } | IntEq => {
                Some(Type::Mask)
            }
            ReadInt(_)
            | Size { .. }
            | Coordinate(_)
            | Int(_)
            | IntAdd
            | IntSub
            | IntMul
            | IntAnd
            | IntOr
            | IntXor
            | IntShl
            | IntShr { .. }
            | IntWrap { .. }
            | IntLibrary(_)
            | IntSelect
            | RealToInt { .. }
            | IntLookUp(_) => Some(Type::Int),
            Read(_)
            | Fetch(_)
            | Load { .. }
            | Real(_)
            | Add
            | Sub
            | Mul
            | Div
            | MulAdd
            | Copysign
            | Powf
            | Neg
            | Abs
            | Sqrt
            | Floor
            | Ceil
            | Trunc
            | Round
            | RoundTiesEven
            | Exp
            | ExpM1
            | Ln
            | Ln1p
            | Tanh
            | Erf
            | Sin
            | Cos
            | Library(_)
            | Select
            | IntToReal { .. }
            | LookUp(_)
            | Guard
            | Detach
            | WithSlope => Some(Type::Real),
        }
    }
}

pub(crate) type Operands = SmallVec<[Var; 3]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instruction {
    pub op: Op,
    pub operands: Operands,
}

/// Instructions in their order. A result that is made inside a loop is not used after it.
///
/// Only what a loop carries from round to round is stored to, and only a `Copy` reads that.
#[derive(Debug, Default)]
pub(crate) struct Function(pub Vec<Instruction>);

/// Gives what stands in place of an instruction, if anything does.
type Replace<'a> = dyn FnMut(Tracer<'_>, &Op, &[Var]) -> Option<Var> + 'a;

impl Function {
    /// This function with what `replace` gives in place of some instructions. It sees operands as they now are.
    pub(crate) fn rewritten(&self, replace: &mut Replace<'_>) -> Self {
        trace(&mut |tracer| {
            let mut renamed = Vec::new();
            for Instruction { op, operands } in &self.0 {
                let operands: Operands = operands.iter().map(|var| renamed[var.0]).collect();
                renamed.push(
                    replace(tracer, op, &operands).unwrap_or_else(|| tracer.emit(op.clone(), &operands)),
                );
            }
        })
    }

    /// Whether each instruction lies in a loop.
    pub(crate) fn are_in_loops(&self) -> Vec<bool> {
        let depths = self.0.iter().scan(0, |depth, Instruction { op, .. }| {
            *depth += i32::from(*op == Op::OpenLoop) - i32::from(*op == Op::CloseLoop);
            Some(*depth)
        });
        depths.map(|depth| depth > 0).collect()
    }

    /// The parameter of each `Fetch` that lies in a loop.
    pub(crate) fn fetched_in_loops(&self) -> impl Iterator<Item = usize> {
        self.0.iter().zip(self.are_in_loops()).filter_map(|pair| match pair {
            (&Instruction { op: Op::Fetch(input), .. }, true) => Some(input),
            _ => None,
        })
    }

    /// Only what the outputs need whose bits are set in `wanted`.
    pub(crate) fn with_outputs(&self, wanted: u32) -> Self {
        self.rewritten(&mut |_, op, operands| match *op {
            Op::Write(output) if wanted >> output & 1 == 0 => Some(operands[0]),
            _ => None,
        })
    }

    /// Only its arithmetic, which is what a back end runs. If it `is_hasty`, that has no guards.
    pub(crate) fn executable(&self, is_hasty: bool) -> Self {
        self.rewritten(&mut |tracer, op, operands| match (op, operands) {
            (Op::Guard, &[is_zero, _, x]) if !is_hasty => Some(tracer.select(is_zero, tracer.real(0.0), x)),
            (Op::Guard | Op::Detach | Op::WithSlope, _) => operands.last().copied(),
            _ => None,
        })
    }

    /// The same function, which reads each source from the parameter that `number` gives.
    pub(crate) fn reading_inputs(&self, number: &dyn Fn(Source) -> usize) -> Self {
        self.rewritten(&mut |tracer, op, _| match *op {
            Op::Read(source) => Some(tracer.emit(Op::Read(Source::Input(number(source))), &[])),
            _ => None,
        })
    }
}
