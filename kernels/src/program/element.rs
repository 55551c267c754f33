//! Element functions. The backward pass of one is just another, with more inputs.

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

use super::frame::Pullback;
use super::loops::{ConvertingFn, TileFn};
use super::{Body, Frame, Kind, List, RowReducer, Rows, Trace};
use crate::lanes::{Flow, Lanes, Real};

/// A back end's access to the elements that the lanes stand for.
#[allow(missing_docs, reason = "as in `Frame`, without derivatives")]
pub trait Ports<L: Lanes> {
    fn real(&mut self, index: usize) -> L::Real;
    fn int(&mut self, index: usize) -> L::Int;
    fn set_real(&mut self, index: usize, value: L::Real);
    fn set_int(&mut self, index: usize, value: L::Int);
}

/// A computation of some elements from others at the same position.
pub trait Program: 'static {
    /// What it reads.
    const INPUTS: &'static [Kind];
    /// What it writes.
    const OUTPUTS: &'static [Kind];
    /// Whether it computes gradients.
    const IS_BACKWARD: bool = false;
    /// See [`Body::IS_COSTLY`].
    const IS_COSTLY: bool = false;

    /// Computes one group of lanes.
    fn run<L: Lanes>(lanes: L, ports: &mut impl Ports<L>);
}

/// A [`Program`] in the forms that the back ends run.
#[derive(Debug)]
pub struct ElementCode {
    /// The name of the function that it came from.
    pub name: &'static str,
    /// What it reads.
    pub inputs: &'static [Kind],
    /// What it writes.
    pub outputs: &'static [Kind],
    /// Whether it computes gradients. Then the processor first runs it without guards.
    pub(crate) is_backward: bool,
    /// The loops for `f32` and `f64`. Without one, the processor interprets the trace.
    pub(crate) single: Option<TileFn>,
    pub(crate) double: Option<TileFn>,
    /// Only for the forward pass of a cheap function.
    pub(crate) converting: Option<ConvertingFn>,
    pub(crate) trace: Trace,
}

impl PartialEq for ElementCode {
    fn eq(&self, other: &Self) -> bool {
        self.trace == other.trace
    }
}

impl Eq for ElementCode {}

impl Hash for ElementCode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.trace.hash(state);
    }
}

/// An element function, ready to run.
#[derive(Debug)]
pub struct ElementKernel {
    /// From the parameters to the results.
    pub forward: ElementCode,
    /// From the parameters and a gradient for each float result, to a gradient for each float parameter.
    pub backward: Option<ElementCode>,
}

/// Appends one `Kind::Real` for each float among `kinds`.
const fn with_gradients_of(list: List<Kind>, kinds: &[Kind]) -> List<Kind> {
    match kinds {
        [] => list,
        [Kind::Real, rest @ ..] => with_gradients_of(list.then(&[Kind::Real]), rest),
        [_, rest @ ..] => with_gradients_of(list, rest),
    }
}

pub(crate) struct Forward<B>(PhantomData<B>);

impl<B: Body> Program for Forward<B> {
    const INPUTS: &'static [Kind] = B::INPUTS;
    const OUTPUTS: &'static [Kind] = B::OUTPUTS;
    const IS_COSTLY: bool = B::IS_COSTLY;

    #[inline(always)]
    fn run<L: Lanes>(lanes: L, ports: &mut impl Ports<L>) {
        let mut frame = ElementFrame::<B, L, _, 0>::new(lanes, ports);
        B::run(Flow::new(lanes), &mut frame);
    }
}

pub(crate) struct Backward<B, const N: usize>(PhantomData<B>);

impl<B: Body, const N: usize> Program for Backward<B, N> {
    const INPUTS: &'static [Kind] =
        with_gradients_of(List::new(Kind::Real).then(B::INPUTS), B::OUTPUTS).as_slice();
    const OUTPUTS: &'static [Kind] = with_gradients_of(List::new(Kind::Real), B::INPUTS).as_slice();
    const IS_BACKWARD: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(lanes: L, ports: &mut impl Ports<L>) {
        let mut frame = ElementFrame::<B, L, _, N>::new(lanes, ports);
        B::run(Flow::new(lanes), &mut frame);
        let (pullback, mut output) = (frame.pullback, 0);
        for input in 0..N {
            if B::INPUTS[input].is_float() {
                ports.set_real(output, pullback.gradient_or_zero(input));
                output += 1;
            }
        }
    }
}

/// With `N = 0` it passes results on to the ports. Otherwise it pulls their gradients back.
struct ElementFrame<'a, B, L: Lanes, P, const N: usize> {
    lanes: L,
    ports: &'a mut P,
    pullback: Pullback<L, N>,
    next_upstream: usize,
    body: PhantomData<B>,
}

impl<'a, B, L: Lanes, P, const N: usize> ElementFrame<'a, B, L, P, N> {
    #[inline(always)]
    fn new(lanes: L, ports: &'a mut P) -> Self {
        Self { lanes, ports, pullback: Pullback::new(lanes), next_upstream: N, body: PhantomData }
    }
}

impl<B: Body, L: Lanes, P: Ports<L>, const N: usize> Frame<L, N> for ElementFrame<'_, B, L, P, N> {
    #[inline(always)]
    fn real(&mut self, index: usize) -> Real<L, N> {
        let raw = self.ports.real(index);
        if const { N == 0 } { Real::new(self.lanes, raw) } else { Real::input(self.lanes, raw, index) }
    }

    #[inline(always)]
    fn int(&mut self, index: usize) -> L::Int {
        self.ports.int(index)
    }

    #[inline(always)]
    fn set_real(&mut self, index: usize, value: Real<L, N>) {
        if const { N == 0 } {
            self.ports.set_real(index, value.raw());
        } else if B::OUTPUTS[index].is_float() {
            self.pullback.add(value, self.ports.real(self.next_upstream));
            self.next_upstream += 1;
        }
    }

    #[inline(always)]
    fn set_int(&mut self, index: usize, value: L::Int) {
        if const { N == 0 } {
            self.ports.set_int(index, value);
        }
    }
}

/// An element is a row of one. No body that passes the type check asks, since it has no `Row`.
impl<B, L: Lanes, P, const N: usize> Rows<L, N> for ElementFrame<'_, B, L, P, N> {
    fn reduce(&mut self, _: RowReducer, term: Real<L, N>) -> Real<L, N> {
        term
    }

    fn width(&mut self) -> Real<L, N> {
        Real::splat(self.lanes, 1.0)
    }

    fn position(&mut self) -> Real<L, N> {
        Real::splat(self.lanes, 0.0)
    }
}
