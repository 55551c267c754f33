//! Convolution in which each channel has a filter of its own. A sheet holds one cache line of channels.

use bytemuck::{cast_slice, cast_slice_mut};

use super::sheet::{Planes, Sheet};
use super::split::{Extent, Images, Stretches, cost, reserve_if_modest};
use crate::Convolution;
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::isa::{Vectorized, dispatch};
use crate::cpu::machine::scratch::{Shortage, list, with_room};
use crate::cpu::machine::simd::{MAX_LANES, Numbers, Reals, Simd};
use crate::cpu::machine::threads;
use crate::cpu::ops::transpose::transpose_to_grid;
use crate::cpu::pieces;
use crate::cpu::vector::are_finite;

/// The channels of a pixel, or of a tap.
type Line = [f32; MAX_LANES];

/// The pixels of a task.
const PIXELS: usize = 1024;

/// Sets every `step`-th of `to` to a sum of products. That of `places[i]` has a term for each of `terms`: the line of `from` at the two
/// offsets together, times the line of `factors` with the term's number.
struct Sums<'a> {
    from: &'a [Line],
    places: &'a [usize],
    terms: &'a [usize],
    factors: &'a [Line],
    /// Whether they are added to what `to` holds.
    adds: bool,
    to: &'a mut [Line],
    step: usize,
}

impl Vectorized for Sums<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        if const { S::F32s::LEN == MAX_LANES } {
            self.in_groups::<S, 8>(simd)
        } else {
            self.in_groups::<S, 4>(simd)
        }
    }
}

impl Sums<'_> {
    /// Computes `GROUP` sums together, so that none waits for itself.
    #[inline(always)]
    fn in_groups<S: Simd, const GROUP: usize>(self, simd: S) {
        let (lanes, zero) = (S::F32s::LEN, S::F32s::splat(simd, 0.0));
        // With all windows of one known length, no term needs a check of its own.
        let last = self.terms.iter().copied().max().unwrap_or(0);
        for (places, to) in self.places.chunks(GROUP).zip(self.to.chunks_mut(GROUP * self.step)) {
            let mut windows = [self.from; GROUP];
            for (i, window) in windows.iter_mut().enumerate() {
                *window = &self.from[places[i.min(places.len() - 1)]..][..=last];
            }
            let mut sums = [[zero; MAX_LANES / 4]; GROUP];
            for (term, factors) in self.terms.iter().zip(self.factors) {
                for i in 0..GROUP {
                    let line = &windows[i][last.min(*term)];
                    for v in 0..MAX_LANES / lanes {
                        let factor = S::F32s::load(simd, &factors[v * lanes..][..lanes]);
                        sums[i][v] =
                            S::F32s::load(simd, &line[v * lanes..][..lanes]).mul_add(factor, sums[i][v]);
                    }
                }
            }
            for (i, sums) in sums.iter().enumerate() {
                let Some(to) = to.get_mut(i * self.step) else { break };
                for v in 0..MAX_LANES / lanes {
                    let (sum, to) = (sums[v], &mut to[v * lanes..][..lanes]);
                    (if self.adds { sum + S::F32s::load(simd, to) } else { sum }).store(to);
                }
            }
        }
    }
}

/// The transpose of [`Sums`]: each of `from`, times each of `factors`, is added to the line of `to` at the two offsets.
struct Spread<'a> {
    from: &'a [Line],
    places: &'a [usize],
    terms: &'a [usize],
    factors: &'a [Line],
    to: &'a mut [Line],
}

impl Vectorized for Spread<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let lanes = S::F32s::LEN;
        for (place, &line) in self.places.iter().zip(self.from) {
            for (term, factors) in self.terms.iter().zip(self.factors) {
                for (v, to) in self.to[place + term].chunks_exact_mut(lanes).enumerate() {
                    let (x, factor) = (&line[v * lanes..][..lanes], &factors[v * lanes..][..lanes]);
                    S::F32s::load(simd, x)
                        .mul_add(S::F32s::load(simd, factor), S::F32s::load(simd, to))
                        .store(to);
                }
            }
        }
    }
}

/// The lines of `pixels` at which the windows begin, and the lines from there to each tap.
fn lines(sizes: &Convolution, windows: &Sheet, pixels: &Sheet) -> Result<[Vec<usize>; 2], Shortage> {
    let window = &sizes.window;
    Ok([
        windows.with_windows(pixels, window.stride, |_, start| start / MAX_LANES)?,
        list((0..window.taps()).map(|tap| pixels.tap(window, tap) / MAX_LANES))?,
    ])
}

