//! The vector unit as a back end for `#[device_fn]` bodies.

use std::marker::PhantomData;
use std::ops::{Add, AddAssign, Div, Mul};

use super::machine::isa::autovectorize;
use super::machine::simd::{Flags, MAX_LANES, Numbers, Reals, Simd};
use super::math::{self, double};
use super::native::{Native, Working};
use crate::lanes::{IntFunction, Lanes, RealFunction};

/// A float that bodies compute in, with what differs between `f32` and `f64` vectors.
///
/// Integer lanes are 64 bits wide, so they take two vectors beside `f32`. Beside `f64` the second is idle.
pub trait Compute:
    Working + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self> + AddAssign
{
    type Vector<S: Simd>: Reals<S, Element = Self>;

    fn widen<S: Simd>(x: Floats<S, Self>) -> [S::F64s; 2];
    fn narrow<S: Simd>(x: [S::F64s; 2]) -> Floats<S, Self>;
    fn widen_mask<S: Simd>(mask: Mask<S, Self>) -> [S::Mask64s; 2];
    fn narrow_mask<S: Simd>(mask: [S::Mask64s; 2]) -> Mask<S, Self>;
    fn library<S: Simd>(
        simd: S,
        function: RealFunction,
        a: Floats<S, Self>,
        b: Floats<S, Self>,
    ) -> Floats<S, Self>;
    fn powf<S: Simd>(simd: S, a: Floats<S, Self>, b: Floats<S, Self>) -> Floats<S, Self>;

    fn exp<S: Simd>(simd: S, x: Floats<S, Self>) -> Floats<S, Self>;
    fn exp_m1<S: Simd>(simd: S, x: Floats<S, Self>) -> Floats<S, Self>;
    fn ln<S: Simd>(simd: S, x: Floats<S, Self>) -> Floats<S, Self>;
    fn ln_1p<S: Simd>(simd: S, x: Floats<S, Self>) -> Floats<S, Self>;
    fn tanh<S: Simd>(simd: S, x: Floats<S, Self>) -> Floats<S, Self>;
    fn erf<S: Simd>(simd: S, x: Floats<S, Self>) -> Floats<S, Self>;
    fn sin<S: Simd>(simd: S, x: Floats<S, Self>) -> Floats<S, Self>;
    fn cos<S: Simd>(simd: S, x: Floats<S, Self>) -> Floats<S, Self>;
}

pub(super) type Floats<S, T> = <T as Compute>::Vector<S>;
pub(super) type Mask<S, T> = <Floats<S, T> as Numbers<S>>::Mask;

/// Replaces each of `a` by `function` of it and its neighbour in `b`.
#[inline(never)]
fn each_lane<T: Copy>(a: &mut [T], b: &[T], function: fn(T, T) -> T) {
    for (a, &b) in a.iter_mut().zip(b) {
        *a = function(*a, b);
    }
}

#[inline(always)]
fn per_lane<S: Simd, V: Numbers<S>>(
    simd: S,
    a: V,
    b: V,
    function: fn(V::Element, V::Element) -> V::Element,
) -> V {
    let lanes = &mut a.to_array()[..V::LEN];
    each_lane(lanes, &b.to_array(), function);
    V::load(simd, lanes)
}

macro_rules! functions {
    ($vector:ident, |$simd:ident, $x:ident| $($name:ident: $value:expr),*) => {$(
        #[inline(always)]
        fn $name<S: Simd>($simd: S, $x: S::$vector) -> S::$vector {
            $value
        }
    )*};
}

/// `value` where `x` is at most `limit` in size, and NaN elsewhere.
#[inline(always)]
fn up_to<S: Simd, V: Reals<S, Element: Working>>(simd: S, limit: V::Element, x: V, value: V) -> V {
    x.abs().is_at_most(V::splat(simd, limit)).select(value, V::splat(simd, Native::from_f64(f64::NAN)))
}

/// A vector form gives NaN for the arguments that it leaves to the standard library.
#[inline(always)]
fn or_exact<S: Simd, V: Reals<S>>(
    simd: S,
    fast: V,
    [a, b]: [V; 2],
    exact: fn(V::Element, V::Element) -> V::Element,
) -> V {
    if fast.is_nan().any() { fast.is_nan().select(per_lane(simd, a, b, exact), fast) } else { fast }
}

