//! The walk back through the graph. Gradients of broadcast inputs are summed here, and nowhere else.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use situ_kernels::DType;

use super::Raw;
use super::graph::{Backward, Node, Origin};
use crate::error::{Error, Result, ensure, error};
use crate::sync::lock;

/// The gradient of each result of a node so far, with the type that it should end in.
type Sums = Vec<Option<(Raw, DType)>>;

/// The nodes that have received a gradient.
#[derive(Default)]
struct Frontier(BTreeMap<u64, (Arc<Node>, Sums)>);

impl Frontier {
    fn update(
        &mut self,
        Origin { node, result }: &Origin,
        dtype: DType,
        add: impl FnOnce(Option<Raw>) -> Result<Raw>,
    ) -> Result<()> {
        let (_, sums) = self.0.entry(node.id).or_insert_with(|| (Arc::clone(node), vec![None; node.results]));
        sums[*result] = Some((add(sums[*result].take().map(|(sum, _)| sum))?, dtype));
        Ok(())
    }

    fn add(&mut self, origin: &Origin, grad: Raw) -> Result<()> {
        self.update(origin, grad.dtype, |sum| {
            let Some(mut sum) = sum else { return Ok(grad) };
            // The first gradient is often shared, as that of a residual connection is with its branch.
            if sum.is_writable() { sum.plus(&grad) } else { grad.plus(&sum) }
        })
    }
}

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

impl Raw {
    /// The gradients of a single value, by the key of each tensor whose gradient was asked for.
    #[track_caller]
    pub(crate) fn backward(&self) -> Result<BTreeMap<u64, Self>> {
        if self.len() != 1 {
            let error = error!(Shape, "`backward` needs a single value, but the shape is {:?}", self.shape());
            return Err(error.with_hint("reduce it with `sum_all` or `mean_all`, or call `backward_with`"));
        }
        self.backward_with(&Self::full(self.place, self.shape(), self.dtype, 1.0)?)
    }

    #[track_caller]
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
            return Err(used_up(true));
        }
        let (mut frontier, mut kept) = (Frontier::default(), BTreeMap::<_, Self>::new());
        let is_finished = Arc::new(AtomicBool::new(false));
        frontier.add(root, upstream.detach())?;
        while let Some((_, (node, sums))) = frontier.0.pop_last() {
            let grads = sums.into_iter().map(|sum| sum.map(|(sum, dtype)| sum.cast(dtype)).transpose());
            let grads = grads.collect::<Result<Vec<_>>>()?;
            if let (true, Some(key), Some(grad)) = (node.is_kept, node.key, &grads[0]) {
                // A parameter that `on` has returned may have been used both before and after its move.
                let total = match kept.remove(&key) {
                    Some(later) => grad.to(later.place, Location::caller())?.plus(&later)?,
                    None => grad.contiguous()?,
                };
                kept.insert(key, total);
            }
            if node.inputs.is_empty() {
                continue;
            }
            let mut backward = lock(&node.backward);
            let input_grads = match (&*backward, &node.inputs[0], &grads[0]) {
                (Backward::Rule(rule), ..) => rule(&grads)?,
                (Backward::Scatter(scatter), edge, Some(grad)) => {
                    frontier.update(&edge.origin, edge.dtype, |sum| scatter(sum, grad))?;
                    Vec::new()
                }
                (Backward::Scatter(_), _, None) => Vec::new(),
                (Backward::Spent(pass), ..) => return Err(used_up(pass.load(Ordering::Relaxed))),
            };
            if node.holds_tensors {
                *backward = Backward::Spent(Arc::clone(&is_finished));
            }
            drop((backward, grads));
            for (edge, grad) in node.inputs.iter().zip(input_grads) {
                frontier.add(&edge.origin, grad.sum_to(&edge.shape)?.cast(edge.dtype)?)?;
            }
        }
        is_finished.store(true, Ordering::Relaxed);
        root.node.was_root.store(root.key().is_none() && root.node.results == 1, Ordering::Relaxed);
        Ok(kept)
    }
}
