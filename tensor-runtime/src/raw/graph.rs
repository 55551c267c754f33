//! The record of how tracked tensors were computed.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use situ_kernels::{DType, Dims, Layout, Scalar};

use super::{Arg, Raw};
use crate::Result;
use crate::scope::records_gradients;

/// From the gradients of an operation's results, `None` where one was not used, to those of its tracked inputs.
///
/// An input's gradient may still have the shape that the input was broadcast to, and a wider type.
pub(super) type Rule = Box<dyn Fn(&[Option<Raw>]) -> Result<Vec<Raw>> + Send>;

/// Adds the gradient of a part of an input to that of the whole input, if there is one yet.
///
/// Padding each part to the whole would cost a loop over time steps the square of their number.
pub(super) type Scatter = Box<dyn Fn(Option<Raw>, &Raw) -> Result<Raw> + Send>;

/// How a node passes its gradients on.
pub(super) enum Backward {
    Rule(Rule),
    Scatter(Scatter),
    /// It has freed what it saved. The flag says whether that pass reached its end.
    Spent(Arc<AtomicBool>),
}

/// One operation, or a tensor that the user asked the gradient of.
pub(super) struct Node {
    /// Higher than that of any node before it, so descending order is an order for the backward pass.
    pub id: u64,
    /// What its gradient is found under in the `Gradients`. The copies that `on` makes share their original's.
    pub key: Option<u64>,
    /// Whether its own gradient is filed under that key.
    pub is_kept: bool,
    pub results: usize,
    pub inputs: Vec<Edge>,
    /// Whether `backward` holds tensors. Then it is spent once it has run.
    pub holds_tensors: bool,
    pub backward: Mutex<Backward>,
    /// Whether a backward pass has started here.
    pub was_root: AtomicBool,
}

pub(super) struct Edge {
    pub origin: Origin,
    pub shape: Dims,
    pub dtype: DType,
}

/// One result of a node.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(super) node: Arc<Node>,
    pub(super) result: usize,
}

impl Node {
    fn new(inputs: Vec<Edge>, results: usize, holds_tensors: bool, backward: Backward) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            key: None,
            is_kept: false,
            results,
            inputs,
            holds_tensors,
            backward: Mutex::new(backward),
            was_root: AtomicBool::new(false),
        }
    }

    /// A node whose gradient is also that of its input, if it has one.
    fn identity(input: Option<Edge>) -> Self {
        let rule: Rule = Box::new(|grads| Ok(grads.iter().flatten().cloned().collect()));
        Self::new(input.into_iter().collect(), 1, false, Backward::Rule(rule))
    }

    fn filed(mut self, key: u64, is_kept: bool) -> Origin {
        (self.key, self.is_kept) = (Some(key), is_kept);
        Origin { node: Arc::new(self), result: 0 }
    }
}

impl Drop for Node {
    /// Dropping a long chain by recursion would overflow the stack.
    fn drop(&mut self) {
        let mut edges = std::mem::take(&mut self.inputs);
        while let Some(edge) = edges.pop() {
            if let Some(mut node) = Arc::into_inner(edge.origin.node) {
                edges.append(&mut node.inputs);
            }
        }
    }
}

impl Origin {
    /// What its gradient is filed under, if that is kept.
    pub(crate) fn key(&self) -> Option<u64> {
        self.node.key
    }

    /// Whether it starts the graph, or stands for a tensor that does.
    pub(super) fn is_leaf(&self) -> bool {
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
    pub(crate) fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    pub(crate) fn with_origin(self, origin: Option<Origin>) -> Self {
        Self { origin, ..self }
    }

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
        self.origin.as_ref()?.key()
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

    /// Records that this new result is a part of `whole`, and that `scatter` needs the tensors `saved`.
    pub(super) fn taken_from<const N: usize>(
        self,
        whole: &Self,
        saved: [&Self; N],
        scatter: impl Fn(Option<Self>, &Self, &[Self; N]) -> Result<Self> + Send + 'static,
    ) -> Self {
        let Some(edge) = Arg::Tensor(whole).tracked().and_then(Self::edge) else { return self };
        let saved = saved.map(Self::detach);
        let scatter = Backward::Scatter(Box::new(move |sum, upstream| scatter(sum, upstream, &saved)));
        self.with_origin(Some(Origin { node: Arc::new(Node::new(vec![edge], 1, N > 0, scatter)), result: 0 }))
    }

    fn edge(&self) -> Option<Edge> {
        Some(Edge { origin: self.origin.clone()?, shape: Dims::from_slice(self.shape()), dtype: self.dtype })
    }

    /// Whether an operation on it must be recorded.
    #[inline]
    pub(super) fn is_tracked(&self) -> bool {
        self.origin.is_some() && records_gradients()
    }

    /// Starts to say how the gradient of this new result reaches the inputs.
    #[inline]
    pub(super) fn derived(self) -> Derivation {
        Derivation { result: self, inputs: Vec::new(), rules: Vec::new(), holds_tensors: false }
    }
}

impl<'a> Arg<'a> {
    /// The tensor, if it is tracked.
    #[inline]
    pub(super) fn tracked(self) -> Option<&'a Raw> {
        match self {
            Self::Tensor(tensor) if tensor.is_tracked() => Some(tensor),
            _ => None,
        }
    }
}

