//! The math methods of `f32`, each with its derivative.
#![allow(missing_docs, reason = "a method without docs is the `f32` method of its name")]

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LOG2_E, LOG10_E, PI};
use std::ops::Rem;

use super::real::differentiate;
use super::slope::Ratio;
use super::{Bool, Cast, Compare, Int, Lanes, Plain, Real, RealFunction, operation};

/// Methods of one argument, as `name(x) = y, slope;`. Without `= y` the back end has the method itself.
macro_rules! unary {
    ($($name:ident($x:ident) $(= $value:expr)?, |$y:pat_param| $slope:expr;)*) => {$(
        #[inline(always)]
        pub fn $name(self) -> Self {
            operation!({
                let $x = self.plain();
                let y = unary!(@value $name $x $($value)?);
                differentiate!(y, self => {
                    let $y = y;
                    $slope
                })
            })
        }
    )*};
    (@value $name:ident $x:ident) => { Plain::new($x.lanes(), $x.lanes().$name($x.raw())) };
    (@value $name:ident $x:ident $value:expr) => { $value };
}

/// Methods that are constant between their steps.
macro_rules! stepwise {
    ($($name:ident),*) => {$(
        #[inline(always)]
        pub fn $name(self) -> Self {
            Self::new(self.lanes(), self.lanes().$name(self.raw()))
        }
    )*};
}

impl<L: Lanes> Plain<L> {
    #[inline(always)]
    fn call(self, function: RealFunction, other: Self) -> Self {
        Self::new(self.lanes(), self.lanes().library(function, self.raw(), other.raw()))
    }

    #[inline(always)]
    fn one(self) -> Self {
        self.number(1.0)
    }

    /// `1 - self²`, without the loss of digits near 1.
    #[inline(always)]
    fn one_minus_square(self) -> Self {
        (self.one() - self) * (self.one() + self)
    }

    /// `side / (self² + other²)`, without the squares. As in PyTorch, it is 0 at the origin.
    #[inline(always)]
    fn angle_slope(self, other: Self, side: Self) -> Ratio<L> {
        let (radius, zero) = (self.hypot(other), self.number(0.0));
        let is_flat = radius.eq(zero) | radius.is_infinite();
        is_flat.select(zero, side / radius).over(is_flat.select(self.one(), radius))
    }

    /// The slope in the base of `power`, which is `self` to the `exponent`.
    #[inline(always)]
    fn power_slope(self, exponent: Self, power: Self) -> Ratio<L> {
        let lower = self.powf(exponent - self.one());
        let is_out_of_range = !lower.is_normal() & power.is_normal() & exponent.ne(self.number(0.0));
        exponent.scale(is_out_of_range.select(power, lower)).over(is_out_of_range.select(self, self.one()))
    }

    /// 1 where `condition` holds, and 0 elsewhere.
    #[inline(always)]
    fn indicator(condition: Bool<L>) -> Self {
        condition.to_real()
    }
}

