//! Operands in the type and the order that a kernel needs.

use situ_kernels::{DType, Layout};

use super::{Backend, Owned, Rounding, View};
use crate::Result;

/// An operand, or the copy of it that a kernel can take.
pub(super) struct Prepared<'a> {
    backend: &'static dyn Backend,
    given: View<'a>,
    copy: Option<Owned>,
}

impl<'a> Prepared<'a> {
    pub(super) fn new(backend: &'static dyn Backend, given: View<'a>) -> Self {
        Self { backend, given, copy: None }
    }

    pub(super) fn view(&self) -> View<'_> {
        self.copy.as_ref().map_or(self.given, Owned::view)
    }

    /// As `dtype` and with no gaps, with its axes in memory as in `order`, unless it `is_fit` as it lies.
    pub(super) fn unless(
        self,
        is_fit: impl FnOnce(View<'_>) -> bool,
        dtype: DType,
        order: impl DoubleEndedIterator<Item = usize>,
    ) -> Result<Self> {
        if self.view().dtype == dtype && is_fit(self.view()) {
            return Ok(self);
        }
        let layout = Layout::in_order(self.given.layout.shape(), order, 1);
        Ok(Self { copy: Some(Owned::copy_of(self.backend, self.view(), layout, dtype)?), ..self })
    }

    /// As `dtype` and with no gaps, with its axes in memory as in `order`.
    pub(super) fn in_order(self, dtype: DType, order: &[usize]) -> Result<Self> {
        self.unless(|view| is_in_order(view.layout, order), dtype, order.iter().copied())
    }

    pub(super) fn contiguous(self, dtype: DType) -> Result<Self> {
        let rank = self.given.layout.rank();
        self.unless(|view| view.layout.is_contiguous(), dtype, 0..rank)
    }

    /// As `dtype`, in any order.
    pub(super) fn converted(self, dtype: DType) -> Result<Self> {
        let rank = self.given.layout.rank();
        self.unless(|_| true, dtype, 0..rank)
    }

    pub(super) fn rounded(self, rounding: Rounding) -> Result<Self> {
        rounding.into_iter().try_fold(self, Self::converted)
    }
}

/// Whether it has no gaps, and its axes lie in memory as in `order`.
pub(super) fn is_in_order(layout: &Layout, order: &[usize]) -> bool {
    layout.select_axes(order.iter().copied()).is_contiguous()
}
