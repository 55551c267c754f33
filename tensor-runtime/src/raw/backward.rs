//! The walk back through the graph. Gradients of broadcast inputs are summed here, and nowhere else.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Raw;
use super::graph::{Node, Origin};
use crate::error::{Error, Result, ensure, error};
use crate::sync::lock;

/// The nodes that have received a gradient, with that of each of their results.
#[derive(Default)]
struct Frontier(BTreeMap<u64, (Arc<Node>, Vec<Option<Raw>>)>);

impl Frontier {
    fn add(&mut self, Origin { node, result }: &Origin, grad: Raw) -> Result<()> {
        let (_, grads) =
            self.0.entry(node.id).or_insert_with(|| (Arc::clone(node), vec![None; node.results]));
        grads[*result] = Some(match grads[*result].take() {
            // The first gradient is often shared, as that of a residual connection is with its branch.
            Some(mut sum) => {
                if sum.is_writable() {
                    sum.plus(&grad)?
                } else {
                    grad.plus(&sum)?
                }
            }
            None => grad,
        });
        Ok(())
    }
}

fn used_up() -> Error {
    error!(Autograd, "`backward` has already run through this graph, and freed what it saved")
        .with_hint("compute the value again; to keep a value across steps, `detach` it")
}

impl Raw {
    /// The gradients of a single value, by the id of each tensor whose gradient was asked for.
    pub(crate) fn backward(&self) -> Result<BTreeMap<u64, Self>> {
        if self.len() != 1 {
            let error = error!(Shape, "`backward` needs a single value, but the shape is {:?}", self.shape());
            return Err(error.with_hint("reduce it with `sum_all` or `mean_all`, or call `backward_with`"));
        }
        self.backward_with(&Self::full(self.place, self.shape(), self.dtype, 1.0)?)
    }

    pub(crate) fn backward_with(&self, upstream: &Self) -> Result<BTreeMap<u64, Self>> {
        let (shape, given) = (self.shape(), upstream.shape());
        ensure!(
            shape == given,
            Shape,
            "`backward_with` needs a gradient of shape {shape:?}, but got {given:?}"
        );
        let root = self.origin.as_ref().ok_or_else(|| {
            error!(Autograd, "this tensor has no gradient to give: nothing that it came from is tracked")
                .with_hint("call `requires_grad` on an input or use a trainable `Param`, and compute outside `no_grad`")
        })?;
        if root.node.was_root.load(Ordering::Relaxed) {
            return Err(used_up());
        }
        let (mut frontier, mut kept) = (Frontier::default(), BTreeMap::new());
        frontier.add(root, upstream.detach())?;
        while let Some((id, (node, grads))) = frontier.0.pop_last() {
            if let (true, Some(grad)) = (node.is_kept, &grads[0]) {
                kept.insert(id, grad.contiguous()?);
            }
            if node.inputs.is_empty() {
                continue;
            }
            let mut rule = lock(&node.rule);
            let input_grads = rule.as_ref().ok_or_else(used_up)?(&grads)?;
            rule.take_if(|_| node.holds_tensors);
            drop((rule, grads));
            for (edge, grad) in node.inputs.iter().zip(input_grads) {
                frontier.add(&edge.origin, grad.sum_to(&edge.shape)?.cast(edge.dtype)?)?;
            }
        }
        root.node.was_root.store(!root.is_kept() && root.node.results == 1, Ordering::Relaxed);
        Ok(kept)
    }
}
