//! The processor's own kernels for what is otherwise built from primitives, with the copies that they need.

use situ_kernels::{Convolution, Dims, Layout, Reducer, cpu};

use super::{CpuBackend, read, wide_type, write};
use crate::Result;
use crate::backend::prepared::Prepared;
use crate::backend::{Attention, AttentionBackward, Backend, Convolve, Few, Owned, Pass, Rounding, View};
use crate::memory::outside_pool;

fn rounded(given: View<'_>, rounding: Rounding) -> Result<Prepared<'_>> {
    Prepared::new(&CpuBackend, given).rounded(rounding)
}

/// Contiguous, and after any rounding in the type that it computes in.
fn wide(given: View<'_>, rounding: Rounding) -> Result<Prepared<'_>> {
    rounded(given, rounding)?.contiguous(wide_type(given))
}

pub(super) fn convolution(
    &Convolve { pass, ref sizes, rounding, operands, bias }: &Convolve<'_>,
) -> Result<Option<Owned>> {
    let [first, second] = operands;
    match pass {
        Pass::ImageGradients => image_gradients(sizes, rounding, first, second),
        _ if !cpu::convolves(sizes) => Ok(None),
        Pass::Forward => convolve(sizes, rounding, operands, false, bias).map(Some),
        Pass::FilterGradients => filter_gradients(sizes, rounding, first, second).map(Some),
    }
}

fn convolve(
    sizes: &Convolution,
    rounding: Rounding,
    [images, filters]: [View<'_>; 2],
    is_flipped: bool,
    bias: Option<View<'_>>,
) -> Result<Owned> {
    let shape = Pass::Forward.shape(sizes, images.layout.shape()[0]);
    let mut results = Owned::unset(&CpuBackend, &shape, wide_type(images))?;
    let (images, filters) = (wide(images, rounding)?, wide(filters, rounding)?);
    let bias = bias.map(|bias| wide(bias, None)).transpose()?;
    let (images, filters, bias) =
        (read(images.view()), read(filters.view()), bias.as_ref().map(|bias| read(bias.view())));
    outside_pool(|| cpu::convolve(sizes, images, filters, is_flipped, bias, write(results.dense())))?;
    Ok(results)
}

/// With a stride of 1, this is a convolution too.
fn image_gradients(
    sizes: &Convolution,
    rounding: Rounding,
    upstream: View<'_>,
    filters: View<'_>,
) -> Result<Option<Owned>> {
    let Some(transposed) = sizes.transposed().filter(cpu::convolves) else { return Ok(None) };
    let filters = wide(filters, rounding)?;
    // The transposed convolution has padding of its own, which an infinite weight would turn into NaN.
    if !cpu::ignores_padding(read(filters.view())) {
        return Ok(None);
    }
    let layout = &filters.view().layout.transpose(1, 2);
    convolve(&transposed, rounding, [upstream, View { layout, ..filters.view() }], true, None).map(Some)
}

fn filter_gradients(
    sizes: &Convolution,
    rounding: Rounding,
    upstream: View<'_>,
    images: View<'_>,
) -> Result<Owned> {
    let (dtype, count) = (wide_type(images), cpu::filter_gradient_parts(sizes, images.layout.shape()[0]));
    let mut sums =
        Owned::unset(&CpuBackend, &[sizes.groups, sizes.inputs, sizes.window.taps(), sizes.outputs], dtype)?;
    let mut parts = Owned::unset(&CpuBackend, &[1, count, sums.layout.len()], dtype)?;
    let (upstream, images) = (wide(upstream, rounding)?, wide(images, rounding)?);
    outside_pool(|| {
        cpu::filter_gradients(sizes, read(images.view()), read(upstream.view()), write(parts.dense()))
    })?;
    CpuBackend.reduce(Reducer::Sum, parts.view(), sums.dense())?;
    Ok(Owned { layout: sums.layout.select_axes([0, 3, 1, 2]), ..sums })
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
    let round = |operand| rounded(operand, rounding);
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
    backward: &AttentionBackward<'_>,
) -> Result<Few<Owned>> {
    let like = |operand: View<'_>| room(&operands, operand.layout.shape());
    let mut gradients = [like(operands.queries)?, like(operands.keys)?, like(operands.values)?];
    let mut of_bias = (operands.bias.filter(|_| backward.wants_bias))
        .map(|bias| Owned::unset(&CpuBackend, bias.layout.shape(), wide_type(bias)))
        .transpose()?;
    let upstream = rounded(backward.upstream, rounding)?;
    with_rounded(operands, rounding, |operands| {
        let to = gradients.each_mut().map(|to| write(to.dense()));
        cpu::attention_gradients(
            operands,
            read(upstream.view()),
            to,
            of_bias.as_mut().map(|to| write(to.dense())),
        )
    })?;
    Ok(gradients.into_iter().chain(of_bias).collect())
}
