//! The walk back through the graph. Gradients of broadcast inputs are summed here, and nowhere else.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::frontier::{Frontier, Reached};
use super::nan::check_shares;
use super::node::{Backward, Node, Rule};
use super::reach::Descendants;
use super::step::Share;
use super::{Derivation, Edge, Entered, Origin, Site, Step};
use crate::backend::Few;
use crate::error::{Error, Result, error};
use crate::raw::{Raw, args};
use crate::scope::{detects_nan, records_gradients};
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

/// One backward pass. If the thread records gradients, the pass is recorded too, and frees nothing.
pub(super) struct Walk {
    frontier: Frontier,
    /// If only one gradient is wanted.
    only: Option<Descendants>,
    /// Whether the pass has reached its end, for the nodes that it has spent.
    is_finished: Arc<AtomicBool>,
    /// That of the latest node. All nodes of one call make one backward operation.
    site: Option<(Site, Entered)>,
    location: &'static Location<'static>,
}

impl Walk {
    #[track_caller]
    pub(super) fn new(root: &Edge, upstream: Raw, only: Option<Descendants>) -> Result<Self> {
        if root.origin.node.was_root.load(Ordering::Relaxed) {
            return Err(used_up(true));
        }
        let mut frontier = Frontier::default();
        frontier.update(root, |_| Ok(upstream))?;
        Ok(Self { frontier, only, is_finished: Arc::default(), site: None, location: Location::caller() })
    }

    /// The same pass, for a user's call at `location`.
    pub(super) fn at(self, location: &'static Location<'static>) -> Self {
        Self { location, ..self }
    }

    /// The id of the latest node that is left.
    pub(super) fn latest(&self) -> Option<u64> {
        self.frontier.latest()
    }

    /// A node that is left, with the gradient of each of its results that has one.
    fn take(&mut self, id: Option<u64>) -> Result<Option<(Reached, Vec<Option<Raw>>)>> {
        let Some(mut reached) = id.and_then(|id| self.frontier.remove(id)) else { return Ok(None) };
        if self.site.as_ref().map(|&(site, _)| site) != reached.node.site {
            self.site = None;
            self.site = reached.node.site.map(|site| (site, site.enter(true)));
        }
        let sums = std::mem::take(&mut reached.sums).into_iter();
        let upstream: Vec<_> =
            sums.map(|sum| sum.map(|(sum, dtype)| sum.cast(dtype)).transpose()).collect::<Result<_>>()?;
        if detects_nan() {
            let (name, location) =
                reached.node.site.map_or(("a tensor", self.location), |site| (site.name, site.location));
            let maker = format!("adding up the gradients of {name} in the backward pass");
            upstream.iter().flatten().try_for_each(|sum| sum.refuse_nan(&maker, &[], location))?;
        }
        Ok(Some((reached, upstream)))
    }

    fn wants(&mut self, edge: &Edge) -> bool {
        self.only.as_mut().is_none_or(|descendants| descendants.include(&edge.origin))
    }

