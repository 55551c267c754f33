//! The walk back through the graph. Gradients of broadcast inputs are summed here, and nowhere else.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::frontier::Frontier;
use super::node::{Backward, Node, Rule};
use super::{Edge, Origin, Site, Step};
use crate::backend::Few;
use crate::error::{Error, Result, ensure, error};
use crate::raw::Raw;
use crate::scope::NoGrad;
use crate::sync::lock;

fn used_up(by_a_whole_pass: bool) -> Error {
    if by_a_whole_pass {
        error!(Autograd, "`backward` has already run through this graph, and freed what it saved")
            .with_hint("compute the value again; to keep a value across steps, `detach` it")
    } else {
        error!(
            Autograd,
            "the first backward pass through this graph failed, after it had freed some of what was saved"
        )
        .with_hint("run the forward pass again")
    }
}

#[derive(Default)]
struct Walk {
    frontier: Frontier,
    /// Whether the pass has reached its end, for the nodes that it has spent.
    is_finished: Arc<AtomicBool>,
}

impl Walk {
    fn add(&mut self, edge: &Edge, gradient: Raw) -> Result<()> {
        let gradient = { gradient }.sum_to(&edge.shape)?.cast(edge.dtype)?;
        self.frontier.update(edge, |sum| {
            let Some(mut sum) = sum else { return Ok(gradient) };
            // The first gradient is often shared, as that of a residual connection is with its branch.
            if sum.is_writable() { sum.plus(&gradient) } else { gradient.plus(&sum) }
        })
    }

    /// Passes the gradients of the results of `node` on to its inputs.
    fn pass_on(&mut self, node: &Node, upstream: Vec<Option<Raw>>) -> Result<()> {
        let (mut backward, mut shares) = (lock(&node.backward), Vec::new());
        let rules = match &*backward {
            Backward::Rules(rules) => rules,
            Backward::Spent(pass) => return Err(used_up(pass.load(Ordering::Relaxed))),
        };
        for Rule { inputs, saved, apply, .. } in rules {
            let wanted: Few<_> = inputs.clone().map(|input| (input, &node.inputs[input])).collect();
            let frontier = &mut self.frontier;
            apply(&mut Step { upstream: &upstream, saved, wanted: &wanted, frontier, shares: &mut shares })?;
        }
        if rules.iter().any(|rule| rule.holds_tensors) {
            *backward = Backward::Spent(Arc::clone(&self.is_finished));
        }
        drop((backward, upstream));
        shares.into_iter().try_for_each(|(input, gradient)| self.add(&node.inputs[input], gradient))
    }
}

impl Raw {
    /// The gradients of a single value, by the key of each tensor whose gradient was asked for.
    #[track_caller]
    pub(crate) fn backward(&self) -> Result<BTreeMap<u64, Self>> {
        if self.len() != 1 {
            let error = error!(Shape, "`backward` needs a single value, but the shape is {:?}", self.shape());
            return Err(error.with_hint("reduce it with `sum_all` or `mean_all`, or call `backward_with`"));
        }
        self.backward_with(&Self::full(self.place(), self.shape(), self.dtype(), 1.0)?)
    }

    #[track_caller]
    pub(crate) fn backward_with(&self, upstream: &Self) -> Result<BTreeMap<u64, Self>> {
        let (shape, given) = (self.shape(), upstream.shape());
        ensure!(
            shape == given,
            Shape,
            "`backward_with` needs a gradient of shape {shape:?}, but got {given:?}"
        );
        let root = self.edge().ok_or_else(|| {
            error!(Autograd, "this tensor has no gradient to give: nothing that it came from is tracked")
                .with_hint("call `requires_grad` on an input or use a trainable `Param`, and compute outside `no_grad`")
        })?;
        let Origin { node: start, .. } = &root.origin;
        if start.was_root.load(Ordering::Relaxed) {
            return Err(used_up(true));
        }
        let (_untracked, mut walk, mut kept) = (NoGrad::enter(), Walk::default(), BTreeMap::<_, Self>::new());
        walk.add(&root, upstream.detach())?;
        while let Some((node, sums)) = walk.frontier.pop() {
            let _site = node.site.map(Site::enter);
            let upstream = sums.into_iter().map(|sum| sum.map(|(sum, dtype)| sum.cast(dtype)).transpose());
            let upstream = upstream.collect::<Result<Vec<_>>>()?;
            if let (true, Some(key), Some(gradient)) = (node.is_kept, node.key, &upstream[0]) {
                // A parameter that `on` has returned may have been used both before and after its move.
                let total = match kept.remove(&key) {
                    Some(later) => gradient.to(later.place(), Location::caller())?.plus(&later)?,
                    None => gradient.contiguous()?,
                };
                kept.insert(key, total);
            }
            walk.pass_on(&node, upstream)?;
        }
        walk.is_finished.store(true, Ordering::Relaxed);
        start.was_root.store(start.key.is_none() && start.results == 1, Ordering::Relaxed);
        Ok(kept)
    }
}
