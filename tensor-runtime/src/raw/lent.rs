//! The elements of a tensor as a slice, even where situ has chosen to store them as halves or in another order.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::OnceLock;

use situ_kernels::Layout;

use super::Raw;
use crate::backend::{Owned, View};

/// The copies of a storage that have been lent out, and so must stay until it is written or dropped.
#[derive(Default)]
pub(super) struct Lent {
    /// All of a narrow one.
    widened: OnceLock<Owned>,
    /// Views of a rearranged one, in row-major order.
    ordered: OnceLock<Box<Ordered>>,
}

/// A node of a tree, in which the bits of a layout's hash lead to its copy. There may be one for each row of a data set.
struct Ordered {
    of: Layout,
    copy: Owned,
    children: [OnceLock<Box<Ordered>>; 2],
}

impl Raw {
    /// `host_bytes`, which are copied once if it is situ's choice that they are not those, unless there is no room.
    pub(crate) fn lent_bytes(&self) -> Option<&[u8]> {
        match self.layout.is_contiguous() {
            _ if !self.place.is_host() => None,
            true if self.is_narrow() => self.widened_bytes(),
            false if self.is_rearranged() && !self.is_broadcast() => self.ordered_bytes(),
            _ => self.host_bytes(),
        }
    }

    fn copy_of(&self, layout: &Layout) -> Option<Owned> {
        let (view, in_order) = (View { layout, ..self.view() }, Layout::contiguous(layout.shape()));
        Owned::copy_of(self.backend(), view, in_order, self.dtype).ok()
    }

    fn widened_bytes(&self) -> Option<&[u8]> {
        let (widened, len) =
            (&self.copies().lent.widened, self.storage.allocation.len() / self.stored_type().size());
        if widened.get().is_none() {
            _ = widened.set(self.copy_of(&Layout::contiguous(&[len]))?);
        }
        Some(&widened.get()?.allocation.host()[self.layout.offset() * self.dtype.size()..][..self.byte_len()])
    }

    fn ordered_bytes(&self) -> Option<&[u8]> {
        let mut link = &self.copies().lent.ordered;
        let mut path = BuildHasherDefault::<DefaultHasher>::default().hash_one(&self.layout);
        loop {
            if link.get().is_none() {
                let (of, copy) = (self.layout.clone(), self.copy_of(&self.layout)?);
                _ = link.set(Box::new(Ordered { of, copy, children: Default::default() }));
            }
            match link.get()? {
                known if known.of == self.layout => return Some(known.copy.allocation.host()),
                other => (link, path) = (&other.children[path as usize & 1], path >> 1),
            }
        }
    }
}
