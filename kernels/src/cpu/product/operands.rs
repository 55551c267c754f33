//! What the inner loop of a product is given: where its terms lie, and what their sums are added to.

use std::ops::Range;

use crate::cpu::machine::cache::Upcoming;
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::isa::{Registers, registers};
use crate::cpu::machine::simd::{Numbers, Simd};
use crate::cpu::vector::{Compute, Floats, Vector};

/// The most rows in a strip. With two vectors across, their sums take 12 of 16 registers, and with four 24 of 32.
pub(in crate::cpu) const ROWS: usize = 6;

/// The columns that are summed together.
#[inline]
pub(in crate::cpu) fn panel_width<T>() -> usize {
    registers().panel_width::<T>()
}

impl Registers {
    pub(super) const fn panel_width<T>(self) -> usize {
        self.bytes / size_of::<T>() * self.count / 8
    }
}

/// A few rows of the left factor: term `i` of a row is at its start plus `i * step`.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Strip<'a, T> {
    pub elements: &'a [T],
    /// Rows past those of the result are read too, and dropped.
    pub starts: [usize; ROWS],
    pub step: usize,
    /// What to fetch for later strips while this one is multiplied.
    pub upcoming: Upcoming,
}

impl<'a, T> Strip<'a, T> {
    /// The `rows`, each of which begins at `start` of its number.
    #[inline]
    pub(in crate::cpu) fn new(
        elements: &'a [T],
        rows: Range<usize>,
        start: impl Fn(usize) -> usize,
        step: usize,
    ) -> Self {
        let starts = std::array::from_fn(|i| start((rows.start + i).min(rows.end - 1)));
        Self { elements, starts, step, upcoming: Upcoming::NOTHING }
    }
}

/// The right factor: term `i` of the columns of panel `p` begins at `p * panel_step + i * step`.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Panels<'a, T> {
    pub elements: &'a [T],
    pub step: usize,
    pub panel_step: usize,
}

/// The terms of each sum: runs of `len`, each at an offset into the left and into the right factor.
///
/// A matrix product has one run. A convolution has one for each tap, and so needs no copy of its windows.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Terms<'a> {
    pub runs: &'a [[usize; 2]],
    pub len: usize,
}

impl Terms<'_> {
    #[inline]
    pub(in crate::cpu) fn first(len: usize) -> Self {
        Self { runs: &[[0, 0]], len }
    }

    /// The largest offset into the factor on `side`, whose terms are `step` apart.
    #[inline]
    pub(super) fn reach(&self, side: usize, step: usize) -> usize {
        let last_run = self.runs.iter().map(|run| run[side]).max().unwrap_or(0);
        last_run.saturating_add(self.len.saturating_sub(1).saturating_mul(step))
    }
}

/// What a product is added to.
#[derive(Clone, Copy)]
pub(in crate::cpu) enum Addend<'a, T> {
    Zero,
    /// What the result holds already.
    Result,
    /// A number for each column.
    Bias(&'a [T]),
}

impl<'a, T: Compute> Addend<'a, T> {
    /// The same, where generic code knows its type.
    pub(super) fn cast<U: Compute>(self) -> Addend<'a, U> {
        match self {
            Self::Zero => Addend::Zero,
            Self::Result => Addend::Result,
            Self::Bias(bias) => Addend::Bias(bytemuck::cast_slice(bias)),
        }
    }

    /// Sets `row`, from `column` on, to `sums` plus this.
    #[inline(always)]
    pub(super) fn add_to(self, sums: &[T], column: usize, row: &mut [T]) {
        let span = column..column + sums.len();
        let pairs = row[span.clone()].iter_mut().zip(sums);
        match self {
            Self::Zero => pairs.for_each(|(out, &sum)| *out = sum),
            Self::Result => pairs.for_each(|(out, &sum)| *out += sum),
            Self::Bias(bias) => pairs.zip(&bias[span]).for_each(|((out, &sum), &bias)| *out = sum + bias),
        }
    }

    /// `add_to` for sums that are still in registers.
    #[inline(always)]
    pub(super) fn add_to_vectors<S: Simd, const V: usize>(
        self,
        simd: S,
        mut sums: [Floats<S, T>; V],
        column: usize,
        row: &mut [T],
    ) {
        let lanes = Vector::<S, T>::LANES;
        let out = &mut row[column..][..V * lanes];
        let addend = match self {
            Self::Zero => None,
            Self::Result => Some(&*out),
            Self::Bias(bias) => Some(&bias[column..][..V * lanes]),
        };
        if let Some(addend) = addend {
            for v in 0..V {
                sums[v] = sums[v] + Floats::<S, T>::load(simd, &addend[v * lanes..][..lanes]);
            }
        }
        for v in 0..V {
            sums[v].store(&mut out[v * lanes..][..lanes]);
        }
    }

    /// `add_to` for as much of `sums`, whose rows have `width` each, as `to` has room for.
    #[inline(never)]
    pub(super) fn add_to_rows(self, sums: &[T], width: usize, column: usize, mut to: Grid<'_, T>) {
        let (len, mut done) = (width.min(to.columns() - column), 0);
        // With constant sizes, no copy is a call.
        for size in [8, 4, 1] {
            while done + size <= len {
                for row in 0..to.rows() {
                    let (sums, column, row) = (&sums[row * width + done..], column + done, to.row(row));
                    match size {
                        8 => self.add_to(&sums[..8], column, row),
                        4 => self.add_to(&sums[..4], column, row),
                        _ => self.add_to(&sums[..1], column, row),
                    }
                }
                done += size;
            }
        }
    }
}
