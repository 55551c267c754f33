//! Copies in another type or order.

use situ_kernels::{DType, Layout};

use crate::autograd::{Derivation, Step};
use crate::error::Result;
use crate::raw::{Raw, args};

impl Raw {
    pub(crate) fn contiguous(&self) -> Result<Self> {
        if self.layout().is_contiguous() {
            return Ok(self.clone());
        }
        Ok(self.standing_as(self.copied(self.stored_type())?.typed(self.dtype())))
    }

    pub(crate) fn cast(&self, dtype: DType) -> Result<Self> {
        match dtype {
            _ if dtype == self.dtype() => Ok(self.clone()),
            _ if dtype == self.stored_type() && (self.layout().is_contiguous() || self.is_rearranged()) => {
                Ok(self.standing_as(self.detach().typed(dtype)))
            }
            _ => self.copied(dtype).map(|copy| self.standing_as(copy)),
        }
    }

    /// The same values in the type of their arithmetic, without a copy: halves become a narrow tensor.
    pub(crate) fn as_wide(&self) -> Self {
        if self.dtype() == self.wide_type() {
            self.clone()
        } else {
            self.standing_as(self.detach().typed(self.wide_type()))
        }
    }

    /// The same tensor, stored as `stored`: as halves if it is `f32`, or else as its own type.
    pub(crate) fn stored_as(&self, stored: DType) -> Result<Self> {
        if stored == self.stored_type() {
            return Ok(self.clone());
        }
        let layout = match self.chosen_order() {
            Some(order) => Layout::in_order(self.shape(), order.into_iter(), 1),
            None => Layout::contiguous(self.shape()),
        };
        self.copied_as(layout, stored).map(|copy| self.standing_as(copy))
    }

    /// The same tensor, which is not narrow.
    #[inline]
    pub(crate) fn widened(self) -> Result<Self> {
        if self.is_narrow() { self.stored_as(self.dtype()) } else { Ok(self) }
    }

    /// What a back end has made for a result of `dtype` that is to be stored as `stored`.
    #[inline]
    pub(super) fn into_result(self, dtype: DType, stored: DType) -> Result<Self> {
        let right = if self.dtype() == stored { self } else { self.cast(stored)? };
        Ok(right.typed(dtype))
    }

    /// This narrow result of a product, whose gradient is rounded once for all the products that take it.
    pub(super) fn rounding_its_gradient(self) -> Self {
        let half = self.stored_type();
        let round = move |step: &mut Step<'_>| {
            let Some(upstream) = &step.upstream[0] else { return Ok(()) };
            let rounded = if step.is_tracked() { upstream.clone() } else { upstream.rounded(half, None)? };
            step.give(0, rounded);
            Ok(())
        };
        Derivation::new().jointly(&args![&self], &[], round).of(self.detach())
    }

    /// The untracked `copy` of this tensor, which passes its gradient on.
    fn standing_as(&self, copy: Self) -> Self {
        Derivation::new().passing_to(self).of(copy)
    }
}