/// `fast`, unless the angle `x` is larger than `limit`.
#[inline(always)]
fn periodic<S: Simd, V: Reals<S>>(
    simd: S,
    x: V,
    limit: V::Element,
    fast: V,
    exact: fn(V::Element, V::Element) -> V::Element,
) -> V {
    let is_large = V::splat(simd, limit).is_below(x.abs());
    if is_large.any() { is_large.select(per_lane(simd, x, x, exact), fast) } else { fast }
}

/// It is long, so each loop calls this one copy.
#[inline(never)]
fn power<S: Simd>(simd: S, a: S::F32s, b: S::F32s) -> S::F32s {
    let mut power = a;
    simd.enable(
        #[inline(always)]
        || {
            let ([a0, a1], [b0, b1]) = (S::widen(a), S::widen(b));
            let fast = S::narrow([double::narrow_power(simd, a0, b0), double::narrow_power(simd, a1, b1)]);
            power = or_exact(simd, fast, [a, b], f32::powf);
        },
    );
    power
}

/// The same in `f64`.
#[inline(never)]
fn wide_power<S: Simd>(simd: S, a: S::F64s, b: S::F64s) -> S::F64s {
    let mut power = a;
    simd.enable(
        #[inline(always)]
        || power = or_exact(simd, double::power(simd, a, b), [a, b], f64::powf),
    );
    power
}

impl Compute for f32 {
    type Vector<S: Simd> = S::F32s;

    #[inline(always)]
    fn widen<S: Simd>(x: S::F32s) -> [S::F64s; 2] {
        S::widen(x)
    }
    #[inline(always)]
    fn narrow<S: Simd>(x: [S::F64s; 2]) -> S::F32s {
        S::narrow(x)
    }
    #[inline(always)]
    fn widen_mask<S: Simd>(mask: S::Mask32s) -> [S::Mask64s; 2] {
        S::widen_mask(mask)
    }
    #[inline(always)]
    fn narrow_mask<S: Simd>(mask: [S::Mask64s; 2]) -> S::Mask32s {
        S::narrow_mask(mask)
    }
    #[inline(always)]
    fn library<S: Simd>(simd: S, function: RealFunction, a: S::F32s, b: S::F32s) -> S::F32s {
        let fast = match function {
            RealFunction::Log2 => return math::log2(simd, a),
            RealFunction::Asin => return math::asin(simd, a),
            RealFunction::Acos => return math::acos(simd, a),
            RealFunction::Atan => return math::atan2(simd, a, S::F32s::splat(simd, 1.0)),
            RealFunction::Atan2 => math::atan2(simd, a, b),
            RealFunction::Hypot => math::hypot::<S>(a, b),
            RealFunction::Rem => math::rem(simd, a, b),
            RealFunction::Tan => up_to(simd, math::MAX_ANGLE, a, math::tan(simd, a)),
            RealFunction::Sinh => up_to(simd, math::MAX_HYPERBOLIC, a, math::sinh(simd, a)),
            RealFunction::Cosh => up_to(simd, math::MAX_HYPERBOLIC, a, math::cosh(simd, a)),
            _ => return per_lane(simd, a, b, function.single()),
        };
        or_exact(simd, fast, [a, b], function.single())
    }
    #[inline(always)]
    fn powf<S: Simd>(simd: S, a: S::F32s, b: S::F32s) -> S::F32s {
        power(simd, a, b)
    }

    functions! { F32s, |simd, x|
        exp: math::exp(simd, x),
        exp_m1: math::exp_m1(simd, x),
        ln: math::ln(simd, x),
        ln_1p: math::ln_1p(simd, x),
        tanh: math::tanh(simd, x),
        erf: math::erf(simd, x),
        sin: periodic(simd, x, math::MAX_ANGLE, math::sin_in_quadrant(simd, x, 0), |x, _| x.sin()),
        cos: periodic(simd, x, math::MAX_ANGLE, math::sin_in_quadrant(simd, x, 1), |x, _| x.cos())
    }
}

impl Compute for f64 {
    type Vector<S: Simd> = S::F64s;

