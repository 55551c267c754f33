//! Copying into storage that has one owner. Nothing here is tracked.

use situ_kernels::{DType, Layout};

use super::{Arg, Raw, resized};
use crate::backend::Dense;
use crate::device::Place;
use crate::error::Result;

impl Raw {
    /// `source`, broadcast to `shape` and converted.
    pub(crate) fn generated(place: Place, shape: &[usize], dtype: DType, source: Arg<'_>) -> Result<Self> {
        let mut result = Self::unset(place, shape, dtype)?;
        result.write(&result.layout.clone(), source)?;
        Ok(result.bounded_by(|| source.bounds()))
    }

    /// Overwrites the elements at `region`, which is all of a writable tensor or a part of one axis.
    pub(crate) fn write(&mut self, region: &Layout, source: Arg<'_>) -> Result<()> {
        if region.is_empty() { Ok(()) } else { self.backend().copy(source.input(), region, self.dense()) }
    }

    /// An untracked, contiguous copy.
    pub(crate) fn copied(&self, dtype: DType) -> Result<Self> {
        Self::generated(self.place, self.shape(), dtype, self.into())
    }

    /// [`filled`](Self::filled) with elements that are stored as this tensor's are.
    pub(crate) fn filled_alike(
        &self,
        shape: &[usize],
        fill: impl FnOnce(Dense<'_>) -> Result<()>,
    ) -> Result<Self> {
        Ok(self.filled(shape, self.stored_type(), fill)?.typed(self.dtype))
    }

    /// Overwrites a part of a writable tensor. It is the caller's job to keep the bounds true.
    pub(crate) fn write_part(&mut self, axis: usize, start: usize, values: &Self) -> Result<()> {
        self.write(&self.layout.narrow(axis, start, values.shape()[axis]), values.into())
    }

    /// `write_part` for each start and its values, which a GPU does in few launches.
    pub(crate) fn write_parts<'a>(
        &mut self,
        axis: usize,
        parts: impl Iterator<Item = (usize, &'a Self)>,
    ) -> Result<()> {
        let whole = self.layout.clone();
        let mut copies = parts
            .filter(|(_, values)| !values.is_empty())
            .map(|(start, values)| (values.view(), whole.narrow(axis, start, values.shape()[axis])));
        self.backend().copy_all(&mut copies, self.dense())
    }

    /// An untracked tensor of `size` along `axis`, which `piece` makes `step` at a time, given start and length.
    pub(crate) fn in_pieces(
        axis: usize,
        size: usize,
        step: usize,
        mut piece: impl FnMut(usize, usize) -> Result<Self>,
    ) -> Result<Self> {
        let first = piece(0, step.min(size))?;
        if size <= step {
            return Ok(first);
        }
        let mut whole = Self::unset(first.place, &resized(first.shape(), axis, size), first.dtype)?;
        whole.write_part(axis, 0, &{ first })?;
        for start in (step..size).step_by(step) {
            whole.write_part(axis, start, &piece(start, step.min(size - start))?)?;
        }
        Ok(whole)
    }
}
