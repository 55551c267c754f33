//! Convolution from the primitives: a product with the unfolded images, of which only a few exist at a time.

use situ_kernels::{Convolution, Reducer};

use crate::backend::{Pass, Rounding};
use crate::error::Result;
use crate::raw::Raw;

#[derive(Clone, Copy)]
pub(super) struct Unfolded {
    pub sizes: Convolution,
    pub rounding: Rounding,
}

impl Unfolded {
    /// It takes untracked operands. Inside, filters are `[groups, outputs, inputs × taps]`.
    pub(super) fn compute(&self, pass: Pass, [first, second]: [Raw; 2]) -> Result<Raw> {
        match pass {
            Pass::Forward => self.forward(&first, &second.flatten(2, 3)?),
            Pass::ImageGradients => self.image_gradients(&first, &second.flatten(2, 3)?),
            Pass::FilterGradients => {
                self.filter_gradients(&first, &second)?.reshape(&pass.shape(&self.sizes, 0))
            }
        }
    }

    /// The images to unfold at a time. Empty ones take no room, and there may be a vast number of them.
    fn step(&self, images: &Raw) -> usize {
        if images.is_empty() {
            return usize::MAX;
        }
        (images.backend().piece_budget()
            / (self.sizes.groups
                * self.sizes.inputs
                * self.sizes.window.taps()
                * self.sizes.window.positions())
            .max(1))
        .max(1)
    }

    /// `[count, groups, inputs × taps, windows]` for some of the images.
    fn columns(&self, images: &Raw, start: usize, count: usize) -> Result<Raw> {
        let shape = [
            count,
            self.sizes.groups,
            self.sizes.inputs * self.sizes.window.taps(),
            self.sizes.window.positions(),
        ];
        images.part(0, start, count).unfold(self.sizes.window)?.reshape(&shape)
    }

    /// `[count, groups, outputs, windows]` for some of the results.
    fn grouped(&self, results: &Raw, start: usize, count: usize) -> Result<Raw> {
        results.part(0, start, count).reshape(&[
            count,
            self.sizes.groups,
            self.sizes.outputs,
            self.sizes.window.positions(),
        ])
    }

    fn forward(&self, images: &Raw, filters: &Raw) -> Result<Raw> {
        let [height, width] = self.sizes.window.output;
        Raw::in_pieces(0, images.shape()[0], self.step(images), |start, count| {
            filters.wide_product(&self.columns(images, start, count)?, self.rounding)?.reshape(&[
                count,
                self.sizes.groups * self.sizes.outputs,
                height,
                width,
            ])
        })
    }

    fn image_gradients(&self, upstream: &Raw, filters: &Raw) -> Result<Raw> {
        let [height, width] = self.sizes.window.image;
        Raw::in_pieces(0, upstream.shape()[0], self.step(upstream), |start, count| {
            let columns =
                filters.transposed().wide_product(&self.grouped(upstream, start, count)?, self.rounding)?;
            columns.fold(&[count, self.sizes.groups * self.sizes.inputs, height, width], self.sizes.window)
        })
    }

    fn filter_gradients(&self, upstream: &Raw, images: &Raw) -> Result<Raw> {
        let (batch, step) = (images.shape()[0], self.step(images));
        let from = |start: usize| {
            let count = step.min(batch - start);
            let of_each = self
                .grouped(upstream, start, count)?
                .wide_product(&self.columns(images, start, count)?.transposed(), self.rounding)?;
            of_each.reduced(Reducer::Sum, 0..1, of_each.dtype())
        };
        (step..batch).step_by(step).try_fold(from(0)?, |sum, start| sum.plus(&from(start)?))
    }
}
