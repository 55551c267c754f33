//! The loop of each operation, over the registers.

use bytemuck::cast_slice;

use super::{CHUNK, Interpreter, Registers};
use crate::cpu::View;
use crate::cpu::machine::isa::Vectorized;
use crate::cpu::machine::simd::{Numbers, Simd};
use crate::cpu::native::with_native;
use crate::cpu::vector::{Compute, Floats, Vector};
use crate::ir::{Link, Op, Step, Type};
use crate::lanes::Lanes;

pub(super) struct Steps<'r, 'a, T> {
    pub interpreter: &'r mut Interpreter<'a, T>,
    pub steps: &'r [Step],
    pub len: usize,
}

impl<T: Compute> Vectorized for Steps<'_, '_, T> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (lanes, width) = (Vector::<S, T>::new(simd), Vector::<S, T>::LANES);
        let Interpreter { reals, ints, masks, tables, .. } = self.interpreter;
        // With this bound and registers of a constant length, no loop checks an index.
        let (count, whole) = ((self.len / width).min(CHUNK), CHUNK * width);
        let (mut next, zero, one) = (0, lanes.real(0.0), lanes.real(1.0));

        /// The registers of a kind of value, and how a vector of it is read and written. A `flag` is a `mask` as it is stored.
        macro_rules! kind {
            (real) => { reals };
            (int) => { ints };
            ($mask_or_flag:ident) => { masks };
            (int from $from:expr) => { lanes.load_ints($from) };
            (mask from $from:expr) => { lanes.eq(kind!(flag from $from), one) };
            ($float:ident from $from:expr) => { Floats::<S, T>::load(simd, $from) };
            (int $value:expr => $to:expr) => { lanes.store_ints($value, $to) };
            (mask $value:expr => $to:expr) => { kind!(flag lanes.select($value, one, zero) => $to) };
            ($float:ident $value:expr => $to:expr) => { Floats::<S, T>::store($value, $to) };
        }
        while let Some(&Step { ref op, to, from, ref links }) = self.steps.get(next) {
            next += 1;
            /// Fills register `to` with a function of the vectors of the operands.
            macro_rules! each {
                (($($name:ident: $kind:ident),*) -> $result:ident = $value:expr) => {{
                    let results = kind!($result).take(to);
                    let ([$($name,)* ..], out) = (from, &mut results[..whole]);
                    $(let $name = &kind!($kind).get($name)[..whole];)*
                    for k in 0..count {
                        $(let $name = kind!($kind from &$name[k * width..][..width]);)*
                        let value = $value;
                        kind!($result value => &mut out[k * width..][..width]);
                    }
                    kind!($result).put_back(to, results);
                }};
            }
            match *op {
                _ if links.len() > 1 => {
                    let results = reals.take(to);
                    chain(simd, reals, from[0], links, &mut results[..whole], count);
                    reals.put_back(to, results);
                }
                Op::Load { input, .. } => {
                    let table = tables[input].expect("what is loaded from is in memory");
                    load(table, &ints.get(from[0])[..self.len], reals.get_mut(to));
                }

                Op::Real(bits) => each!(() -> real = lanes.real(f64::from_bits(bits))),
                Op::Add => each!((a: real, b: real) -> real = lanes.add(a, b)),
                Op::Sub => each!((a: real, b: real) -> real = lanes.sub(a, b)),
                Op::Mul => each!((a: real, b: real) -> real = lanes.mul(a, b)),
                Op::Div => each!((a: real, b: real) -> real = lanes.div(a, b)),
                Op::Copysign => each!((a: real, b: real) -> real = lanes.copysign(a, b)),
                Op::Powf => each!((a: real, b: real) -> real = lanes.powf(a, b)),
                Op::MulAdd => each!((a: real, b: real, c: real) -> real = lanes.mul_add(a, b, c)),
                Op::Neg => each!((x: real) -> real = lanes.neg(x)),
                Op::Abs => each!((x: real) -> real = lanes.abs(x)),
                Op::Sqrt => each!((x: real) -> real = lanes.sqrt(x)),
                Op::Floor => each!((x: real) -> real = lanes.floor(x)),
                Op::Ceil => each!((x: real) -> real = lanes.ceil(x)),
                Op::Trunc => each!((x: real) -> real = lanes.trunc(x)),
                Op::Round => each!((x: real) -> real = lanes.round(x)),
                Op::RoundTiesEven => each!((x: real) -> real = lanes.round_ties_even(x)),
                Op::Exp => each!((x: real) -> real = lanes.exp(x)),
                Op::ExpM1 => each!((x: real) -> real = lanes.exp_m1(x)),
                Op::Ln => each!((x: real) -> real = lanes.ln(x)),
                Op::Ln1p => each!((x: real) -> real = lanes.ln_1p(x)),
                Op::Tanh => each!((x: real) -> real = lanes.tanh(x)),
                Op::Erf => each!((x: real) -> real = lanes.erf(x)),
                Op::Sin => each!((x: real) -> real = lanes.sin(x)),
                Op::Cos => each!((x: real) -> real = lanes.cos(x)),
                Op::Library(function) => each!((a: real, b: real) -> real = lanes.library(function, a, b)),
                Op::Select => each!((is_set: mask, a: real, b: real) -> real = lanes.select(is_set, a, b)),
                Op::IntToReal { signed } => each!((x: int) -> real = lanes.int_to_real(x, signed)),
                Op::LookUp(ref table) => {
                    each!((index: int) -> real = lanes.look_up(table.len(), |i| f64::from_bits(table[i]), index))
                }
                Op::Copy(Type::Real) => each!((x: real) -> real = x),

                Op::Mask(value) => each!(() -> flag = if value { one } else { zero }),
                Op::Lt => each!((a: real, b: real) -> mask = lanes.lt(a, b)),
                Op::Le => each!((a: real, b: real) -> mask = lanes.le(a, b)),
                Op::Eq => each!((a: real, b: real) -> mask = lanes.eq(a, b)),
                Op::IsNormal => each!((x: real) -> mask = lanes.is_normal(x)),
                Op::And => each!((a: flag, b: flag) -> flag = lanes.mul(a, b)),
                Op::Or => each!((a: flag, b: flag) -> flag = lanes.mul_add(a, lanes.sub(one, b), b)),
                Op::Xor => each!((a: flag, b: flag) -> flag = lanes.abs(lanes.sub(a, b))),
                Op::Not => each!((x: flag) -> flag = lanes.sub(one, x)),
                Op::IntLt { signed } => each!((a: int, b: int) -> mask = lanes.int_lt(a, b, signed)),
                Op::IntEq => each!((a: int, b: int) -> mask = lanes.int_eq(a, b)),
                Op::Copy(Type::Mask) => each!((x: flag) -> flag = x),

                Op::Int(value) => each!(() -> int = lanes.int(value)),
                Op::IntAdd => each!((a: int, b: int) -> int = lanes.int_add(a, b)),
                Op::IntSub => each!((a: int, b: int) -> int = lanes.int_sub(a, b)),
                Op::IntMul => each!((a: int, b: int) -> int = lanes.int_mul(a, b)),
                Op::IntAnd => each!((a: int, b: int) -> int = lanes.int_and(a, b)),
                Op::IntOr => each!((a: int, b: int) -> int = lanes.int_or(a, b)),
                Op::IntXor => each!((a: int, b: int) -> int = lanes.int_xor(a, b)),
                Op::IntShl => each!((a: int, b: int) -> int = lanes.int_shl(a, b)),
                Op::IntShr { signed } => each!((a: int, b: int) -> int = lanes.int_shr(a, b, signed)),
                Op::IntWrap { bits, signed } => each!((x: int) -> int = lanes.int_wrap(x, bits, signed)),
                Op::IntLibrary(function) => {
                    each!((a: int, b: int) -> int = lanes.int_library(function, a, b))
                }
                Op::IntSelect => {
                    each!((is_set: mask, a: int, b: int) -> int = lanes.int_select(is_set, a, b))
                }
                Op::RealToInt { signed } => each!((x: real) -> int = lanes.real_to_int(x, signed)),
                Op::IntLookUp(ref table) => {
                    each!((index: int) -> int = lanes.int_look_up(table.len(), |i| table[i], index))
                }
                Op::Copy(Type::Int) => each!((x: int) -> int = x),

                Op::StayInLoop => {
                    let (flags, mut running) = (&masks.get(from[0])[..whole], zero);
                    for k in 0..count {
                        running = lanes.add(running, kind!(flag from &flags[k * width..][..width]));
                    }
                    next = if lanes.stay_in_loop(lanes.lt(zero, running)) { next } else { to };
                }
                Op::CloseLoop => next = to,
                Op::Read(_) | Op::ReadInt(_) | Op::Write(_) | Op::Store(_) | Op::OpenLoop => {
                    unreachable!("it is no step")
                }
                Op::Guard | Op::Detach | Op::WithSlope => {
                    unreachable!("an executable function has only arithmetic")
                }
                Op::Fetch(_) | Op::Deposit(_) | Op::Size { .. } | Op::Coordinate(_) => {
                    unreachable!("fields have been lowered")
                }
            }
        }
    }
}

