//! Putting tensors together, and writing into a part of one.

use super::Binary;
use crate::autograd::Derivation;
use crate::error::{Result, ensure, error};
use crate::raw::{Bounds, Raw, resized, resolve_axis};

/// Whether the shapes differ along `axis` at most.
fn agree_apart_from(axis: usize, a: &[usize], b: &[usize]) -> bool {
    a.len() == b.len() && resized(a, axis, 0) == resized(b, axis, 0)
}

/// Bounds for all values of `parts`, if each that has values has bounds.
fn joint_bounds(parts: &[&Raw]) -> Option<Bounds> {
    parts.iter().filter(|part| !part.is_empty()).map(|part| part.bounds()).reduce(|a, b| a?.union(b?))?
}

impl Raw {
    /// This new tensor with each of `parts` written from its start along `axis`.
    pub(super) fn with_parts(mut self, axis: usize, parts: &[(usize, &Self)]) -> Result<Self> {
        self.write_parts(axis, parts.iter().copied())?;
        let derivation = parts.iter().fold(Derivation::new(), |derivation, &(start, part)| {
            let len = part.shape()[axis];
            derivation.from(part, move |upstream| Ok(upstream.part(axis, start, len)))
        });
        Ok(derivation.of(self))
    }

    /// This tensor with `term` added from `start` along `axis`, in its memory if nothing else uses that.
    pub(super) fn plus_part(mut self, axis: usize, start: usize, term: &Self) -> Result<Self> {
        let len = term.shape()[axis];
        let derivation = Derivation::new()
            .passing_to(&self)
            .from(term, move |upstream| Ok(upstream.part(axis, start, len)));
        self.set_origin(None);
        let sum = self.part(axis, start, len).binary(Binary::Add, &term.detach())?;
        self.make_writable()?;
        self.write_part(axis, start, &sum)?;
        Ok(derivation.of(self))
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
        let are_alike = parts.iter().all(|part| part.stored_type() == first.stored_type());
        let stored = if are_alike { first.stored_type() } else { first.dtype() };
        let whole =
            Self::unset(first.place(), &resized(first.shape(), resolved, size), stored)?.typed(first.dtype());
        let starts =
            parts.iter().scan(0, |end, part| Some(std::mem::replace(end, *end + part.shape()[resolved])));
        let placed: Vec<_> = starts.zip(parts.iter().copied()).collect();
        Ok(whole.with_parts(resolved, &placed)?.bounded(joint_bounds(parts)))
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
        self.set_bounds(bounds);
        // Inside `no_grad`, a leaf stays one. Any other history no longer explains the values.
        self.set_origin(self.origin().filter(|origin| origin.is_leaf()).cloned());
        self.write_part(resolved, start, values)
    }
}
