//! The sums over each channel that batch norm needs, in one pass.

use crate::Axis;
use crate::cpu::machine::cache::{STREAM_AHEAD, prefetch};
use crate::cpu::machine::isa::{Vectorized, autovectorize, dispatch};
use crate::cpu::machine::scratch::{Shortage, list};
use crate::cpu::machine::simd::{Flags, MAX_LANES, Numbers, Reals, Simd};
use crate::cpu::machine::threads;
use crate::cpu::reader::Reader;
use crate::cpu::vector::Vector;
use crate::cpu::{Dense, View, pieces};

const TILE: usize = 512;
/// Sums that do not wait for one another.
const ABREAST: usize = 16;

/// For each channel of `[batch, channels, ..]`, two `f64`: the sum of some weights, and that of their products with the
/// distances of `x` from the channel's centre. The weights are `upstream`, or else those distances.
pub fn channel_sums(x: View<'_>, centres: View<'_>, upstream: Option<View<'_>>, to: Dense<'_>) {
    let centres = Reader::of_view(centres, centres.layout.shape());
    let by_channels = |view: View<'_>| view.layout.transpose(0, 1);
    let layouts = [x, upstream.unwrap_or(x)].map(by_channels);
    let reader = |view, layout| Reader::of_view(View { layout, ..view }, layouts[0].shape());
    let (x, upstream) = (reader(x, &layouts[0]), upstream.map(|upstream| reader(upstream, &layouts[1])));
    let len = layouts[0].len() / layouts[0].shape()[0];
    let channels = to.elements::<[f64; 2]>().iter_mut().enumerate();
    threads::for_each_if_worth(layouts[0].len(), channels, |(channel, to)| {
        let (mut centre, mut sums) = ([0.0], [[0.0; ABREAST]; 2]);
        centres.read::<f64>(channel, &mut centre);
        let [mut values, mut weights] = [[0.0; TILE]; 2];
        for piece in pieces(len, TILE) {
            let (start, padded) = (channel * len + piece.start, piece.len().next_multiple_of(ABREAST));
            x.read::<f64>(start, &mut values[..piece.len()]);
            upstream.iter().for_each(|upstream| upstream.read::<f64>(start, &mut weights[..piece.len()]));
            autovectorize(
                #[inline(always)]
                || {
                    values[..piece.len()].iter_mut().for_each(|value| *value -= centre[0]);
                    values[piece.len()..padded].fill(0.0);
                    weights[piece.len()..padded].fill(0.0);
                    add_products(
                        &mut sums,
                        if upstream.is_some() { &weights } else { &values },
                        &values[..padded],
                    );
                },
            );
        }
        *to = sums.map(|parts| parts.iter().sum());
    });
}

#[inline(always)]
fn add_products([sums, products]: &mut [[f64; ABREAST]; 2], weights: &[f64], distances: &[f64]) {
    for (weights, distances) in
        weights.as_chunks::<ABREAST>().0.iter().zip(distances.as_chunks::<ABREAST>().0)
    {
        for lane in 0..ABREAST {
            sums[lane] += weights[lane];
            products[lane] += weights[lane] * distances[lane];
        }
    }
}

/// [`channel_sums`] of `f32` that lie as `[outer, channels, inner]` with no gaps.
pub fn dense_channel_sums(
    x: View<'_>,
    axis: Axis,
    centres: View<'_>,
    upstream: Option<View<'_>>,
    to: Dense<'_>,
) -> Result<(), Shortage> {
    let (centres, to) = (Reader::of_view(centres, centres.layout.shape()), to.elements::<[f64; 2]>());
    let terms = Terms { x: x.elements(), upstream: upstream.map(|upstream| upstream.elements()) };
    if axis.inner < MAX_LANES {
        return of_columns(terms, axis, &centres, to);
    }
    let per_task = threads::task_size(axis.len, axis.outer * axis.inner);
    threads::for_each(to.chunks_mut(per_task).enumerate(), |(task, to)| {
        for (block, to) in to.chunks_mut(ABREAST).enumerate() {
            let (first, own) = (task * per_task + block * ABREAST, &mut [0.0; ABREAST][..to.len()]);
            centres.read(first, own);
            dispatch(Runs { terms, axis, first, centres: own, to });
        }
    });
    Ok(())
}

/// Sums each column of `[outer, channels * inner]`, in parts of its rows, and then the columns of each channel.
fn of_columns(
    terms: Terms<'_>,
    axis: Axis,
    centres: &Reader<'_>,
    to: &mut [[f64; 2]],
) -> Result<(), Shortage> {
    const MOST_PARTS: usize = 16;
    let width = axis.len * axis.inner;
    // Their number does not depend on the threads, so the sums don't.
    let rows = axis.outer.div_ceil((terms.x.len() / threads::GRAIN).clamp(1, MOST_PARTS)).max(2 * ROWS);
    let zeros = |len| list(std::iter::repeat_n(0.0, len));
    let (mut spread, mut parts) = (zeros(width)?, zeros(axis.outer.div_ceil(rows) * 2 * width)?);
    centres.read::<f64>(0, &mut spread[..axis.len]);
    (0..width).rev().for_each(|column| spread[column] = spread[column / axis.inner]);
    threads::for_each(parts.chunks_mut(2 * width).enumerate(), |(part, sums)| {
        let rows = part * rows..axis.outer.min((part + 1) * rows);
        dispatch(Columns { terms, rows, centres: &spread, sums });
    });
    to.fill([0.0; 2]);
    for (number, sums) in parts.chunks_exact(width).enumerate() {
        for (to, own) in to.iter_mut().zip(sums.chunks_exact(axis.inner)) {
            to[number % 2] += own.iter().sum::<f64>();
        }
    }
    Ok(())
}

