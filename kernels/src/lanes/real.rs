//! `f32`, with its derivatives: the dual numbers and their arithmetic.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Bool, Compare, Lanes, Value, operation};

/// A float in each lane, with its derivatives by `N` inputs. A forward pass has `N = 0`.
#[derive(Clone, Copy)]
pub struct Real<L: Lanes, const N: usize> {
    lanes: L,
    raw: L::Real,
    tangents: [L::Real; N],
    /// Bit `i` says that the value depends on input `i` at all; otherwise `tangents[i]` means nothing.
    /// It is known when the body is compiled, so derivatives that are always zero cost nothing.
    live: u32,
}

/// A float without derivatives, in which the derivative rules are written.
pub type Plain<L> = Real<L, 0>;

/// A `Real` from its value and, for each argument, the [`Slope`](super::slope::Slope) of the value in that argument.
///
/// The slopes are not even compiled into a forward pass.
macro_rules! differentiate {
    ($value:expr $(, $argument:expr => $slope:expr)* $(,)?) => {{
        let result: Real<L, N> = $value.constant();
        if const { N > 0 } {
            $(let result = $crate::lanes::slope::Slope::chain($slope, result, $argument);)*
            result
        } else {
            result
        }
    }};
}
pub(super) use differentiate;

impl<L: Lanes, const N: usize> Real<L, N> {
    /// Wraps a back end's float, as a constant.
    #[inline(always)]
    pub fn new(lanes: L, raw: L::Real) -> Self {
        Self { lanes, raw, tangents: [raw; N], live: 0 }
    }

    /// The same constant in every lane.
    #[inline(always)]
    pub fn splat(lanes: L, value: f64) -> Self {
        Self::new(lanes, lanes.real(value))
    }

    /// Input number `index`: its derivative by itself is 1.
    #[inline(always)]
    pub fn input(lanes: L, raw: L::Real, index: usize) -> Self {
        let mut input = Self::new(lanes, raw);
        input.set_tangent(index, Plain::splat(lanes, 1.0));
        input
    }

    /// The back end's float.
    #[inline(always)]
    pub fn raw(self) -> L::Real {
        self.raw
    }

    /// The back end.
    #[inline(always)]
    pub fn lanes(self) -> L {
        self.lanes
    }

    /// The value with no dependence on any input.
    #[inline(always)]
    pub fn constant<const M: usize>(self) -> Real<L, M> {
        Real::new(self.lanes, self.raw)
    }

    /// The value alone.
    #[inline(always)]
    pub fn plain(self) -> Plain<L> {
        self.constant()
    }

    /// A constant of this type.
    #[inline(always)]
    pub(super) fn number(self, value: f64) -> Self {
        Self::splat(self.lanes, value)
    }

    /// The derivative by input `index`, unless the value does not depend on that input.
    #[inline(always)]
    pub fn tangent(&self, index: usize) -> Option<Plain<L>> {
        if self.live & (1 << index) == 0 { None } else { Some(Plain::new(self.lanes, self.tangents[index])) }
    }

    #[inline(always)]
    fn tangent_or_zero(&self, index: usize) -> Plain<L> {
        match self.tangent(index) {
            Some(tangent) => tangent,
            None => Plain::splat(self.lanes, 0.0),
        }
    }

    #[inline(always)]
    fn set_tangent(&mut self, index: usize, tangent: Plain<L>) {
        self.tangents[index] = tangent.raw;
        self.live |= 1 << index;
    }

    #[inline(always)]
    pub(crate) fn add_tangent(&mut self, index: usize, term: Plain<L>) {
        let sum = match self.tangent(index) {
            Some(sum) => self.lanes.add(sum.raw, term.raw),
            None => term.raw,
        };
        self.set_tangent(index, Plain::new(self.lanes, sum));
    }

    /// The chain rule: adds what reaches this value through `argument`, in which it has this `slope`.
    #[inline(always)]
    pub fn depending_on(mut self, argument: Self, slope: Plain<L>) -> Self {
        operation!({
            for i in 0..N {
                match (argument.tangent(i), self.tangent(i)) {
                    (Some(tangent), Some(sum)) if const { L::IS_HASTY } => {
                        self.tangents[i] = self.lanes.mul_add(tangent.raw, slope.raw, sum.raw);
                    }
                    (Some(tangent), _) => self.add_tangent(i, tangent.scale(slope)),
                    (None, _) => {}
                }
            }
            self
        })
    }

    /// `depending_on`, for a slope that the arithmetic of this value does not show.
    #[inline(always)]
    pub fn with_slope(self, argument: Self, slope: Plain<L>) -> Self {
        let raw = self.lanes.with_slope(argument.raw, slope.raw, self.raw);
        Self { raw, ..self.depending_on(argument, slope) }
    }

