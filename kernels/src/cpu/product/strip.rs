//! A few rows times any number of panels, with the rows in the first-level cache.
#![allow(unsafe_code)]

use super::tile::{MAX_VECTORS, MulAdd, Tile, each_row};
use super::{Addend, Panels, ROWS, Strip, Terms};
use crate::cpu::machine::cache::{CACHE_LINE, Upcoming, prefetch};
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::isa::{Registers, Vectorized, dispatch};
#[cfg(target_arch = "x86_64")]
use crate::cpu::machine::simd::Bf16Dots;
use crate::cpu::machine::simd::{MAX_LANES, Numbers, Reals, Simd};
use crate::cpu::vector::{Compute, Floats, Vector};

/// The multiply-adds for each row of the shortest tile that is worth interrupting.
const LEAST_PACED: usize = 384;

/// Whether rows of these lengths are so short that a matrix of them is one stream, which the processor fetches ahead by
/// itself. Asking for them or packing them would be a large part of the work.
#[inline(always)]
pub(in crate::cpu) fn is_narrow<T>(a: usize, b: usize) -> bool {
    a.max(b) <= 4 * CACHE_LINE / size_of::<T>()
}

/// Sets `to`, which has at most [`ROWS`] rows, to `addend` plus the product.
///
/// # Panics
/// If a term lies outside its factor.
#[inline]
pub(in crate::cpu) fn multiply_strip<T: Compute>(
    left: &Strip<'_, T>,
    right: &Panels<'_, T>,
    terms: Terms<'_>,
    addend: Addend<'_, T>,
    to: Grid<'_, T>,
) {
    dispatch(&mut Call::new(left, right, terms, addend, to));
}

/// `multiply_strip` for factors whose elements are pairs of `bf16`.
#[cfg(target_arch = "x86_64")]
pub(super) fn multiply_paired_strip(
    dots: Bf16Dots,
    left: &Strip<'_, f32>,
    right: &Panels<'_, f32>,
    terms: Terms<'_>,
    addend: Addend<'_, f32>,
    to: Grid<'_, f32>,
) {
    let call = &mut Call::new(left, right, terms, addend, to);
    dots.enable(
        #[inline(always)]
        || {
            call.rows::<_, ROWS>(
                dots.0,
                #[inline(always)]
                move |a, b, sum| dots.mul_add(a, b, sum),
            );
        },
    );
}

struct Call<'a, T> {
    left: &'a Strip<'a, T>,
    right: &'a Panels<'a, T>,
    terms: Terms<'a>,
    addend: Addend<'a, T>,
    to: Grid<'a, T>,
    upcoming: Upcoming,
    is_narrow: bool,
}

impl<T: Compute> Vectorized for &mut Call<'_, T> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        // Fewer than four rows would only wait for their own sums, but a single one is common.
        match self.to.rows() {
            1 => self.rows::<S, 1>(simd, Reals::mul_add),
            2..=4 => self.rows::<S, 4>(simd, Reals::mul_add),
            _ => self.rows::<S, ROWS>(simd, Reals::mul_add),
        }
    }
}

impl<'a, T: Compute> Call<'a, T> {
    #[inline(always)]
    fn new(
        left: &'a Strip<'a, T>,
        right: &'a Panels<'a, T>,
        terms: Terms<'a>,
        addend: Addend<'a, T>,
        to: Grid<'a, T>,
    ) -> Self {
        let is_narrow = terms.runs.len() == 1 && is_narrow::<T>(terms.len, to.columns());
        Self { left, right, terms, addend, to, upcoming: left.upcoming, is_narrow }
    }

