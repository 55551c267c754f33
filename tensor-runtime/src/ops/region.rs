//! Evenly spaced parts of a tensor. Viewing one and writing to one are each other's gradient.

use situ_kernels::{Dims, Layout};
use smallvec::SmallVec;

use super::Binary;
use crate::autograd::Derivation;
use crate::error::Result;
use crate::raw::{Arg, Raw};

/// The indices of one axis that a region has.
#[derive(Clone, Copy)]
pub(super) enum Span {
    Range {
        start: usize,
        len: usize,
        step: usize,
    },
    /// One index, and the axis is dropped.
    At(usize),
}

impl Span {
    pub(super) fn run(start: usize, len: usize) -> Self {
        Self::Range { start, len, step: 1 }
    }
}

/// Some elements of a shape, each once and in their order.
#[derive(Clone)]
pub(super) enum Region {
    /// A span for each axis.
    Spans(SmallVec<[Span; 4]>),
    /// Of the last two axes, this far above the main one.
    Diagonal(isize),
}

impl Region {
    /// `span` of one axis, and all of the others.
    pub(super) fn along(shape: &[usize], axis: usize, span: Span) -> Self {
        let span_of = |(other, &size)| if other == axis { span } else { Span::run(0, size) };
        Self::Spans(shape.iter().enumerate().map(span_of).collect())
    }

    /// Where its elements lie, if those of the shape lie as in `whole`.
    pub(super) fn within(&self, whole: &Layout) -> Layout {
        let (mut shape, mut strides, mut offset) = (Dims::new(), Dims::new(), whole.offset());
        let mut keep = |size, stride| {
            shape.push(size);
            strides.push(stride);
        };
        match *self {
            Self::Spans(ref spans) => {
                for (&span, &stride) in spans.iter().zip(whole.strides()) {
                    let (Span::Range { start, .. } | Span::At(start)) = span;
                    offset = offset.wrapping_add(start * stride);
                    if let Span::Range { len, step, .. } = span {
                        // A step that is never taken may be too long to multiply.
                        keep(len, if len > 1 { step * stride } else { stride });
                    }
                }
            }
            Self::Diagonal(above) => {
                let first = whole.rank() - 2;
                let ([rows, columns], [down, across]) =
                    [whole.shape(), whole.strides()].map(|all| [all[first], all[first + 1]]).into();
                let distance = above.unsigned_abs();
                let [row, column] =
                    if above < 0 { [distance.min(rows), 0] } else { [0, distance.min(columns)] };
                offset += row * down + column * across;
                whole.axes().take(first).for_each(|(size, stride)| keep(size, stride));
                keep((rows - row).min(columns - column), down + across);
            }
        }
        // An empty view points at the start, so that its offset never passes the buffer's end.
        Layout::strided(&shape, &strides, if shape.contains(&0) { 0 } else { offset })
    }
}

impl Raw {
    /// A view of `region`.
    pub(super) fn region(&self, region: &Region) -> Self {
        let view = self.viewed(region.within(self.layout()));
        if !self.is_tracked() {
            return view;
        }
        let (region, shape) = (region.clone(), Dims::from_slice(self.shape()));
        let rule = move |sum: Option<Self>, upstream: &Self, []: [&Self; 0]| match sum {
            Some(sum) => sum.plus_region(&region, upstream),
            None => Self::zeros(upstream.place(), &shape, upstream.dtype())?
                .with_regions(&[(region.clone(), upstream.clone())]),
        };
        Derivation::new().part_of(self, [], rule).of(view)
    }

    /// This new tensor with each of `parts` written to its region. No two overlap.
    pub(super) fn with_regions(mut self, parts: &[(Region, Self)]) -> Result<Self> {
        let mut derivation = Derivation::new();
        for (region, part) in parts {
            self.write_region(region, part.into())?;
            derivation = derivation.from_region(part.into(), region);
        }
        Ok(derivation.of(self))
    }

    /// This tensor with `term` added to `region`, in its memory if nothing else uses that.
    fn plus_region(mut self, region: &Region, term: &Self) -> Result<Self> {
        let derivation = Derivation::new().passing_to(&self).from_region(term.into(), region);
        self.set_origin(None);
        let sum = self.region(region).binary(Binary::Add, &term.detach())?;
        self.write_region(region, (&sum).into())?;
        Ok(derivation.of(self))
    }

    /// Overwrites `region` with `values`, which broadcast to it. After an error, nothing has changed.
    pub(super) fn assign_region(&mut self, region: &Region, values: Arg<'_>) -> Result<()> {
        let (was_tracked, overwritten) = (self.is_tracked() || values.is_tracked(), region.clone());
        let derivation = Derivation::new().from_region(values, region).from(&*self, move |upstream| {
            let mut rest = upstream.clone();
            rest.assign_region(&overwritten, 0.into()).map(|()| rest)
        });
        let bounds = self.bounds().zip(values.bounds()).and_then(|(own, new)| own.union(new));
        self.write_region(region, values)?;
        self.set_bounds(bounds);
        // Inside `no_grad`, a leaf stays one. Any other history no longer explains the values.
        self.set_origin(self.origin().filter(|origin| origin.is_leaf() && !was_tracked).cloned());
        derivation.of_all([Some(self)].into_iter());
        Ok(())
    }

    /// Untracked. It is the caller's job to keep the bounds true.
    fn write_region(&mut self, region: &Region, values: Arg<'_>) -> Result<()> {
        self.make_writable()?;
        self.write(&region.within(self.layout()), values)
    }
}

impl Derivation {
    /// `part` has become `region` of the single result.
    #[allow(clippy::wrong_self_convention, reason = "it is named after `Derivation::from`")]
    pub(super) fn from_region(self, part: Arg<'_>, region: &Region) -> Self {
        let region = region.clone();
        self.from(part, move |upstream| Ok(upstream.region(&region)))
    }
}
