//! Products with very few rows. Their time goes to reading the right factor, so that is done once, as it lies.
//!
//! Such are a linear layer on a few inputs, and attention for a few queries.

use bytemuck::cast_slice;
use half::{bf16, f16};

use super::{Addend, Matrix};
use crate::DType;
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::isa::dispatch;
use crate::cpu::stored::Stored;
use crate::cpu::vector::Compute;

pub(super) struct Unpacked<'a, W: Stored> {
    /// The rows of the left factor, which start `left_pitch` apart.
    pub left: &'a [W::Wide],
    pub left_pitch: usize,
    /// The columns or the rows of the right factor, which start `pitch` apart.
    pub right: &'a [W],
    pub pitch: usize,
    pub depth: usize,
    pub addend: Addend<'a, W::Wide>,
    pub to: Grid<'a, W::Wide>,
}

/// Sets `to` to `addend` plus the product of some rows, which come with their pitch, and `right`. Either the columns of
/// that are contiguous, or its rows, and then they are at least a vector long.
pub(super) fn multiply<T: Compute>(
    left: (&[T], usize),
    right: Matrix<'_>,
    addend: Addend<'_, T>,
    to: Grid<'_, T>,
) {
    // The compiler does not know that `T` is what the stored type computes in.
    match right.dtype {
        DType::F64 => multiply_as::<f64, T>(left, right, addend, to),
        DType::F16 => multiply_as::<f16, T>(left, right, addend, to),
        DType::BF16 => multiply_as::<bf16, T>(left, right, addend, to),
        _ => multiply_as::<f32, T>(left, right, addend, to),
    }
}

fn multiply_as<W: Stored, T: Compute>(
    (left, left_pitch): (&[T], usize),
    Matrix { memory, shape: [depth, _], strides, .. }: Matrix<'_>,
    addend: Addend<'_, T>,
    to: Grid<'_, T>,
) {
    let (to, addend, left, right) = (to.cast(), addend.cast(), cast_slice(left), cast_slice::<u8, W>(memory));
    match strides {
        [1, pitch] => {
            dispatch(super::dots::Dots(Unpacked { left, left_pitch, right, pitch, depth, addend, to }))
        }
        [pitch, _] => dispatch(super::scaled_rows::ScaledRows(Unpacked {
            left,
            left_pitch,
            right,
            pitch,
            depth,
            addend,
            to,
        })),
    }
}

impl<'a, W: Stored> Unpacked<'a, W> {
    /// `R` rows of the left factor from `first` on. The last stands for those that there are not.
    #[inline(always)]
    pub(super) fn left_rows<const R: usize>(&self, first: usize) -> [&'a [W::Wide]; R] {
        let (left, last) = (self.left, self.to.rows() - 1);
        let mut rows = [left; R];
        for (i, row) in rows.iter_mut().enumerate() {
            *row = &left[(first + i).min(last) * self.left_pitch..][..self.depth];
        }
        rows
    }
}
