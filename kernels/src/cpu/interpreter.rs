//! Runs a traced function, one operation at a time on a chunk of vectors. The arithmetic is that of the compiled loops.
//!
//! It serves whatever has no loop: derivatives of derivatives, gradients that need their guards, and debug builds.

use super::machine::simd::Simd;
use super::vector::{Compute, Floats, Vector};
use crate::ir::{Op, Schedule, Step, Type};
use crate::lanes::Lanes;

/// The vectors in a register: enough to outweigh the choice of an operation, and few enough that the registers stay in
/// the cache and that a loop seldom waits for a slow lane.
pub(super) const CHUNK: usize = 32;

pub(super) struct Interpreter<'a, S: Simd, T: Compute> {
    lanes: Vector<S, T>,
    schedule: &'a Schedule,
    pub reals: Vec<[Floats<S, T>; CHUNK]>,
    pub ints: Vec<[[S::I64s; 2]; CHUNK]>,
    /// As the numbers 0 and 1, since logic on the vector library's masks is a call where debug assertions are on.
    masks: Vec<[Floats<S, T>; CHUNK]>,
}

impl<'a, S: Simd, T: Compute> Interpreter<'a, S, T> {
    #[inline(always)]
    pub(super) fn new(lanes: Vector<S, T>, schedule: &'a Schedule) -> Self {
        let count = |of: Type| schedule.registers[of as usize];
        let mut interpreter = Self {
            lanes,
            schedule,
            reals: vec![[lanes.real(0.0); CHUNK]; count(Type::Real)],
            ints: vec![[lanes.int(0); CHUNK]; count(Type::Int)],
            masks: vec![[lanes.real(0.0); CHUNK]; count(Type::Mask)],
        };
        interpreter.execute(&schedule.constants, CHUNK);
        interpreter
    }

    /// Computes the first `count` vectors of the outputs' registers from those of the inputs'.
    #[inline(always)]
    pub(super) fn run(&mut self, count: usize) {
        self.execute(&self.schedule.steps, count);
    }

    /// What must come before `run` in a row function. If the chunk `is_one_row`, it holds for that row's other chunks.
    #[inline(always)]
    pub(super) fn start_rows(&mut self, count: usize, is_one_row: bool) {
        self.execute(&self.schedule.once_for_a_row, if is_one_row { 1 } else { count });
        for &(of, register) in self.schedule.same_along_a_row.iter().filter(|_| is_one_row) {
            match of {
                Type::Real => self.reals[register] = [self.reals[register][0]; CHUNK],
                Type::Int => self.ints[register] = [self.ints[register][0]; CHUNK],
                Type::Mask => self.masks[register] = [self.masks[register][0]; CHUNK],
            }
        }
    }

    #[inline(never)]
    fn execute(&mut self, steps: &[Step], count: usize) {
        self.lanes.0.enable(
            #[inline(always)]
            || execute(self.lanes, steps, count.min(CHUNK), &mut self.reals, &mut self.ints, &mut self.masks),
        );
    }
}

