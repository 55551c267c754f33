//! The numbers that a `#[device_fn]` body computes with.
//!
//! The macro rewrites a body so that `f32`, integers and `bool` become [`Real`], [`Int`] and [`Bool`],
//! and branches become masks in a [`Flow`]. All of them are generic over [`Lanes`]: a vector unit runs
//! the body on many elements at once, and a tracer writes it down. A `Real` also carries
//! derivatives, so the same text gives the gradient.
//!
//! Everything here is `#[inline(always)]` and avoids passing vectors through closures, because vector
//! instructions are only available inside the one function that enables them.

mod boolean;
mod constant;
mod flow;
mod indexed;
mod int;
mod library;
mod math;
mod real;
mod sequence;
mod slope;
mod value;

pub use boolean::Bool;
pub use constant::{Constant, Table};
pub use flow::{Branch, Counter, Flow, Loop};
pub use indexed::Indexed;
pub use int::{Int, Whole};
pub use library::{IntFunction, RealFunction};
pub use real::{Plain, Real};
pub use sequence::{Range, Sequence};
pub use value::{Cast, Compare, Value};

const ONLY_TRACED: &str = "a body with a field is only traced";

/// Runs `work` in a frame of its own.
#[inline(never)]
pub(crate) fn apart<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// `$body`, which is a function of its own if the back end `L` is a tracer.
///
/// A body is traced once, so its speed is not worth the time that inlining adds to every build. An unoptimised build
/// would also give every temporary that it inlines room of its own on the stack.
macro_rules! operation {
    ($body:expr) => {
        if const { L::IS_TRACER } { $crate::lanes::apart(|| $body) } else { $body }
    };
}
pub(crate) use operation;

/// The primitive operations on a group of elements.
///
/// Integers of every width are held as 64 bits, extended as their type demands.
#[allow(missing_docs, reason = "a method without docs is the `f32`, `i64` or `bool` operation of its name")]
pub trait Lanes: Copy {
    /// One float in each lane.
    type Real: Copy;
    /// One integer in each lane.
    type Int: Copy;
    /// One `bool` in each lane.
    type Mask: Copy;

    /// Whether it writes operations down instead of computing them.
    const IS_TRACER: bool = false;
    /// Whether derivatives skip the guards that keep a zero from becoming NaN, which are most of their cost.
    /// A gradient that is finite is right all the same, and any other must be computed again from the trace.
    const IS_HASTY: bool = !Self::IS_TRACER;

    fn real(self, value: f64) -> Self::Real;
    fn add(self, a: Self::Real, b: Self::Real) -> Self::Real;
    fn sub(self, a: Self::Real, b: Self::Real) -> Self::Real;
    fn mul(self, a: Self::Real, b: Self::Real) -> Self::Real;
    fn div(self, a: Self::Real, b: Self::Real) -> Self::Real;
    fn mul_add(self, a: Self::Real, b: Self::Real, c: Self::Real) -> Self::Real;
    fn copysign(self, a: Self::Real, b: Self::Real) -> Self::Real;
    fn powf(self, a: Self::Real, b: Self::Real) -> Self::Real;
    fn neg(self, x: Self::Real) -> Self::Real;
    fn abs(self, x: Self::Real) -> Self::Real;
    fn sqrt(self, x: Self::Real) -> Self::Real;
    fn floor(self, x: Self::Real) -> Self::Real;
    fn ceil(self, x: Self::Real) -> Self::Real;
    fn trunc(self, x: Self::Real) -> Self::Real;
    fn round(self, x: Self::Real) -> Self::Real;
    fn round_ties_even(self, x: Self::Real) -> Self::Real;
    fn exp(self, x: Self::Real) -> Self::Real;
    fn exp_m1(self, x: Self::Real) -> Self::Real;
    fn ln(self, x: Self::Real) -> Self::Real;
    fn ln_1p(self, x: Self::Real) -> Self::Real;
    fn tanh(self, x: Self::Real) -> Self::Real;
    fn erf(self, x: Self::Real) -> Self::Real;
    fn sin(self, x: Self::Real) -> Self::Real;
    fn cos(self, x: Self::Real) -> Self::Real;
    /// Calls `function` on each lane.
    fn library(self, function: RealFunction, a: Self::Real, b: Self::Real) -> Self::Real;
    fn lt(self, a: Self::Real, b: Self::Real) -> Self::Mask;
    fn le(self, a: Self::Real, b: Self::Real) -> Self::Mask;
    fn eq(self, a: Self::Real, b: Self::Real) -> Self::Mask;
    fn is_normal(self, x: Self::Real) -> Self::Mask;
    fn select(self, mask: Self::Mask, a: Self::Real, b: Self::Real) -> Self::Real;