/// Applies `links` to the register `first`, a few vectors at a time, which stay in the processor's own registers.
#[inline(always)]
fn chain<S: Simd, T: Compute>(
    simd: S,
    reals: &Registers<'_, T>,
    first: usize,
    links: &[(Link, usize)],
    to: &mut [T],
    count: usize,
) {
    const VECTORS: usize = 8;
    let width = Vector::<S, T>::LANES;
    for (block, to) in to.chunks_exact_mut(VECTORS * width).take(count.div_ceil(VECTORS)).enumerate() {
        let part = |register| &reals.get(register)[block * VECTORS * width..][..VECTORS * width];
        let mut values = [Floats::<S, T>::splat(simd, T::ZERO); VECTORS];
        macro_rules! apply {
            ($from:expr, |$value:pat_param, $other:ident| $result:expr) => {{
                let from = $from;
                for k in 0..VECTORS {
                    let ($value, $other) =
                        (values[k], Floats::<S, T>::load(simd, &from[k * width..][..width]));
                    values[k] = $result;
                }
            }};
        }
        apply!(part(first), |_, other| other);
        for &(link, register) in links {
            match link {
                Link::Add => apply!(part(register), |value, other| value + other),
                Link::Sub => apply!(part(register), |value, other| value - other),
                Link::SubFrom => apply!(part(register), |value, other| other - value),
                Link::Mul => apply!(part(register), |value, other| value * other),
            }
        }
        for k in 0..VECTORS {
            values[k].store(&mut to[k * width..][..width]);
        }
    }
}

#[inline(never)]
fn load<T: Compute>(table: View<'_>, places: &[i64], to: &mut [T]) {
    with_native!(table.dtype, U => {
        let stored: &[U] = cast_slice(table.memory);
        to.iter_mut().zip(places).for_each(|(to, &place)| *to = T::load(stored[place as usize]));
    });
}
