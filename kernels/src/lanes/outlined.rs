//! A back end whose operations are calls.
//!
//! An unoptimised build inlines what it is told to, but simplifies nothing and gives every temporary a place of its
//! own on the stack. With calls, each operation is compiled once for a whole crate, and a body stays small.

use super::{IntFunction, Lanes, RealFunction};

/// `L`, with no operation inlined.
#[derive(Clone, Copy)]
pub(crate) struct Outlined<L>(pub L);

/// Runs `work` in a frame of its own.
#[inline(never)]
pub(super) fn apart<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// `$body`, which is a function of its own if the back end `L` is [`Outlined`].
macro_rules! operation {
    ($body:expr) => {
        if const { L::IS_OUTLINED } { $crate::lanes::outlined::apart(|| $body) } else { $body }
    };
}
pub(super) use operation;

/// Methods that call the same method of `L`. Those in one pair of brackets have one signature.
macro_rules! delegate {
    ($([$($name:ident)*] $parameters:tt -> $output:ty;)*) => {
        $($(delegate!($name $parameters -> $output);)*)*
    };
    ($name:ident($($parameter:ident: $type:ty),*) -> $output:ty) => {
        #[inline(never)]
        fn $name(self, $($parameter: $type),*) -> $output {
            self.0.$name($($parameter),*)
        }
    };
}

impl<L: Lanes> Lanes for Outlined<L> {
    type Real = L::Real;
    type Int = L::Int;
    type Mask = L::Mask;

    const IS_OUTLINED: bool = true;

    delegate! {
        [real](value: f64) -> L::Real;
        [neg abs sqrt floor ceil trunc round round_ties_even copy](x: L::Real) -> L::Real;
        [exp exp_m1 ln ln_1p tanh erf sin cos](x: L::Real) -> L::Real;
        [add sub mul div copysign powf](a: L::Real, b: L::Real) -> L::Real;
        [mul_add](a: L::Real, b: L::Real, c: L::Real) -> L::Real;
        [library](function: RealFunction, a: L::Real, b: L::Real) -> L::Real;
        [lt le eq](a: L::Real, b: L::Real) -> L::Mask;
        [is_normal](x: L::Real) -> L::Mask;
        [select](mask: L::Mask, a: L::Real, b: L::Real) -> L::Real;
        [look_up](len: usize, entry: impl Fn(usize) -> f64, index: L::Int) -> L::Real;
        [store](variable: &mut L::Real, x: L::Real) -> ();

        [mask](value: bool) -> L::Mask;
        [not mask_copy](mask: L::Mask) -> L::Mask;
        [and or xor](a: L::Mask, b: L::Mask) -> L::Mask;
        [mask_store](variable: &mut L::Mask, mask: L::Mask) -> ();

        [int](value: i64) -> L::Int;
        [int_copy](x: L::Int) -> L::Int;
        [int_add int_sub int_mul int_and int_or int_xor int_shl](a: L::Int, b: L::Int) -> L::Int;
        [int_shr](a: L::Int, b: L::Int, signed: bool) -> L::Int;
        [int_wrap](x: L::Int, bits: u32, signed: bool) -> L::Int;
        [int_library](function: IntFunction, a: L::Int, b: L::Int) -> L::Int;
        [int_lt](a: L::Int, b: L::Int, signed: bool) -> L::Mask;
        [int_eq](a: L::Int, b: L::Int) -> L::Mask;
        [int_select](mask: L::Mask, a: L::Int, b: L::Int) -> L::Int;
        [int_to_real](x: L::Int, signed: bool) -> L::Real;
        [real_to_int](x: L::Real, signed: bool) -> L::Int;
        [int_look_up](len: usize, entry: impl Fn(usize) -> i64, index: L::Int) -> L::Int;
        [int_store](variable: &mut L::Int, x: L::Int) -> ();

        [open_loop]() -> ();
        [stay_in_loop](running: L::Mask) -> bool;
        [close_loop]() -> bool;
    }
}
