//! The forms of a slope. Multiplied out, some would leave the range of a float although the derivative does not.
//!
//! `1 / (1 + exp(-x))` at -50 is the model case. Its divisor has the derivative -5e21, and the quotient has the slope
//! -4e-44 in that divisor, which keeps five bits. At -89 they are -∞ and 0.

use super::{Compare, Lanes, Plain, Real, operation};

/// How a result changes with one of its arguments.
pub(super) trait Slope<L: Lanes> {
    /// The chain rule: adds what reaches `result` through `argument`.
    fn chain<const N: usize>(self, result: Real<L, N>, argument: Real<L, N>) -> Real<L, N>;
}

impl<L: Lanes> Slope<L> for Plain<L> {
    #[inline(always)]
    fn chain<const N: usize>(self, result: Real<L, N>, argument: Real<L, N>) -> Real<L, N> {
        result.depending_on(argument, self)
    }
}

/// The slope `factor / divisor`. A derivative is divided first, since it tends to have the size of the divisor.
///
/// Where the slope has vanished, it also cancels a derivative that has overflowed. At an argument of 0 it does not:
/// the infinite derivative of a root is real, and `x.sqrt().powf(2.0)` is not flat.
pub(super) struct Ratio<L: Lanes> {
    factor: Plain<L>,
    divisor: Plain<L>,
}

impl<L: Lanes> Plain<L> {
    /// The slope `self / divisor`.
    #[inline(always)]
    pub(super) fn over(self, divisor: Self) -> Ratio<L> {
        Ratio { factor: self, divisor }
    }

    /// The slope of a function that levels off, so that it is zero only by underflow.
    #[inline(always)]
    pub(super) fn fading(self) -> Ratio<L> {
        self.over(self.number(1.0))
    }
}

impl<L: Lanes> Slope<L> for Ratio<L> {
    #[inline(always)]
    fn chain<const N: usize>(self, result: Real<L, N>, argument: Real<L, N>) -> Real<L, N> {
        let Self { factor, divisor } = self;
        if const { L::IS_HASTY } {
            // In a row function the divisor is often the same all along the row, and is then inverted once.
            let divided = result.constant::<N>().depending_on(argument, divisor.recip());
            return result.depending_on(divided, factor);
        }
        operation!({
            let (mut result, zero) = (result, factor.number(0.0));
            let is_level = (factor / divisor).eq(zero) & argument.plain().ne(zero);
            for i in 0..N {
                if let Some(tangent) = argument.tangent(i) {
                    let divided = tangent / divisor;
                    let is_zero = tangent.eq(zero) | (is_level & !divided.is_finite());
                    result.add_tangent(i, (divided * factor).guarded(is_zero));
                }
            }
            result
        })
    }
}
