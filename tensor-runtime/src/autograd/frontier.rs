//! The nodes that have received a gradient, and have yet to pass it on.

use std::collections::BTreeMap;
use std::sync::Arc;

use situ_kernels::DType;

use super::Edge;
use super::node::Node;
use crate::error::Result;
use crate::raw::Raw;

/// A node that the pass has come to.
pub(super) struct Reached {
    pub node: Arc<Node>,
    /// The gradient of each result so far, with the type that it should end in.
    pub sums: Vec<Option<(Raw, DType)>>,
    /// An edge along which it was given a zero.
    pub zero: Option<Box<Edge>>,
}

#[derive(Default)]
pub(super) struct Frontier(BTreeMap<u64, Reached>);

impl Frontier {
    fn reach(&mut self, edge: &Edge) -> &mut Reached {
        let node = &edge.origin.node;
        self.0.entry(node.id).or_insert_with(|| Reached {
            node: Arc::clone(node),
            sums: vec![None; node.results],
            zero: None,
        })
    }

    /// Replaces the gradient that has come along `edge`, and along the others that end where it does.
    pub(super) fn update(&mut self, edge: &Edge, add: impl FnOnce(Option<Raw>) -> Result<Raw>) -> Result<()> {
        let sum = &mut self.reach(edge).sums[edge.origin.result];
        *sum = Some((add(sum.take().map(|(sum, _)| sum))?, edge.dtype));
        Ok(())
    }

    pub(super) fn add_zero(&mut self, edge: &Edge) {
        self.reach(edge).zero.get_or_insert_with(|| Box::new(edge.clone()));
    }

    /// The id of the latest node. Nothing that is left can add to its gradients.
    pub(super) fn latest(&self) -> Option<u64> {
        self.0.last_key_value().map(|(&id, _)| id)
    }

    pub(super) fn remove(&mut self, id: u64) -> Option<Reached> {
        self.0.remove(&id)
    }
}