impl<L: Lanes, const N: usize> Real<L, N> {
    unary! {
        abs(x), |_| Plain::indicator(x.gt(x.number(0.0))) - Plain::indicator(x.lt(x.number(0.0)));
        sqrt(x), |y| x.number(0.5) / y;
        exp(x), |y| y.fading();
        exp_m1(x), |_| x.exp().fading();
        ln(x), |_| x.one().over(x);
        ln_1p(x), |_| x.one().over(x + x.one());
        tanh(x), |y| (x.one() - y * y).fading();
        erf(x), |_| (x.number(FRAC_2_SQRT_PI) * (-x * x).exp()).fading();
        sin(x), |_| x.cos();
        cos(x), |_| -x.sin();
        recip(x) = x.one() / x, |y| (-y).over(x);
        log2(x) = x.call(RealFunction::Log2, x), |_| x.number(LOG2_E).over(x);
        log10(x) = x.call(RealFunction::Log10, x), |_| x.number(LOG10_E).over(x);
        exp2(x) = x.call(RealFunction::Exp2, x), |y| (y * x.number(LN_2)).fading();
        cbrt(x) = x.call(RealFunction::Cbrt, x), |y| (x.number(3.0) * y * y).recip();
        tan(x) = x.call(RealFunction::Tan, x), |y| x.one() + y * y;
        asin(x) = x.call(RealFunction::Asin, x), |_| x.one_minus_square().sqrt().recip();
        acos(x) = x.call(RealFunction::Acos, x), |_| -x.one_minus_square().sqrt().recip();
        atan(x) = x.call(RealFunction::Atan, x), |_| x.angle_slope(x.one(), x.one());
        sinh(x) = x.call(RealFunction::Sinh, x), |_| x.cosh();
        cosh(x) = x.call(RealFunction::Cosh, x), |_| x.sinh();
        asinh(x) = x.call(RealFunction::Asinh, x), |_| x.hypot(x.one()).recip();
        acosh(x) = x.call(RealFunction::Acosh, x), |_| ((x - x.one()).sqrt() * (x + x.one()).sqrt()).recip();
        atanh(x) = x.call(RealFunction::Atanh, x), |_| x.one_minus_square().recip();
    }

    stepwise!(floor, ceil, trunc, round, round_ties_even);

    /// The same value, through which no gradient flows.
    #[inline(always)]
    pub fn detach(self) -> Self {
        Self::new(self.lanes(), self.lanes().detach(self.raw()))
    }

    #[inline(always)]
    pub fn fract(self) -> Self {
        self - self.trunc()
    }

    #[inline(always)]
    pub fn signum(self) -> Self {
        let x = self.plain();
        x.is_nan().select(x, x.one().copysign(x)).constant()
    }

