//! The factors of a product, in the forms that the inner loops read. They are copied only where that pays.

use std::ops::Range;

use super::pack::{pack, panel_step};
#[cfg(target_arch = "x86_64")]
use super::pairs::{self, Pairs};
use super::strip::is_narrow;
use super::{Addend, Matrix, Panels, ROWS, Strip, Terms, multiply_strip, panel_width, unpacked};
use crate::cpu::machine::cache::Upcoming;
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::isa::lanes;
use crate::cpu::pieces;
use crate::cpu::vector::Compute;

/// Up to this many rows on the left, packing the right factor would take longer than the product.
pub(in crate::cpu) const FEW_ROWS: usize = 8;

/// The bytes that stay in the first-level cache however they are arranged.
pub(in crate::cpu) const NEAR: usize = 16 << 10;

/// The rows of the left factor that are copied together. Lying column by column, they fill whole cache lines.
pub(in crate::cpu) const BAND: usize = 8 * ROWS;

/// The right factor, ready to multiply any number of rows.
pub(in crate::cpu) enum Right<'a, T> {
    Panels(Panels<'a, T>),
    Unpacked(Matrix<'a>),
    #[cfg(target_arch = "x86_64")]
    Pairs(Pairs<'a>),
}

impl<'a, T: Compute> Right<'a, T> {
    /// The elements of room that `new` needs for a matrix of this shape.
    pub(in crate::cpu) fn room([depth, columns]: [usize; 2]) -> usize {
        let width = panel_width::<T>();
        columns.div_ceil(width).saturating_mul(panel_step::<T>(depth, width))
    }

    /// Prepares `matrix` for a left factor of `rows` rows in all.
    #[inline]
    pub(in crate::cpu) fn new(matrix: Matrix<'a>, rows: usize, room: &'a mut [T]) -> Self {
        let ([depth, columns], [step, across], lanes) = (matrix.shape, matrix.strides, lanes::<T>());
        if rows <= FEW_ROWS && if step == 1 { depth >= 2 * lanes } else { across == 1 && columns >= lanes } {
            return Self::Unpacked(matrix);
        }
        let span = (depth - 1) * step + ((columns - 1) | (lanes - 1)) + 1;
        let is_cheap = across == 1 && (rows <= FEW_ROWS || span * size_of::<T>() <= NEAR);
        Self::Panels(match matrix.stored() {
            Some(elements) if is_cheap && span <= elements.len() => {
                Panels { elements, step, panel_step: panel_width::<T>() }
            }
            _ => packed(matrix, room),
        })
    }

    /// `new`, for a left factor of the same type.
    #[inline]
    pub(in crate::cpu) fn for_its_type(matrix: Matrix<'a>, rows: usize, room: &'a mut [T]) -> Self {
        if rows > FEW_ROWS && matrix.dtype != T::DTYPE {
            Self::packed_for_its_type(matrix, room)
        } else {
            Self::new(matrix, rows, room)
        }
    }

    /// `for_its_type`, always as a copy, whose last vector is filled up with zeros.
    #[inline]
    pub(in crate::cpu) fn packed_for_its_type(matrix: Matrix<'_>, room: &'a mut [T]) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(dots) = Pairs::instruction_for(matrix) {
            return Self::Pairs(Pairs::new(dots, matrix, bytemuck::cast_slice_mut(room)));
        }
        Self::Panels(packed(matrix, room))
    }

    /// Sets `to` to `addend` plus the product of `left` and as much of this as the shapes ask for.
    /// `room` has [`left_room`] elements. Rows of `left` past those of `to` are only fetched for the next call.
    #[inline]
    pub(in crate::cpu) fn multiply(
        &self,
        left: Matrix<'_>,
        room: &mut [T],
        addend: Addend<'_, T>,
        mut to: Grid<'_, T>,
    ) {
        let [height, depth] = left.shape;
        for rows in pieces(to.rows(), BAND) {
            let next = (rows.end < height).then(|| left.rows(rows.end..height.min(rows.end + BAND)));
            let (band, to) = (left.rows(rows), &mut to.take_rows(BAND));
            match self {
                Self::Panels(panels) => {
                    for_each_strip(band, next, room, to.reborrow(), |strip, terms, to| {
                        multiply_strip(strip, panels, terms, addend, to);
                    })
                }
                #[cfg(target_arch = "x86_64")]
                Self::Pairs(pairs) => pairs.multiply(band, next, room, addend, to.reborrow()),
                Self::Unpacked(matrix) => {
                    #[cfg(target_arch = "x86_64")]
                    if pairs::multiply_unpacked(band, matrix.rows(0..depth), addend, to.reborrow()) {
                        continue;
                    }
                    unpacked::multiply(band.as_rows(room), matrix.rows(0..depth), addend, to.reborrow())
                }
            }
        }
    }
}

/// A copy of `matrix` in `room`, which has [`Right::room`] elements.
pub(in crate::cpu) fn packed<'a, T: Compute>(matrix: Matrix<'_>, room: &'a mut [T]) -> Panels<'a, T> {
    let width = panel_width::<T>();
    pack(matrix, width, room);
    Panels { elements: room, step: width, panel_step: panel_step::<T>(matrix.shape[0], width) }
}

/// The elements of room for a left factor with `depth` columns.
pub(in crate::cpu) fn left_room<T>(depth: usize) -> usize {
    panel_step::<T>(depth, ROWS).saturating_mul(BAND / ROWS)
}

/// Splits `rows` into strips. The last eight go as two of four, since a strip of two takes as long as those do.
#[inline]
pub(in crate::cpu) fn strips(rows: usize) -> impl Iterator<Item = Range<usize>> {
    let mut first = 0;
    std::iter::from_fn(move || {
        let count = if matches!(rows - first, 7 | 8) { 4 } else { ROWS.min(rows - first) };
        first += count;
        (count > 0).then(|| first - count..first)
    })
}

/// Calls `multiply` for each strip of the band `left`, with its part of `to`.
#[inline]
pub(super) fn for_each_strip<T: Compute>(
    left: Matrix<'_>,
    next: Option<Matrix<'_>>,
    room: &mut [T],
    mut to: Grid<'_, T>,
    multiply: impl Fn(&Strip<'_, T>, Terms<'_>, Grid<'_, T>),
) {
    let ([rows, depth], [down, across]) = (left.shape, left.strides);
    let is_near = depth * across * size_of::<T>() <= NEAR;
    // A strip of a few lines that meets one panel is read no more often than packing would read it.
    let is_brief = depth <= BAND && to.columns() <= panel_width::<T>();
    // The distances between groups of `ROWS` rows, between the rows of a group, and between terms.
    let (elements, [group, down, step]) = match left.stored() {
        Some(stored) if across == 1 || is_near || is_brief => (stored, [ROWS * down, down, across]),
        _ if down == 1 && across != 1 => {
            pack(left.transposed(), ROWS, room);
            (&*room, [panel_step::<T>(depth, ROWS), 1, ROWS])
        }
        _ => {
            left.copy_to(room, depth);
            (&*room, [ROWS * depth, depth, 1])
        }
    };
    let next = next.filter(|_| !is_brief && !is_narrow::<T>(depth, to.columns()));
    for (number, rows) in strips(rows).enumerate() {
        let to = to.take_rows(rows.len());
        let strip = Strip {
            upcoming: next.map_or(Upcoming::NOTHING, |next| next.upcoming(number, BAND / ROWS)),
            ..Strip::new(elements, rows, |row| row / ROWS * group + row % ROWS * down, step)
        };
        multiply(&strip, Terms::first(depth), to);
    }
}
