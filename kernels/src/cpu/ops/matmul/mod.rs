//! Stacks of matrix products: how they are split into blocks, and shared between threads.
//!
//! The terms of each sum are grouped by the sizes alone, so any number of threads gives the same result.

mod turned;

use super::reduce::add_cyclically;
use crate::DType;
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::isa::registers;
use crate::cpu::machine::scratch::{Shortage, list, reserve_room, with_room};
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::machine::threads;
use crate::cpu::product::{
    Addend, BAND, FEW_ROWS, FEW_TERMS, Matrix, NEAR, ROWS, Right, SOME_TERMS, Stack, is_long, is_narrow,
    left_room, multiply_tiny, panel_width,
};
use crate::cpu::vector::Compute;
use crate::cpu::{Dense, View, pieces};

/// The multiply-adds that take about as long as one simple element operation.
pub(crate) const FMAS_PER_ELEMENT: usize = 16;

/// The most bytes in a block of the right factor. Where the second-level cache is too small for them, the third keeps
/// up, and that costs less than going over the left factor more often.
const BLOCK_BYTES: usize = 512 << 10;

/// The most terms that are summed at a time. A strip of that many stays in the first-level cache.
fn most_terms() -> usize {
    // The narrowest vectors may have no fused multiply-add, and then each term is rounded twice.
    if registers().bytes < 32 { 320 } else { 512 }
}

/// `a` is `[.., m, k]` and `b` is `[.., k, n]`, with equal leading axes and `k > 0`. `bias` is a contiguous `[n]`.
/// It and `to` have the type that the factors compute in.
pub fn matmul(a: View<'_>, b: View<'_>, bias: Option<View<'_>>, to: Dense<'_>) -> Result<(), Shortage> {
    let (a, b) = (Stack::new(a), Stack::new(b));
    match to.dtype {
        DType::F64 => multiply::<f64>(&a, &b, bias.map(|bias| bias.elements()), to.elements()),
        _ => multiply::<f32>(&a, &b, bias.map(|bias| bias.elements()), to.elements()),
    }
}

fn multiply<T: Compute>(
    a: &Stack<'_>,
    b: &Stack<'_>,
    bias: Option<&[T]>,
    to: &mut [T],
) -> Result<(), Shortage> {
    // A single column has the same memory as a single row, which is the shape that the loops are made for.
    let is_turned = b.shape()[1] == 1 && bias.is_none();
    let factors = |index| match (a.get(index), b.get(index)) {
        (a, b) if is_turned => (b.transposed(), a.transposed()),
        pair => pair,
    };
    let (first_a, first_b) = factors(0);
    let (count, [m, k], n) = (a.len(), first_a.shape, first_b.shape[1]);
    let blocking = Blocking::new::<T>(m, first_b);
    // A product with few rows or columns is bound by reading the other operand, not by arithmetic.
    let reading = (m + n).saturating_mul(k) / if m <= FEW_ROWS { 1 } else { 2 };
    let cost = (m * n).saturating_mul(k) / FMAS_PER_ELEMENT + reading;
    if count == 1 && turned::pays::<T>(first_a, first_b) {
        return turned::multiply([first_a, first_b], bias, blocking.depth, cost, to);
    }
    reserve_room::<T>(&blocking.rooms::<T>())?;
    if count == 1 && bias.is_none() && m > FEW_ROWS && is_narrow::<T>(m, n) && k >= 2 * most_terms() {
        return blocking.multiply_by_terms(first_a, first_b, cost, to);
    }
    let parts = threads::wanted(cost).min(threads::count().div_ceil(count));
    if parts == 1 {
        let per_task = threads::task_size(count, cost);
        threads::for_each(to.chunks_mut(per_task * m * n).enumerate(), |(task, to)| {
            let factors = |i| factors(task * per_task + i);
            let done = if bias.is_none() { multiply_tiny(factors, to) } else { 0 };
            blocking.with_rooms(|rooms| {
                for (i, to) in to.chunks_exact_mut(m * n).enumerate().skip(done) {
                    let (a, b) = factors(i);
                    blocking.multiply(a, b, bias, rooms, Grid::new(to, [m, n], n));
                }
            });
        });
        return Ok(());
    }
    let size = blocking.task_size::<T>(first_a, n, parts);
    if count == 1 && n <= size[1].min(blocking.columns) && k <= blocking.depth {
        blocking.multiply_in_bands(first_a, first_b, bias, parts, to);
        return Ok(());
    }
    let tasks = Grid::blocks_of_each(to, [m, n], size);
    threads::for_each(tasks, |(index, [row, column], to)| {
        let (a, b) = factors(index);
        let (a, b) = (a.rows(row..row + to.rows()), b.columns(column..column + to.columns()));
        blocking.with_rooms(|rooms| blocking.multiply(a, b, bias.map(|bias| &bias[column..]), rooms, to));
    });
    Ok(())
}

/// The size of a block of the right factor.
struct Blocking {
    depth: usize,
    columns: usize,
    /// The rows of the whole left factor.
    rows: usize,
}

