//! The graph: a node for each tracked operation, with edges to where its inputs came from.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use situ_kernels::{DType, Dims};

use super::{Saved, Site, Step};
use crate::device::Place;
use crate::error::Result;
use crate::raw::{Arg, Raw};
use crate::scope::records_gradients;

/// One operation, or a tensor that the user asked the gradient of.
pub(super) struct Node {
    /// Higher than that of any node before it, so descending order is an order for the backward pass.
    pub id: u64,
    pub site: Option<Site>,
    /// What its gradient is found under in the `Gradients`. The copies that `on` makes share their original's.
    pub key: Option<u64>,
    /// Whether its own gradient is filed under that key.
    pub is_kept: bool,
    pub results: usize,
    pub inputs: Vec<Edge>,
    pub backward: Mutex<Backward>,
    /// Whether a backward pass has started here.
    pub was_root: AtomicBool,
}

pub(super) enum Backward {
    Rules(Vec<Rule>),
    /// It has freed what it saved. The flag says whether that pass reached its end.
    Spent(Arc<AtomicBool>),
}

/// How the gradients of a node's results reach some of its inputs.
pub(super) struct Rule {
    /// Among those of the node.
    pub inputs: Range<usize>,
    /// A tracked tensor among these is an input of the node too. So they close no cycle, and are not the last to hold
    /// a node.
    pub saved: Vec<Saved>,
    /// Whether it is spent once it has run.
    pub holds_tensors: bool,
    pub apply: Apply,
}

pub(super) type Apply = Box<dyn Fn(&mut Step<'_>) -> Result<()> + Send>;

/// A tracked input, without its values.
#[derive(Clone)]
pub(crate) struct Edge {
    pub(super) origin: Origin,
    pub shape: Dims,
    pub dtype: DType,
    /// What its gradient may be stored as: halves, if it is narrow itself.
    pub(super) stored: DType,
    pub(super) place: Place,
    /// Its number among the arguments of its rule, tracked or not.
    pub(super) argument: usize,
}

/// One result of a node.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(super) node: Arc<Node>,
    pub(super) result: usize,
}

pub(super) static NEXT_ID: AtomicU64 = AtomicU64::new(0);

impl Node {
    pub(super) fn new(inputs: Vec<Edge>, rules: Vec<Rule>, results: usize) -> Self {
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            site: Site::current(),
            key: None,
            is_kept: false,
            results,
            inputs,
            backward: Mutex::new(Backward::Rules(rules)),
            was_root: AtomicBool::new(false),
        }
    }

    /// A node whose gradient is also that of its input, if it has one.
    fn identity(input: Option<Edge>) -> Self {
        let apply: Apply = Box::new(|step| step.give_from_upstream(|upstream, _| Ok(upstream.clone())));
        let rule =
            input.is_some().then(|| Rule { inputs: 0..1, saved: Vec::new(), holds_tensors: false, apply });
        Self::new(Vec::from_iter(input), Vec::from_iter(rule), 1)
    }

    fn filed(mut self, key: u64, is_kept: bool) -> Origin {
        (self.key, self.is_kept) = (Some(key), is_kept);
        Origin { node: Arc::new(self), result: 0 }
    }

    /// Notes that a whole pass has started here.
    pub(super) fn mark_root(&self) {
        self.was_root.store(self.key.is_none() && self.results == 1, Ordering::Relaxed);
    }

    /// Frees what it saved, and gives up its edges.
    fn dismantle(&mut self) -> Vec<Edge> {
        *self.backward.get_mut().unwrap_or_else(PoisonError::into_inner) = Backward::Rules(Vec::new());
        std::mem::take(&mut self.inputs)
    }
}

impl Drop for Node {
    /// Dropping a long chain by recursion would overflow the stack.
    fn drop(&mut self) {
        let mut edges = self.dismantle();
        while let Some(edge) = edges.pop() {
            if let Some(mut node) = Arc::into_inner(edge.origin.node) {
                edges.append(&mut node.dismantle());
            }
        }
    }
}

impl Edge {
    pub(super) fn zeros(&self) -> Result<Raw> {
        Raw::zeros(self.place, &self.shape, self.dtype)
    }
}

impl Origin {
    /// Tells it from all others.
    pub(super) fn id(&self) -> (u64, usize) {
        (self.node.id, self.result)
    }

    /// What its gradient is filed under, if that is kept.
    pub(crate) fn key(&self) -> Option<u64> {
        self.node.key
    }

    /// Whether it starts the graph, or stands for a tensor that does.
    pub(crate) fn is_leaf(&self) -> bool {
        let mut node = &self.node;
        while let (Some(_), false, [edge]) = (node.key, node.is_kept, &node.inputs[..]) {
            // Past the transfer that made the copy.
            node = &edge.origin.node.inputs[0].origin.node;
        }
        node.inputs.is_empty()
    }

    /// A new start of the graph, whose gradient counts as this one's.
    pub(crate) fn successor(&self) -> Option<Self> {
        Some(Node::identity(None).filed(self.key()?, true))
    }
}

impl Raw {
    /// The same values, whose gradient a backward pass will keep. It still flows on to where they came from.
    pub(crate) fn requires_grad(&self) -> Self {
        if self.key().is_some() {
            return self.clone();
        }
        let node = Node::identity(self.edge());
        let key = node.id;
        self.detach().with_origin(Some(node.filed(key, true)))
    }

    pub(crate) fn key(&self) -> Option<u64> {
        self.origin()?.key()
    }

    /// This copy of `original`, under which the original's gradient is found too.
    pub(crate) fn standing_for(self, original: &Self) -> Self {
        match (original.key(), self.edge()) {
            (Some(key), Some(edge)) if self.key().is_none() => {
                self.with_origin(Some(Node::identity(Some(edge)).filed(key, false)))
            }
            _ => self,
        }
    }

    pub(super) fn edge(&self) -> Option<Edge> {
        let origin = self.origin()?.clone();
        Some(Edge {
            origin,
            shape: Dims::from_slice(self.shape()),
            dtype: self.dtype(),
            // That of a broadcast view is yet to be summed.
            stored: if self.is_narrow() && !self.is_broadcast() { self.stored_type() } else { self.dtype() },
            place: self.place(),
            argument: 0,
        })
    }

    /// Whether an operation on it must be recorded.
    #[inline]
    pub(crate) fn is_tracked(&self) -> bool {
        self.origin().is_some() && records_gradients()
    }
}

impl Arg<'_> {
    #[inline]
    pub(crate) fn is_tracked(self) -> bool {
        matches!(self, Self::Tensor(tensor) if tensor.is_tracked())
    }
}
