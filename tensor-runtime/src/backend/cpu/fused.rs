//! The processor's own kernels for what is otherwise built from primitives, with the copies that they need.

use situ_kernels::{Convolution, DType, Dims, Layout, Reducer, cpu};

use super::{CpuBackend, copied, read, write};
use crate::Result;
use crate::backend::{Attention, Backend, Owned, Rounding, View};
use crate::memory::outside_pool;

/// An operand, or the copy of it that a kernel can take.
struct Prepared<'a> {
    given: View<'a>,
    copy: Option<Owned>,
}

impl<'a> Prepared<'a> {
    fn rounded(given: View<'a>, rounding: Rounding) -> Result<Self> {
        Ok(Self {
            given,
            copy: rounding.filter(|&half| half != given.dtype).map(|half| copied(given, half)).transpose()?,
        })
    }

    /// Contiguous, and after any rounding in the type that it computes in.
    fn wide(given: View<'a>, rounding: Rounding) -> Result<Self> {
        let (rounded, wide) = (Self::rounded(given, rounding)?, wide_type(given));
        let is_ready = rounded.view().dtype == wide && given.layout.is_contiguous();
        Ok(if is_ready { rounded } else { Self { given, copy: Some(copied(rounded.view(), wide)?) } })
    }

    fn view(&self) -> View<'_> {
        self.copy.as_ref().map_or(self.given, Owned::view)
    }
}

fn wide_type(operand: View<'_>) -> DType {
    operand.dtype.precision().dtype()
}

pub(super) fn affine(a: View<'_>, b: View<'_>, bias: View<'_>) -> Result<Owned> {
    let (mut shape, last) = (Dims::from_slice(a.layout.shape()), a.layout.rank() - 1);
    shape[last] = b.layout.shape()[last];
    let (bias, mut sums) = (Prepared::wide(bias, None)?, Owned::unset(&CpuBackend, &shape, wide_type(a))?);
    outside_pool(|| cpu::matmul(read(a), read(b), Some(read(bias.view())), write(sums.dense())))?;
    Ok(sums)
}

pub(super) fn convolve(
    sizes: &Convolution,
    rounding: Rounding,
    [images, filters]: [View<'_>; 2],
    is_flipped: bool,
    bias: Option<View<'_>>,
) -> Result<Owned> {
    let [height, width] = sizes.window.output;
    let shape = [images.layout.shape()[0], sizes.groups * sizes.outputs, height, width];
    let mut results = Owned::unset(&CpuBackend, &shape, wide_type(images))?;
    let (images, filters) = (Prepared::wide(images, rounding)?, Prepared::wide(filters, rounding)?);
    let bias = bias.map(|bias| Prepared::wide(bias, None)).transpose()?;
    let (images, filters, bias) =
        (read(images.view()), read(filters.view()), bias.as_ref().map(|bias| read(bias.view())));
    outside_pool(|| cpu::convolve(sizes, images, filters, is_flipped, bias, write(results.dense())))?;
    Ok(results)
}

/// With a stride of 1, this is a convolution too.
pub(super) fn image_gradients(
    sizes: &Convolution,
    rounding: Rounding,
    upstream: View<'_>,
    filters: View<'_>,
) -> Result<Option<Owned>> {
    let Some(transposed) = sizes.transposed().filter(cpu::convolves) else { return Ok(None) };
    let filters = Prepared::wide(filters, rounding)?;
    // The transposed convolution has padding of its own, which an infinite weight would turn into NaN.
    if !cpu::ignores_padding(read(filters.view())) {
        return Ok(None);
    }
    let by_channels = Layout::contiguous(&[sizes.groups, sizes.outputs, sizes.inputs, sizes.window.taps()]);
    let layout = &by_channels.transpose(1, 2).starting_at(filters.view().layout.offset());
    convolve(&transposed, rounding, [upstream, View { layout, ..filters.view() }], true, None).map(Some)
}

pub(super) fn filter_gradients(
    sizes: &Convolution,
    rounding: Rounding,
    upstream: View<'_>,
    images: View<'_>,
) -> Result<Owned> {
    let (dtype, count) = (wide_type(images), cpu::filter_gradient_parts(sizes, images.layout.shape()[0]));
    let mut sums =
        Owned::unset(&CpuBackend, &[sizes.groups, sizes.inputs * sizes.window.taps(), sizes.outputs], dtype)?;
    let mut parts = Owned::unset(&CpuBackend, &[1, count, sums.layout.len()], dtype)?;
    let (upstream, images) = (Prepared::wide(upstream, rounding)?, Prepared::wide(images, rounding)?);
    outside_pool(|| {
        cpu::filter_gradients(sizes, read(images.view()), read(upstream.view()), write(parts.dense()))
    })?;
    CpuBackend.reduce(Reducer::Sum, parts.view(), sums.dense())?;
    Ok(Owned { layout: sums.layout.transpose(1, 2), ..sums })
}

/// The length and the width of an operand of attention.
fn matrix(operand: View<'_>) -> [usize; 2] {
    *operand.layout.shape().last_chunk().expect("its rank has been checked")
}

pub(super) fn attends(operands: &Attention<'_>) -> bool {
    let ([len, width], [_, value_width]) = (matrix(operands.keys), matrix(operands.values));
    cpu::attends(len, width.max(value_width))
}

/// Room for a result of attention, in which the rows of interleaved heads lie side by side.
fn room(operands: &Attention<'_>, shape: &[usize]) -> Result<Owned> {
    let mut room = Owned::unset(&CpuBackend, shape, wide_type(operands.queries))?;
    if operands.interleaved > 1 {
        let (heads, rows) = (shape.len() - 3, shape.len() - 2);
        room.layout = Layout::contiguous(room.layout.transpose(heads, rows).shape()).transpose(heads, rows);
    }
    Ok(room)
}

/// Calls `work` with the rounded operands.
fn with_rounded(
    operands: Attention<'_>,
    rounding: Rounding,
    mut work: impl FnMut(&situ_kernels::Attention<'_, &[u8]>) -> Result<(), cpu::Shortage>,
) -> Result<()> {
    let round = |operand| Prepared::rounded(operand, rounding);
    let rounded = [round(operands.queries)?, round(operands.keys)?, round(operands.values)?];
    let [queries, keys, values] = rounded.each_ref().map(Prepared::view);
    let operands = Attention { queries, keys, values, ..operands }.with_memory(|memory| memory.host());
    outside_pool(|| work(&operands))
}

pub(super) fn attend(operands: Attention<'_>, rounding: Rounding) -> Result<Owned> {
    let mut shape = Dims::from_slice(operands.queries.layout.shape());
    shape[operands.queries.layout.rank() - 1] = matrix(operands.values)[1];
    let mut result = room(&operands, &shape)?;
    with_rounded(operands, rounding, |operands| cpu::attend(operands, write(result.dense())))?;
    Ok(result)
}

pub(super) fn attention_gradients(
    operands: Attention<'_>,
    rounding: Rounding,
    upstream: View<'_>,
) -> Result<[Owned; 3]> {
    let like = |operand: View<'_>| room(&operands, operand.layout.shape());
    let mut gradients = [like(operands.queries)?, like(operands.keys)?, like(operands.values)?];
    let upstream = Prepared::rounded(upstream, rounding)?;
    with_rounded(operands, rounding, |operands| {
        cpu::attention_gradients(
            operands,
            read(upstream.view()),
            gradients.each_mut().map(|to| write(to.dense())),
        )
    })?;
    Ok(gradients)
}
