//! The sums over each channel that batch norm needs, in one pass.

use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::threads;
use crate::cpu::reader::Reader;
use crate::cpu::{Dense, View, pieces};
use crate::{Axis, DType};

const TILE: usize = 512;
/// Sums that do not wait for one another.
const ABREAST: usize = 16;

/// For each channel of `[batch, channels, ..]`, two `f64`: the sum of some weights, and that of their products with the
/// distances of `x` from the channel's centre. The weights are `upstream`, or else those distances.
pub fn channel_sums(x: View<'_>, centres: View<'_>, upstream: Option<View<'_>>, to: Dense<'_>) {
    let centres = Reader::of_view(centres, centres.layout.shape());
    let is_plain = |view: View<'_>| view.dtype == DType::F32 && view.layout.is_contiguous();
    if is_plain(x) && upstream.is_none_or(is_plain) {
        let (axis, upstream) = (Axis::of(x.layout.shape(), 1), upstream.map(|upstream| upstream.elements()));
        match axis.inner {
            1 => return of_columns(x.elements(), &centres, upstream, to.elements()),
            ABREAST.. => return of_runs(x.elements(), axis, &centres, upstream, to.elements()),
            _ => {}
        }
    }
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

/// [`channel_sums`] of `[outer, channels, inner]`, which is read where it lies.
fn of_runs(x: &[f32], axis: Axis, centres: &Reader<'_>, upstream: Option<&[f32]>, to: &mut [[f64; 2]]) {
    threads::for_each_if_worth(x.len(), to.iter_mut().enumerate(), |(channel, to)| {
        let mut centre = [0.0];
        centres.read::<f64>(channel, &mut centre);
        autovectorize(
            #[inline(always)]
            || {
                let (centres, mut sums, mut rest) =
                    ([centre[0]; ABREAST], [[0.0; ABREAST]; 2], [[0.0; ABREAST]; 2]);
                for outer in 0..axis.outer {
                    let start = (outer * axis.len + channel) * axis.inner;
                    let [(values, last_values), (weights, last_weights)] = [x, upstream.unwrap_or(x)]
                        .map(|all| all[start..][..axis.inner].as_chunks::<ABREAST>());
                    for (values, weights) in values.iter().zip(weights) {
                        add_lanes(&mut sums, values, &centres, upstream.and(Some(&weights[..])));
                    }
                    add_lanes(&mut rest, last_values, &centres, upstream.and(Some(last_weights)));
                }
                *to = [0, 1].map(|which| sums[which].iter().chain(&rest[which]).sum());
            },
        );
    });
}

/// [`channel_sums`] of `[rows, channels]`, whose neighbouring channels are summed abreast.
fn of_columns(x: &[f32], centres: &Reader<'_>, upstream: Option<&[f32]>, to: &mut [[f64; 2]]) {
    const BLOCK: usize = 128;
    let channels = to.len();
    threads::for_each_if_worth(x.len(), to.chunks_mut(BLOCK).enumerate(), |(block, to)| {
        let (mut own, mut sums) = ([0.0; BLOCK], [[0.0; BLOCK]; 2]);
        centres.read::<f64>(block * BLOCK, &mut own[..to.len()]);
        autovectorize(
            #[inline(always)]
            || {
                for start in (block * BLOCK..x.len()).step_by(channels) {
                    let row = start..start + to.len();
                    add_lanes(&mut sums, &x[row.clone()], &own, upstream.map(|upstream| &upstream[row]));
                }
            },
        );
        to.iter_mut().enumerate().for_each(|(lane, to)| *to = [sums[0][lane], sums[1][lane]]);
    });
}

/// Adds the terms of each of `values` to the sums of its lane.
#[inline(always)]
fn add_lanes<const N: usize>(
    [sums, products]: &mut [[f64; N]; 2],
    values: &[f32],
    centres: &[f64; N],
    weights: Option<&[f32]>,
) {
    let len = values.len().min(N);
    let weights = weights.map(|weights| &weights[..len]);
    for lane in 0..len {
        let distance = f64::from(values[lane]) - centres[lane];
        let weight = weights.map_or(distance, |weights| weights[lane].into());
        sums[lane] += weight;
        products[lane] += weight * distance;
    }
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
