//! The call of a gradient that was given by hand.

use super::{Frame, MAX_PORTS, RowReducer, Rows};
use crate::lanes::{Lanes, Plain, Real};

/// Passes arguments to a gradient function, and then holds its results.
///
/// It goes by position and not by type, so a wrong signature is only one error, about the plain functions.
pub struct Slopes<L: Lanes> {
    lanes: L,
    reals: [L::Real; MAX_PORTS],
    ints: [L::Int; MAX_PORTS],
}

impl<L: Lanes> Slopes<L> {
    /// A frame of zeros.
    #[inline(always)]
    pub fn new(lanes: L) -> Self {
        Self { lanes, reals: [lanes.real(0.0); MAX_PORTS], ints: [lanes.int(0); MAX_PORTS] }
    }

    /// Result number `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Plain<L> {
        Plain::new(self.lanes, self.reals[index])
    }
}

impl<L: Lanes, const N: usize> Frame<L, N> for Slopes<L> {
    #[inline(always)]
    fn real(&mut self, index: usize) -> Real<L, N> {
        self.get(index).constant()
    }

    #[inline(always)]
    fn int(&mut self, index: usize) -> L::Int {
        self.ints[index]
    }

    #[inline(always)]
    fn set_real(&mut self, index: usize, value: Real<L, N>) {
        self.reals[index] = value.raw();
    }

    #[inline(always)]
    fn set_int(&mut self, index: usize, value: L::Int) {
        self.ints[index] = value;
    }
}

impl<L: Lanes, const N: usize> Rows<L, N> for Slopes<L> {
    fn reduce(&mut self, _: RowReducer, _: Real<L, N>) -> Real<L, N> {
        unreachable!("a gradient function has no `Row`")
    }

    fn width(&mut self) -> Real<L, N> {
        unreachable!("a gradient function has no `Row`")
    }

    fn position(&mut self) -> Real<L, N> {
        unreachable!("a gradient function has no `Row`")
    }
}
