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
        let copy = |is_kept| {
            let mut copy = self.copied_as(recipe.to.clone(), recipe.half)?;
            if is_kept {
                copy.storage_mut().allocation.count_as_cache();
                copy.mark_as_weight();
            }
            Ok(copy)
        };
        match self.kept() {
            Some(kept) => Ok(kept.rounded.get(recipe.clone(), copy)?.renamed(self.place).typed(self.dtype)),
            None => copy(false),
        }
    }
}
