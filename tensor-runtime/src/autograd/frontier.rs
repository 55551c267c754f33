//! The nodes that have received a gradient, and have yet to pass it on.

use std::collections::BTreeMap;
use std::sync::Arc;

use situ_kernels::DType;

use super::node::Node;
use super::{Edge, Origin};
use crate::error::Result;
use crate::raw::Raw;

/// The gradient of each result of a node so far, with the type that it should end in.
pub(super) type Sums = Vec<Option<(Raw, DType)>>;

#[derive(Default)]
pub(super) struct Frontier(BTreeMap<u64, (Arc<Node>, Sums)>);

impl Frontier {
    /// Replaces the gradient that has come along `edge`, and along the others that end where it does.
    pub(super) fn update(&mut self, edge: &Edge, add: impl FnOnce(Option<Raw>) -> Result<Raw>) -> Result<()> {
        let Origin { node, result } = &edge.origin;
        let (_, sums) = self.0.entry(node.id).or_insert_with(|| (Arc::clone(node), vec![None; node.results]));
        sums[*result] = Some((add(sums[*result].take().map(|(sum, _)| sum))?, edge.dtype));
        Ok(())
    }

    /// The latest node. Nothing that is left can add to its gradients.
    pub(super) fn pop(&mut self) -> Option<(Arc<Node>, Sums)> {
        self.0.pop_last().map(|(_, entry)| entry)
    }
}
