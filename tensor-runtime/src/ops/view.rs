//! Other arrangements of the same elements. Only `reshape` ever copies.

use situ_kernels::Dims;

use crate::autograd::{Derivation, Step};
use crate::error::{Result, ensure, error};
use crate::memory::vec_with_room;
use crate::raw::{INFER, Raw, args, broadcasts_to, checked_len, resized, resolve_axis, spliced};

impl Raw {
    /// `reshape`, where one size may be [`INFER`].
    pub(crate) fn reshape_inferring(&self, shape: &[usize]) -> Result<Self> {
        let Some(axis) = shape.iter().position(|&size| size == INFER) else { return self.reshape(shape) };
        let (others, len) = (spliced(shape, axis..axis + 1, &[]), self.len());
        let refusal = |reason: &str| {
            let asked = format!("{shape:?}").replace(&INFER.to_string(), "INFER");
            Err(error!(Shape, "cannot reshape {:?} ({len} elements) to {asked}: {reason}", self.shape()))
        };
        if others.contains(&INFER) {
            return refusal("only one size can be worked out");
        }
        match checked_len(&others)? {
            0 => refusal("beside a size of 0, it could be anything"),
            known if !len.is_multiple_of(known) => refusal(&format!("{known} does not divide {len}")),
            known => self.reshape(&resized(shape, axis, len / known)),
        }
    }