    /// Passes the gradients of the results of `node` on to its inputs.
    fn pass_on(&mut self, node: &Arc<Node>, upstream: Vec<Option<Raw>>) -> Result<()> {
        let wanted: Few<_> = node.inputs.iter().enumerate().filter(|(_, edge)| self.wants(edge)).collect();
        if upstream.iter().all(Option::is_none) {
            wanted.iter().for_each(|(_, edge)| self.frontier.add_zero(edge));
            return Ok(());
        }
        let (mut backward, mut shares, mut rest) = (lock(&node.backward), Vec::new(), &wanted[..]);
        let rules = match &*backward {
            Backward::Rules(rules) => rules,
            Backward::Spent(pass) => return Err(used_up(pass.load(Ordering::Relaxed))),
        };
        for Rule { inputs, saved, apply, .. } in rules {
            let (wanted, given) =
                (rest.split_off(..rest.partition_point(|(input, _)| *input < inputs.end)), shares.len());
            if let Some(wanted @ [_, ..]) = wanted {
                let (inputs, frontier) = (&node.inputs[inputs.clone()], &mut self.frontier);
                apply(&mut Step {
                    upstream: &upstream,
                    saved,
                    node,
                    wanted,
                    frontier,
                    shares: &mut shares,
                    inputs,
                })?;
                if detects_nan() {
                    check_shares(node, &shares[given..], &upstream, saved)?;
                }
            }
        }
        if !records_gradients() && rules.iter().any(|rule| rule.holds_tensors) {
            *backward = Backward::Spent(Arc::clone(&self.is_finished));
        }
        drop((backward, upstream));
        for share in shares {
            match share {
                Share::Input(input, Some(gradient)) => self.add(&node.inputs[input], gradient)?,
                Share::Input(input, None) => self.frontier.add_zero(&node.inputs[input]),
                Share::Replayed(edge, gradient) if self.wants(&edge) => self.add(&edge, gradient)?,
                Share::Replayed(..) => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, edge: &Edge, gradient: Raw) -> Result<()> {
        let gradient = { gradient }.sum_to(&edge.shape)?;
        let gradient = if gradient.dtype() == edge.stored && edge.stored != edge.dtype {
            gradient.as_wide()
        } else {
            gradient.cast(edge.dtype)?
        };
        self.frontier.update(edge, |sum| {
            let Some(mut sum) = sum else { return Ok(gradient) };
            // The first gradient is often shared, as that of a residual connection is with its branch.
            if sum.is_writable() { sum.plus(&gradient) } else { gradient.plus(&sum) }
        })
    }

    /// Goes through the node with this `id`, if it has been reached, and files its gradient in `kept` if that is kept.
    pub(super) fn visit(&mut self, id: u64, kept: &mut BTreeMap<u64, Raw>) -> Result<()> {
        let Some((Reached { node, zero, .. }, upstream)) = self.take(Some(id))? else { return Ok(()) };
        if let (true, Some(key)) = (node.is_kept, node.key) {
            let gradient = match (&upstream[0], zero) {
                (Some(gradient), _) => gradient.clone().widened()?.contiguous()?,
                (None, zero) => zero.expect("it was reached by a gradient or by a zero").zeros()?,
            };
            // A parameter that `on` has returned may have been used both before and after its move.
            let total = match kept.remove(&key) {
                Some(later) => gradient.to(later.place(), self.location)?.plus(&later)?,
                None => gradient,
            };
            kept.insert(key, as_gradient_of(total, Origin { node: Arc::clone(&node), result: 0 }));
        }
        self.pass_on(&node, upstream)
    }

    /// Says that it has reached its end.
    pub(super) fn finish(self) {
        self.is_finished.store(true, Ordering::Relaxed);
    }

    /// Goes to the end, and gives each gradient that is kept under its key.
    pub(super) fn all_kept(mut self) -> Result<BTreeMap<u64, Raw>> {
        let mut kept = BTreeMap::new();
        while let Some(id) = self.latest() {
            self.visit(id, &mut kept)?;
        }
        self.finish();
        Ok(kept)
    }

    /// Goes as far as `target`.
    pub(super) fn gradient_of(mut self, target: Edge) -> Result<Raw> {
        let mut found = None;
        while let Some((Reached { node, .. }, mut upstream)) = self.take(self.latest())? {
            if Arc::ptr_eq(&node, &target.origin.node) {
                found = upstream.swap_remove(target.origin.result);
            } else {
                self.pass_on(&node, upstream)?;
            }
        }
        Ok(as_gradient_of(
            found.map_or_else(|| target.zeros(), |gradient| gradient.widened()?.contiguous())?,
            target.origin,
        ))
    }
}

/// In a tracked pass, makes `gradient` a function of its own tensor, if only a constant one. So the second derivative of
/// a linear function is zero, and not an error.
fn as_gradient_of(gradient: Raw, tensor: Origin) -> Raw {
    if !records_gradients() {
        return gradient;
    }
    let constant = |step: &mut Step<'_>| {
        step.give_zero(0);
        Ok(())
    };
    let tensor = gradient.detach().with_origin(Some(tensor));
    Derivation::new().passing_to(&gradient).jointly(&args![&tensor], &[], constant).of(gradient.detach())
}