fn shared(sizes: &Convolution, batch: usize, size: [usize; 2], row_unit: usize) -> Images {
    let most_pixels = PIXELS.max(4 * sizes.window.reach(0) * size[1]);
    Images {
        batch,
        groups: 1,
        channels: sizes.groups,
        size,
        row_unit,
        channel_unit: MAX_LANES,
        most_pixels,
        cost: cost(sizes, batch),
    }
}

/// Turns the filters of some `channels` from `first` on into a line for each tap.
fn load_filters(filters: &[f32], first: usize, channels: usize, to: &mut [f32]) {
    let taps = to.len() / MAX_LANES;
    to.fill(0.0);
    transpose_to_grid(&filters[first * taps..], taps, Grid::new(to, [taps, channels], MAX_LANES));
}

/// If `is_flipped`, the taps are stored last to first.
pub(super) fn forward(
    sizes: &Convolution,
    [images, filters]: [&[f32]; 2],
    is_flipped: bool,
    bias: Option<&[f32]>,
    to: &mut [f32],
) -> Result<bool, Shortage> {
    let (window, images) = (sizes.window, Planes::new(images, sizes.groups, sizes.window.image));
    let sheets = |Extent { images, rows }| {
        [
            Sheet::under(&window, images, rows, MAX_LANES),
            Sheet { images, rows, columns: window.output[1], pitch: MAX_LANES },
        ]
    };
    let rooms = |extent| [sheets(extent)[0].len(), sheets(extent)[1].len(), window.taps() * MAX_LANES];
    let Some(split) = shared(sizes, images.count(), window.output, 1).split(rooms) else { return Ok(false) };
    let ([pixels, results], rooms) = (sheets(split.extent), rooms(split.extent));
    let [places, terms] = &lines(sizes, &results, &pixels)?;
    split.for_each(&rooms, to, |mut task| {
        let places = &places[..results.pixels(task.images.len(), task.rows.len())];
        with_room(rooms, |[sheet, sums, factors]| {
            for channels in pieces(task.channels.len(), MAX_LANES) {
                let first = task.channels.start + channels.start;
                let planes = images.part(task.images.clone(), first, channels.len());
                pixels.load(planes, task.rows.start * window.stride[0], window.padding, sheet);
                load_filters(filters, first, channels.len(), factors);
                if is_flipped {
                    cast_slice_mut::<_, Line>(factors).reverse();
                }
                let (from, factors) = (cast_slice(sheet), cast_slice(factors));
                dispatch(Sums {
                    from,
                    places,
                    terms,
                    factors,
                    adds: false,
                    to: cast_slice_mut(sums),
                    step: 1,
                });
                if let Some(bias) = bias {
                    results.add_bias(&bias[first..][..channels.len()], &mut sums[..places.len() * MAX_LANES]);
                }
                for (image, to) in task.to.iter_mut().enumerate() {
                    results.store(sums, [image, 0, 0], results.columns, to.take_rows(MAX_LANES));
                }
            }
        });
    })?;
    Ok(true)
}

/// [`forward`] for images and results whose channels are innermost, and whole lines. Then nothing needs to be turned.
pub(super) fn forward_by_pixel(
    sizes: &Convolution,
    [images, filters]: [&[f32]; 2],
    bias: Option<&[f32]>,
    to: &mut [f32],
) -> Result<bool, Shortage> {
    let Convolution { window, groups, .. } = *sizes;
    let ([height, width], step, taps) = (window.output, groups / MAX_LANES, window.taps());
    let rows = (4 * window.reach(0)).max(PIXELS / (step * width)).min(height);
    let (pixels, results) =
        (Sheet::under(&window, 1, rows, groups), Sheet { images: 1, rows, columns: width, pitch: groups });
    let rooms = [pixels.len(), taps * MAX_LANES];
    if !reserve_if_modest(&rooms)? {
        return Ok(false);
    }
    let [places, terms] = &lines(sizes, &results, &pixels)?;
    let (batch, len) = (to.len() / (window.positions() * groups), window.positions() * groups);
    let tasks = Grid::blocks_of_each(to, [1, len], [1, results.len()]);
    threads::for_each_if_worth(cost(sizes, batch), tasks, |(image, [_, start], mut to)| {
        with_room(rooms, |[sheet, factors]| {
            let (image, to) = (&images[image * window.pixels() * groups..], to.row(0));
            pixels.copy(image, &window, start / (width * groups) * window.stride[0], sheet);
            for line in 0..step {
                load_filters(filters, line * MAX_LANES, MAX_LANES, factors);
                let (from, factors) = (&cast_slice(sheet)[line..], cast_slice(factors));
                dispatch(Sums {
                    from,
                    places,
                    terms,
                    factors,
                    adds: false,
                    to: &mut cast_slice_mut(to)[line..],
                    step,
                });
            }
            bias.inspect(|bias| results.add_bias(bias, to));
        });
    });
    Ok(true)
}

