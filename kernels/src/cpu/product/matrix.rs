//! One matrix among stored elements.

use std::ops::Range;

use bytemuck::cast_slice;

use crate::cpu::View;
use crate::cpu::machine::cache::Upcoming;
use crate::cpu::ops::transpose::transpose;
use crate::cpu::reader::Reader;
use crate::cpu::vector::Compute;
use crate::{DType, Layout};

/// A matrix of any float type, with any strides, whose corner is the first element of `memory`.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Matrix<'a> {
    pub(super) memory: &'a [u8],
    pub(super) dtype: DType,
    pub shape: [usize; 2],
    pub strides: [usize; 2],
}

/// The matrices along the leading axes of a view.
pub(in crate::cpu) struct Stack<'a> {
    whole: Matrix<'a>,
    corners: Layout,
}

impl<'a> Stack<'a> {
    pub(in crate::cpu) fn new(View { memory, dtype, layout }: View<'a>) -> Self {
        let rows = layout.rank() - 2;
        let shape = [0, 1].map(|axis| layout.shape()[rows + axis]);
        // The stride of an axis of size 1 means nothing, so it may as well be the best one.
        let strides = [0, 1].map(|axis| if shape[axis] == 1 { 1 } else { layout.strides()[rows + axis] });
        Self {
            whole: Matrix { memory, dtype, shape, strides },
            corners: layout.select_axes(0..rows).merged(),
        }
    }

    pub(in crate::cpu) fn len(&self) -> usize {
        self.corners.len()
    }

    pub(in crate::cpu) fn shape(&self) -> [usize; 2] {
        self.whole.shape
    }

    #[inline]
    pub(in crate::cpu) fn get(&self, index: usize) -> Matrix<'a> {
        self.whole.shifted(match *self.corners.strides() {
            [stride] => self.corners.offset() + index * stride,
            _ => self.corners.offset_of(index),
        })
    }
}

impl<'a> Matrix<'a> {
    /// Rows that start `pitch` apart.
    #[inline]
    pub(in crate::cpu) fn of<T: Compute>(elements: &'a [T], shape: [usize; 2], pitch: usize) -> Self {
        Self { memory: cast_slice(elements), dtype: T::DTYPE, shape, strides: [pitch, 1] }
    }

    #[inline]
    fn shifted(self, offset: usize) -> Self {
        Self { memory: &self.memory[offset * self.dtype.size()..], ..self }
    }

    #[inline]
    pub(in crate::cpu) fn transposed(self) -> Self {
        let ([rows, columns], [down, across]) = (self.shape, self.strides);
        Self { shape: [columns, rows], strides: [across, down], ..self }
    }

    /// Some of its rows, which may not be none.
    #[inline]
    pub(in crate::cpu) fn rows(self, rows: Range<usize>) -> Self {
        Self { shape: [rows.len(), self.shape[1]], ..self.shifted(rows.start * self.strides[0]) }
    }

    /// Some of its columns, which may not be none.
    #[inline]
    pub(in crate::cpu) fn columns(self, columns: Range<usize>) -> Self {
        self.transposed().rows(columns).transposed()
    }

    /// Part `number` of `count`, in the order of memory, unless neither its rows nor its columns are contiguous.
    #[inline]
    pub(in crate::cpu) fn upcoming(self, number: usize, count: usize) -> Upcoming {
        let Self { shape: [runs, len], strides: [pitch, step], .. } =
            if self.strides[1] == 1 { self } else { self.transposed() };
        let (size, [first, end]) =
            (self.dtype.size(), [number, number + 1].map(|i| runs.min(i * runs.div_ceil(count))));
        let corner = self.memory.as_ptr().wrapping_add(first * pitch * size);
        if step == 1 {
            Upcoming::new(corner, end - first, len * size, pitch * size)
        } else {
            Upcoming::NOTHING
        }
    }

    /// Everything from its corner on, if it is stored as `T`.
    #[inline]
    pub(in crate::cpu) fn stored<T: Compute>(self) -> Option<&'a [T]> {
        (self.dtype == T::DTYPE).then(|| cast_slice(self.memory))
    }

    /// Its rows as runs of `T`, and their pitch. They are copied to `room` only if they are not stored so.
    #[inline]
    pub(in crate::cpu) fn as_rows<T: Compute>(self, room: &'a mut [T]) -> (&'a [T], usize) {
        match self.stored() {
            Some(elements) if self.strides[1] == 1 => (elements, self.strides[0]),
            _ => {
                self.copy_to(room, self.shape[1]);
                (room, self.shape[1])
            }
        }
    }

    /// Writes its rows `pitch` apart.
    pub(in crate::cpu) fn copy_to<T: Compute>(self, to: &mut [T], pitch: usize) {
        let ([rows, columns], [down, across]) = (self.shape, self.strides);
        let reader = Reader::Contiguous { memory: self.memory, dtype: self.dtype };
        match (self.stored(), down, across) {
            (_, _, 1) => (0..rows).for_each(|row| reader.read(row * down, &mut to[row * pitch..][..columns])),
            (Some(stored), 1, _) => transpose(stored, across, [columns, rows], to, pitch),
            (None, 1, _) => self.widen_columns(to, pitch),
            _ => {
                let layout = Layout::strided(&self.shape, &self.strides, 0);
                let reader = Reader::Strided { memory: self.memory, dtype: self.dtype, layout };
                (0..rows).for_each(|row| reader.read(row * columns, &mut to[row * pitch..][..columns]));
            }
        }
    }

    /// `copy_to` for halves whose columns are contiguous: a tile at a time is widened, and then turned.
    fn widen_columns<T: Compute>(self, to: &mut [T], pitch: usize) {
        const TILE: [usize; 2] = [128, 16];
        let ([rows, columns], mut tile) = (self.shape, [T::ZERO; TILE[0] * TILE[1]]);
        for left in (0..columns).step_by(TILE[1]) {
            for top in (0..rows).step_by(TILE[0]) {
                let part = self.rows(top..rows.min(top + TILE[0])).columns(left..columns.min(left + TILE[1]));
                part.transposed().copy_to(&mut tile, TILE[0]);
                transpose(&tile, TILE[0], part.transposed().shape, &mut to[top * pitch + left..], pitch);
            }
        }
    }
}
