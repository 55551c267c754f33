//! Putting tensors together, and writing into a part of one.

use super::bounds::Bounds;
use super::shape::resized;
use super::{Raw, resolve_axis};
use crate::error::{Result, ensure, error};

/// Whether the shapes differ along `axis` at most.
fn agree_apart_from(axis: usize, a: &[usize], b: &[usize]) -> bool {
    a.len() == b.len() && resized(a, axis, 0) == resized(b, axis, 0)
}

/// Bounds for all values of `parts`, if each that has values has bounds.
fn joint_bounds(parts: &[&Raw]) -> Option<Bounds> {
    parts.iter().filter(|part| !part.is_empty()).map(|part| part.bounds()).reduce(|a, b| a?.union(b?))?
}

impl Raw {
    /// Overwrites a part of a writable tensor. It is the caller's job to keep the bounds true.
    pub(super) fn write_part(&mut self, axis: usize, start: usize, values: &Self) -> Result<()> {
        self.write(&self.layout.narrow(axis, start, values.shape()[axis]), values.into())
    }

    /// `write_part` for each start and its values, which a GPU does in few launches.
    pub(super) fn write_parts<'a>(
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

    pub(crate) fn concat(parts: &[&Self], axis: isize) -> Result<Self> {
        let first =
            parts.first().ok_or_else(|| error!(InvalidArgument, "concat needs at least one tensor"))?;
        let (resolved, mut size) = (first.axis("concat", axis)?, 0_usize);
        for (i, part) in parts.iter().enumerate() {
            let (shape, other) = (first.shape(), part.shape());
            ensure!(
                agree_apart_from(resolved, shape, other),
                Shape,
                "concat: tensor 0 is {shape:?} and tensor {i} is {other:?}, but only axis {axis} may differ"
            );
            size = size.saturating_add(other[resolved]);
        }
        let mut whole = Self::unset(first.place, &resized(first.shape(), resolved, size), first.dtype)?;
        let starts =
            parts.iter().scan(0, |end, part| Some(std::mem::replace(end, *end + part.shape()[resolved])));
        whole.write_parts(resolved, starts.clone().zip(parts.iter().copied()))?;
        let derivation = starts.zip(parts).fold(
            whole.bounded(joint_bounds(parts)).derived(),
            |derivation, (start, &part)| {
                let len = part.shape()[resolved];
                derivation.from(part, move |upstream| Ok(upstream.part(resolved, start, len)))
            },
        );
        Ok(derivation.done())
    }

    pub(crate) fn stack(parts: &[&Self], axis: isize) -> Result<Self> {
        let shape =
            parts.first().ok_or_else(|| error!(InvalidArgument, "stack needs at least one tensor"))?.shape();
        resolve_axis("stack", axis, shape.len() + 1, shape)?;
        let with_axis = |(i, part): (usize, &&Self)| {
            ensure!(
                part.shape() == shape,
                Shape,
                "stack: tensor 0 is {shape:?}, but tensor {i} is {:?}",
                part.shape()
            );
            part.unsqueeze(axis)
        };
        let parts = parts.iter().enumerate().map(with_axis).collect::<Result<Vec<_>>>()?;
        Self::concat(&parts.iter().collect::<Vec<_>>(), axis)
    }

    pub(crate) fn assign(&mut self, axis: isize, start: usize, values: &Self) -> Result<()> {
        let (resolved, shape, given) = (self.axis("assign", axis)?, self.shape(), values.shape());
        ensure!(
            agree_apart_from(resolved, shape, given),
            Shape,
            "assign: cannot write {given:?} into {shape:?}: only axis {axis} may differ"
        );
        let (len, size) = (given[resolved], shape[resolved]);
        self.part_of_axis("assign", axis, start, len)?;
        if self.is_tracked() || values.is_tracked() {
            let (before, after) =
                (self.part(resolved, 0, start), self.part(resolved, start + len, size - start - len));
            *self = Self::concat(&[&before, values, &after], axis)?;
            return Ok(());
        }
        let bounds = joint_bounds(&[self, values]);
        self.make_writable()?;
        self.storage_mut().bounds = bounds;
        // Inside `no_grad`, a leaf stays one. Any other history no longer explains the values.
        self.origin.take_if(|origin| !origin.is_leaf());
        self.write_part(resolved, start, values)
    }
}
