//! Row functions, as a series of passes over the row.
//!
//! Once its reductions are known, a row function is an element function. So the forward program walks
//! the row once for each reduction, and once more for the results. Every pass runs the whole body, and
//! the compiler drops what that pass does not need. Recomputing is what keeps temporaries out of memory.
//! The one exception is the first costly value that a body names, such as the powers of a softmax.
//!
//! The backward program is reverse mode over the reductions: from the last to the first, a pass sums
//! the gradient that reaches one of them, and a final pass gives the gradients of the parameters.

mod frame;

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

use self::frame::RowFrame;
use super::loops::BlockFn;
use super::{Body, Kind, List, RowReducer, Trace};
use crate::lanes::{Cast, Lanes};

/// The size of a reduction from which its gradient is kept in a larger unit. A quotient has the slope `1 / r²` in it,
/// which would underflow although the gradients of the terms do not. Hasty lanes know only the unit 1.
pub(crate) const VAST: f64 = (1_u64 << 32) as f64;

/// What becomes of a value that a pass writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sink {
    /// It is an element of a row.
    Row,
    /// It is the same all along the row, and is kept once.
    Once,
    /// It is reduced over the row.
    Reduce(RowReducer),
}

/// A back end's access to the part of a row that the lanes stand for.
///
/// Each kind of value has a method of its own. One method with a `match` would be inlined whole at every read, and the
/// compiler would take long to drop the other arms.
pub trait RowPorts<L: Lanes> {
    /// A parameter or, after those in a backward program, the gradient of a result.
    fn input(&mut self, index: usize) -> L::Real;
    /// The result of a reduction.
    fn reduced(&mut self, index: usize) -> L::Real;
    /// The gradient of a reduction, divided by the number of elements that tie for a `max` or `min`.
    fn cotangent(&mut self, index: usize) -> L::Real;
    /// The number of elements in a row.
    fn width(&mut self) -> L::Real;
    /// The index of each lane in its row.
    fn position(&mut self) -> L::Real;
    /// Hands a value to sink number `sink`.
    fn write(&mut self, sink: usize, value: L::Real);

    /// Keeps a value for later passes, if there is room for a row of them.
    #[inline(always)]
    fn remember(&mut self, _value: L::Real) {}
    /// What an earlier pass has kept.
    #[inline(always)]
    fn recall(&mut self) -> Option<L::Real> {
        None
    }
}

/// One walk along a row.
pub trait Pass: 'static {
    /// What it reads with [`RowPorts::input`].
    const INPUTS: &'static [Kind];
    /// The number of reductions in its function.
    const REDUCTIONS: usize;
    /// What it writes. A reduction that is never written to yields its identity.
    const SINKS: &'static [Sink];
    /// Whether it computes gradients, whose rows may be added up instead of stored.
    const IS_BACKWARD: bool = false;
    /// See [`Body::IS_COSTLY`].
    const IS_COSTLY: bool = false;

    /// Computes one group of lanes.
    fn run<L: Lanes>(lanes: L, ports: &mut impl RowPorts<L>);
}

/// A [`Pass`] in the forms that the back ends run.
#[derive(Clone, Copy, Debug)]
pub struct PassCode {
    pub(crate) sinks: &'static [Sink],
    /// The loops for `f32` and `f64`. Without one, the processor interprets the trace.
    pub(crate) single: Option<BlockFn<f32>>,
    pub(crate) double: Option<BlockFn<f64>>,
    pub(crate) trace: Trace,
}

/// The forward or backward computation of a row function.
#[derive(Debug)]
pub struct RowProgram {
    /// The name of the function that it came from.
    pub name: &'static str,
    /// What it reads.
    pub inputs: &'static [Kind],
    /// What it writes.
    pub outputs: &'static [Kind],
    /// Whether it reads the reductions that a forward program has saved, instead of computing them.
    pub is_backward: bool,
    /// For each reduction, the pass that yields its result or, with the number of ties, its gradient.
    pub(crate) stages: &'static [PassCode],
    /// The pass that writes the outputs.
    pub(crate) last: PassCode,
}

impl RowProgram {
    /// The number of reductions.
    pub fn reductions(&self) -> usize {
        self.stages.len()
    }

    /// The stages with their numbers, in the order in which they run.
    pub(crate) fn schedule(&self) -> impl Iterator<Item = (usize, &PassCode)> {
        let count = self.stages.len();
        (0..count)
            .map(move |i| if self.is_backward { count - 1 - i } else { i })
            .map(|i| (i, &self.stages[i]))
    }
}

