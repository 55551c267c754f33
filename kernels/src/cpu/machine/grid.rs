//! A matrix that can be written in blocks. Blocks of columns interleave in memory, so slices cannot express them.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

/// Exclusive access to `rows` runs of `columns` elements, which start `pitch` apart.
pub(crate) struct Grid<'a, T> {
    corner: *mut T,
    rows: usize,
    columns: usize,
    pitch: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: A grid is a set of `&mut [T]` that nothing else refers to.
unsafe impl<T: Send> Send for Grid<'_, T> {}

impl<'a, T> Grid<'a, T> {
    /// # Panics
    /// If the rows overlap or do not lie inside `elements`.
    #[inline]
    pub(crate) fn new(elements: &'a mut [T], [rows, columns]: [usize; 2], pitch: usize) -> Self {
        let span = rows.saturating_sub(1).saturating_mul(pitch).saturating_add(columns);
        assert!(columns <= pitch && span <= elements.len());
        Self { corner: elements.as_mut_ptr(), rows, columns, pitch, borrow: PhantomData }
    }

    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    #[inline]
    pub(crate) fn columns(&self) -> usize {
        self.columns
    }

    #[inline]
    pub(crate) fn pitch(&self) -> usize {
        self.pitch
    }

    #[inline(always)]
    pub(crate) fn row(&mut self, row: usize) -> &mut [T] {
        assert!(row < self.rows);
        // SAFETY: `new` checked that every row lies inside the borrowed slice, and `take_*` only divide rows.
        unsafe { std::slice::from_raw_parts_mut(self.corner.add(row * self.pitch), self.columns) }
    }

    /// The same elements as another type of their size, where generic code knows that.
    pub(crate) fn cast<U: Pod>(self) -> Grid<'a, U>
    where
        T: Pod,
    {
        assert!(size_of::<T>() == size_of::<U>() && align_of::<T>() >= align_of::<U>());
        let Self { corner, rows, columns, pitch, .. } = self;
        Grid { corner: corner.cast(), rows, columns, pitch, borrow: PhantomData }
    }

    /// Where an element lies, or would lie.
    #[inline(always)]
    pub(crate) fn address(&self, row: usize, column: usize) -> *const T {
        self.corner.wrapping_add(row * self.pitch + column)
    }

    /// All of it, for a shorter time.
    #[inline(always)]
    pub(crate) fn reborrow(&mut self) -> Grid<'_, T> {
        Grid { borrow: PhantomData, ..*self }
    }

    /// Some of the rows and columns, for a shorter time.
    #[inline]
    pub(crate) fn part(&mut self, rows: Range<usize>, columns: Range<usize>) -> Grid<'_, T> {
        let mut part = self.reborrow();
        part.take_rows(rows.start);
        part.take_columns(columns.start);
        part.take_rows(rows.len()).take_columns(columns.len())
    }

    /// Splits off the first `count` rows, or all if there are fewer.
    #[inline]
    pub(crate) fn take_rows(&mut self, count: usize) -> Self {
        let front = Self { rows: count.min(self.rows), ..*self };
        (self.corner, self.rows) =
            (self.corner.wrapping_add(front.rows * self.pitch), self.rows - front.rows);
        front
    }

    /// Splits off the first `count` columns, or all if there are fewer.
    #[inline]
    fn take_columns(&mut self, count: usize) -> Self {
        let front = Self { columns: count.min(self.columns), ..*self };
        (self.corner, self.columns) = (self.corner.wrapping_add(front.columns), self.columns - front.columns);
        front
    }

    /// Splits each matrix of `shape` in `elements` into blocks of at most `[height, width]`. With a block come
    /// the number of its matrix, and the row and column of its corner.
    pub(crate) fn blocks_of_each(
        elements: &'a mut [T],
        shape: [usize; 2],
        [height, width]: [usize; 2],
    ) -> impl ExactSizeIterator<Item = (usize, [usize; 2], Self)> {
        let mut matrices = elements.chunks_exact_mut(shape[0] * shape[1]).enumerate();
        let count = matrices.len() * shape[0].div_ceil(height) * shape[1].div_ceil(width);
        // What is left of the current matrix, and of its current band of rows.
        let [mut matrix, mut band] = [(); 2].map(|()| Self::new(&mut [], [0, 0], 0));
        let (mut index, mut row) = (0, 0);
        (0..count).map(move |_| {
            if band.columns == 0 {
                if matrix.rows == 0 {
                    let next = matrices.next().expect("the blocks were counted");
                    (index, matrix) = (next.0, Self::new(next.1, shape, shape[1]));
                }
                (row, band) = (shape[0] - matrix.rows, matrix.take_rows(height));
            }
            (index, [row, shape[1] - band.columns], band.take_columns(width))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_cover_every_element_once() {
        let (shape, mut sums) = ([5, 7], [0; 70]);
        std::thread::scope(|scope| {
            for (index, [top, left], mut block) in Grid::blocks_of_each(&mut sums, shape, [2, 3]) {
                scope.spawn(move || {
                    for row in 0..block.rows() {
                        let first = (index * shape[0] + top + row) * shape[1] + left;
                        block.row(row).iter_mut().zip(first..).for_each(|(sum, place)| *sum += place + 1);
                    }
                });
            }
        });
        assert_eq!(sums, std::array::from_fn(|place| place + 1));
    }
}
