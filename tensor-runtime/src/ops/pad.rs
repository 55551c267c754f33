//! Borders around the last axes.

use situ_kernels::builtin::positions;
use situ_kernels::cpu::Border;
use situ_kernels::program::ElementKernel;
use situ_kernels::{DType, Dims, Edge, Layout};

use super::region::{Region, Span};
use super::{Binary, binary};
use crate::autograd::Derivation;
use crate::error::{Result, ensure};
use crate::raw::{Arg, Raw, args, checked_len};

/// What [`pad`](crate::Tensor::pad) fills a border with. The examples pad `1 2 3` by two on each side.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Pad {
    /// This number, or the nearest that the element type can hold.
    Constant(f64),
    /// The mirror image, without the edge: `3 2 1 2 3 2 1`. A border must be narrower than its axis.
    Reflect,
    /// The edge: `1 1 1 2 3 3 3`.
    Replicate,
    /// The other end: `2 3 1 2 3 1 2`. A border must be no wider than its axis.
    Circular,
}

impl Raw {
    /// `constant` is the number of `Pad::Constant`, as it is to be stored.
    pub(crate) fn pad(&self, widths: &[(usize, usize)], mode: Pad, constant: Arg<'_>) -> Result<Self> {
        let shape = self.shape();
        ensure!(
            widths.len() <= shape.len(),
            Shape,
            "pad: {widths:?} names {} axes, but the shape {shape:?} has {}",
            widths.len(),
            shape.len()
        );
        let borders: Vec<_> = (shape.len() - widths.len()..)
            .zip(widths.iter().copied())
            .filter(|&(_, widths)| widths != (0, 0))
            .collect();
        if borders.is_empty() {
            return Ok(self.clone());
        }
        let (mut padded, mut inside) =
            (Dims::from_slice(shape), shape.iter().map(|&size| Span::run(0, size)).collect::<Vec<_>>());
        for &(axis, (before, after)) in &borders {
            let (size, width) = (shape[axis], before.max(after));
            let fits = match mode {
                Pad::Constant(_) => true,
                Pad::Reflect => width < size,
                Pad::Replicate => size > 0,
                Pad::Circular => width <= size,
            };
            ensure!(
                fits,
                Shape,
                "pad: axis {axis} of the shape {shape:?} is too short for a border of {width} with `Pad::{mode:?}`"
            );
            padded[axis] = size.saturating_add(before).saturating_add(after);
            inside[axis] = Span::run(before, size);
        }
        let (source, edge) = match mode {
            Pad::Constant(_) => {
                if let Some(whole) = self.bordered(&padded, &borders, Edge::Zero, constant)? {
                    let inside = Region::Spans(inside.into());
                    let whole = Derivation::new().from_region(self.into(), &inside).of(whole);
                    return Ok(whole.bounded_by(|| self.bounds()?.union(constant.bounds()?)));
                }
                let whole = Self::full(self.place(), &padded, self.dtype(), constant)?;
                let whole = whole.with_regions(&[(Region::Spans(inside.into()), self.clone())])?;
                return Ok(whole.bounded_by(|| self.bounds()?.union(constant.bounds()?)));
            }
            Pad::Reflect => (positions::reflected::kernel(), Edge::Reflect),
            Pad::Replicate => (positions::replicated::kernel(), Edge::Clamp),
            Pad::Circular => (positions::wrapped::kernel(), Edge::Wrap),
        };
        if checked_len(&padded)? == 0 {
            return self.reshape(&padded);
        }
        // The gradient comes from the blocks below.
        if !self.is_tracked()
            && let Some(whole) = self.bordered(&padded, &borders, edge, constant)?
        {
            return Ok(whole.bounded(self.bounds()));
        }
        let whole = Self::unset(self.place(), &padded, self.dtype())?;
        // Each axis adds the two borders of every block so far, which makes the corners too. So the inside, which is
        // nearly all of it, is copied only once.
        let mut blocks = vec![(inside, self.clone())];
        for (axis, (before, after)) in borders {
            let (size, inner) = (shape[axis], blocks.len());
            for (start, len) in [(0, before), (before + size, after)].into_iter().filter(|&(_, len)| len > 0)
            {
                let ids = self.border_ids(source, start as i64 - before as i64, len, size)?;
                for block in 0..inner {
                    let (mut spans, border) =
                        (blocks[block].0.clone(), blocks[block].1.gathered(axis, &ids, false)?);
                    spans[axis] = Span::run(start, len);
                    blocks.push((spans, border));
                }
            }
        }
        let parts: Vec<_> =
            blocks.into_iter().map(|(spans, block)| (Region::Spans(spans.into()), block)).collect();
        Ok(whole.with_regions(&parts)?.bounded(self.bounds()))
    }

    /// The untracked result of `shape`, if the back end has a kernel for it. Each of `borders` is an axis and its two widths.
    fn bordered(
        &self,
        shape: &[usize],
        borders: &[(usize, (usize, usize))],
        edge: Edge,
        constant: Arg<'_>,
    ) -> Result<Option<Self>> {
        let (Arg::Number(constant), false) = (constant, self.is_empty() || self.is_narrow()) else {
            return Ok(None);
        };
        checked_len(shape)?;
        let mut before = vec![0; shape.len()];
        borders.iter().for_each(|&(axis, widths)| before[axis] = widths.0);
        let whole =
            self.backend().add_borders(self.view(), shape, Border { before: &before, edge, constant })?;
        Ok(whole.map(|whole| Self::owning(self.place(), whole)))
    }

    /// Where `source` finds the `len` positions from `first`, which lie outside an axis of `size`.
    fn border_ids(
        &self,
        source: &'static ElementKernel,
        first: i64,
        len: usize,
        size: usize,
    ) -> Result<Self> {
        let offsets = Arg::Offsets(&Layout::contiguous(&[len]));
        let positions = binary(Binary::Add, self.place(), DType::I64, offsets, first.into())?;
        positions.computed(source, args![&positions, size as i64 - 1])
    }
}
