//! Control flow as masks.
//!
//! Every lane walks every statement. The flow knows which lanes would really be there, and only those
//! take part in an assignment or keep a loop going. `return`, `break` and `continue` switch lanes off
//! until the point where they would arrive.

use super::{Bool, Cast, Compare, Constant, Indexed, Int, Lanes, Real, Sequence, Table, Value, Whole};

/// The lanes that have reached the current statement.
#[derive(Clone, Copy)]
pub struct Flow<L: Lanes, const N: usize> {
    active: Bool<L>,
}

/// An `if` under way.
pub struct Branch<L: Lanes> {
    /// The lanes on the other side: first those that await the `else`, then those that finished the `if`.
    waiting: Bool<L>,
}

/// A loop under way.
pub struct Loop<L: Lanes> {
    /// The lanes that will start the next round.
    next_round: Bool<L>,
    /// The lanes that will go on after the loop.
    finished: Bool<L>,
}

/// The number of the current round of a `for` loop.
pub struct Counter<L: Lanes> {
    next: Int<L, usize>,
    count: Int<L, usize>,
}

impl<L: Lanes> Counter<L> {
    /// Whether the sequence has another item, and that item's number.
    #[inline(always)]
    pub fn advance(&mut self) -> (Bool<L>, Int<L, usize>) {
        let index = self.next.variable();
        self.next.store(index + index.number(1));
        (index.lt(self.count), index)
    }
}

impl<L: Lanes, const N: usize> Flow<L, N> {
    /// The start of a kernel, where every lane is active.
    #[inline(always)]
    pub fn new(lanes: L) -> Self {
        Self { active: Bool::splat(lanes, true) }
    }

    /// The back end.
    #[inline(always)]
    pub fn lanes(self) -> L {
        self.active.lanes()
    }

    /// `value`, with a type that depends on this one's. See [`Checked`](crate::program::Checked).
    #[inline(always)]
    pub fn checked<T>(self, value: T) -> T {
        value
    }

    /// A float literal.
    #[inline(always)]
    pub fn real(self, value: f64) -> Real<L, N> {
        Real::splat(self.lanes(), value)
    }

    /// An integer literal, whose type is inferred as in the plain function.
    #[inline(always)]
    pub fn int<T: Whole>(self, value: T) -> Int<L, T> {
        Int::from_bits(self.lanes(), value.to_bits())
    }

    /// A named constant.
    #[inline(always)]
    pub fn constant<T: Constant>(self, value: T) -> T::Lifted<L, N> {
        value.lift(self.lanes())
    }

    /// A named constant array.
    #[inline(always)]
    pub fn table<T: Constant>(self, items: &[T]) -> Table<'_, T, N> {
        Table(items)
    }

    /// A new variable, or the value of one before later assignments.
    #[inline(always)]
    pub fn variable<V: Value<L>>(self, value: V) -> V {
        value.variable()
    }

    /// A variable that will be assigned before it is read.
    #[inline(always)]
    pub fn unassigned<V: Value<L>>(self) -> V {
        V::zero(self.lanes()).variable()
    }

    /// `value as f32`.
    #[inline(always)]
    pub fn to_real(self, value: impl Cast<L, N>) -> Real<L, N> {
        value.to_real()
    }

    /// `value as T`.
    #[inline(always)]
    pub fn to_int<T: Whole>(self, value: impl Cast<L, N>) -> Int<L, T> {
        value.to_int()
    }

    /// `variable = value`.
    #[inline(always)]
    pub fn assign<V: Value<L>>(self, value: V, variable: &mut V) {
        variable.store(self.active.select(value, *variable));
    }

    /// `array` with `array[index] = value`. An index past the end changes nothing.
    #[inline(always)]
    pub fn replace<V: Value<L>, const LEN: usize>(
        self,
        mut array: [V; LEN],
        index: Int<L, usize>,
        value: V,
    ) -> [V; LEN] {
        for (i, item) in array.iter_mut().enumerate() {
            *item = index.eq(index.number(i as i64)).select(value, *item);
        }
        array
    }

    /// `field[index]`.
    pub fn read<const RANK: usize>(self, field: Indexed<L, RANK>, index: [Int<L, i32>; RANK]) -> Real<L, N> {
        Real::new(self.lanes(), self.lanes().fetch(field.input, self.active.raw(), &index.map(Int::raw)))
    }

    /// Enters `if condition`.
    #[inline(always)]
    pub fn branch(&mut self, condition: Bool<L>) -> Branch<L> {
        let waiting = self.active & !condition;
        self.active = self.active & condition;
        Branch { waiting }
    }

    /// Enters the `else`.
    #[inline(always)]
    pub fn otherwise(&mut self, branch: Branch<L>) -> Branch<L> {
        Branch { waiting: std::mem::replace(&mut self.active, branch.waiting) }
    }

    /// Leaves the `if`.
    #[inline(always)]
    pub fn join(&mut self, branch: Branch<L>) {
        self.active = self.active | branch.waiting;
    }

    /// `return`: the active lanes never come back.
    #[inline(always)]
    pub fn retire(&mut self) {
        self.active = Bool::splat(self.lanes(), false);
    }

    /// The counter for a `for` loop over `sequence`.
    #[inline(always)]
    pub fn counter(self, sequence: &impl Sequence<L>) -> Counter<L> {
        Counter { next: self.unassigned(), count: sequence.count(self.lanes()) }
    }

    /// Enters a loop.
    #[inline(always)]
    pub fn open_loop(&mut self) -> Loop<L> {
        let state = Loop { next_round: self.active.variable(), finished: self.unassigned() };
        self.lanes().open_loop();
        state
    }

    /// The top of a round.
    #[inline(always)]
    pub fn start_round(&mut self, state: &mut Loop<L>) {
        self.active = state.next_round.variable();
        state.next_round.store(Bool::zero(self.lanes()));
    }

    /// The test of a `while`. Returns whether to walk the loop's body.
    #[inline(always)]
    pub fn keep_looping(&mut self, state: &mut Loop<L>, condition: Bool<L>) -> bool {
        state.finished.store(state.finished | (self.active & !condition));
        self.active = self.active & condition;
        self.lanes().stay_in_loop(self.active.raw())
    }

    /// `break`.
    #[inline(always)]
    pub fn break_loop(&mut self, state: &mut Loop<L>) {
        state.finished.store(state.finished | self.active);
        self.retire();
    }

    /// `continue`.
    #[inline(always)]
    pub fn continue_loop(&mut self, state: &mut Loop<L>) {
        state.next_round.store(state.next_round | self.active);
        self.retire();
    }

    /// The bottom of a round. Returns whether to walk the loop again.
    #[inline(always)]
    pub fn end_round(&mut self, state: &mut Loop<L>) -> bool {
        self.continue_loop(state);
        self.lanes().close_loop()
    }

    /// The statement after a loop.
    #[inline(always)]
    pub fn leave_loop(&mut self, state: Loop<L>) {
        self.active = state.finished;
    }
}
