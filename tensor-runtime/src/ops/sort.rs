//! Sorting, and choosing the largest. A device finds the ids, and the values are gathered at those.

use situ_kernels::{DType, Reducer};

use crate::error::{Result, ensure};
use crate::raw::{Bounds, Raw, resized, resolve_axis};

impl Raw {
    /// The elements in their order along `axis`, and their ids.
    pub(crate) fn sort(&self, name: &str, axis: isize, is_descending: bool) -> Result<(Self, Self)> {
        let axis = resolve_axis(name, axis, self.rank().max(1), self.shape())?;
        if self.rank() == 0 {
            return Ok((self.clone(), Self::zeros(self.place(), &[], DType::I64)?));
        }
        self.first_in_order(axis, is_descending, self.shape()[axis])
    }

    /// The `k` largest elements along `axis` in descending order, and their ids.
    pub(crate) fn topk(&self, k: usize, axis: isize) -> Result<(Self, Self)> {
        let (resolved, shape) = (self.axis("topk", axis)?, self.shape());
        let len = shape[resolved];
        ensure!(k <= len, Shape, "topk: k is {k}, but axis {axis} of the shape {shape:?} has only {len}");
        self.first_in_order(resolved, true, k)
    }

    fn first_in_order(&self, axis: usize, is_descending: bool, count: usize) -> Result<(Self, Self)> {
        let ids = self.sorted_ids(axis, is_descending, count)?;
        Ok((self.gathered(axis, &ids, true)?, ids))
    }

    /// The first `count` ids along `axis` in the order of their elements.
    pub(super) fn sorted_ids(&self, axis: usize, is_descending: bool, count: usize) -> Result<Self> {
        if self.is_empty() || count == 0 {
            return Self::zeros(self.place(), &resized(self.shape(), axis, count), DType::I64);
        }
        // A search reads any view where it lies.
        if is_descending && count == 1 && self.dtype() != DType::Bool {
            return self.detach().reduced(Reducer::ArgMax, axis..axis + 1, DType::I64)?.reshape(&resized(
                self.shape(),
                axis,
                1,
            ));
        }
        let (rows, last) = (self.detach().swap_axes(axis, self.rank() - 1), self.rank() - 1);
        let ids = Self::owning(self.place(), self.backend().sort(rows.view(), is_descending, count)?);
        ids.bounded(Bounds::of_range(0..=self.shape()[axis] as i64 - 1)).swap_axes(axis, last).contiguous()
    }
}
