//! What a rule is given, and how it hands its gradients over.

use std::sync::Arc;

use situ_kernels::{DType, Layout, Scalar};

use super::frontier::Frontier;
use super::node::Node;
use super::{Edge, Origin};
use crate::error::Result;
use crate::raw::{Arg, Raw};
use crate::scope::records_gradients;

/// An argument that is kept for the backward pass.
pub(crate) enum Saved {
    Tensor(Raw),
    Number(Scalar),
    Offsets(Layout),
}

impl Saved {
    pub(crate) fn new(arg: Arg<'_>) -> Self {
        match arg {
            Arg::Tensor(tensor) => Self::Tensor(tensor.clone()),
            Arg::Number(number) => Self::Number(number),
            Arg::Offsets(layout) => Self::Offsets(layout.clone()),
        }
    }

    pub(crate) fn arg(&self) -> Arg<'_> {
        match self {
            Self::Tensor(tensor) => Arg::Tensor(tensor),
            Self::Number(number) => Arg::Number(*number),
            Self::Offsets(layout) => Arg::Offsets(layout),
        }
    }

    pub(crate) fn tensor(&self) -> &Raw {
        let Self::Tensor(tensor) = self else { unreachable!("a rule knows what it has saved") };
        tensor
    }
}

/// One application of a rule. At least one result has a gradient, and that of at least one input is wanted.
pub(crate) struct Step<'a> {
    /// The gradient of each result, unless it was not used.
    pub upstream: &'a [Option<Raw>],
    pub saved: &'a [Saved],
    pub(super) node: &'a Arc<Node>,
    /// The rule's inputs whose gradients are wanted, each with its number among those of the node.
    pub(super) wanted: &'a [(usize, &'a Edge)],
    pub(super) frontier: &'a mut Frontier,
    /// They are added to the frontier once the node has let go of its tensors, since they can then be added in place.
    pub(super) shares: &'a mut Vec<Share>,
    /// All inputs of the rule.
    pub(super) inputs: &'a [Edge],
}

/// A gradient that a rule has handed over.
pub(super) enum Share {
    /// For the node's input of this number. `None` is zero.
    Input(usize, Option<Raw>),
    Replayed(Edge, Raw),
}

impl<'a> Step<'a> {
    fn find(&self, argument: usize) -> Option<(usize, &'a Edge)> {
        self.wanted.iter().copied().find(|(_, edge)| edge.argument == argument)
    }

    /// The input with this number, if its gradient is wanted.
    pub(crate) fn wanted(&self, argument: usize) -> Option<&'a Edge> {
        self.find(argument).map(|(_, edge)| edge)
    }

    /// What the gradient of an input should be stored as. In a tracked pass, no gradient is narrow.
    pub(crate) fn stored_type(&self, input: &Edge) -> DType {
        if self.is_tracked() { input.dtype } else { input.stored }
    }

    /// The node's single result, given its `values`. They were saved without their origin, which would close a cycle.
    pub(crate) fn result(&self, values: &Raw) -> Raw {
        values.detach().with_origin(Some(Origin { node: Arc::clone(self.node), result: 0 }))
    }

    /// Hands over the gradient of the input with this number.
    pub(crate) fn give(&mut self, argument: usize, gradient: Raw) {
        self.shares.extend(self.find(argument).map(|(input, _)| Share::Input(input, Some(gradient))));
    }

    /// Says that the gradient of the input with this number is zero, which then costs no arithmetic.
    pub(crate) fn give_zero(&mut self, argument: usize) {
        self.shares.extend(self.find(argument).map(|(input, _)| Share::Input(input, None)));
    }

    /// Takes the place of giving gradients, for a rule that has computed its `results` again from the tracked inputs.
    /// The pass goes on through the nodes of these.
    pub(crate) fn replay(&mut self, results: &[Raw]) {
        let share = |(result, upstream): (&Raw, &Option<Raw>)| {
            Some(Share::Replayed(result.edge()?, upstream.clone()?))
        };
        self.shares.extend(results.iter().zip(self.upstream).filter_map(share));
    }

    /// Whether the pass is recorded, so that a rule must compute with what has a gradient itself.
    pub(crate) fn is_tracked(&self) -> bool {
        records_gradients()
    }

    /// The step of a rule with one input and one result.
    pub(super) fn give_from_upstream(
        &mut self,
        rule: impl FnOnce(&Raw, &[Saved]) -> Result<Raw>,
    ) -> Result<()> {
        if let Some(upstream) = &self.upstream[0] {
            self.give(0, rule(upstream, self.saved)?);
        }
        Ok(())
    }

    /// Replaces the gradient that an input has so far.
    pub(super) fn add_to_sum(
        &mut self,
        argument: usize,
        add: impl FnOnce(Option<Raw>) -> Result<Raw>,
    ) -> Result<()> {
        self.wanted(argument).map_or(Ok(()), |edge| self.frontier.update(edge, add))
    }
}
