//! Convolution as a product with the unfolded images. All windows of the batch are the rows of one matrix for each group,
//! unless that would take too much memory.

use situ_kernels::cuda::{self, Address, Windows};
use situ_kernels::{self as kernels, Convolution, DType, Layout};

use super::blas::Gemm;
use super::command::Command;
use super::{Gpu, read, write};
use crate::Result;
use crate::backend::prepared::Prepared;
use crate::backend::{Backend, Convolve, FILTERS_BY_TAP, Owned, Pass, View};

/// The order in memory of `[batch, groups, channels, height, width]` in which each group is a batch of its own.
const BY_GROUP: [usize; 5] = [1, 0, 3, 4, 2];

/// Some consecutive images of a call.
struct Piece {
    gpu: &'static Gpu,
    sizes: Convolution,
    start: usize,
    count: usize,
}

/// A contiguous stack of matrices.
#[derive(Clone, Copy)]
struct Stack {
    first: Address,
    dtype: DType,
    is_transposed: bool,
    /// Before any transposition.
    shape: [usize; 3],
}

impl Stack {
    fn new(view: View<'_>, shape: [usize; 3]) -> Self {
        Self { first: read(view).first(), dtype: view.dtype, is_transposed: false, shape }
    }

    fn transposed(self) -> Self {
        Self { is_transposed: true, ..self }
    }
}

impl Piece {
    /// Its part of some images or results, with an axis for the groups.
    fn of(&self, all: &Layout) -> Layout {
        let (part, groups) = (all.narrow(0, self.start, self.count), self.sizes.groups);
        let (shape, strides) = (part.shape(), part.strides());
        let channels = shape[1] / groups;
        let strides = [strides[0], channels * strides[1], strides[1], strides[2], strides[3]];
        Layout::strided(&[self.count, groups, channels, shape[2], shape[3]], &strides, part.offset())
    }

    fn windows(&self) -> Windows {
        Windows { window: self.sizes.window, channels: Some(self.sizes.inputs) }
    }

    /// The shape of matrices with a row of `width` for each window.
    fn rows_of(&self, width: usize) -> [usize; 3] {
        [self.sizes.groups, self.count * self.sizes.window.positions(), width]
    }

    fn room_for_columns(&self, dtype: DType) -> Result<(Owned, Stack)> {
        let shape = self.rows_of(self.sizes.window.taps() * self.sizes.inputs);
        let columns = Owned::unset(self.gpu, &shape, dtype)?;
        let stack = Stack::new(columns.view(), shape);
        Ok((columns, stack))
    }

    /// Calls `work` with its part of `all`, as `dtype` and by group.
    fn reading<T>(&self, all: View<'_>, dtype: DType, work: impl FnOnce(View<'_>) -> Result<T>) -> Result<T> {
        let layout = &self.of(all.layout);
        work(Prepared::new(self.gpu, View { layout, ..all }).in_order(dtype, &BY_GROUP)?.view())
    }

    /// Has `work` write its part of `all` by group.
    fn writing(&self, all: &mut Owned, work: impl FnOnce(View<'_>) -> Result<()>) -> Result<()> {
        let region = self.of(&all.layout);
        if self.sizes.groups == 1 {
            return work(View { layout: &region, ..all.view() });
        }
        let part =
            Owned::unset_as(self.gpu, Layout::in_order(region.shape(), BY_GROUP.into_iter(), 1), all.dtype)?;
        work(part.view())?;
        let [layout, region] = [&part.layout, &region].map(|side| side.select_axes(region.order()));
        let from = kernels::Input::View(read(View { layout: &layout, ..part.view() }));
        self.gpu.launch(cuda::copy(from, &region, write(all.dense())))
    }

    fn unfolded(&self, images: View<'_>, dtype: DType) -> Result<(Owned, Stack)> {
        let (mut columns, stack) = self.room_for_columns(dtype)?;
        self.reading(images, dtype, |images| {
            self.gpu.launch(self.windows().unfold(read(images), write(columns.dense())))
        })?;
        Ok((columns, stack))
    }

    /// The last of `stacks` becomes the product of the others, or has it added.
    fn multiply(&self, stacks: [Stack; 3], adds: bool) -> Result<()> {
        let layouts = stacks
            .map(|stack| Layout::contiguous(&stack.shape).transpose(1, 1 + usize::from(stack.is_transposed)));
        let views = [0, 1, 2].map(|i| kernels::View {
            memory: stacks[i].first,
            dtype: stacks[i].dtype,
            layout: &layouts[i],
        });
        self.gpu.submit(Command::Gemm(Gemm { adds, ..Gemm::new(self.gpu.capability, views)? }))
    }
}

impl Gpu {
    /// Multiplies as `factors`. The result is a `dtype`, or wider for a sum over pieces.
    pub(super) fn by_columns(
        &'static self,
        call: &Convolve<'_>,
        factors: DType,
        dtype: DType,
    ) -> Result<Owned> {
        let Convolve { pass, sizes, rounding, operands, .. } = *call;
        let Convolution { window, groups, inputs, outputs } = sizes;
        // Halves that the card cannot multiply are rounded first, and widened piece by piece.
        let round = |view| Prepared::new(self, view).rounded(rounding.filter(|&half| half != factors));
        let (first, mut second) = (round(operands[0])?, round(operands[1])?);
        if pass != Pass::FilterGradients {
            second = second.in_order(factors, &FILTERS_BY_TAP)?;
        }
        let (first, second, of_filters) =
            (first.view(), second.view(), [groups, outputs, window.taps() * inputs]);
        // Halves are what large batches train with.
        let budget = self.piece_budget() * if factors.size() == 2 { 16 } else { 1 };
        let (batch, step) =
            (first.layout.shape()[0], (budget / (groups * of_filters[2] * window.positions())).max(1));
        let is_sum = pass == Pass::FilterGradients && batch > step;
        let mut result = self.room_for(call, if is_sum { dtype.precision().dtype() } else { dtype })?;
        for start in (0..batch).step_by(step) {
            let piece = Piece { gpu: self, sizes, start, count: step.min(batch - start) };
            let results = |view: View<'_>| Stack::new(view, piece.rows_of(outputs));
            match pass {
                Pass::Forward => {
                    let ((_columns, columns), filters) =
                        (piece.unfolded(first, factors)?, Stack::new(second, of_filters));
                    piece.writing(&mut result, |to| {
                        piece.multiply([columns, filters.transposed(), results(to)], false)
                    })
                }
                Pass::ImageGradients => {
                    let ((columns, stack), filters) =
                        (piece.room_for_columns(dtype)?, Stack::new(second, of_filters));
                    piece.reading(first, factors, |upstream| {
                        piece.multiply([results(upstream), filters, stack], false)
                    })?;
                    piece.writing(&mut result, |to| {
                        let to = kernels::Dense { memory: read(to).first(), dtype };
                        self.launch(piece.windows().fold(read(columns.view()), to))
                    })
                }
                Pass::FilterGradients => {
                    let ((_columns, columns), sums) =
                        (piece.unfolded(second, factors)?, Stack::new(result.view(), of_filters));
                    piece.reading(first, factors, |upstream| {
                        piece.multiply([results(upstream).transposed(), columns, sums], start > 0)
                    })
                }
            }?;
        }
        Ok(result)
    }
}