    #[inline(always)]
    fn widen<S: Simd>(x: S::F64s) -> [S::F64s; 2] {
        [x; 2]
    }
    #[inline(always)]
    fn narrow<S: Simd>([x, _]: [S::F64s; 2]) -> S::F64s {
        x
    }
    #[inline(always)]
    fn widen_mask<S: Simd>(mask: S::Mask64s) -> [S::Mask64s; 2] {
        [mask; 2]
    }
    #[inline(always)]
    fn narrow_mask<S: Simd>([mask, _]: [S::Mask64s; 2]) -> S::Mask64s {
        mask
    }
    #[inline(always)]
    fn library<S: Simd>(simd: S, function: RealFunction, a: S::F64s, b: S::F64s) -> S::F64s {
        let fast = match function {
            RealFunction::Log2 => return double::log2(simd, a),
            RealFunction::Asin => return double::asin(simd, a),
            RealFunction::Acos => return double::acos(simd, a),
            RealFunction::Atan => return double::atan2(simd, a, S::F64s::splat(simd, 1.0)),
            RealFunction::Atan2 => double::atan2(simd, a, b),
            RealFunction::Rem => double::rem(simd, a, b),
            RealFunction::Tan => up_to(simd, double::MAX_ANGLE, a, double::tan(simd, a)),
            RealFunction::Sinh => up_to(simd, double::MAX_HYPERBOLIC, a, double::sinh(simd, a)),
            RealFunction::Cosh => up_to(simd, double::MAX_HYPERBOLIC, a, double::cosh(simd, a)),
            _ => return per_lane(simd, a, b, function.double()),
        };
        or_exact(simd, fast, [a, b], function.double())
    }
    #[inline(always)]
    fn powf<S: Simd>(simd: S, a: S::F64s, b: S::F64s) -> S::F64s {
        wide_power(simd, a, b)
    }

    functions! { F64s, |simd, x|
        exp: double::exp(simd, x),
        exp_m1: double::exp_m1(simd, x),
        ln: double::ln(simd, x),
        ln_1p: double::ln_1p(simd, x),
        tanh: double::tanh(simd, x),
        erf: double::erf(simd, x),
        sin: periodic(simd, x, double::MAX_ANGLE, double::sin_in_quadrant(simd, x, 0), |x, _| x.sin()),
        cos: periodic(simd, x, double::MAX_ANGLE, double::sin_in_quadrant(simd, x, 1), |x, _| x.cos())
    }
}

/// Whether all `values` are finite, as the gradient of hasty lanes must be. It may deny it for values near the largest.
pub(super) fn are_finite<T: Compute>(values: &[T]) -> bool {
    let (groups, rest) = values.as_chunks::<{ 4 * MAX_LANES }>();
    let mut found = false;
    autovectorize(
        #[inline(always)]
        || {
            // A sum keeps what is not finite, at one instruction for each vector.
            let mut sums = [T::ZERO; 4 * MAX_LANES];
            for group in groups {
                sums.iter_mut().zip(group).for_each(|(sum, &value)| *sum += value);
            }
            let has_others =
                |values: &[T]| values.iter().fold(false, |found, &x| found | (x * T::ZERO).is_nan());
            found = has_others(&sums) | has_others(rest);
        },
    );
    !found
}

/// The widest vectors of `T` that the instruction set `S` has.
#[derive(Clone, Copy)]
pub(super) struct Vector<S, T>(pub S, PhantomData<T>);

impl<S: Simd, T: Compute> Vector<S, T> {
    pub(super) const LANES: usize = Floats::<S, T>::LEN;
    /// The vectors that the integer lanes take.
    const PARTS: usize = Self::LANES / S::I64s::LEN;

    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        Self(simd, PhantomData)
    }

    /// 0, 1, 2 and so on.
    #[inline(always)]
    pub(super) fn lane_numbers(self) -> Floats<S, T> {
        let numbers: [T; MAX_LANES] = std::array::from_fn(|lane| T::from_i64(lane as i64));
        Numbers::load(self.0, &numbers[..Self::LANES])
    }

    #[inline(always)]
    pub(super) fn load_ints(self, from: &[i64]) -> [S::I64s; 2] {
        let high = &from[(Self::PARTS - 1) * S::I64s::LEN..];
        [S::I64s::load(self.0, &from[..S::I64s::LEN]), S::I64s::load(self.0, &high[..S::I64s::LEN])]
    }

    #[inline(always)]
    pub(super) fn store_ints(self, ints: [S::I64s; 2], to: &mut [i64]) {
        for part in 0..Self::PARTS {
            ints[part].store(&mut to[part * S::I64s::LEN..][..S::I64s::LEN]);
        }
    }

    /// `each` of every lane's index.
    #[inline(always)]
    fn gather<U: Copy>(self, index: [S::I64s; 2], each: impl Fn(i64) -> U) -> Gathered<U> {
        let first = index[0].to_array()[0];
        // A loop counter is the same in all lanes, and then one look-up serves them all.
        if self.int_eq(index, self.int(first)).all() {
            return Gathered::Same(each(first));
        }
        let mut indices = [first; MAX_LANES];
        self.store_ints(index, &mut indices);
        Gathered::Each(indices.map(each))
    }
}

