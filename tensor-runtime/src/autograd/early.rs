//! A backward pass that hands over each parameter's gradient as soon as it is final.
//!
//! Parameters are older than all operations, so a plain pass comes to them last.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::Location;
use std::sync::Arc;

use super::node::Node;
use super::walk::Walk;
use crate::error::{Result, ensure};
use crate::raw::Raw;
use crate::scope::{NoGrad, without_narrowing};

/// A pass that has been checked, and has freed nothing yet.
pub(crate) struct EarlyPass {
    walk: Walk,
    root: Arc<Node>,
    /// The last is due first.
    parameters: Vec<Parameter>,
}

struct Parameter {
    key: u64,
    /// The nodes whose gradients are filed under that key.
    leaves: Vec<u64>,
    /// The earliest node that has one of them as an input. What `recompute` replays comes between that node and the next.
    first_use: u64,
}

impl Raw {
    /// Prepares [`backward`](Self::backward) for the parameters with these `keys`.
    pub(crate) fn early_pass(
        &self,
        keys: impl Iterator<Item = u64>,
        location: &'static Location<'static>,
    ) -> Result<EarlyPass> {
        let (one, root) = (self.one("backward")?, self.root()?);
        let walk = Walk::new(&root, one, None)?.at(location);
        let mut parameters: HashMap<_, _> =
            keys.map(|key| (key, Parameter { key, leaves: Vec::new(), first_use: u64::MAX })).collect();
        let (mut uses, mut seen) = (vec![(u64::MAX, &root.origin.node)], HashSet::new());
        while let Some((user, node)) = uses.pop() {
            let is_new = seen.insert(node.id);
            if let Some(parameter) =
                node.key.filter(|_| node.is_kept).and_then(|key| parameters.get_mut(&key))
            {
                parameter.first_use = parameter.first_use.min(user);
                parameter.leaves.extend(is_new.then_some(node.id));
            }
            if is_new {
                uses.extend(node.inputs.iter().map(|edge| (node.id, &edge.origin.node)));
            }
        }
        let mut parameters: Vec<_> = parameters.into_values().collect();
        parameters.iter_mut().for_each(|parameter| parameter.leaves.sort_unstable());
        parameters.sort_unstable_by_key(|parameter| (parameter.first_use, parameter.key));
        Ok(EarlyPass { walk, root: root.origin.node, parameters })
    }
}

impl EarlyPass {
    /// Calls `deliver` once for each key, with its gradient if it has one. Returns the gradients of all other tensors.
    pub(crate) fn run(
        self,
        deliver: &mut dyn FnMut(u64, Option<Raw>) -> Result<()>,
    ) -> Result<BTreeMap<u64, Raw>> {
        let Self { mut walk, root, mut parameters } = self;
        let (keys, mut kept): (Vec<_>, _) =
            (parameters.iter().map(|parameter| parameter.key).collect(), BTreeMap::new());
        let _untracked = NoGrad::enter();
        without_narrowing(|| -> Result<()> {
            loop {
                let latest = walk.latest();
                while let Some(Parameter { key, leaves, .. }) =
                    parameters.pop_if(|parameter| latest.is_none_or(|latest| latest < parameter.first_use))
                {
                    leaves.into_iter().rev().try_for_each(|leaf| walk.visit(leaf, &mut kept))?;
                    deliver(key, kept.remove(&key))?;
                }
                let Some(latest) = latest else { return Ok(()) };
                walk.visit(latest, &mut kept)?;
            }
        })?;
        walk.finish();
        root.mark_root();
        ensure!(
            keys.iter().all(|key| !kept.contains_key(key)),
            Autograd,
            "recompute: the closure must do the same each time, but has used another parameter in the backward pass"
        );
        Ok(kept)
    }
}