    #[inline(always)]
    pub fn copysign(self, sign: Self) -> Self {
        let y = Plain::new(self.lanes(), self.lanes().copysign(self.raw(), sign.raw()));
        differentiate!(y, self => y.signum() * self.plain().signum())
    }

    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        let y = Plain::new(self.lanes(), self.lanes().mul_add(self.raw(), factor.raw(), term.raw()));
        differentiate!(y, self => factor.plain(), factor => self.plain(), term => y.one())
    }

    /// As in PyTorch, 0⁰ has slope 0 in the base, and 0ᵇ has slope 0 in an exponent that is not negative.
    #[inline(always)]
    pub fn powf(self, exponent: Self) -> Self {
        let (a, b, zero) = (self.plain(), exponent.plain(), self.plain().number(0.0));
        let y = Plain::new(self.lanes(), self.lanes().powf(a.raw(), b.raw()));
        differentiate!(y,
            self => a.power_slope(b, y),
            exponent => (a.eq(zero) & b.ge(zero)).select(zero, y.scale(a.ln())).fading(),
        )
    }

    #[inline(always)]
    pub fn powi(self, exponent: Int<L, i32>) -> Self {
        self.powf(exponent.to_real())
    }

    /// `powi` of a literal exponent, by repeated squaring.
    #[inline(always)]
    pub fn powi_literal(self, exponent: i32) -> Self {
        let x = self.plain();
        let (mut power, mut square, mut bits) = (x.one(), x, exponent.unsigned_abs());
        while bits != 0 {
            if bits & 1 == 1 {
                power = power * square;
            }
            square = square * square;
            bits >>= 1;
        }
        let times = x.number(exponent.into());
        if exponent < 0 {
            let y = power.recip();
            differentiate!(y, self => (times * y).over(x))
        } else {
            differentiate!(power, self => times.scale(x.powi_literal(exponent - 1)))
        }
    }

    #[inline(always)]
    pub fn log(self, base: Self) -> Self {
        self.ln() / base.ln()
    }

    #[inline(always)]
    pub fn hypot(self, other: Self) -> Self {
        let (a, b) = (self.plain(), other.plain());
        let y = a.call(RealFunction::Hypot, b);
        let radius = y.eq(y.number(0.0)).select(y.one(), y);
        differentiate!(y, self => a / radius, other => b / radius)
    }

    #[inline(always)]
    pub fn atan2(self, other: Self) -> Self {
        let (a, b) = (self.plain(), other.plain());
        differentiate!(a.call(RealFunction::Atan2, b),
            self => a.angle_slope(b, b),
            other => a.angle_slope(b, -a),
        )
    }

    #[inline(always)]
    pub fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    #[inline(always)]
    pub fn to_degrees(self) -> Self {
        self * self.number(180.0 / PI)
    }

    #[inline(always)]
    pub fn to_radians(self) -> Self {
        self * self.number(PI / 180.0)
    }

    #[inline(always)]
    pub fn midpoint(self, other: Self) -> Self {
        let (sum, half) = (self + other, self.number(0.5));
        sum.is_finite().select(sum * half, self * half + other * half)
    }

    #[inline(always)]
    pub fn rem_euclid(self, divisor: Self) -> Self {
        let remainder = self % divisor;
        remainder.lt(self.number(0.0)).select(remainder + divisor.abs(), remainder)
    }

    #[inline(always)]
    pub fn div_euclid(self, divisor: Self) -> Self {
        let (a, b) = (self.plain(), divisor.plain());
        let quotient = (a / b).trunc();
        (a % b).lt(a.number(0.0)).select(quotient - b.signum(), quotient).constant()
    }

    /// `self` where `wins` holds and `other` elsewhere. Equal values share the gradient.
    #[inline(always)]
    fn or_else(self, wins: Bool<L>, other: Self) -> Self {
        let chosen = wins.select(self, other);
        if const { N == 0 && !L::IS_TRACER } {
            return chosen;
        }
        let half = self.plain().number(0.5);
        self.eq(other).select(chosen.detach().with_slope(self, half).with_slope(other, half), chosen)
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.or_else(self.gt(other) | other.is_nan(), other)
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.or_else(self.lt(other) | other.is_nan(), other)
    }

    /// Like `max`, but NaN if either is.
    #[inline(always)]
    pub fn maximum(self, other: Self) -> Self {
        self.or_else(self.gt(other) | self.is_nan(), other)
    }

    /// Like `min`, but NaN if either is.
    #[inline(always)]
    pub fn minimum(self, other: Self) -> Self {
        self.or_else(self.lt(other) | self.is_nan(), other)
    }

    #[inline(always)]
    pub fn clamp(self, min: Self, max: Self) -> Self {
        let raised = self.lt(min).select(min, self);
        raised.gt(max).select(max, raised)
    }

    #[inline(always)]
    pub fn is_nan(self) -> Bool<L> {
        self.ne(self)
    }

    #[inline(always)]
    pub fn is_finite(self) -> Bool<L> {
        self.plain().abs().lt(self.plain().number(f64::INFINITY))
    }

    #[inline(always)]
    pub fn is_infinite(self) -> Bool<L> {
        self.plain().abs().eq(self.plain().number(f64::INFINITY))
    }

    #[inline(always)]
    pub fn is_normal(self) -> Bool<L> {
        Bool::new(self.lanes(), self.lanes().is_normal(self.raw()))
    }

    #[inline(always)]
    pub fn is_subnormal(self) -> Bool<L> {
        self.is_finite() & !self.is_normal() & self.ne(self.number(0.0))
    }

    #[inline(always)]
    pub fn is_sign_negative(self) -> Bool<L> {
        let x = self.plain();
        x.one().copysign(x).lt(x.number(0.0))
    }

    #[inline(always)]
    pub fn is_sign_positive(self) -> Bool<L> {
        !self.is_sign_negative()
    }
}

impl<L: Lanes, const N: usize> Rem for Real<L, N> {
    type Output = Self;

    #[inline(always)]
    fn rem(self, divisor: Self) -> Self {
        let (a, b) = (self.plain(), divisor.plain());
        differentiate!(a.call(RealFunction::Rem, b), self => a.one(), divisor => -(a / b).trunc())
    }
}
