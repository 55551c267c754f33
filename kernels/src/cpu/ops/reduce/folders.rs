//! The ways of reducing, each for lines that follow one another and for the columns of rows.

use std::hint::select_unpredictable;

use bytemuck::{cast_slice, cast_slice_mut};

use super::sums::{add_columns, add_lines};
use crate::DType;
use crate::cpu::machine::isa::{Vectorized, autovectorize, dispatch};
use crate::cpu::machine::simd::{MAX_LANES, Numbers, Simd};
use crate::cpu::native::{Native, Working};
use crate::cpu::stored::Stored;
use crate::cpu::vector::Compute;

/// Independent states are what lets a single line fill a vector.
const GROUP: usize = 2 * MAX_LANES;

/// `count` rows that start `pitch` apart. The first has index `first` along the axis.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a, W> {
    pub values: &'a [W],
    pub pitch: usize,
    pub count: usize,
    pub first: usize,
}

impl<'a, W> Rows<'a, W> {
    #[inline(always)]
    fn row(&self, number: usize, width: usize) -> &'a [W] {
        &self.values[number * self.pitch..][..width]
    }
}

/// One way of reducing values of type `W`.
pub(super) trait Folder<W: Working> {
    type State: Copy + Send;
    type Output: Working;
    const START: Self::State;
    /// Shorter lines are turned into columns, since finishing each would take longer than that.
    const LEAST_LINE: usize = 3 * GROUP;

    /// The state for `value` alone, found at `index`.
    fn single(value: W, index: usize) -> Self::State;
    fn merge(a: Self::State, b: Self::State) -> Self::State;
    fn finish(state: Self::State, divisor: usize) -> Self::Output;

    #[inline(always)]
    fn step(state: Self::State, value: W, index: usize) -> Self::State {
        Self::merge(state, Self::single(value, index))
    }

    /// Four steps, from `index` on.
    #[inline(always)]
    fn steps(state: Self::State, [a, b, c, d]: [W; 4], index: usize) -> Self::State {
        let early = Self::step(Self::single(a, index), b, index + 1);
        Self::merge(state, Self::merge(early, Self::step(Self::single(c, index + 2), d, index + 3)))
    }

    /// The state for a `line` that begins at index `first`.
    #[inline(always)]
    fn of_line(line: &[W], first: usize) -> Self::State {
        in_lanes::<W, Self>(line, first)
    }

    /// Folds an equal share of `values` into each of `states`.
    fn fold_lines(values: &[W], first: usize, states: &mut [Self::State]) {
        each_line::<W, Self>(values, first, states);
    }

    /// Folds a column into each of `states`. Here the indices must not matter.
    fn fold_columns(rows: Rows<'_, W>, states: &mut [Self::State]) {
        as_long_rows::<W, Self>(rows, states, each_column::<W, Self>);
    }

    /// `fold_columns` for halves as they lie, as far as it has a loop for those. Returns the number of rows that it has done.
    fn fold_columns_of_halves<H: Stored<Wide = f32>>(_: Rows<'_, H>, _: &mut [Self::State]) -> usize {
        0
    }
}

