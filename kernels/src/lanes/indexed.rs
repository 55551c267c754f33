//! `Near` and `Grid`. Only a tracer ever meets them, and learns from the function's own parameters what they are.

use super::{Int, Lanes};

/// The parameter of this number, which takes `RANK` indices. A callee that gets it reads the same one, with its edge.
#[derive(Clone, Copy)]
pub struct Indexed<L, const RANK: usize> {
    lanes: L,
    pub(super) input: usize,
}

impl<L: Lanes, const RANK: usize> Indexed<L, RANK> {
    pub(crate) fn new(lanes: L, input: usize) -> Self {
        Self { lanes, input }
    }

    /// The size of each indexed axis.
    pub fn shape(self) -> [Int<L, i32>; RANK] {
        std::array::from_fn(|axis| Int::new(self.lanes, self.lanes.size(self.input, RANK - 1 - axis)))
    }

    /// Where the result lies along them.
    pub fn position(self) -> [Int<L, i32>; RANK] {
        std::array::from_fn(|axis| Int::new(self.lanes, self.lanes.coordinate(RANK - 1 - axis)))
    }
}
