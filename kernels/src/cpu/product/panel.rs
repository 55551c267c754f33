//! Many rows times one panel, which stays in the first-level cache while they pass.
//!
//! The rows and their results may lie anywhere, as a convolution's windows do. Its sums are short, so this does nothing
//! for each tile but multiply.
#![allow(unsafe_code)]

use super::tile::{MAX_VECTORS, Tile, each_row};
use super::{ROWS, Terms, strips};
use crate::cpu::machine::cache::Upcoming;
use crate::cpu::machine::isa::{Registers, Vectorized, dispatch};
use crate::cpu::machine::simd::{Numbers, Reals, Simd};

/// Where the first term of a row is in the left factor, and where its sums go.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Row {
    pub start: usize,
    pub target: usize,
}

pub(in crate::cpu) struct PanelProduct<'a> {
    pub left: &'a [f32],
    pub rows: &'a [Row],
    /// The distance between the terms of a row.
    pub step: usize,
    /// Its terms are a whole panel's width apart.
    pub panel: &'a [f32],
    /// Those of the panel that count. The vector that holds the last is written whole.
    pub columns: usize,
    pub terms: Terms<'a>,
    /// Whether the sums are added to what `to` holds.
    pub adds: bool,
    pub to: &'a mut [f32],
    /// What to fetch meanwhile.
    pub upcoming: Upcoming,
}

impl PanelProduct<'_> {
    /// # Panics
    /// If a term lies outside its factor.
    pub(in crate::cpu) fn run(self) {
        dispatch(self);
    }

    #[inline(always)]
    fn in_strips<S: Simd, const V: usize>(mut self, simd: S) {
        let width = Registers::of::<S>().panel_width::<f32>();
        assert!(self.terms.reach(1, width).saturating_add(V * S::F32s::LEN) <= self.panel.len());
        let end = self.left.len().saturating_sub(self.terms.reach(0, self.step));
        let lines = self.upcoming.lines().div_ceil(self.rows.len().div_ceil(ROWS).max(1));
        for strip in strips(self.rows.len()) {
            let rows = &self.rows[strip];
            assert!(rows.iter().all(|row| row.start < end));
            // SAFETY: The two assertions above are the conditions of `tile`.
            unsafe {
                match rows.len() {
                    ..=4 => self.tile::<S, 4, V>(simd, rows, lines),
                    _ => self.tile::<S, ROWS, V>(simd, rows, lines),
                }
            }
        }
    }

    /// Computes at most `R` rows, and asks for `lines` of what is upcoming.
    ///
    /// # Safety
    /// Every term of these rows lies inside the left factor, and `V` vectors at every term inside the panel.
    #[inline(always)]
    unsafe fn tile<S: Simd, const R: usize, const V: usize>(&mut self, simd: S, rows: &[Row], lines: usize) {
        /// The most lines to ask for at once.
        const BURST: usize = 8;
        let (lanes, Terms { runs, len }) = (S::F32s::LEN, self.terms);
        let steps = [self.step, Registers::of::<S>().panel_width::<f32>()];
        let starts =
            std::array::from_fn(|row| self.left.as_ptr().wrapping_add(rows[row.min(rows.len() - 1)].start));
        let mut tile = Tile::<S, f32, _, R, V>::new(simd, Reals::mul_add, starts, self.panel.as_ptr());
        let (pace, burst) = match lines.div_ceil(BURST * runs.len()) {
            ..=1 => (len, lines.min(BURST)),
            bursts => (len.div_ceil(bursts).next_multiple_of(4), BURST),
        };
        for &(mut at) in runs {
            let mut rest = len;
            while rest > 0 {
                self.upcoming.ask_for(burst);
                // SAFETY: Together the calls add the `len` terms of this run, of which the caller promises that.
                unsafe { tile.add(&mut at, steps, pace.min(rest)) };
                rest = rest.saturating_sub(pace);
            }
        }
        each_row!(tile.sums, |row, sums| if let Some(&Row { target, .. }) = rows.get(row) {
            let to = &mut self.to[target..][..V * lanes];
            for v in 0..V {
                let to = &mut to[v * lanes..][..lanes];
                (if self.adds { sums[v] + S::F32s::load(simd, to) } else { sums[v] }).store(to);
            }
        });
    }
}

impl Vectorized for PanelProduct<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        match self.columns.div_ceil(S::F32s::LEN) {
            1 => self.in_strips::<S, 1>(simd),
            2 => self.in_strips::<S, 2>(simd),
            _ if const { Registers::of::<S>().count < 32 } => unreachable!("a panel is two vectors"),
            3 => self.in_strips::<S, 3>(simd),
            _ => self.in_strips::<S, MAX_VECTORS>(simd),
        }
    }
}
