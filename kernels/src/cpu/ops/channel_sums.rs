//! The sums over each channel that batch norm needs, in one pass.

use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::threads;
use crate::cpu::reader::Reader;
use crate::cpu::{Dense, View, pieces};

const TILE: usize = 512;
/// Sums that do not wait for one another.
const ABREAST: usize = 16;

/// For each channel of `[batch, channels, ..]`, two `f64`: the sum of some weights, and that of their products with the
/// distances of `x` from the channel's centre. The weights are `upstream`, or else those distances.
pub fn channel_sums(x: View<'_>, centres: View<'_>, upstream: Option<View<'_>>, to: Dense<'_>) {
    let by_channels = |view: View<'_>| view.layout.transpose(0, 1);
    let layouts = [x, upstream.unwrap_or(x)].map(by_channels);
    let reader = |view, layout| Reader::of_view(View { layout, ..view }, layouts[0].shape());
    let (x, upstream) = (reader(x, &layouts[0]), upstream.map(|upstream| reader(upstream, &layouts[1])));
    let (centres, len) =
        (Reader::of_view(centres, centres.layout.shape()), layouts[0].len() / centres.layout.len());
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
