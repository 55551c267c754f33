//! The inner loop of products: a few rows by a few vectors of the result, summed in registers.
#![allow(unsafe_code)]

use super::ROWS;
use crate::cpu::machine::cache::prefetch;
use crate::cpu::machine::isa::Registers;
use crate::cpu::machine::simd::{Numbers, Simd};
use crate::cpu::vector::{Compute, Floats, Vector};

/// The most vectors across a panel.
pub(super) const MAX_VECTORS: usize = 4;

/// How many terms ahead the right factor is fetched, from the second-level cache.
const TERMS_AHEAD: usize = 4;

/// Adds the product of two vectors to a third. It must be inlined.
pub(super) trait MulAdd<V>: Copy + Fn(V, V, V) -> V {}
impl<V, F: Copy + Fn(V, V, V) -> V> MulAdd<V> for F {}

/// Runs `$body` for the number and the sums of each row. A loop that the compiler left rolled would keep all sums in memory.
macro_rules! each_row {
    ($all:expr, |$row:ident, $sums:ident| $body:expr) => {
        const { assert!(ROWS == 6) };
        each_row!($all, |$row, $sums| $body, 0 1 2 3 4 5);
    };
    ($all:expr, |$row:ident, $sums:ident| $body:expr, $($number:literal)*) => {$(
        if let ($row, Some(&$sums)) = ($number, $all.get($number)) {
            $body
        }
    )*};
}
pub(super) use each_row;

/// The sums of `V` vectors of `R` rows, and where their terms lie.
pub(super) struct Tile<S: Simd, T: Compute, M, const R: usize, const V: usize> {
    simd: S,
    mul_add: M,
    rows: [*const T; R],
    panel: *const T,
    pub sums: [[Floats<S, T>; V]; R],
}

impl<S: Simd, T: Compute, M: MulAdd<Floats<S, T>>, const R: usize, const V: usize> Tile<S, T, M, R, V> {
    #[inline(always)]
    pub(super) fn new(simd: S, mul_add: M, rows: [*const T; R], panel: *const T) -> Self {
        Self { simd, mul_add, rows, panel, sums: [[Floats::<S, T>::splat(simd, T::ZERO); V]; R] }
    }

    /// Adds `len` terms from the offsets `at` on, and moves past them.
    ///
    /// # Safety
    /// At each of those offsets, every row has an element and the panel has `V` vectors.
    #[inline(always)]
    pub(super) unsafe fn add(&mut self, at: &mut [usize; 2], steps: [usize; 2], len: usize) {
        // A wider tile has enough arithmetic for each term, and no registers to spare for the next.
        let unrolls = const { R == ROWS && V == 2 && Registers::of::<S>().count == 16 };
        let width = V * Vector::<S, T>::LANES;
        // SAFETY: Together the calls add those terms.
        unsafe {
            // With constant steps, four terms share the instructions that move along. Packed factors have these.
            let done = match steps {
                [1, step] if unrolls && step == width => self.add_groups::<4>(at, [1, width], len),
                [ROWS, step] if unrolls && step == width => self.add_groups::<4>(at, [ROWS, width], len),
                _ => 0,
            };
            self.add_groups::<1>(at, steps, len - done);
        }
    }

    /// `add`, `N` terms at a time while `len` has that many. Returns how many it added.
    ///
    /// # Safety
    /// As for `add`.
    #[inline(always)]
    unsafe fn add_groups<const N: usize>(
        &mut self,
        at: &mut [usize; 2],
        steps: [usize; 2],
        len: usize,
    ) -> usize {
        for _ in 0..len / N {
            // Stepping from here, the compiler knows that no term's address is null, and does not check.
            // SAFETY: It is one of those offsets.
            let right = unsafe { self.panel.add(at[1]) };
            // Spelled out, since the compiler thinks a term too long to unroll.
            macro_rules! terms {
                ($($i:literal)*) => {$(
                    if $i < N {
                        // SAFETY: It is one of those offsets.
                        unsafe { self.add_term(at[0] + $i * steps[0], right.add($i * steps[1])) };
                    }
                )*};
            }
            const { assert!(N <= 4) };
            terms!(0 1 2 3);
            if const { V == MAX_VECTORS } {
                let ahead = right.wrapping_add(TERMS_AHEAD.wrapping_mul(steps[1]));
                (0..V).for_each(|v| prefetch(ahead.wrapping_add(v * Vector::<S, T>::LANES)));
            }
            *at = [at[0].wrapping_add(N * steps[0]), at[1].wrapping_add(N * steps[1])];
        }
        len - len % N
    }

    /// # Safety
    /// Every row has an element at `left`, and `right` points to `V` vectors of the panel.
    #[inline(always)]
    unsafe fn add_term(&mut self, left: usize, right: *const T) {
        let lanes = Vector::<S, T>::LANES;
        // SAFETY: The caller promises it.
        let across = unsafe { std::slice::from_raw_parts(right, V * lanes) };
        let mut vectors = self.sums[0];
        for v in 0..V {
            vectors[v] = Numbers::load(self.simd, &across[v * lanes..][..lanes]);
        }
        for row in 0..R {
            // SAFETY: The caller promises it.
            let factor = Floats::<S, T>::splat(self.simd, unsafe { *self.rows[row].add(left) });
            for (v, vector) in vectors.iter().enumerate() {
                self.sums[row][v] = (self.mul_add)(*vector, factor, self.sums[row][v]);
            }
        }
    }
}