    /// Adds the derivatives of `value`, whose own gradient is `upstream`. Where that is zero, the value takes no part.
    #[inline(always)]
    pub(crate) fn pulling_back(mut self, value: Self, upstream: Plain<L>) -> Self {
        if const { L::IS_HASTY } {
            return self.depending_on(value, upstream);
        }
        operation!({
            let zero = upstream.number(0.0);
            for i in 0..N {
                if let Some(tangent) = value.tangent(i) {
                    self.add_tangent(i, (tangent * upstream).guarded(tangent.eq(zero) | upstream.eq(zero)));
                }
            }
            self
        })
    }

    /// The chain rule for a slope of 1 or -1, which needs no multiplication.
    #[inline(always)]
    fn following(mut self, argument: Self, negated: bool) -> Self {
        operation!({
            for i in 0..N {
                if let Some(tangent) = argument.tangent(i) {
                    let raw = if negated { self.lanes.neg(tangent.raw) } else { tangent.raw };
                    self.add_tangent(i, Plain::new(self.lanes, raw));
                }
            }
            self
        })
    }
}

impl<L: Lanes> Plain<L> {
    /// `self * factor`, except that zero stays zero even if `factor` is infinite or NaN.
    ///
    /// Without this, `x.max(0.0).sqrt()` would have the gradient 0 × ∞ for a negative `x`.
    #[inline(always)]
    pub fn scale(self, factor: Self) -> Self {
        let lanes = self.lanes;
        if const { L::IS_HASTY } {
            return Self::new(lanes, lanes.mul(self.raw, factor.raw));
        }
        (self * factor).guarded(self.eq(self.number(0.0)))
    }

    /// See [`Lanes::guard`].
    #[inline(always)]
    pub(super) fn guarded(self, is_zero: Bool<L>) -> Self {
        Self::new(self.lanes, self.lanes.guard(is_zero.raw(), self.raw))
    }
}

impl<L: Lanes, const N: usize> Add for Real<L, N> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(self.lanes, self.lanes.add(self.raw, other.raw))
            .following(self, false)
            .following(other, false)
    }
}

impl<L: Lanes, const N: usize> Sub for Real<L, N> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.lanes, self.lanes.sub(self.raw, other.raw))
            .following(self, false)
            .following(other, true)
    }
}

impl<L: Lanes, const N: usize> Neg for Real<L, N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::new(self.lanes, self.lanes.neg(self.raw)).following(self, true)
    }
}

impl<L: Lanes, const N: usize> Mul for Real<L, N> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        operation!({
            let product = Plain::new(self.lanes, self.lanes.mul(self.raw, other.raw));
            differentiate!(product, self => other.plain(), other => self.plain())
        })
    }
}

impl<L: Lanes, const N: usize> Div for Real<L, N> {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        operation!({
            let quotient = Plain::new(self.lanes, self.lanes.div(self.raw, other.raw));
            let divisor = other.plain();
            differentiate!(quotient, self => divisor.number(1.0).over(divisor), other => (-quotient).over(divisor))
        })
    }
}

#[diagnostic::do_not_recommend]
impl<L: Lanes, const N: usize> Compare<L> for Real<L, N> {
    #[inline(always)]
    fn eq(self, other: Self) -> Bool<L> {
        Bool::new(self.lanes, self.lanes.eq(self.raw, other.raw))
    }

    #[inline(always)]
    fn lt(self, other: Self) -> Bool<L> {
        Bool::new(self.lanes, self.lanes.lt(self.raw, other.raw))
    }

    #[inline(always)]
    fn le(self, other: Self) -> Bool<L> {
        Bool::new(self.lanes, self.lanes.le(self.raw, other.raw))
    }
}

impl<L: Lanes, const N: usize> Value<L> for Real<L, N> {
    #[inline(always)]
    fn zero(lanes: L) -> Self {
        Self::splat(lanes, 0.0)
    }

    #[inline(always)]
    fn select(condition: Bool<L>, a: Self, b: Self) -> Self {
        operation!({
            let (lanes, mask) = (a.lanes, condition.raw());
            let mut chosen = Self::new(lanes, lanes.select(mask, a.raw, b.raw));
            for i in 0..N {
                if (a.live | b.live) & (1 << i) != 0 {
                    let tangent = lanes.select(mask, a.tangent_or_zero(i).raw, b.tangent_or_zero(i).raw);
                    chosen.set_tangent(i, Plain::new(lanes, tangent));
                }
            }
            chosen
        })
    }

    /// A variable may come to depend on any input in a later round of a loop, so all its tangents are live.
    #[inline(always)]
    fn variable(self) -> Self {
        operation!({
            let lanes = self.lanes;
            let mut variable = Self::new(lanes, lanes.copy(self.raw));
            for i in 0..N {
                variable.set_tangent(i, Plain::new(lanes, lanes.copy(self.tangent_or_zero(i).raw)));
            }
            variable
        })
    }

    #[inline(always)]
    fn store(&mut self, value: Self) {
        operation!({
            self.lanes.store(&mut self.raw, value.raw);
            for i in 0..N {
                self.lanes.store(&mut self.tangents[i], value.tangent_or_zero(i).raw);
            }
        });
    }
}
