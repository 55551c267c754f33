//! The kinds of backward pass, and what each asks of its start.
//!
//! The rules alone decide which gradients are narrow, so a pass is the same inside `mixed_precision` and outside.

use std::collections::BTreeMap;

use super::Edge;
use super::reach::Descendants;
use super::walk::Walk;
use crate::error::{Result, ensure, error};
use crate::raw::Raw;
use crate::scope::{NoGrad, with_gradients, without_narrowing};

impl Raw {
    pub(super) fn root(&self) -> Result<Edge> {
        self.edge().ok_or_else(|| {
            error!(Autograd, "this tensor has no gradient to give: nothing that it came from is tracked")
                .with_hint("call `requires_grad` on an input or use a trainable `Param`, and compute outside `no_grad`")
        })
    }

    /// The gradient of a single value by itself. `method` is for the message.
    pub(super) fn one(&self, method: &str) -> Result<Self> {
        if self.len() != 1 {
            let error = error!(Shape, "`{method}` needs a single value, but the shape is {:?}", self.shape());
            let other = if method == "backward" { ", or call `backward_with`" } else { "" };
            return Err(error.with_hint(format!("reduce it with `sum_all` or `mean_all`{other}")));
        }
        Self::full(self.place(), self.shape(), self.dtype(), 1.0)
    }

    /// The gradients of a single value, by the key of each tensor whose gradient was asked for.
    #[track_caller]
    pub(crate) fn backward(&self) -> Result<BTreeMap<u64, Self>> {
        self.backward_with(&self.one("backward")?)
    }

    #[track_caller]
    pub(crate) fn backward_with(&self, upstream: &Self) -> Result<BTreeMap<u64, Self>> {
        let (shape, given) = (self.shape(), upstream.shape());
        ensure!(
            shape == given,
            Shape,
            "`backward_with` needs a gradient of shape {shape:?}, but got {given:?}"
        );
        let (root, _untracked) = (self.root()?, NoGrad::enter());
        let (walk, node) = (Walk::new(&root, upstream.detach(), None)?, &root.origin.node);
        let kept = without_narrowing(|| walk.all_kept())?;
        node.mark_root();
        Ok(kept)
    }

    #[track_caller]
    pub(crate) fn backward_tracked(&self) -> Result<BTreeMap<u64, Self>> {
        let one = self.one("backward_tracked")?;
        let walk = Walk::new(&self.root()?, one, None)?;
        with_gradients(|| without_narrowing(|| walk.all_kept()))
    }

    /// The tracked gradient of a single value by `input`.
    #[track_caller]
    pub(crate) fn grad(&self, input: &Self) -> Result<Self> {
        let (one, root) = (self.one("grad")?, self.root()?);
        let target = input.edge().ok_or_else(|| {
            error!(Autograd, "`grad` cannot differentiate by this {input:?}, which is not tracked")
                .with_hint("call `requires_grad` on it, and compute from the result of that")
        })?;
        let mut descendants = Descendants::of(target.origin.clone());
        if !descendants.include(&root.origin) {
            let error = error!(Autograd, "this {input:?} has no gradient: it took no part in the result");
            return Err(error.with_hint(
                "pass the very tensor that the result was computed from, not a view or copy of it",
            ));
        }
        let walk = Walk::new(&root, one, Some(descendants))?;
        with_gradients(|| without_narrowing(|| walk.gradient_of(target)))
    }
}