/// Calls `fold`, which takes the rows from some number on. Several short rows are taken as one, to fill the vectors.
fn as_long_rows<W: Working, F: Folder<W> + ?Sized>(
    rows: Rows<'_, W>,
    states: &mut [F::State],
    fold: impl Fn(Rows<'_, W>, usize, &mut [F::State]),
) {
    const WIDE: usize = 256;
    let (width, most) = (states.len(), WIDE / states.len());
    let together = if most > MAX_LANES { most - most % MAX_LANES } else { most };
    let count = if rows.pitch == width && together > 1 { rows.count / together } else { 0 };
    if count > 0 {
        let wide = &mut [F::START; WIDE][..together * width];
        fold(Rows { pitch: wide.len(), count, ..rows }, 0, wide);
        let states = &mut *states;
        autovectorize(
            #[inline(always)]
            move || {
                for part in wide.chunks_exact(width) {
                    for (state, &more) in states.iter_mut().zip(part) {
                        *state = F::merge(*state, more);
                    }
                }
            },
        );
    }
    fold(rows, count * together, states);
}

#[inline(always)]
fn in_lanes<W: Working, F: Folder<W> + ?Sized>(line: &[W], first: usize) -> F::State {
    let ((groups, rest), mut lanes) = (line.as_chunks::<GROUP>(), [F::START; GROUP]);
    for (i, group) in groups.iter().enumerate() {
        for lane in 0..GROUP {
            lanes[lane] = F::step(lanes[lane], group[lane], first + i * GROUP + lane);
        }
    }
    let rest = rest.iter().zip(first + groups.len() * GROUP..);
    let state = rest.fold(F::START, |state, (&value, index)| F::step(state, value, index));
    F::merge(in_halves(lanes, F::merge), state)
}

/// Merges the lanes in a tree, whose levels are vectors.
#[inline(always)]
fn in_halves<T: Copy, const N: usize>(mut lanes: [T; N], merge: impl Fn(T, T) -> T) -> T {
    for level in (0..N.ilog2()).rev() {
        let half = 1 << level;
        for lane in 0..half {
            lanes[lane] = merge(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

fn each_line<W: Working, F: Folder<W> + ?Sized>(values: &[W], first: usize, states: &mut [F::State]) {
    let lines = values.chunks_exact(values.len() / states.len());
    autovectorize(
        #[inline(always)]
        move || {
            for (state, line) in states.iter_mut().zip(lines) {
                *state = F::merge(*state, F::of_line(line, first));
            }
        },
    );
}

/// Folds the rows from number `start` on.
fn each_column<W: Working, F: Folder<W> + ?Sized>(rows: Rows<'_, W>, start: usize, states: &mut [F::State]) {
    autovectorize(
        #[inline(always)]
        move || {
            let (width, mut row) = (states.len(), start);
            // Four rows at a time, or loading and storing the states would be most of the work.
            while row + 4 <= rows.count {
                let (a, b) = (rows.row(row, width), rows.row(row + 1, width));
                let (c, d, index) = (rows.row(row + 2, width), rows.row(row + 3, width), rows.first + row);
                for i in 0..width {
                    states[i] = F::steps(states[i], [a[i], b[i], c[i], d[i]], index);
                }
                row += 4;
            }
            for row in row..rows.count {
                for (state, &value) in states.iter_mut().zip(rows.row(row, width)) {
                    *state = F::step(*state, value, rows.first + row);
                }
            }
        },
    );
}

/// Of the values, or of their squares.
pub(super) struct Sum<const SQUARES: bool>;

impl<W: Working, const SQUARES: bool> Folder<W> for Sum<SQUARES> {
    type State = W::Wide;
    type Output = W::Wide;
    const START: W::Wide = W::Wide::ZERO;
    const LEAST_LINE: usize = if matches!(W::DTYPE, DType::F32) { 8 } else { 2 * GROUP };

    #[inline(always)]
    fn single(value: W, _: usize) -> W::Wide {
        if SQUARES { W::Wide::from_f64(value.to_f64() * value.to_f64()) } else { W::Wide::load(value) }
    }

    #[inline(always)]
    fn merge(a: W::Wide, b: W::Wide) -> W::Wide {
        a.plus(b)
    }

    /// The compiler may reorder a sum of integers, and does so best if it is given a plain one.
    #[inline(always)]
    fn of_line(line: &[W], first: usize) -> W::Wide {
        if const { matches!(W::DTYPE, DType::I64) } {
            line.iter().fold(W::Wide::ZERO, |sum, &value| <Self as Folder<W>>::step(sum, value, first))
        } else {
            in_lanes::<W, Self>(line, first)
        }
    }

    fn fold_lines(values: &[W], first: usize, sums: &mut [W::Wide]) {
        if const { matches!(W::DTYPE, DType::F32) } {
            add_lines::<SQUARES>(cast_slice(values), cast_slice_mut(sums));
        } else {
            each_line::<W, Self>(values, first, sums);
        }
    }

    fn fold_columns(rows: Rows<'_, W>, sums: &mut [W::Wide]) {
        let add = |rows: Rows<'_, W>, start: usize, sums: &mut [W::Wide]| {
            let done = match W::DTYPE {
                DType::F32 if start == 0 => add_columns::<f32, SQUARES>(
                    cast_slice(rows.values),
                    rows.pitch,
                    rows.count,
                    cast_slice_mut(sums),
                ),
                _ => start,
            };
            each_column::<W, Self>(rows, done, sums);
        };
        if sums.len() < MAX_LANES { as_long_rows::<W, Self>(rows, sums, add) } else { add(rows, 0, sums) }
    }

    fn fold_columns_of_halves<H: Stored<Wide = f32>>(rows: Rows<'_, H>, sums: &mut [W::Wide]) -> usize {
        add_columns::<H, SQUARES>(rows.values, rows.pitch, rows.count, cast_slice_mut(sums))
    }

    #[inline(always)]
    fn finish(sum: W::Wide, divisor: usize) -> W::Wide {
        if divisor == 1 { sum } else { W::Wide::from_f64(sum.to_f64() / divisor as f64) }
    }
}

/// In `f64`, so that a part does not overflow where the whole fits.
pub(super) struct Product;

impl<W: Compute> Folder<W> for Product {
    type State = f64;
    type Output = f64;
    const START: f64 = 1.0;

    #[inline(always)]
    fn single(value: W, _: usize) -> f64 {
        value.to_f64()
    }

    #[inline(always)]
    fn merge(a: f64, b: f64) -> f64 {
        a * b
    }

    fn fold_lines(values: &[W], _: usize, products: &mut [f64]) {
        dispatch(Factors { values, products });
    }

    #[inline(always)]
    fn finish(product: f64, _: usize) -> f64 {
        product
    }
}

/// An equal share of `values` for each of `products`. The compiler would choose narrow vectors for them.
struct Factors<'a, W> {
    values: &'a [W],
    products: &'a mut [f64],
}

impl<W: Compute> Vectorized for Factors<'_, W> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        const CHAINS: usize = 4;
        let (lanes, len) = (W::Vector::<S>::LEN, self.values.len() / self.products.len());
        for (product, line) in self.products.iter_mut().zip(self.values.chunks_exact(len)) {
            let (groups, mut chains) =
                (line.chunks_exact(CHAINS * lanes), [[S::F64s::splat(simd, 1.0); 2]; CHAINS]);
            *product = groups.remainder().iter().fold(*product, |product, factor| product * factor.to_f64());
            for group in groups {
                for (i, chain) in chains.iter_mut().enumerate() {
                    let [low, high] = W::widen::<S>(Numbers::load(simd, &group[i * lanes..][..lanes]));
                    *chain = [chain[0] * low, if lanes > S::F64s::LEN { chain[1] * high } else { chain[1] }];
                }
            }
            let [a, b, c, d] = chains;
            let all = ((a[0] * a[1]) * (b[0] * b[1])) * ((c[0] * c[1]) * (d[0] * d[1]));
            *product *= all.to_array()[..S::F64s::LEN].iter().product::<f64>();
        }
    }
}

pub(super) struct Extreme<const LARGEST: bool>;

#[inline(always)]
fn better<W: Working, const LARGEST: bool>(best: W, value: W) -> W {
    if (LARGEST && value > best) || (!LARGEST && value < best) { value } else { best }
}

impl<W: Working, const LARGEST: bool> Folder<W> for Extreme<LARGEST> {
    type State = W;
    type Output = W;
    const START: W = if LARGEST { W::LOWEST } else { W::HIGHEST };
    const LEAST_LINE: usize = GROUP;

    #[inline(always)]
    fn single(value: W, _: usize) -> W {
        value
    }

    #[inline(always)]
    fn merge(a: W, b: W) -> W {
        select_unpredictable(b.is_nan(), b, better::<W, LARGEST>(a, b))
    }

    /// One instruction tests two values for NaN, and a state that is NaN is never beaten.
    #[inline(always)]
    fn steps(state: W, [a, b, c, d]: [W; 4], _: usize) -> W {
        let better = better::<W, LARGEST>;
        let best = better(state, better(better(a, b), better(c, d)));
        select_unpredictable(
            (a.is_nan() | b.is_nan()) | (c.is_nan() | d.is_nan()),
            W::from_f64(f64::NAN),
            best,
        )
    }

    /// Without a test for NaN, a step is one instruction. A sum beside it shows whether one may have been missed.
    #[inline(always)]
    fn of_line(line: &[W], _: usize) -> W {
        let better = better::<W, LARGEST>;
        let one_by_one = || line.iter().copied().fold(<Self as Folder<W>>::START, <Self as Folder<W>>::merge);
        // The last group ends with the line, and so may overlap the one before it.
        let Some(&last) = line.last_chunk::<GROUP>() else { return one_by_one() };
        let (mut lanes, mut sums) = (last, last);
        for group in line.as_chunks::<GROUP>().0 {
            for lane in 0..GROUP {
                (lanes[lane], sums[lane]) = (better(lanes[lane], group[lane]), sums[lane].plus(group[lane]));
            }
        }
        if sums.iter().fold(false, |any, sum| any | sum.is_nan()) {
            one_by_one()
        } else {
            in_halves(lanes, better)
        }
    }

    #[inline(always)]
    fn finish(best: W, _: usize) -> W {
        best
    }
}

pub(super) struct Position<const LARGEST: bool>;

impl<W: Working, const LARGEST: bool> Folder<W> for Position<LARGEST> {
    type State = (W, usize);
    type Output = i64;
    const START: (W, usize) = (<Extreme<LARGEST> as Folder<W>>::START, usize::MAX);
    const LEAST_LINE: usize = 2 * GROUP;

    #[inline(always)]
    fn single(value: W, index: usize) -> (W, usize) {
        (value, index)
    }

    #[inline(always)]
    fn merge(a: (W, usize), b: (W, usize)) -> (W, usize) {
        let b_wins = b.0.beats::<LARGEST>(a.0) | (!a.0.beats::<LARGEST>(b.0) & (b.1 < a.1));
        if b_wins { b } else { a }
    }

    /// Finding the extreme and then its place is quicker than keeping a place in each lane.
    #[inline(always)]
    fn of_line(line: &[W], first: usize) -> (W, usize) {
        let best = <Extreme<LARGEST> as Folder<W>>::of_line(line, first);
        let is_it = |value: &W| (*value == best) | value.is_nan();
        let mut start = 0;
        for group in line.as_chunks::<GROUP>().0 {
            if group.iter().fold(false, |any, value| any | is_it(value)) {
                break;
            }
            start += GROUP;
        }
        (best, first + start + line[start..].iter().take_while(|value| !is_it(value)).count())
    }

    /// The rows are searched on their own, with small numbers for them that fit the lanes of the values.
    fn fold_columns(rows: Rows<'_, W>, states: &mut [(W, usize)]) {
        const BLOCK: usize = 256;
        for (block, states) in states.chunks_mut(BLOCK).enumerate() {
            let (rows, width) = (Rows { values: &rows.values[block * BLOCK..], ..rows }, states.len());
            let (best, found) = (&mut [W::ZERO; BLOCK][..width], &mut [0_u32; BLOCK][..width]);
            best.copy_from_slice(rows.row(0, width));
            autovectorize(
                #[inline(always)]
                || {
                    for row in 1..rows.count {
                        let values = rows.row(row, width);
                        for i in 0..width {
                            let wins = values[i].beats::<LARGEST>(best[i]);
                            best[i] = select_unpredictable(wins, values[i], best[i]);
                            // A choice would become a masked store, which some processors are very slow at.
                            found[i] = found[i].max(row as u32 * u32::from(wins));
                        }
                    }
                },
            );
            for ((state, &best), &row) in states.iter_mut().zip(&*best).zip(&*found) {
                *state = Self::merge(*state, (best, rows.first + row as usize));
            }
        }
    }

    #[inline(always)]
    fn finish((_, index): (W, usize), _: usize) -> i64 {
        index as i64
    }
}
