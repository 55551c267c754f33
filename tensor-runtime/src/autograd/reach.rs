//! Searches of the graph. None recurses, since a chain may be very long.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;

use super::Origin;
use super::node::NEXT_ID;
use crate::raw::Raw;

/// Which tensors came from one `target`. A pass for its gradient alone goes through no others.
pub(super) struct Descendants {
    target: Origin,
    /// For each later node that has been searched, whether it is one.
    known: HashMap<u64, bool>,
}

impl Descendants {
    pub(super) fn of(target: Origin) -> Self {
        Self { target, known: HashMap::new() }
    }

    fn look_up(&self, origin: &Origin) -> Option<bool> {
        if origin.node.id <= self.target.node.id {
            return Some(origin.id() == self.target.id());
        }
        self.known.get(&origin.node.id).copied()
    }

    /// The target counts as one.
    pub(super) fn include(&mut self, origin: &Origin) -> bool {
        if let Some(is_one) = self.look_up(origin) {
            return is_one;
        }
        let mut path = vec![(&origin.node, 0)];
        while let Some((node, searched)) = path.pop() {
            let input = node.inputs.get(searched).map(|edge| &edge.origin);
            match input.map(|input| (input, self.look_up(input))) {
                Some((input, None)) => path.extend([(node, searched), (&input.node, 0)]),
                Some((_, Some(false))) => path.push((node, searched + 1)),
                found => _ = self.known.insert(node.id, found.is_some()),
            }
        }
        self.known[&origin.node.id]
    }
}

/// A moment in the making of the graph.
#[derive(Clone, Copy)]
pub(crate) struct Epoch(u64);

impl Epoch {
    pub(crate) fn now() -> Self {
        Self(NEXT_ID.load(Ordering::Relaxed))
    }

    /// The shape of a tensor from before this moment that `results` were computed from since, and that is not `listed`.
    pub(crate) fn unlisted_input(self, results: &[Raw], listed: &[Raw]) -> Option<Vec<usize>> {
        let listed: HashSet<_> = listed.iter().filter_map(|tensor| Some(tensor.origin()?.id())).collect();
        let roots: Vec<_> = results.iter().filter_map(Raw::edge).collect();
        let (mut edges, mut seen) = (Vec::from_iter(&roots), HashSet::new());
        while let Some(edge) = edges.pop() {
            let node = &edge.origin.node;
            if node.id < self.0 && !listed.contains(&edge.origin.id()) {
                return Some(edge.shape.to_vec());
            }
            if node.id >= self.0 && seen.insert(node.id) {
                edges.extend(&node.inputs);
            }
        }
        None
    }
}