/// The two sums for the lanes of a vector of `f32`.
type Sums<S> = [[<S as Simd>::F64s; 2]; 2];

#[derive(Clone, Copy)]
struct Terms<'a> {
    x: &'a [f32],
    upstream: Option<&'a [f32]>,
}

impl Terms<'_> {
    /// Adds the vector of terms from `at` on, or only its `fresh` lanes.
    #[inline(always)]
    fn add<S: Simd>(
        self,
        simd: S,
        at: usize,
        centres: [S::F64s; 2],
        fresh: Option<S::Mask32s>,
        sums: &mut Sums<S>,
    ) {
        let here = at..at + S::F32s::LEN;
        let x = S::widen(S::F32s::load(simd, &self.x[here.clone()]));
        let mut distances = [x[0] - centres[0], x[1] - centres[1]];
        let mut weights = match self.upstream {
            Some(upstream) => S::widen(S::F32s::load(simd, &upstream[here])),
            None => distances,
        };
        for half in 0..2 {
            if let Some(fresh) = fresh {
                let (fresh, zero) = (S::widen_mask(fresh)[half], S::F64s::splat(simd, 0.0));
                (distances[half], weights[half]) =
                    (fresh.select(distances[half], zero), fresh.select(weights[half], zero));
            }
            sums[0][half] = sums[0][half] + weights[half];
            sums[1][half] = weights[half].mul_add(distances[half], sums[1][half]);
        }
    }

    #[inline(always)]
    fn ask_for(self, at: usize) {
        prefetch(self.x.as_ptr().wrapping_add(at));
        self.upstream.iter().for_each(|upstream| prefetch(upstream.as_ptr().wrapping_add(at)));
    }

    #[inline(always)]
    fn part(self, start: usize, len: usize) -> Self {
        Self { x: &self.x[start..][..len], upstream: self.upstream.map(|upstream| &upstream[start..][..len]) }
    }
}

/// Some channels from `first` on, whose runs have at least a vector.
struct Runs<'a> {
    terms: Terms<'a>,
    axis: Axis,
    first: usize,
    centres: &'a [f64],
    to: &'a mut [[f64; 2]],
}

impl Vectorized for Runs<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        // Each arm gets a loop that does not ask again.
        match self.terms.upstream {
            None => Self { terms: Terms { upstream: None, ..self.terms }, ..self }.add(simd),
            Some(_) => self.add(simd),
        }
    }
}

impl Runs<'_> {
    #[inline(always)]
    fn add<S: Simd>(self, simd: S) {
        let Self { terms, axis: Axis { outer, len, inner }, first, centres, to } = self;
        let lanes = S::F32s::LEN;
        // The last vector of a run ends with it, and so may overlap the one before it.
        let rest = inner % lanes;
        let fresh = S::F32s::splat(simd, (lanes - rest) as f32)
            .is_at_most(Vector::<S, f32>::new(simd).lane_numbers());
        for (channel, (to, &centre)) in (first..).zip(to.iter_mut().zip(centres)) {
            let centres = [S::F64s::splat(simd, centre); 2];
            let [mut even, mut odd] = [[[S::F64s::splat(simd, 0.0); 2]; 2]; 2];
            for start in (0..outer).map(|outer| (outer * len + channel) * inner) {
                let (run, mut at) = (terms.part(start, inner), 0);
                while at + 2 * lanes <= inner {
                    let pair = run.part(at, 2 * lanes);
                    pair.ask_for(STREAM_AHEAD / size_of::<f32>());
                    pair.add(simd, 0, centres, None, &mut even);
                    pair.add(simd, lanes, centres, None, &mut odd);
                    at += 2 * lanes;
                }
                if at + lanes <= inner {
                    run.add(simd, at, centres, None, &mut even);
                }
                if rest > 0 {
                    run.add(simd, inner - lanes, centres, Some(fresh), &mut odd);
                }
            }
            for i in 0..2 {
                to[i] = ((even[i][0] + even[i][1]) + (odd[i][0] + odd[i][1])).reduce_sum();
            }
        }
    }
}

/// The rows that are summed in registers.
const ROWS: usize = 8;

/// Some rows, whose terms are added to a row of `sums` for each of the two kinds.
struct Columns<'a> {
    terms: Terms<'a>,
    rows: std::ops::Range<usize>,
    centres: &'a [f64],
    sums: &'a mut [f64],
}

impl Vectorized for Columns<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (Self { terms, rows, centres, sums }, lanes, half) = (self, S::F32s::LEN, S::F64s::LEN);
        let width = centres.len();
        for block in pieces(rows.len(), ROWS) {
            let starts = (rows.start + block.start..rows.start + block.end).map(|row| row * width);
            for column in (0..width / lanes).map(|vector| vector * lanes) {
                let (low, high) = centres[column..][..lanes].split_at(half);
                let centres = [S::F64s::load(simd, low), S::F64s::load(simd, high)];
                let mut own = [[S::F64s::splat(simd, 0.0); 2]; 2];
                for start in starts.clone() {
                    terms.ask_for(start + column + ROWS * width);
                    terms.add(simd, start + column, centres, None, &mut own);
                }
                for i in 0..4 {
                    let sums = &mut sums[i / 2 * width + column + i % 2 * half..][..half];
                    (S::F64s::load(simd, sums) + own[i / 2][i % 2]).store(sums);
                }
            }
            for column in width - width % lanes..width {
                for at in starts.clone().map(|start| start + column) {
                    let distance = f64::from(terms.x[at]) - centres[column];
                    let weight = terms.upstream.map_or(distance, |upstream| upstream[at].into());
                    sums[column] += weight;
                    sums[width + column] += weight * distance;
                }
            }
        }
    }
}