pub(super) fn image_gradients(
    sizes: &Convolution,
    [upstream, filters]: [&[f32]; 2],
    to: &mut [f32],
) -> Result<bool, Shortage> {
    // Summing is twice as fast as spreading, but meets a padding that an infinite weight would turn into NaN.
    if let Some(transposed) = sizes.transposed().filter(|_| are_finite(filters)) {
        return forward(&transposed, [upstream, filters], true, None, to);
    }
    let (window, upstream) = (sizes.window, Planes::new(upstream, sizes.groups, sizes.window.output));
    let sheets = |extent| Sheet::over(&window, extent, [MAX_LANES; 2]);
    let rooms = |extent| [sheets(extent)[0].len(), sheets(extent)[1].len(), window.taps() * MAX_LANES];
    let Some(split) = shared(sizes, upstream.count(), window.image, window.stride[0]).split(rooms) else {
        return Ok(false);
    };
    let ([windows, pixels], rooms) = (sheets(split.extent), rooms(split.extent));
    let [places, terms] = &lines(sizes, &windows, &pixels)?;
    split.for_each(&rooms, to, |mut task| {
        let (some, top) = window.rows_over(task.rows.clone());
        let places = &places[..windows.pixels(task.images.len(), some.len())];
        with_room(rooms, |[sheet, sums, factors]| {
            for channels in pieces(task.channels.len(), MAX_LANES) {
                let first = task.channels.start + channels.start;
                windows.load(
                    upstream.part(task.images.clone(), first, channels.len()),
                    some.start,
                    [0, 0],
                    sheet,
                );
                load_filters(filters, first, channels.len(), factors);
                sums.fill(0.0);
                let (from, factors) = (cast_slice(sheet), cast_slice(factors));
                dispatch(Spread { from, places, terms, factors, to: cast_slice_mut(sums) });
                for (image, to) in task.to.iter_mut().enumerate() {
                    pixels.store(
                        sums,
                        [image, top, window.padding[1]],
                        window.image[1],
                        to.take_rows(MAX_LANES),
                    );
                }
            }
        });
    })?;
    Ok(true)
}

pub(super) fn stretches(sizes: &Convolution, batch: usize) -> Stretches {
    Stretches::new(sizes, batch, sizes.window.output, PIXELS / 2, sizes.groups.div_ceil(MAX_LANES))
}

/// The sums of the forward pass, with the windows for the taps and the taps for the windows.
pub(super) fn filter_gradients(
    sizes: &Convolution,
    [upstream, images]: [&[f32]; 2],
    to: &mut [f32],
) -> Result<bool, Shortage> {
    let Convolution { window, groups, .. } = *sizes;
    let (images, upstream) =
        (Planes::new(images, groups, window.image), Planes::new(upstream, groups, window.output));
    let stretches = stretches(sizes, images.count());
    let Extent { images: most, rows } = stretches.extent;
    let pixels = Sheet::under(&window, most, rows, MAX_LANES);
    let windows = Sheet { images: most, rows, columns: window.output[1], pitch: MAX_LANES };
    let rooms = [pixels.len(), windows.len(), window.taps() * MAX_LANES];
    if !reserve_if_modest(&rooms)? {
        return Ok(false);
    }
    let [terms, places] = &lines(sizes, &windows, &pixels)?;
    let tasks = Grid::blocks_of_each(to, [groups, window.taps()], [MAX_LANES, window.taps()]);
    threads::for_each_if_worth(cost(sizes, images.count()), tasks, |(part, [first, _], to)| {
        with_room(rooms, |[sheet, factors, sums]| {
            for (stretch, [some, band]) in stretches.of_part(part).enumerate() {
                let terms = &terms[..windows.pixels(some.len(), band.len())];
                pixels.load(
                    images.part(some.clone(), first, to.rows()),
                    band.start * window.stride[0],
                    window.padding,
                    sheet,
                );
                windows.load(upstream.part(some, first, to.rows()), band.start, [0, 0], factors);
                let (from, factors) = (cast_slice(sheet), cast_slice(factors));
                dispatch(Sums {
                    from,
                    places,
                    terms,
                    factors,
                    adds: stretch > 0,
                    to: cast_slice_mut(sums),
                    step: 1,
                });
            }
            transpose_to_grid(sums, MAX_LANES, to);
        });
    });
    Ok(true)
}
