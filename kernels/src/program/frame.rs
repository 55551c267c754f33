//! How a body reaches its parameters, results and reductions.

use super::RowReducer;
use crate::lanes::{Bool, Cast, Compare, Indexed, Int, Lanes, Real, Whole};

/// What a row function asks of the pass that runs it.
pub trait Rows<L: Lanes, const N: usize> {
    /// Reduces `term` over the row.
    fn reduce(&mut self, reduction: RowReducer, term: Real<L, N>) -> Real<L, N>;
    /// The number of elements in a row.
    fn width(&mut self) -> Real<L, N>;
    /// The index of each lane in its row.
    fn position(&mut self) -> Real<L, N>;

    /// The costly value that is due now, if an earlier pass has kept it. Otherwise the body computes and `remember`s it.
    #[inline(always)]
    fn recall(&mut self) -> Option<Real<L, N>> {
        None
    }

    /// Offers a costly value to later passes, and gives it back.
    #[inline(always)]
    fn remember(&mut self, value: Real<L, N>) -> Real<L, N> {
        value
    }

    /// The mean of `term` over the row.
    #[inline(always)]
    fn mean(&mut self, term: Real<L, N>) -> Real<L, N> {
        self.reduce(RowReducer::Mean, term)
    }
}

/// The parameters and results of one run of a body.
pub trait Frame<L: Lanes, const N: usize>: Rows<L, N> {
    /// A float or `bool` parameter.
    fn real(&mut self, index: usize) -> Real<L, N>;
    /// An integer parameter.
    fn int(&mut self, index: usize) -> L::Int;
    /// Hands over a float or `bool` result.
    fn set_real(&mut self, index: usize, value: Real<L, N>);
    /// Hands over an integer result.
    fn set_int(&mut self, index: usize, value: L::Int);
}

/// A type that parameters and results may have.
pub trait Port<L: Lanes, const N: usize> {
    /// Parameter number `index`.
    fn read(lanes: L, frame: &mut impl Frame<L, N>, index: usize) -> Self;
    /// Makes this result number `index`.
    fn write(self, frame: &mut impl Frame<L, N>, index: usize);
}

impl<L: Lanes, const N: usize> Port<L, N> for Real<L, N> {
    #[inline(always)]
    fn read(_: L, frame: &mut impl Frame<L, N>, index: usize) -> Self {
        frame.real(index)
    }

    #[inline(always)]
    fn write(self, frame: &mut impl Frame<L, N>, index: usize) {
        frame.set_real(index, self);
    }
}

impl<L: Lanes, const N: usize> Port<L, N> for Bool<L> {
    #[inline(always)]
    fn read(lanes: L, frame: &mut impl Frame<L, N>, index: usize) -> Self {
        frame.real(index).ne(Real::splat(lanes, 0.0))
    }

    #[inline(always)]
    fn write(self, frame: &mut impl Frame<L, N>, index: usize) {
        frame.set_real(index, self.to_real());
    }
}

impl<L: Lanes, const N: usize, T: Whole> Port<L, N> for Int<L, T> {
    #[inline(always)]
    fn read(lanes: L, frame: &mut impl Frame<L, N>, index: usize) -> Self {
        Self::new(lanes, frame.int(index))
    }

    #[inline(always)]
    fn write(self, frame: &mut impl Frame<L, N>, index: usize) {
        frame.set_int(index, self.raw());
    }
}

impl<L: Lanes, const N: usize, const RANK: usize> Port<L, N> for Indexed<L, RANK> {
    fn read(lanes: L, _: &mut impl Frame<L, N>, index: usize) -> Self {
        Self::new(lanes, index)
    }

    fn write(self, _: &mut impl Frame<L, N>, _: usize) {
        unreachable!("the macro refuses a field as a result")
    }
}

/// Sums, for each of `N` inputs, the gradient that reaches it through the values added.
pub(super) struct Pullback<L: Lanes, const N: usize>(Real<L, N>);

impl<L: Lanes, const N: usize> Pullback<L, N> {
    #[inline(always)]
    pub(super) fn new(lanes: L) -> Self {
        Self(Real::splat(lanes, 0.0))
    }

    /// Adds a value whose own gradient is `upstream`.
    #[inline(always)]
    pub(super) fn add(&mut self, value: Real<L, N>, upstream: L::Real) {
        self.0 = self.0.pulling_back(value, Real::new(value.lanes(), upstream));
    }

    /// The gradient of input `index`, unless nothing depends on that input.
    #[inline(always)]
    pub(super) fn gradient(&self, index: usize) -> Option<L::Real> {
        self.0.tangent(index).map(Real::raw)
    }

    #[inline(always)]
    pub(super) fn gradient_or_zero(&self, index: usize) -> L::Real {
        self.gradient(index).unwrap_or(self.0.raw())
    }
}