#[inline(always)]
fn execute<L: Lanes>(
    lanes: L,
    steps: &[Step],
    count: usize,
    reals: &mut [[L::Real; CHUNK]],
    ints: &mut [[L::Int; CHUNK]],
    masks: &mut [[L::Real; CHUNK]],
) {
    let (mut next, zero, one) = (0, lanes.real(0.0), lanes.real(1.0));
    while let Some(&Step { ref op, to, from: [a, b, c] }) = steps.get(next) {
        next += 1;
        /// Fills register `to` of `$file` with the `$value` of each vector `$k`, or with 1 where `$mask` is set.
        macro_rules! each {
            (|$k:ident| $file:ident where $mask:expr) => {
                each!(|$k| $file = lanes.select($mask, one, zero))
            };
            (|$k:ident| $file:ident = $value:expr) => {
                for $k in 0..count {
                    $file[to][$k] = $value;
                }
            };
        }
        match *op {
            Op::Real(bits) => each!(|k| reals = lanes.real(f64::from_bits(bits))),
            Op::Add => each!(|k| reals = lanes.add(reals[a][k], reals[b][k])),
            Op::Sub => each!(|k| reals = lanes.sub(reals[a][k], reals[b][k])),
            Op::Mul => each!(|k| reals = lanes.mul(reals[a][k], reals[b][k])),
            Op::Div => each!(|k| reals = lanes.div(reals[a][k], reals[b][k])),
            Op::Copysign => each!(|k| reals = lanes.copysign(reals[a][k], reals[b][k])),
            Op::Powf => each!(|k| reals = lanes.powf(reals[a][k], reals[b][k])),
            Op::MulAdd => each!(|k| reals = lanes.mul_add(reals[a][k], reals[b][k], reals[c][k])),
            Op::Neg => each!(|k| reals = lanes.neg(reals[a][k])),
            Op::Abs => each!(|k| reals = lanes.abs(reals[a][k])),
            Op::Sqrt => each!(|k| reals = lanes.sqrt(reals[a][k])),
            Op::Floor => each!(|k| reals = lanes.floor(reals[a][k])),
            Op::Ceil => each!(|k| reals = lanes.ceil(reals[a][k])),
            Op::Trunc => each!(|k| reals = lanes.trunc(reals[a][k])),
            Op::Round => each!(|k| reals = lanes.round(reals[a][k])),
            Op::RoundTiesEven => each!(|k| reals = lanes.round_ties_even(reals[a][k])),
            Op::Exp => each!(|k| reals = lanes.exp(reals[a][k])),
            Op::ExpM1 => each!(|k| reals = lanes.exp_m1(reals[a][k])),
            Op::Ln => each!(|k| reals = lanes.ln(reals[a][k])),
            Op::Ln1p => each!(|k| reals = lanes.ln_1p(reals[a][k])),
            Op::Tanh => each!(|k| reals = lanes.tanh(reals[a][k])),
            Op::Erf => each!(|k| reals = lanes.erf(reals[a][k])),
            Op::Sin => each!(|k| reals = lanes.sin(reals[a][k])),
            Op::Cos => each!(|k| reals = lanes.cos(reals[a][k])),
            Op::Library(function) => each!(|k| reals = lanes.library(function, reals[a][k], reals[b][k])),
            Op::Select => {
                each!(|k| reals = lanes.select(lanes.eq(masks[a][k], one), reals[b][k], reals[c][k]))
            }
            Op::IntToReal { signed } => each!(|k| reals = lanes.int_to_real(ints[a][k], signed)),
            Op::LookUp(ref table) => {
                each!(|k| reals = lanes.look_up(table.len(), |i| f64::from_bits(table[i]), ints[a][k]))
            }
            Op::Copy(Type::Real) => each!(|k| reals = lanes.copy(reals[a][k])),

            Op::Mask(value) => each!(|k| masks = if value { one } else { zero }),
            Op::Lt => each!(|k| masks where lanes.lt(reals[a][k], reals[b][k])),
            Op::Le => each!(|k| masks where lanes.le(reals[a][k], reals[b][k])),
            Op::Eq => each!(|k| masks where lanes.eq(reals[a][k], reals[b][k])),
            Op::IsNormal => each!(|k| masks where lanes.is_normal(reals[a][k])),
            Op::And => each!(|k| masks = lanes.mul(masks[a][k], masks[b][k])),
            Op::Or => each!(|k| masks = lanes.mul_add(masks[a][k], lanes.sub(one, masks[b][k]), masks[b][k])),
            Op::Xor => each!(|k| masks = lanes.abs(lanes.sub(masks[a][k], masks[b][k]))),
            Op::Not => each!(|k| masks = lanes.sub(one, masks[a][k])),
            Op::IntLt { signed } => each!(|k| masks where lanes.int_lt(ints[a][k], ints[b][k], signed)),
            Op::IntEq => each!(|k| masks where lanes.int_eq(ints[a][k], ints[b][k])),
            Op::Copy(Type::Mask) => each!(|k| masks = masks[a][k]),

            Op::Int(value) => each!(|k| ints = lanes.int(value)),
            Op::IntAdd => each!(|k| ints = lanes.int_add(ints[a][k], ints[b][k])),
            Op::IntSub => each!(|k| ints = lanes.int_sub(ints[a][k], ints[b][k])),
            Op::IntMul => each!(|k| ints = lanes.int_mul(ints[a][k], ints[b][k])),
            Op::IntAnd => each!(|k| ints = lanes.int_and(ints[a][k], ints[b][k])),
            Op::IntOr => each!(|k| ints = lanes.int_or(ints[a][k], ints[b][k])),
            Op::IntXor => each!(|k| ints = lanes.int_xor(ints[a][k], ints[b][k])),
            Op::IntShl => each!(|k| ints = lanes.int_shl(ints[a][k], ints[b][k])),
            Op::IntShr { signed } => each!(|k| ints = lanes.int_shr(ints[a][k], ints[b][k], signed)),
            Op::IntWrap { bits, signed } => each!(|k| ints = lanes.int_wrap(ints[a][k], bits, signed)),
            Op::IntLibrary(function) => each!(|k| ints = lanes.int_library(function, ints[a][k], ints[b][k])),
            Op::IntSelect => {
                each!(|k| ints = lanes.int_select(lanes.eq(masks[a][k], one), ints[b][k], ints[c][k]))
            }
            Op::RealToInt { signed } => each!(|k| ints = lanes.real_to_int(reals[a][k], signed)),
            Op::IntLookUp(ref table) => {
                each!(|k| ints = lanes.int_look_up(table.len(), |i| table[i], ints[a][k]))
            }
            Op::Copy(Type::Int) => each!(|k| ints = lanes.int_copy(ints[a][k])),

            Op::StayInLoop => {
                let mut running = zero;
                for &mask in &masks[a][..count] {
                    running = lanes.add(running, mask);
                }
                next = if lanes.stay_in_loop(lanes.lt(zero, running)) { next } else { to };
            }
            Op::CloseLoop => next = to,
            Op::Read(_)
            | Op::ReadInt(_)
            | Op::Write(_)
            | Op::Store(_)
            | Op::OpenLoop
            | Op::Guard
            | Op::Detach
            | Op::WithSlope => {
                unreachable!("a schedule has no such step")
            }
        }
    }
}