enum Gathered<U> {
    Same(U),
    Each([U; MAX_LANES]),
}

/// Methods that are one expression.
macro_rules! define {
    ($lanes:ident; $($name:ident($($argument:ident: $type:ty),*) -> $output:ty = $value:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $output {
            let $lanes = self;
            _ = $lanes;
            $value
        }
    )*};
}

/// An expression for each of the two integer vectors, numbered `$i`.
macro_rules! both {
    (|$i:ident| $value:expr) => {
        [both!($i = 0, $value), both!($i = 1, $value)]
    };
    ($i:ident = $part:literal, $value:expr) => {{
        let $i = $part;
        $value
    }};
}

impl<S: Simd, T: Compute> Lanes for Vector<S, T> {
    type Real = Floats<S, T>;
    type Int = [S::I64s; 2];
    type Mask = Mask<S, T>;

    define! { v;
        real(value: f64) -> Self::Real = Numbers::splat(v.0, T::from_f64(value));
        add(a: Self::Real, b: Self::Real) -> Self::Real = a + b;
        sub(a: Self::Real, b: Self::Real) -> Self::Real = a - b;
        mul(a: Self::Real, b: Self::Real) -> Self::Real = a * b;
        div(a: Self::Real, b: Self::Real) -> Self::Real = a / b;
        mul_add(a: Self::Real, b: Self::Real, c: Self::Real) -> Self::Real = a.mul_add(b, c);
        copysign(a: Self::Real, b: Self::Real) -> Self::Real = a.copysign(b);
        neg(x: Self::Real) -> Self::Real = -x;
        abs(x: Self::Real) -> Self::Real = x.abs();
        sqrt(x: Self::Real) -> Self::Real = x.sqrt();
        floor(x: Self::Real) -> Self::Real = x.floor();
        ceil(x: Self::Real) -> Self::Real = x.ceil();
        trunc(x: Self::Real) -> Self::Real = x.trunc();
        round(x: Self::Real) -> Self::Real = x.round();
        round_ties_even(x: Self::Real) -> Self::Real = x.round_ties_even();
        exp(x: Self::Real) -> Self::Real = T::exp(v.0, x);
        exp_m1(x: Self::Real) -> Self::Real = T::exp_m1(v.0, x);
        ln(x: Self::Real) -> Self::Real = T::ln(v.0, x);
        ln_1p(x: Self::Real) -> Self::Real = T::ln_1p(v.0, x);
        tanh(x: Self::Real) -> Self::Real = T::tanh(v.0, x);
        erf(x: Self::Real) -> Self::Real = T::erf(v.0, x);
        sin(x: Self::Real) -> Self::Real = T::sin(v.0, x);
        cos(x: Self::Real) -> Self::Real = T::cos(v.0, x);
        library(function: RealFunction, a: Self::Real, b: Self::Real) -> Self::Real = T::library(v.0, function, a, b);
        lt(a: Self::Real, b: Self::Real) -> Self::Mask = a.is_below(b);
        le(a: Self::Real, b: Self::Real) -> Self::Mask = a.is_at_most(b);
        eq(a: Self::Real, b: Self::Real) -> Self::Mask = a.equals(b);
        is_normal(x: Self::Real) -> Self::Mask = x.is_normal();
        select(mask: Self::Mask, a: Self::Real, b: Self::Real) -> Self::Real = mask.select(a, b);

        mask(value: bool) -> Self::Mask = Flags::splat(v.0, value);
        and(a: Self::Mask, b: Self::Mask) -> Self::Mask = a & b;
        or(a: Self::Mask, b: Self::Mask) -> Self::Mask = a | b;
        xor(a: Self::Mask, b: Self::Mask) -> Self::Mask = a ^ b;
        not(mask: Self::Mask) -> Self::Mask = !mask;
        stay_in_loop(running: Self::Mask) -> bool = running.any();

        int(value: i64) -> Self::Int = [S::I64s::splat(v.0, value); 2];
        int_add(a: Self::Int, b: Self::Int) -> Self::Int = both!(|i| a[i] + b[i]);
        int_sub(a: Self::Int, b: Self::Int) -> Self::Int = both!(|i| a[i] - b[i]);
        int_mul(a: Self::Int, b: Self::Int) -> Self::Int = both!(|i| a[i] * b[i]);
        int_and(a: Self::Int, b: Self::Int) -> Self::Int = both!(|i| a[i] & b[i]);
        int_or(a: Self::Int, b: Self::Int) -> Self::Int = both!(|i| a[i] | b[i]);
        int_xor(a: Self::Int, b: Self::Int) -> Self::Int = both!(|i| a[i] ^ b[i]);
        int_shl(a: Self::Int, b: Self::Int) -> Self::Int = both!(|i| S::shift_left(a[i], b[i]));
        int_shr(a: Self::Int, b: Self::Int, signed: bool) -> Self::Int = both!(|i| S::shift_right(a[i], b[i], signed));
        int_wrap(x: Self::Int, bits: u32, signed: bool) -> Self::Int =
            both!(|i| if signed { (x[i] << (64 - bits)) >> (64 - bits) } else { x[i] & v.int((1 << bits) - 1)[i] });
        int_eq(a: Self::Int, b: Self::Int) -> Self::Mask = T::narrow_mask::<S>(both!(|i| a[i].equals(b[i])));
        int_lt(a: Self::Int, b: Self::Int, signed: bool) -> Self::Mask =
            T::narrow_mask::<S>(both!(|i| S::is_less(a[i], b[i], signed)));
        int_select(mask: Self::Mask, a: Self::Int, b: Self::Int) -> Self::Int =
            both!(|i| T::widen_mask::<S>(mask)[i].select(a[i], b[i]));
        int_to_real(x: Self::Int, signed: bool) -> Self::Real = T::narrow::<S>(both!(|i| S::i64s_to_f64s(x[i], signed)));
        real_to_int(x: Self::Real, signed: bool) -> Self::Int = both!(|i| S::f64s_to_i64s(T::widen::<S>(x)[i], signed));
    }

