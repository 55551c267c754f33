//! What a body's parameters, reductions and results mean in each pass.

use std::marker::PhantomData;

use super::{RowPorts, VAST};
use crate::lanes::{Bool, Compare, Flow, Lanes, Plain, Real, operation};
use crate::program::frame::Pullback;
use crate::program::{Body, Frame, Kind, RowReducer, Rows};

/// The frame of all four kinds of pass: forward if `N = 0` and otherwise backward, for a stage or the last.
pub(super) struct RowFrame<'a, B, L: Lanes, P, const N: usize> {
    lanes: L,
    ports: &'a mut P,
    stage: Option<usize>,
    reductions_met: usize,
    has_met_costly_value: bool,
    pullback: Pullback<L, N>,
    /// Whether the term of this stage's reduction equals its result.
    is_tie: Bool<L>,
    body: PhantomData<B>,
}

impl<'a, B: Body, L: Lanes, P: RowPorts<L>, const N: usize> RowFrame<'a, B, L, P, N> {
    #[inline(always)]
    pub(super) fn run(lanes: L, ports: &'a mut P, stage: Option<usize>) -> (Pullback<L, N>, Bool<L>) {
        let (pullback, is_tie) = (Pullback::new(lanes), Bool::splat(lanes, false));
        let mut frame = Self {
            lanes,
            ports,
            stage,
            reductions_met: 0,
            has_met_costly_value: false,
            pullback,
            is_tie,
            body: PhantomData,
        };
        operation!(B::run(Flow::new(lanes), &mut frame));
        (frame.pullback, frame.is_tie)
    }

    #[inline(always)]
    fn reduce_forward(&mut self, index: usize, term: Real<L, N>) -> Real<L, N> {
        match self.stage {
            Some(stage) if index >= stage => {
                if index == stage {
                    self.ports.write(0, term.raw());
                }
                // Not known yet, and nothing that this pass keeps depends on it.
                term
            }
            _ => Real::new(self.lanes, self.ports.reduced(index)),
        }
    }

    #[inline(always)]
    fn reduce_backward(&mut self, index: usize, reduction: RowReducer, term: Real<L, N>) -> Real<L, N> {
        let result = Plain::new(self.lanes, self.ports.reduced(index));
        let is_tie = term.plain().eq(result);
        match self.stage {
            Some(stage) if index < stage => {}
            Some(stage) if index == stage => {
                self.is_tie = is_tie;
                let input = Real::input(self.lanes, result.raw(), 0);
                return result.constant().depending_on(input, unit_of(result));
            }
            _ => {
                let cotangent = Plain::new(self.lanes, self.ports.cotangent(index));
                let share = match reduction {
                    RowReducer::Sum => cotangent,
                    RowReducer::Mean => cotangent / Plain::new(self.lanes, self.ports.width()),
                    RowReducer::Max | RowReducer::Min => {
                        is_tie.select(cotangent, Plain::splat(self.lanes, 0.0))
                    }
                };
                let in_units = term.constant().depending_on(term, unit_of(result).recip());
                self.pullback.add(in_units, share.raw());
            }
        }
        result.constant()
    }
}

/// The change in the `result` of a reduction that its cotangent is the response to: 1, unless it is [`VAST`].
#[inline(always)]
fn unit_of<L: Lanes>(result: Plain<L>) -> Plain<L> {
    let one = Plain::splat(result.lanes(), 1.0);
    if const { L::IS_HASTY } {
        return one;
    }
    let unit = result.abs() * Plain::splat(result.lanes(), VAST.recip());
    (unit.gt(one) & unit.is_finite()).select(unit, one)
}

impl<B: Body, L: Lanes, P: RowPorts<L>, const N: usize> Rows<L, N> for RowFrame<'_, B, L, P, N> {
    #[inline(always)]
    fn reduce(&mut self, reduction: RowReducer, term: Real<L, N>) -> Real<L, N> {
        let index = self.reductions_met;
        self.reductions_met += 1;
        if const { N == 0 } {
            self.reduce_forward(index, term)
        } else {
            self.reduce_backward(index, reduction, term)
        }
    }

    #[inline(always)]
    fn recall(&mut self) -> Option<Real<L, N>> {
        let was_computed = self.reductions_met < self.stage.unwrap_or(B::REDUCTIONS.len());
        if N > 0 || self.has_met_costly_value || !was_computed {
            return None;
        }
        let value = self.ports.recall()?;
        self.has_met_costly_value = true;
        Some(Real::new(self.lanes, value))
    }

    #[inline(always)]
    fn remember(&mut self, value: Real<L, N>) -> Real<L, N> {
        // This is the first pass that knows all reductions which the value can depend on.
        if N == 0 && !self.has_met_costly_value && self.stage == Some(self.reductions_met) {
            self.ports.remember(value.raw());
        }
        self.has_met_costly_value = true;
        value
    }

    #[inline(always)]
    fn width(&mut self) -> Real<L, N> {
        Real::new(self.lanes, self.ports.width())
    }

    #[inline(always)]
    fn position(&mut self) -> Real<L, N> {
        Real::new(self.lanes, self.ports.position())
    }
}

impl<B: Body, L: Lanes, P: RowPorts<L>, const N: usize> Frame<L, N> for RowFrame<'_, B, L, P, N> {
    #[inline(always)]
    fn real(&mut self, index: usize) -> Real<L, N> {
        let value = Plain::new(self.lanes, self.ports.input(index));
        if N > 0 && self.stage.is_none() {
            Real::input(self.lanes, value.raw(), index)
        } else {
            value.constant()
        }
    }

    #[inline(always)]
    fn set_real(&mut self, index: usize, value: Real<L, N>) {
        if const { N > 0 } {
            let mut upstream = Plain::new(self.lanes, self.ports.input(B::INPUTS.len() + index));
            if B::OUTPUTS[index] != Kind::Row {
                // Every element computes this one number, so each takes its share of the gradient.
                upstream = upstream / Plain::new(self.lanes, self.ports.width());
            }
            self.pullback.add(value, upstream.raw());
        } else if self.stage.is_none() {
            self.ports.write(index, value.raw());
        }
    }

    fn int(&mut self, _: usize) -> L::Int {
        unreachable!("the macro refuses a row function with an integer parameter")
    }

    fn set_int(&mut self, _: usize, _: L::Int) {
        unreachable!("the macro refuses a row function with an integer result")
    }
}
