//! From a `#[device_fn]` body to the programs that back ends run: its forward and backward passes.

mod derived;
pub(crate) mod element;
pub(crate) mod field;
mod frame;
pub(crate) mod loops;
pub(crate) mod row;
mod slopes;
mod trace;

pub use derived::Gradient;
pub use element::{ElementCode, ElementKernel, Ports, Program};
pub use field::{FieldCall, FieldCode, FieldGradient, FieldKernel, Output};
pub use frame::{Frame, Port, Rows};
pub(crate) use row::VAST;
pub use row::{Pass, PassCode, RowKernel, RowPorts, RowProgram, Sink};
pub use slopes::Slopes;
pub(crate) use trace::Trace;

use crate::Field;
use crate::lanes::{Flow, Lanes};

/// The most parameters, results or reductions that one function may have.
pub const MAX_PORTS: usize = 16;

/// The type of a parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `f32`. In a row function, one number for each row.
    Real,
    /// `Row`.
    Row,
    /// `bool`, which enters and leaves a kernel as the float 0 or 1.
    Bool,
    /// Any integer type, which enters and leaves a kernel as an `i64`.
    Int,
    /// `Near` or `Grid`.
    Field(Field),
}

impl Kind {
    /// Whether a gradient flows through it.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::Real | Self::Row | Self::Field(_))
    }

    /// How it is indexed, if it is.
    pub const fn field(self) -> Option<Field> {
        if let Self::Field(field) = self { Some(field) } else { None }
    }
}

/// How a row becomes one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant is the `Row` method of its name")]
pub enum RowReducer {
    Sum,
    /// Its total is kept in `f64`, so that a row of equal elements has exactly their value as its mean. A norm
    /// subtracts it from them, and magnifies what is left.
    Mean,
    Max,
    Min,
}

impl RowReducer {
    /// The result for no elements.
    pub const fn identity(self) -> f64 {
        match self {
            Self::Sum | Self::Mean => 0.0,
            Self::Max => f64::NEG_INFINITY,
            Self::Min => f64::INFINITY,
        }
    }

    /// Whether the result is one of the elements.
    pub const fn is_extreme(self) -> bool {
        matches!(self, Self::Max | Self::Min)
    }
}

/// A short list that can be built in a `const`.
#[derive(Clone, Copy, Debug)]
pub struct List<T> {
    items: [T; 2 * MAX_PORTS],
    len: usize,
}

impl<T: Copy> List<T> {
    /// An empty list. `filler` stands in the unused places.
    pub const fn new(filler: T) -> Self {
        Self { items: [filler; 2 * MAX_PORTS], len: 0 }
    }

    /// This list, then `more`.
    #[must_use]
    pub const fn then(mut self, mut more: &[T]) -> Self {
        while let [item, rest @ ..] = more {
            self.items[self.len] = *item;
            self.len += 1;
            more = rest;
        }
        self
    }

    /// The items.
    pub const fn as_slice(&self) -> &[T] {
        self.items.split_at(self.len).0
    }
}

/// What `#[device_fn]` implements for an element or row function.
#[diagnostic::on_unimplemented(
    message = "a `#[device_fn]` can only call functions that are `#[device_fn]`s too",
    label = "not an element or row function",
    note = "put `#[device_fn]` on this function; it stays callable from ordinary code"
)]
pub trait Body: 'static {
    /// The function's name.
    const NAME: &'static str;
    /// Its parameters.
    const INPUTS: &'static [Kind];
    /// Its results.
    const OUTPUTS: &'static [Kind];
    /// Its reductions and those of its callees, in the order of evaluation.
    const REDUCTIONS: &'static [RowReducer];
    /// Whether the processor runs it from its trace. An unoptimised loop would be far slower than that.
    const IS_INTERPRETED: bool = false;
    /// Whether it makes one number of one or two with so little arithmetic that halves, or each type of integer, deserve
    /// a loop of their own.
    const IS_CHEAP: bool = false;
    /// Whether it has so much arithmetic that its forward pass deserves the widest vectors in `f64` too.
    const IS_COSTLY: bool = false;
    /// A tuple of its parameters, in lanes.
    type Arguments<L: Lanes, const N: usize>;
    /// What it returns, in lanes.
    type Results<L: Lanes, const N: usize>;

    /// The function itself, for the lanes that are active in `flow`.
    fn call<L: Lanes, const N: usize>(
        flow: Flow<L, N>,
        rows: &mut impl Rows<L, N>,
        arguments: Self::Arguments<L, N>,
    ) -> Self::Results<L, N>;

    /// Reads the parameters from `frame`, computes, and writes the results to it.
    fn run<L: Lanes, const N: usize>(flow: Flow<L, N>, frame: &mut impl Frame<L, N>);

    /// The plain function, if it is a cheap one of integers. One with a single parameter ignores the second.
    fn of_integers(_: [i64; 2]) -> i64 {
        unreachable!("it is no cheap function of integers")
    }
}

/// Stands in for a callee without `#[device_fn]`, so that the error is the one on [`Body`].
#[derive(Debug)]
pub enum PlainFunction {}

/// Makes a type depend on a constant. If that has a type error, so has whatever is computed from a value of this type,
/// and the compiler says no more about it.
pub trait Checked<T> {
    /// `T`.
    type Same;
}

impl<T> Checked<T> for [(); 0] {
    type Same = T;
}

/// Whether any of `kinds` is a float.
pub(crate) const fn has_float(kinds: &[Kind]) -> bool {
    match kinds {
        [] => false,
        [first, rest @ ..] => first.is_float() || has_float(rest),
    }
}