    #[inline(always)]
    fn powf(self, a: Self::Real, b: Self::Real) -> Self::Real {
        // Squares, cubes and their slopes are most of all powers, and two products are within a unit in the last place.
        let (is_cube, is_square) = (self.eq(b, self.real(3.0)), self.eq(b, self.real(2.0)));
        let is_simple = is_cube | is_square | self.eq(b, self.real(1.0));
        let simple = is_cube.select(a * a * a, is_square.select(a * a, a));
        if is_simple.all() {
            return simple;
        }
        // The root of -0 and of -∞ is not their power.
        let (is_root, is_inverse) = (self.eq(b.abs(), self.real(0.5)), b.is_below(self.real(0.0)));
        let is_short = (is_root & self.real(0.0).is_below(a)) | self.eq(b, self.real(-1.0));
        let mut power = if is_short.all() { a } else { is_simple.select(simple, T::powf(self.0, a, b)) };
        if is_short.any() {
            let base = if is_root.any() { is_root.select(a.sqrt(), a) } else { a };
            let short = if is_inverse.any() { is_inverse.select(self.real(1.0) / base, base) } else { base };
            power = is_short.select(short, power);
        }
        power
    }

    #[inline(always)]
    fn int_library(self, function: IntFunction, a: Self::Int, b: Self::Int) -> Self::Int {
        // No processor divides vectors of integers.
        if let IntFunction::Div { signed: true } | IntFunction::Rem { signed: true } = function
            && let [Some(low), Some(high)] = both!(|i| double::quotient(self.0, a[i], b[i]))
        {
            let is_quotient = matches!(function, IntFunction::Div { .. });
            return if is_quotient { [low, high] } else { self.int_sub(a, self.int_mul([low, high], b)) };
        }
        let (mut left, mut right) = ([0; MAX_LANES], [0; MAX_LANES]);
        self.store_ints(a, &mut left);
        self.store_ints(b, &mut right);
        for lane in 0..Self::LANES {
            left[lane] = function.of(left[lane], right[lane]);
        }
        self.load_ints(&left)
    }

    #[inline(always)]
    fn look_up(self, len: usize, entry: impl Fn(usize) -> f64, index: Self::Int) -> Self::Real {
        match self.gather(index, |i| T::from_f64(if (i as usize) < len { entry(i as usize) } else { 0.0 })) {
            Gathered::Same(value) => Numbers::splat(self.0, value),
            Gathered::Each(values) => Numbers::load(self.0, &values[..Self::LANES]),
        }
    }

    #[inline(always)]
    fn int_look_up(self, len: usize, entry: impl Fn(usize) -> i64, index: Self::Int) -> Self::Int {
        match self.gather(index, |i| if (i as usize) < len { entry(i as usize) } else { 0 }) {
            Gathered::Same(value) => self.int(value),
            Gathered::Each(values) => self.load_ints(&values),
        }
    }
}