impl PartialEq for RowProgram {
    fn eq(&self, other: &Self) -> bool {
        self.last.trace == other.last.trace
    }
}

impl Eq for RowProgram {}

impl Hash for RowProgram {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.last.trace.hash(state);
    }
}

/// A row function, ready to run.
#[derive(Debug)]
pub struct RowKernel {
    /// From the parameters to the results.
    pub forward: RowProgram,
    /// From the parameters and the results' gradients to the parameters' gradients.
    pub backward: Option<RowProgram>,
}

/// A `Sink::Row` for each row among `kinds`, and `per_row` for each number.
const fn sinks(list: List<Sink>, kinds: &[Kind], per_row: Sink) -> List<Sink> {
    match kinds {
        [] => list,
        [Kind::Row, rest @ ..] => sinks(list.then(&[Sink::Row]), rest, per_row),
        [_, rest @ ..] => sinks(list.then(&[per_row]), rest, per_row),
    }
}

/// The reduction of a stage. The type of a pass past the last stage is named, though it never runs.
const fn reduction_at<B: Body>(stage: usize) -> RowReducer {
    if stage < B::REDUCTIONS.len() { B::REDUCTIONS[stage] } else { RowReducer::Sum }
}

const SUM: Sink = Sink::Reduce(RowReducer::Sum);

/// Computes reduction number `STAGE`.
pub(crate) struct Reduce<B, const STAGE: usize>(PhantomData<B>);

impl<B: Body, const STAGE: usize> Pass for Reduce<B, STAGE> {
    const INPUTS: &'static [Kind] = B::INPUTS;
    const REDUCTIONS: usize = STAGE;
    const SINKS: &'static [Sink] = &[Sink::Reduce(reduction_at::<B>(STAGE))];
    const IS_COSTLY: bool = B::IS_COSTLY;

    #[inline(always)]
    fn run<L: Lanes>(lanes: L, ports: &mut impl RowPorts<L>) {
        RowFrame::<B, L, _, 0>::run(lanes, ports, Some(STAGE));
    }
}

/// Computes the results.
pub(crate) struct Results<B>(PhantomData<B>);

impl<B: Body> Pass for Results<B> {
    const INPUTS: &'static [Kind] = B::INPUTS;
    const REDUCTIONS: usize = B::REDUCTIONS.len();
    const SINKS: &'static [Sink] = sinks(List::new(SUM), B::OUTPUTS, Sink::Once).as_slice();
    const IS_COSTLY: bool = B::IS_COSTLY;

    #[inline(always)]
    fn run<L: Lanes>(lanes: L, ports: &mut impl RowPorts<L>) {
        RowFrame::<B, L, _, 0>::run(lanes, ports, None);
    }
}

/// Computes the gradient of reduction number `STAGE`, and how many elements share it.
pub(crate) struct Cotangent<B, const STAGE: usize>(PhantomData<B>);

impl<B: Body, const STAGE: usize> Pass for Cotangent<B, STAGE> {
    const INPUTS: &'static [Kind] = Gradients::<B, 0>::INPUTS;
    const REDUCTIONS: usize = B::REDUCTIONS.len();
    const SINKS: &'static [Sink] = match reduction_at::<B>(STAGE) {
        RowReducer::Sum | RowReducer::Mean => &[SUM],
        RowReducer::Max | RowReducer::Min => &[SUM, SUM],
    };
    const IS_BACKWARD: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(lanes: L, ports: &mut impl RowPorts<L>) {
        let (pullback, is_tie) = RowFrame::<B, L, _, 1>::run(lanes, ports, Some(STAGE));
        if let Some(gradient) = pullback.gradient(0) {
            ports.write(0, gradient);
            if Self::SINKS.len() == 2 {
                ports.write(1, Cast::<L, 0>::to_real(is_tie).raw());
            }
        }
    }
}

/// Computes the gradients of the `N` parameters.
pub(crate) struct Gradients<B, const N: usize>(PhantomData<B>);

impl<B: Body, const N: usize> Pass for Gradients<B, N> {
    const INPUTS: &'static [Kind] = List::new(Kind::Row).then(B::INPUTS).then(B::OUTPUTS).as_slice();
    const REDUCTIONS: usize = B::REDUCTIONS.len();
    const SINKS: &'static [Sink] = sinks(List::new(SUM), B::INPUTS, SUM).as_slice();
    const IS_BACKWARD: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(lanes: L, ports: &mut impl RowPorts<L>) {
        let (pullback, _) = RowFrame::<B, L, _, N>::run(lanes, ports, None);
        for input in 0..N {
            ports.write(input, pullback.gradient_or_zero(input));
        }
    }
}
