//! The walk over a module that `#[derive(Module)]` writes.

use std::collections::HashSet;
use std::sync::Arc;

use crate::raw::Raw;
use crate::tensor::Slot;

/// What a module is made of.
pub(crate) enum Leaf<'a> {
    Parameter(&'a Arc<Slot>),
    Buffer(&'a Arc<Slot>),
    /// A plain tensor, in `visit`.
    Tensor(&'a Raw),
    /// A plain tensor, in `visit_mut`.
    TensorMut(&'a mut Raw),
    /// Whether a layer is training, in `visit_mut`.
    Mode(&'a mut bool),
}

/// The way to a leaf.
pub(crate) struct Path {
    pub name: String,
    pub is_saved: bool,
}

#[doc(hidden)]
#[allow(missing_debug_implementations, reason = "only generated code holds one")]
pub struct Visitor<'a> {
    path: Path,
    on_leaf: &'a mut dyn FnMut(&Path, Leaf<'_>),
}

impl Path {
    /// Goes one level down, and returns what `leave` needs to come back.
    fn enter(&mut self, name: &str, is_saved: bool) -> (usize, bool) {
        let outer = (self.name.len(), self.is_saved);
        if !self.name.is_empty() && !name.is_empty() {
            self.name.push('.');
        }
        self.name.push_str(name);
        self.is_saved &= is_saved;
        outer
    }

    fn leave(&mut self, (len, is_saved): (usize, bool)) {
        self.name.truncate(len);
        self.is_saved = is_saved;
    }
}

impl<'a> Visitor<'a> {
    pub(crate) fn new(on_leaf: &'a mut dyn FnMut(&Path, Leaf<'_>)) -> Self {
        Self { path: Path { name: String::new(), is_saved: true }, on_leaf }
    }

    /// Calls `visit` one level down. An empty `name` adds nothing to the path.
    pub fn field(&mut self, name: &str, is_saved: bool, visit: impl FnOnce(&mut Self)) {
        let outer = self.path.enter(name, is_saved);
        visit(self);
        self.path.leave(outer);
    }

    pub(crate) fn leaf(&mut self, leaf: Leaf<'_>) {
        (self.on_leaf)(&self.path, leaf);
    }
}

/// A parameter, buffer or tensor under one of its names.
pub(super) struct Part {
    pub name: String,
    pub value: Raw,
    /// `None` for a plain tensor.
    pub slot: Option<Arc<Slot>>,
    pub is_parameter: bool,
    pub is_saved: bool,
    /// Whether an earlier part is tied to it.
    pub is_repeat: bool,
}

/// A module without its type. A `dyn Module` has all provided methods compiled in the user's crate, so they leave their
/// work to functions that take this.
pub(super) type Visit<'a> = dyn FnMut(&mut Visitor<'_>) + 'a;

/// Each parameter, under its first name.
pub(super) fn parameters(visit: &mut Visit<'_>) -> Vec<(String, Arc<Slot>)> {
    let firsts = parts(visit).into_iter().filter(|part| part.is_parameter && !part.is_repeat);
    firsts.filter_map(|Part { name, slot, .. }| Some((name, slot?))).collect()
}

/// Everything that `visit` shows, in order.
pub(super) fn parts(visit: &mut Visit<'_>) -> Vec<Part> {
    let (mut parts, mut seen) = (Vec::new(), HashSet::new());
    visit(&mut Visitor::new(&mut |path, leaf| {
        let is_parameter = matches!(leaf, Leaf::Parameter(_));
        let (value, slot) = match leaf {
            Leaf::Parameter(slot) | Leaf::Buffer(slot) => (slot.get(), Some(Arc::clone(slot))),
            Leaf::Tensor(value) => (value.clone(), None),
            Leaf::TensorMut(_) | Leaf::Mode(_) => return,
        };
        let is_repeat = slot.as_ref().is_some_and(|slot| !seen.insert(Arc::as_ptr(slot)));
        parts.push(Part {
            name: path.name.clone(),
            value,
            slot,
            is_parameter,
            is_saved: path.is_saved,
            is_repeat,
        });
    }));
    parts
}
