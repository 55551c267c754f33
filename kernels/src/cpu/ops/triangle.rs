//! The lower or the upper triangle of matrices.

use crate::cpu::machine::threads;
use crate::cpu::{Dense, View};

/// Copies the contiguous `from`, with zeros beyond the diagonal where `column - row` is `diagonal`.
pub fn triangle(from: View<'_>, diagonal: isize, is_lower: bool, to: Dense<'_>) {
    let ([height, width], size) =
        (*from.layout.shape().last_chunk().expect("they are matrices"), from.dtype.size());
    let from = &from.memory[from.layout.offset() * size..];
    threads::for_each_part(to.memory, width * size, |row, to| {
        let on_diagonal = (row % height).cast_signed().saturating_add(diagonal);
        let cut =
            on_diagonal.saturating_add(is_lower.into()).clamp(0, width.cast_signed()).cast_unsigned() * size;
        let (kept, cleared) = if is_lower { (0..cut, cut..to.len()) } else { (cut..to.len(), 0..cut) };
        to[kept.clone()].copy_from_slice(&from[row * width * size..][kept]);
        to[cleared].fill(0);
    });
}
