//! The copies of a weight that the CPU keeps while it is unchanged. They count as cache, and go when memory is short.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Raw;
use super::narrow::Recipe;
use crate::backend::PackedFilters;
use crate::error::Result;
use crate::memory::Shelf;

#[derive(Default)]
pub(super) struct Kept {
    rounded: Arc<Shelf<Recipe, Raw>>,
    packed: Arc<PackedFilters>,
}

impl Raw {
    /// Says that its storage is a parameter's or a buffer's, and so may be read many times before it changes.
    #[inline]
    pub(crate) fn mark_as_weight(&self) {
        self.storage.is_weight.store(true, Ordering::Relaxed);
    }

    fn kept(&self) -> Option<&Kept> {
        (self.place.is_host() && self.storage.is_weight.load(Ordering::Relaxed)).then(|| &self.copies().kept)
    }

    pub(crate) fn packed_filters(&self) -> Option<&Arc<PackedFilters>> {
        self.kept().map(|kept| &kept.packed)
    }

    /// The untracked copy that `recipe` describes.
    pub(super) fn copied_by(&self, recipe: &Recipe) -> Result<Self> {
        let Some(kept) = self.kept() else { return self.copied_as(recipe.to.clone(), recipe.half) };
        let copy = kept.rounded.get(recipe.clone(), || {
            let copy = self.copied_as(recipe.to.clone(), recipe.half)?;
            // Its filters may be packed in turn.
            copy.mark_as_weight();
            let bytes = copy.storage.allocation.len();
            Ok((copy, bytes))
        })?;
        Ok(copy.renamed(self.place).typed(self.dtype))
    }
}