/// Records that `results` came from the tracked `inputs`, for which `rule` gives a gradient each.
pub(super) fn record<'a>(
    results: &mut [Raw],
    inputs: impl IntoIterator<Item = &'a Raw>,
    holds_tensors: bool,
    rule: Rule,
) {
    let node = Arc::new(Node::new(
        inputs.into_iter().filter_map(Raw::edge).collect(),
        results.len(),
        holds_tensors,
        Backward::Rule(rule),
    ));
    for (i, result) in results.iter_mut().enumerate().filter(|(_, result)| result.dtype.is_float()) {
        result.origin = Some(Origin { node: Arc::clone(&node), result: i });
    }
}

/// An argument that is kept for the backward pass. It is untracked, so the graph has no cycles.
pub(super) enum Saved {
    Tensor(Raw),
    Number(Scalar),
    Offsets(Layout),
}

impl Saved {
    pub(super) fn new(arg: Arg<'_>) -> Self {
        match arg {
            Arg::Tensor(tensor) => Self::Tensor(tensor.detach()),
            Arg::Number(number) => Self::Number(number),
            Arg::Offsets(layout) => Self::Offsets(layout.clone()),
        }
    }

    pub(super) fn arg(&self) -> Arg<'_> {
        match self {
            Self::Tensor(tensor) => Arg::Tensor(tensor),
            Self::Number(number) => Arg::Number(*number),
            Self::Offsets(layout) => Arg::Offsets(layout),
        }
    }
}

type InputRule = Box<dyn Fn(&Raw) -> Result<Raw> + Send>;

/// A single result, with a rule for each input. Nothing is kept for inputs that are not tracked.
#[must_use = "`done` gives the result"]
pub(super) struct Derivation {
    result: Raw,
    inputs: Vec<Edge>,
    rules: Vec<InputRule>,
    holds_tensors: bool,
}

impl Derivation {
    /// The gradient of `input` is `rule` of the result's.
    #[inline]
    pub(super) fn from<'a>(
        mut self,
        input: impl Into<Arg<'a>>,
        rule: impl Fn(&Raw) -> Result<Raw> + Send + 'static,
    ) -> Self {
        if let Some(edge) = input.into().tracked().and_then(Raw::edge) {
            self.inputs.push(edge);
            self.rules.push(Box::new(rule));
        }
        self
    }

    /// Like `from`, for a rule that needs the tensors `saved`.
    pub(super) fn needing<'a, const N: usize>(
        mut self,
        input: impl Into<Arg<'a>>,
        saved: [&Raw; N],
        rule: impl Fn(&Raw, &[Raw; N]) -> Result<Raw> + Send + 'static,
    ) -> Self {
        let input = input.into();
        if input.tracked().is_none() {
            return self;
        }
        let saved = saved.map(Raw::detach);
        self.holds_tensors = true;
        self.from(input, move |upstream| rule(upstream, &saved))
    }

    #[inline]
    pub(super) fn done(self) -> Raw {
        let Self { result, inputs, rules, holds_tensors } = self;
        if inputs.is_empty() || !result.dtype.is_float() {
            return result;
        }
        let rule: Rule = Box::new(move |grads| {
            grads.iter().flatten().flat_map(|grad| rules.iter().map(|rule| rule(grad))).collect()
        });
        let node = Arc::new(Node::new(inputs, 1, holds_tensors, Backward::Rule(rule)));
        result.with_origin(Some(Origin { node, result: 0 }))
    }
}