    pub(crate) fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let (own, len) = (Dims::from_slice(self.shape()), checked_len(shape)?);
        ensure!(
            len == self.len(),
            Shape,
            "cannot reshape {own:?} ({} elements) to {shape:?} ({len} elements)",
            self.len()
        );
        if own[..] == *shape {
            return Ok(self.clone());
        }
        match self.layout().reshape(shape) {
            Some(layout) => Ok(Derivation::new()
                .from(self, move |upstream| upstream.reshape(&own))
                .of(self.viewed(layout))),
            None => self.contiguous()?.reshape(shape),
        }
    }

    pub(crate) fn flatten(&self, first: isize, last: isize) -> Result<Self> {
        let shape = if self.rank() == 0 { &[1] } else { self.shape() };
        let resolve = |axis| resolve_axis("flatten", axis, shape.len(), self.shape());
        let axes = resolve(first)?..resolve(last)? + 1;
        ensure!(
            !axes.is_empty(),
            Shape,
            "flatten: axis {first} comes after axis {last} in the shape {shape:?}"
        );
        self.reshape(&spliced(shape, axes.clone(), &[shape[axes].iter().product()]))
    }

    pub(crate) fn squeeze(&self, axis: isize) -> Result<Self> {
        self.along("squeeze", axis, |x, axis| match x.shape()[axis] {
            1 => x.reshape(&spliced(x.shape(), axis..axis + 1, &[])),
            _ => Ok(x.clone()),
        })
    }

    pub(crate) fn unsqueeze(&self, axis: isize) -> Result<Self> {
        let axis = resolve_axis("unsqueeze", axis, self.rank() + 1, self.shape())?;
        self.reshape(&spliced(self.shape(), axis..axis, &[1]))
    }

    pub(crate) fn transpose(&self, a: isize, b: isize) -> Result<Self> {
        self.along("transpose", a, |x, a| {
            Ok(x.swap_axes(a, resolve_axis("transpose", b, x.rank(), self.shape())?))
        })
    }

    pub(crate) fn swap_axes(&self, a: usize, b: usize) -> Self {
        if a == b {
            return self.clone();
        }
        Derivation::new()
            .from(self, move |upstream| Ok(upstream.swap_axes(a, b)))
            .of(self.viewed(self.layout().transpose(a, b)))
    }

    /// The transpose of each matrix in the last two axes.
    pub(crate) fn transposed(&self) -> Self {
        self.swap_axes(self.rank() - 2, self.rank() - 1)
    }

    pub(crate) fn permute(&self, axes: &[isize]) -> Result<Self> {
        let order = axes.iter().map(|&axis| self.axis("permute", axis)).collect::<Result<Dims>>()?;
        let inverse: Vec<_> = (0..self.rank())
            .filter_map(|axis| order.iter().position(|&chosen| chosen == axis))
            .map(usize::cast_signed)
            .collect();
        let is_permutation = order.len() == self.rank() && inverse.len() == self.rank();
        ensure!(
            is_permutation,
            Shape,
            "permute: {axes:?} must name each axis of the shape {:?} once",
            self.shape()
        );
        Ok(Derivation::new()
            .from(self, move |upstream| upstream.permute(&inverse))
            .of(self.viewed(self.layout().select_axes(order))))
    }

    /// The other axes keep their order.
    pub(crate) fn with_axis_last(&self, axis: usize) -> Result<Self> {
        self.permuted((0..self.rank()).filter(|&other| other != axis).chain([axis]))
    }

    /// `with_axis_last`, for a row function. What the processor would turn in each pass is turned once, here.
    pub(crate) fn rows_along(&self, axis: usize) -> Result<Self> {
        let rows = self.with_axis_last(axis)?;
        if self.place().is_host() && rows.layout().is_crosswise() { rows.contiguous() } else { Ok(rows) }
    }

    /// Undoes `with_axis_last`.
    pub(crate) fn with_last_axis_at(&self, axis: usize) -> Result<Self> {
        let last = self.rank() - 1;
        self.permuted((0..axis).chain([last]).chain(axis..last))
    }

    fn permuted(&self, order: impl Iterator<Item = usize> + Clone) -> Result<Self> {
        if order.clone().is_sorted() {
            return Ok(self.clone());
        }
        self.permute(&order.map(usize::cast_signed).collect::<Vec<_>>())
    }

    pub(crate) fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        checked_len(shape)?;
        ensure!(
            broadcasts_to(self.shape(), shape),
            Shape,
            "cannot broadcast {:?} to {shape:?}",
            self.shape()
        );
        Ok(Derivation::new().passing_to(self).of(self.viewed(self.layout().broadcast_to(shape))))
    }

    /// `axis`, resolved, if `len` elements from `start` lie inside it.
    pub(crate) fn part_of_axis(
        &self,
        operation: &str,
        axis: isize,
        start: usize,
        len: usize,
    ) -> Result<usize> {
        let resolved = self.axis(operation, axis)?;
        let (shape, size) = (self.shape(), self.shape()[resolved]);
        let fits = start <= size && len <= size - start;
        ensure!(
            fits,
            Shape,
            "{operation}: start {start} and length {len} pass the size {size} of axis {axis} in the shape {shape:?}"
        );
        Ok(resolved)
    }

    pub(crate) fn narrow(&self, axis: isize, start: usize, len: usize) -> Result<Self> {
        Ok(self.part(self.part_of_axis("narrow", axis, start, len)?, start, len))
    }

    /// `narrow`, for arguments that are known to fit.
    pub(crate) fn part(&self, axis: usize, start: usize, len: usize) -> Self {
        let size = self.shape()[axis];
        if len == size {
            return self.clone();
        }
        let rule = move |sum: Option<Self>, upstream: &Self, []: [&Self; 0]| match sum {
            Some(sum) => sum.plus_part(axis, start, upstream),
            None => {
                let whole =
                    Self::zeros(upstream.place(), &resized(upstream.shape(), axis, size), upstream.dtype())?;
                whole.with_parts(axis, &[(start, upstream)])
            }
        };
        Derivation::new().part_of(self, [], rule).of(self.viewed(self.layout().narrow(axis, start, len)))
    }

    /// At most `count` parts of equal size, and perhaps a smaller last one.
    pub(crate) fn chunk(&self, count: usize, axis: isize) -> Result<Vec<Self>> {
        let axis = self.axis("chunk", axis)?;
        ensure!(count > 0, InvalidArgument, "chunk: cannot split the shape {:?} into 0 parts", self.shape());
        let (size, len) = (self.shape()[axis], self.shape()[axis].div_ceil(count));
        let count = if size == 0 { count } else { size.div_ceil(len) };
        self.cut(axis, &mut (0..count).map(|i| len.min(size - i * len)), true)
    }

    pub(crate) fn split(&self, sizes: &[usize], axis: isize) -> Result<Vec<Self>> {
        let (resolved, shape) = (self.axis("split", axis)?, self.shape());
        let (size, total) = (shape[resolved], sizes.iter().map(|&len| len as u128).sum::<u128>());
        ensure!(
            total == size as u128,
            Shape,
            "split: the sizes {sizes:?} add up to {total}, but axis {axis} of the shape {shape:?} has {size}"
        );
        self.cut(resolved, &mut sizes.iter().copied(), true)
    }

    pub(crate) fn unbind(&self, axis: isize) -> Result<Vec<Self>> {
        let axis = self.axis("unbind", axis)?;
        self.cut(axis, &mut std::iter::repeat_n(1, self.shape()[axis]), false)
    }

    /// Consecutive parts of `sizes`, which add up to `axis`. Parts of size 1 can do without it.
    fn cut(
        &self,
        axis: usize,
        sizes: &mut dyn ExactSizeIterator<Item = usize>,
        keeps_axis: bool,
    ) -> Result<Vec<Self>> {
        let (mut parts, mut ends) = (vec_with_room(sizes.len())?, vec_with_room(sizes.len() + 1)?);
        ends.push(0);
        for len in sizes {
            let (start, others) =
                (ends[parts.len()], (0..self.rank()).filter(|&other| keeps_axis || other != axis));
            parts.push(self.viewed(self.layout().narrow(axis, start, len).select_axes(others)));
            ends.push(start + len);
        }
        // One node for all parts, so that their gradients are joined instead of each being padded.
        let (place, shape, dtype) = (self.place(), Dims::from_slice(self.shape()), self.dtype());
        let join = move |step: &mut Step<'_>| {
            let given = step.upstream.iter().zip(ends.windows(2)).filter_map(|(part, ends)| {
                Some(
                    part.as_ref()?
                        .reshape(&resized(&shape, axis, ends[1] - ends[0]))
                        .map(|part| (ends[0], part)),
                )
            });
            let given = given.collect::<Result<Vec<_>>>()?;
            let new = if given.len() == step.upstream.len() { Self::unset } else { Self::zeros };
            let given: Vec<_> = given.iter().map(|(start, part)| (*start, part)).collect();
            let stored = step.wanted(0).map_or(dtype, |whole| step.stored_type(whole));
            new(place, &shape, stored)?.typed(dtype).with_parts(axis, &given).map(|whole| step.give(0, whole))
        };
        Derivation::new().jointly(&args![self], &[], join).of_all(parts.iter_mut().map(Some));
        Ok(parts)
    }
}