impl Blocking {
    fn new<T>(rows: usize, right: Matrix<'_>) -> Self {
        let [k, n] = right.shape;
        let evenly = |len: usize, most: usize| len.div_ceil(len.div_ceil(most));
        let room = BLOCK_BYTES / size_of::<T>();
        let depth = match right.strides {
            // Few rows use each element of the right factor about once, so it is read in the order of memory.
            [1, _] if rows <= FEW_ROWS => evenly(k, 4096),
            [_, 1] if rows <= FEW_ROWS && is_long::<T>(n) && k.saturating_mul(n) > room => FEW_TERMS,
            [_, 1] if rows <= FEW_ROWS => evenly(k, SOME_TERMS),
            // Narrow factors are read as they lie, in blocks that stay in the first-level cache.
            [_, 1] if rows > FEW_ROWS && is_narrow::<T>(rows, n) => {
                let most = NEAR / size_of::<T>() / rows.max(n).next_multiple_of(MAX_LANES);
                evenly(k, most.min(most_terms()) & !1).next_multiple_of(2)
            }
            // Some processors multiply `bf16` in pairs.
            _ => evenly(k, most_terms()).next_multiple_of(2),
        };
        let width = panel_width::<T>();
        Self { depth, columns: evenly(n.div_ceil(width), (room / depth / width).max(1)) * width, rows }
    }

    /// The `[rows, columns]` of the result that make one task, if at least `parts` are wanted.
    fn task_size<T>(&self, left: Matrix<'_>, n: usize, parts: usize) -> [usize; 2] {
        // Each block of rows packs the right factor again. Each block of columns reads the left one again, which
        // costs less unless that must be packed too.
        let (m, saving) = (left.shape[0], if left.strides[1] == 1 { 3 } else { 1 });
        let (mut down, mut across) = (1, n.div_ceil(self.columns));
        while !(down * across).is_multiple_of(parts) && down * across < 4 * parts {
            if m / down > saving * n / across { down += 1 } else { across += 1 }
        }
        [m.div_ceil(down).next_multiple_of(ROWS), n.div_ceil(across).next_multiple_of(panel_width::<T>())]
    }

    /// The elements of room for the left and the right factor.
    fn rooms<T: Compute>(&self) -> [usize; 2] {
        [left_room::<T>(self.depth), Right::<T>::room([self.depth, self.columns])]
    }

    fn with_rooms<T: Compute>(&self, work: impl FnOnce(&mut [&mut [T]; 2])) {
        with_room(self.rooms::<T>(), |mut rooms| work(&mut rooms));
    }

    /// Shares out a product whose right factor is one block. Each thread packs that once, and so can take small
    /// parts, which keeps a slow one from holding up the rest.
    fn multiply_in_bands<T: Compute>(
        &self,
        a: Matrix<'_>,
        b: Matrix<'_>,
        bias: Option<&[T]>,
        parts: usize,
        to: &mut [T],
    ) {
        let (m, n) = (a.shape[0], b.shape[1]);
        let height =
            m.div_ceil(parts).next_multiple_of(ROWS).min(m.div_ceil(8 * parts).next_multiple_of(BAND));
        threads::hand_out(Grid::blocks_of_each(to, [m, n], [height, n]), |tasks| {
            let Some(first) = tasks.next() else { return };
            self.with_rooms(|[left_room, right_room]| {
                let right = Right::for_its_type(b, m, right_room);
                for (_, [row, _], to) in std::iter::once(first).chain(tasks) {
                    right.multiply(a.rows(row..m), left_room, bias.map_or(Addend::Zero, Addend::Bias), to);
                }
            });
        });
    }

    /// Shares out the terms of a small result, such as the gradient of a narrow layer's weights. A thread then reads the
    /// rows of the batch that it has just written.
    fn multiply_by_terms<T: Compute>(
        &self,
        a: Matrix<'_>,
        b: Matrix<'_>,
        cost: usize,
        to: &mut [T],
    ) -> Result<(), Shortage> {
        const MOST_PARTS: usize = 32;
        let ([m, k], n) = (a.shape, b.shape[1]);
        let len = k.div_ceil(MOST_PARTS).max(most_terms() / 2).next_multiple_of(self.depth);
        let mut sums = list(std::iter::repeat_n(T::ZERO, k.div_ceil(len) * m * n))?;
        threads::for_each_if_worth(cost, sums.chunks_mut(m * n).enumerate(), |(part, sums)| {
            let terms = part * len..k.min((part + 1) * len);
            let (a, b) = (a.columns(terms.clone()), b.rows(terms));
            self.with_rooms(|rooms| self.multiply(a, b, None, rooms, Grid::new(sums, [m, n], n)));
        });
        to.copy_from_slice(&sums[..m * n]);
        add_cyclically(&sums[m * n..], 0, to);
        Ok(())
    }

    fn multiply<T: Compute>(
        &self,
        a: Matrix<'_>,
        b: Matrix<'_>,
        bias: Option<&[T]>,
        [left_room, right_room]: &mut [&mut [T]; 2],
        mut to: Grid<'_, T>,
    ) {
        let ([m, k], n) = (a.shape, b.shape[1]);
        for columns in pieces(n, self.columns) {
            for terms in pieces(k, self.depth) {
                let (left, right) =
                    (a.columns(terms.clone()), b.rows(terms.clone()).columns(columns.clone()));
                let to = to.part(0..m, columns.clone());
                let addend = match terms.start {
                    0 => bias.map_or(Addend::Zero, |bias| Addend::Bias(&bias[columns.start..])),
                    _ => Addend::Result,
                };
                Right::for_its_type(right, self.rows, right_room).multiply(left, left_room, addend, to);
            }
        }
    }
}
