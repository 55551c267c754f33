//! Narrow tensors, which are `f32` but are stored as halves, and the rounded copies of other tensors.
//!
//! Kernels see the stored type, and everything else the tensor's own. A narrow tensor is never written once it is made.

use std::sync::{Arc, Mutex};

use situ_kernels::{DType, Layout};

use super::Raw;
use super::lent::Lent;
use super::weight::Kept;
use crate::backend::{Owned, View};
use crate::error::Result;
use crate::memory::Transient;
use crate::scope::{narrowing, until_the_scope_ends};
use crate::sync::lock;

/// The values of a storage in other types. They go when it is written.
#[derive(Default)]
pub(super) struct Copies {
    rounded: Mutex<Option<Rounded>>,
    pub lent: Lent,
    pub kept: Kept,
}

/// How a view of a storage was copied for a product.
#[derive(Clone, PartialEq)]
pub(crate) struct Recipe {
    from: Layout,
    pub(super) to: Layout,
    pub(super) half: DType,
}

struct Rounded {
    recipe: Recipe,
    /// `None` once its scope has ended.
    copy: Option<Raw>,
    /// Otherwise it was made ahead.
    is_used: bool,
}

impl Transient for Copies {
    fn release(&self) {
        lock(&self.rounded).iter_mut().for_each(|rounded| rounded.copy = None);
    }
}

impl Raw {
    #[inline]
    pub(crate) fn stored_type(&self) -> DType {
        self.storage.dtype
    }

    #[inline]
    pub(crate) fn is_narrow(&self) -> bool {
        self.storage.dtype != self.dtype
    }

    /// The same storage as a tensor of `dtype`, which is the stored type, or `f32` for halves.
    #[inline]
    pub(crate) fn typed(self, dtype: DType) -> Self {
        debug_assert!(dtype == self.stored_type() || dtype == DType::F32 && self.stored_type().size() == 2);
        Self { dtype, ..self }
    }

    /// An untracked copy in `layout`, which is stored as its own type or, for `f32`, as halves.
    pub(crate) fn copied_as(&self, layout: Layout, stored: DType) -> Result<Self> {
        Ok(Self::owning(self.place, Owned::copy_of(self.backend(), self.view(), layout, stored)?)
            .typed(self.dtype))
    }

    /// The untracked values stored as `half`, with the axes in memory as in `order`. By default that is as they are now, with
    /// the rows aligned for a product.
    ///
    /// Inside `mixed_precision`, all uses of a tensor share one copy.
    pub(crate) fn rounded(&self, half: DType, order: Option<[usize; 4]>) -> Result<Self> {
        let to = match order {
            _ if self.stored_type() == half
                && order.is_none_or(|order| self.layout.select_axes(order).is_contiguous()) =>
            {
                return Ok(self.detach());
            }
            Some(order) => Layout::in_order(self.shape(), order.into_iter(), 1),
            None => {
                let order = self.layout.order();
                let alignment =
                    order.last().map_or(1, |&axis| self.backend().row_alignment(self.shape()[axis]));
                Layout::in_order(self.shape(), order.into_iter(), alignment)
            }
        };
        let recipe = Recipe { from: self.layout.clone(), to, half };
        if narrowing().is_none() {
            return self.copied_by(&recipe);
        }
        let copies = self.copies();
        let mut known = lock(&copies.rounded);
        let is_in_a_scope = matches!(*known, Some(Rounded { copy: Some(_), is_used: true, .. }));
        let copy = match known.take() {
            Some(Rounded { recipe: same, copy: Some(copy), .. }) if same == recipe => {
                copy.renamed(self.place)
            }
            _ => self.copied_by(&recipe)?,
        };
        *known = Some(Rounded { recipe, copy: Some(copy.clone()), is_used: true });
        drop(known);
        if !is_in_a_scope {
            until_the_scope_ends(Arc::downgrade(copies) as _);
        }
        Ok(copy)
    }

    pub(super) fn copies(&self) -> &Arc<Copies> {
        self.storage.copies.get_or_init(Arc::default)
    }

    /// How it was last rounded since it was written, if that would also fit the values that it is given next.
    pub(crate) fn recipe(&self) -> Option<Recipe> {
        let known =
            lock(&self.storage.copies.get().filter(|_| self.is_whole() && !self.place.is_host())?.rounded);
        known.as_ref().filter(|rounded| rounded.is_used).map(|rounded| rounded.recipe.clone())
    }

    /// Makes the copies that the next pass is likely to ask for, in a few launches instead of one for each.
    pub(crate) fn round_ahead(all: &[(&Self, Recipe)]) -> Result<()> {
        /// Each is then as well aligned as an allocation of its own.
        const ALIGNMENT: usize = 128;
        for half in [DType::BF16, DType::F16] {
            let mut len = 0;
            let mut place = |recipe: &Recipe| {
                let layout = recipe.to.starting_at(len);
                len += layout.span().next_multiple_of(ALIGNMENT);
                layout
            };
            let alike = all.iter().filter(|(_, recipe)| recipe.half == half);
            let alike: Vec<_> = alike.map(|(tensor, recipe)| (tensor, recipe, place(recipe))).collect();
            let Some((first, ..)) = alike.first() else { continue };
            let sides: Vec<_> = (alike.iter())
                .map(|(_, recipe, layout)| {
                    [&recipe.from, layout].map(|side| side.select_axes(layout.order()))
                })
                .collect();
            let mut parts = (alike.iter().zip(&sides))
                .map(|((tensor, ..), [layout, region])| (View { layout, ..tensor.view() }, region.clone()));
            let mut room = Self::unset(first.place, &[len], half)?;
            first.backend().copy_all(&mut parts, room.dense())?;
            let room = room.rearranged(Layout::contiguous(&[len]));
            for (tensor, recipe, layout) in alike {
                let copy = Some(room.viewed(layout).typed(tensor.dtype));
                *lock(&tensor.copies().rounded) =
                    Some(Rounded { recipe: recipe.clone(), copy, is_used: false });
            }
        }
        Ok(())
    }
}