    #[inline(always)]
    fn rows<S: Simd, const R: usize>(&mut self, simd: S, mul_add: impl MulAdd<Floats<S, T>>) {
        let (lanes, width, columns) =
            (Vector::<S, T>::LANES, Registers::of::<S>().panel_width::<T>(), self.to.columns());
        let last_start = self.left.starts.into_iter().max().unwrap_or(0);
        assert!(last_start.saturating_add(self.terms.reach(0, self.left.step)) < self.left.elements.len());
        let reach = self.terms.reach(1, self.right.step);
        let (mut column, mut right) = (0, 0);
        let lines = match self.upcoming.lines() as u32 {
            0 => 0,
            lines => lines.div_ceil((columns.div_ceil(width) * R) as u32) as usize,
        };
        while column < columns {
            let panel = &self.right.elements[right..];
            let vectors = width.min(columns - column).div_ceil(lanes);
            assert!(reach.saturating_add(vectors * lanes) <= panel.len());
            // SAFETY: The two assertions above are the conditions of `tile`.
            unsafe {
                match vectors {
                    1 => self.tile::<S, R, 1>(simd, mul_add, panel, column, lines),
                    2 => self.tile::<S, R, 2>(simd, mul_add, panel, column, lines),
                    // Spares the compiler the tiles that this instruction set has no registers for.
                    _ if const { Registers::of::<S>().count < 32 } => unreachable!("a panel is two vectors"),
                    3 => self.tile::<S, R, 3>(simd, mul_add, panel, column, lines),
                    _ => self.tile::<S, R, MAX_VECTORS>(simd, mul_add, panel, column, lines),
                }
            }
            (column, right) = (column + width, right + self.right.panel_step);
        }
    }

    /// Computes `V` vectors of `R` rows, from `column` on. With each row it asks for `lines` of what is upcoming.
    ///
    /// # Safety
    /// Every term of every row lies inside the left factor, and `V` vectors at every term inside `panel`.
    #[inline(always)]
    unsafe fn tile<S: Simd, const R: usize, const V: usize>(
        &mut self,
        simd: S,
        mul_add: impl MulAdd<Floats<S, T>>,
        panel: &[T],
        column: usize,
        lines: usize,
    ) {
        let lanes = Vector::<S, T>::LANES;
        let (steps, Terms { runs, len }) = ([self.left.step, self.right.step], self.terms);
        let rows = std::array::from_fn(|row| self.left.elements.as_ptr().wrapping_add(self.left.starts[row]));
        let mut tile = Tile::<S, T, _, R, V>::new(simd, mul_add, rows, panel.as_ptr());
        // A long sum is interrupted once for each row, to ask for its part of the result and of what is upcoming.
        let pace =
            if len < LEAST_PACED / V || runs.len() > 1 { len } else { len.div_ceil(R).next_multiple_of(4) };
        let rows_at_once = if pace == len { R } else { 1 };
        let mut asked = if self.is_narrow { R } else { 0 };
        for &(mut at) in runs {
            let mut rest = len;
            while rest > 0 {
                if asked < R {
                    let rows = asked..R.min(asked + rows_at_once);
                    self.upcoming.ask_for(lines * rows.len());
                    asked = rows.end;
                    for row in rows {
                        let start = self.to.address(row, column);
                        for line in 0..(V * lanes * size_of::<T>()).div_ceil(CACHE_LINE) {
                            prefetch(start.wrapping_byte_add(CACHE_LINE * line));
                        }
                    }
                }
                // SAFETY: Together the calls add the `len` terms of this run, of which the caller promises that.
                unsafe { tile.add(&mut at, steps, pace.min(rest)) };
                rest = rest.saturating_sub(pace);
            }
        }
        self.store(simd, tile.sums, column);
    }

    #[inline(always)]
    fn store<S: Simd, const R: usize, const V: usize>(
        &mut self,
        simd: S,
        sums: [[Floats<S, T>; V]; R],
        column: usize,
    ) {
        // In a local, the compiler knows that a store leaves the grid's own fields as they are.
        let (lanes, mut to, addend) = (Vector::<S, T>::LANES, self.to.reborrow(), self.addend);
        if to.rows() < R || to.columns() < column + V * lanes {
            let mut ragged = [[[T::ZERO; MAX_LANES]; V]; R];
            let ragged = ragged.as_flattened_mut().as_flattened_mut();
            each_row!(sums, |row, sums| for v in 0..V {
                sums[v].store(&mut ragged[(row * V + v) * lanes..][..lanes]);
            });
            return addend.add_to_rows(ragged, V * lanes, column, to);
        }
        each_row!(sums, |row, sums| addend.add_to_vectors::<S, V>(simd, sums, column, to.row(row)));
    }
}