    fn mask(self, value: bool) -> Self::Mask;
    fn and(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn or(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn xor(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn not(self, mask: Self::Mask) -> Self::Mask;

    fn int(self, value: i64) -> Self::Int;
    fn int_add(self, a: Self::Int, b: Self::Int) -> Self::Int;
    fn int_sub(self, a: Self::Int, b: Self::Int) -> Self::Int;
    fn int_mul(self, a: Self::Int, b: Self::Int) -> Self::Int;
    fn int_and(self, a: Self::Int, b: Self::Int) -> Self::Int;
    fn int_or(self, a: Self::Int, b: Self::Int) -> Self::Int;
    fn int_xor(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// Shifts left by less than 64.
    fn int_shl(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// Shifts right by less than 64.
    fn int_shr(self, a: Self::Int, b: Self::Int, signed: bool) -> Self::Int;
    /// Keeps the low `bits`, and extends them to 64.
    fn int_wrap(self, x: Self::Int, bits: u32, signed: bool) -> Self::Int;
    /// Calls `function` on each lane.
    fn int_library(self, function: IntFunction, a: Self::Int, b: Self::Int) -> Self::Int;
    fn int_lt(self, a: Self::Int, b: Self::Int, signed: bool) -> Self::Mask;
    fn int_eq(self, a: Self::Int, b: Self::Int) -> Self::Mask;
    fn int_select(self, mask: Self::Mask, a: Self::Int, b: Self::Int) -> Self::Int;
    fn int_to_real(self, x: Self::Int, signed: bool) -> Self::Real;
    /// `x as i64` or `x as u64`.
    fn real_to_int(self, x: Self::Real, signed: bool) -> Self::Int;

    /// Entry number `index` of a table of `len` floats, or 0 past its end.
    fn look_up(self, len: usize, entry: impl Fn(usize) -> f64, index: Self::Int) -> Self::Real;
    /// Entry number `index` of a table of `len` integers, or 0 past its end.
    fn int_look_up(self, len: usize, entry: impl Fn(usize) -> i64, index: Self::Int) -> Self::Int;

    /// Ends the innermost loop if no lane of `running` is set. Returns whether to walk on through its body.
    fn stay_in_loop(self, running: Self::Mask) -> bool;

    // A body that indexes a parameter is never compiled for a vector unit. Its axes count back from the last, which is 0.

    /// The element of parameter `input` at `index`, for the lanes that are `active`.
    fn fetch(self, _input: usize, _active: Self::Mask, _index: &[Self::Int]) -> Self::Real {
        unreachable!("{ONLY_TRACED}")
    }
    /// The size of an axis of parameter `input`.
    fn size(self, _input: usize, _axis: usize) -> Self::Int {
        unreachable!("{ONLY_TRACED}")
    }
    /// The result's index along an axis.
    fn coordinate(self, _axis: usize) -> Self::Int {
        unreachable!("{ONLY_TRACED}")
    }

    // A trace is differentiated again, so a tracer must be told where a derivative is not that of the arithmetic.
    // To a vector unit, each of these is just `x`.

    /// `x`, which is 0 or not finite where `is_zero`, and counts as 0 there. Its finite derivatives stay.
    #[inline(always)]
    fn guard(self, _is_zero: Self::Mask, x: Self::Real) -> Self::Real {
        x
    }
    /// `x`, with no derivatives.
    #[inline(always)]
    fn detach(self, x: Self::Real) -> Self::Real {
        x
    }
    /// `x`, which also changes with `argument` at this `slope`.
    #[inline(always)]
    fn with_slope(self, _argument: Self::Real, _slope: Self::Real, x: Self::Real) -> Self::Real {
        x
    }

    // A tracer walks a loop's body once, so it must be told which values change and where loops are.
    // A vector unit has Rust's own variables and loops, and needs only the defaults.

    /// A copy that later assignments to `x` do not reach.
    #[inline(always)]
    fn copy(self, x: Self::Real) -> Self::Real {
        x
    }
    #[inline(always)]
    fn int_copy(self, x: Self::Int) -> Self::Int {
        x
    }
    #[inline(always)]
    fn mask_copy(self, mask: Self::Mask) -> Self::Mask {
        mask
    }
    /// Changes a variable that `copy` made.
    #[inline(always)]
    fn store(self, variable: &mut Self::Real, x: Self::Real) {
        *variable = x;
    }
    #[inline(always)]
    fn int_store(self, variable: &mut Self::Int, x: Self::Int) {
        *variable = x;
    }
    #[inline(always)]
    fn mask_store(self, variable: &mut Self::Mask, mask: Self::Mask) {
        *variable = mask;
    }
    #[inline(always)]
    fn open_loop(self) {}
    /// Marks the end of the innermost loop's body. Returns whether to walk it again.
    #[inline(always)]
    fn close_loop(self) -> bool {
        true
    }
}
