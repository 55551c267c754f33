//! How an operation records its gradient.

use std::sync::Arc;

use situ_kernels::DType;

use super::node::{Apply, Node, Rule};
use super::{Edge, Origin, Saved, Step};
use crate::error::Result;
use crate::raw::{Arg, Raw};

/// The rules of an operation, on their way to becoming a node. Nothing is kept for inputs that are not tracked.
///
/// A gradient that a rule gives may still have the shape that its input was broadcast to, and another type.
#[must_use = "`of` attaches it to the result"]
pub(crate) struct Derivation {
    inputs: Vec<Edge>,
    rules: Vec<Rule>,
}

impl Derivation {
    #[inline]
    pub(crate) fn new() -> Self {
        Self { inputs: Vec::new(), rules: Vec::new() }
    }

    /// One `rule` gives the gradients of all `inputs`. It finds `saved` in its step, and must hold no tensors itself.
    #[inline]
    pub(crate) fn jointly(
        mut self,
        inputs: &[Arg<'_>],
        saved: &[Arg<'_>],
        rule: impl Fn(&mut Step<'_>) -> Result<()> + Send + 'static,
    ) -> Self {
        if inputs.iter().any(|input| input.is_tracked()) {
            self.push(inputs, saved, Box::new(rule));
        }
        self
    }

    fn push(&mut self, inputs: &[Arg<'_>], saved: &[Arg<'_>], apply: Apply) {
        let edge = |(argument, input): (usize, &Arg<'_>)| match input {
            Arg::Tensor(input) => Some(Edge { argument, ..input.edge()? }),
            _ => None,
        };
        self.push_edges(inputs.iter().enumerate().filter_map(edge), saved, apply);
    }

    pub(super) fn push_edges(&mut self, inputs: impl Iterator<Item = Edge>, saved: &[Arg<'_>], apply: Apply) {
        let first = self.inputs.len();
        self.inputs.extend(inputs);
        self.rules.push(Rule {
            inputs: first..self.inputs.len(),
            saved: saved.iter().copied().map(Saved::new).collect(),
            holds_tensors: saved.iter().any(|arg| matches!(arg, Arg::Tensor(_))),
            apply,
        });
    }

    /// Says that its rules do hold tensors, as a user's closure may. They are then freed once they have run.
    pub(crate) fn holding_tensors(mut self) -> Self {
        self.rules.iter_mut().for_each(|rule| rule.holds_tensors = true);
        self
    }

    /// The gradient of `input` is `rule` of the single result's, and of the tensors `saved`.
    #[inline]
    pub(crate) fn needing<'a, const N: usize>(
        self,
        input: impl Into<Arg<'a>>,
        saved: [&Raw; N],
        rule: impl Fn(&Raw, [&Raw; N]) -> Result<Raw> + Send + 'static,
    ) -> Self {
        self.jointly(&[input.into()], &saved.map(Arg::Tensor), move |step| {
            step.give_from_upstream(|upstream, saved| {
                rule(upstream, std::array::from_fn(|i| saved[i].tensor()))
            })
        })
    }

    /// [`needing`](Self::needing), for a rule that is also told what to store the gradient as.
    ///
    /// What it saves may be a rounded copy with the origin of its original. A tracked pass widens that, so that the
    /// gradient of the original is not rounded.
    pub(crate) fn storing<const N: usize>(
        self,
        input: &Raw,
        saved: [&Raw; N],
        rule: impl Fn(&Raw, [&Raw; N], DType) -> Result<Raw> + Send + 'static,
    ) -> Self {
        self.jointly(&[input.into()], &saved.map(Arg::Tensor), move |step| {
            let Some((upstream, input)) = step.upstream[0].as_ref().zip(step.wanted(0)) else {
                return Ok(());
            };
            let (mut saved, mut widened) = (std::array::from_fn(|i| step.saved[i].tensor()), Vec::new());
            if step.is_tracked() && saved.iter().any(|tensor: &&Raw| tensor.is_narrow()) {
                saved
                    .iter()
                    .try_for_each(|&tensor| tensor.clone().widened().map(|wide| widened.push(wide)))?;
                saved = std::array::from_fn(|i| &widened[i]);
            }
            rule(upstream, saved, step.stored_type(input)).map(|gradient| step.give(0, gradient))
        })
    }

    /// The gradient of `input` is `rule` of the single result's.
    #[inline]
    pub(crate) fn from<'a>(
        self,
        input: impl Into<Arg<'a>>,
        rule: impl Fn(&Raw) -> Result<Raw> + Send + 'static,
    ) -> Self {
        self.needing(input, [], move |upstream, []| rule(upstream))
    }

    /// The gradient of `input` is that of the single result.
    #[inline]
    pub(crate) fn passing_to<'a>(self, input: impl Into<Arg<'a>>) -> Self {
        self.jointly(&[input.into()], &[], |step| step.give_from_upstream(|upstream, _| Ok(upstream.clone())))
    }

    /// The single result is a part of `whole`. `rule` adds its gradient to that of the whole, if there is one yet.
    ///
    /// Padding each part to the whole would cost a loop over time steps the square of their number.
    pub(crate) fn part_of<const N: usize>(
        self,
        whole: &Raw,
        saved: [&Raw; N],
        rule: impl Fn(Option<Raw>, &Raw, [&Raw; N]) -> Result<Raw> + Send + 'static,
    ) -> Self {
        self.jointly(&[whole.into()], &saved.map(Arg::Tensor), move |step| {
            let (upstream, saved) = (step.upstream, step.saved);
            let Some(upstream) = &upstream[0] else { return Ok(()) };
            step.add_to_sum(0, |sum| rule(sum, upstream, std::array::from_fn(|i| saved[i].tensor())))
        })
    }

    /// The new and untracked `result`, with these rules.
    #[inline]
    pub(crate) fn of(self, mut result: Raw) -> Raw {
        if !self.inputs.is_empty() {
            self.of_all([Some(&mut result)].into_iter());
        }
        result
    }

    /// Gives these rules to all floats among `results`.
    pub(crate) fn of_all<'a>(self, results: impl ExactSizeIterator<Item = Option<&'a mut Raw>>) {
        if self.inputs.is_empty() {
            return;
        }
        let node = Arc::new(Node::new(self.inputs, self.rules, results.len()));
        for (number, result) in results.enumerate() {
            if let Some(result) = result.filter(|result| result.dtype().is_float()) {
                result.set_origin(Some(Origin { node: Arc::clone(&node), result: number }));
            }
        }
    }
}
