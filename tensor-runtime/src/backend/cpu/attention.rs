//! The processor's attention, with the copies that it needs.

use situ_kernels::{Dims, Layout, cpu};

use super::{CpuBackend, read, wide_type, write};
use crate::Result;
use crate::backend::prepared::Prepared;
use crate::backend::{Attention, AttentionBackward, Few, Owned, Rounding, View};
use crate::memory::outside_pool;

fn rounded(given: View<'_>, rounding: Rounding) -> Result<Prepared<'_>> {
    Prepared::new(&CpuBackend, given).rounded(rounding)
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
