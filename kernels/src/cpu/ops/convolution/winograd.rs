//! Windows of 3×3 by Winograd's method, which takes 16 products for a tile of 2×2 results, and not 36.
//!
//! Larger tiles would save more, but their rounding errors are ten times as large, and a pixel would reach results whose
//! windows do not hold it. Even here an infinity may turn into NaN, so a result that is not finite is declined.

use std::sync::atomic::{AtomicBool, Ordering};

use super::filters::next_after;
use super::sheet::{Planes, Sheet, pitch_for};
use super::split::{Extent, Images, Stretches, cost, reserve_if_modest};
use super::transforms::{FilterGradient, Pixels, Places, Results, TILE, Upstream, transform};
use crate::cpu::machine::cache::Upcoming;
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::scratch::{Shortage, list, with_room};
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::machine::threads;
use crate::cpu::ops::transpose::transpose_to_grid;
use crate::cpu::pieces;
use crate::cpu::product::{PanelProduct, Row, Terms, panel_width};
use crate::cpu::vector::are_finite;
use crate::{Convolution, Window};

/// With fewer channels on either side, the transforms cost more than they save.
const LEAST_CHANNELS: usize = 16;
/// The tiles that share a reading of the filters.
const TILES: usize = 64;
/// The inputs and the outputs whose gradient of the filters is computed together.
const CHANNELS: usize = 128;

/// The bytes of filters that stay in the second-level cache from one task to the next, and need not be asked for.
const CACHED: usize = 256 << 10;

pub(super) fn suits(&Convolution { window, inputs, outputs, .. }: &Convolution) -> bool {
    (window.kernel, window.stride, window.dilation) == ([3, 3], [1, 1], [1, 1])
        && inputs.min(outputs) >= LEAST_CHANNELS
        && window.output.iter().all(|&len| len >= 2)
}

/// The tiles as windows of their own.
fn tiling(window: &Window) -> Window {
    Window { kernel: [4, 4], stride: [2, 2], output: window.output.map(|len| len.div_ceil(2)), ..*window }
}

/// A task's scratch memory. The transformed tiles are 16 sheets, with a pixel for each tile.
struct Sheets {
    pixels: Sheet,
    transformed: Sheet,
    /// One panel of the transformed results, or of their gradients.
    products: Sheet,
    results: Sheet,
}

impl Sheets {
    /// For `rows` rows of tiles, and `outputs` at a time.
    fn new(tiling: &Window, Extent { images, rows }: Extent, [inputs, outputs]: [usize; 2]) -> Self {
        let transformed = Sheet { images, rows, columns: tiling.output[1], pitch: pitch_for(inputs) };
        let products = Sheet { pitch: outputs, ..transformed };
        Self {
            pixels: Sheet::under(tiling, images, rows, transformed.pitch),
            transformed,
            products,
            results: Sheet { rows: 2 * rows, columns: 2 * products.columns, ..products },
        }
    }

    /// The distances between the 16 sheets of each kind: odd numbers of cache lines.
    fn steps(&self) -> [usize; 2] {
        [self.transformed, self.products].map(|sheet| pitch_for(sheet.len()))
    }

    fn rooms(&self) -> [usize; 4] {
        let [transformed, products] = self.steps().map(|step| step.saturating_mul(TILE));
        [self.pixels.len(), transformed, products, self.results.len()]
    }

    /// The place of each tile among the pixels and in a transformed sheet; and in a sheet of products and among the results.
    fn corners(&self) -> Result<[Vec<[usize; 2]>; 2], Shortage> {
        Ok([
            self.transformed.with_windows(&self.pixels, [2, 2], |tile, pixel| [pixel, tile])?,
            self.products.with_windows(&self.results, [2, 2], |tile, result| [tile, result])?,
        ])
    }
}

fn tiles_in<M>(sheet: &Sheet, memory: M) -> Places<M> {
    Places::new(memory, [sheet.at(0, 1, 0), sheet.pitch])
}

pub(super) fn forward(
    sizes: &Convolution,
    [images, filters]: [&[f32]; 2],
    bias: Option<&[f32]>,
    to: &mut [f32],
) -> Result<bool, Shortage> {
    let Convolution { window, groups, inputs, outputs } = *sizes;
    let (tiling, width) = (tiling(&window), panel_width::<f32>());
    let images = Planes::new(images, groups * inputs, window.image);
    let pitch = width.min(outputs.next_multiple_of(MAX_LANES));
    let sheets =
        |extent: Extent| Sheets::new(&tiling, Extent { rows: extent.rows / 2, ..extent }, [inputs, pitch]);
    let shared = Images {
        batch: images.count(),
        groups,
        channels: outputs,
        size: window.output,
        row_unit: 2,
        channel_unit: width,
        most_pixels: 4 * TILES,
        cost: cost(sizes, images.count()),
    };
    let Some(split) = shared.split(|extent| sheets(extent).rooms()) else { return Ok(false) };
    let sheets = sheets(split.extent);
    let ([of_pixels, of_results], steps) = (sheets.corners()?, sheets.steps());
    let rows =
        list(of_pixels.iter().zip(&of_results).map(|(&[_, start], &[target, _])| Row { start, target }))?;
    let is_finite = AtomicBool::new(true);
    split.for_each(&sheets.rooms(), to, |mut task| {
        let count = task.images.len() * task.rows.len().div_ceil(2) * tiling.output[1];
        with_room(sheets.rooms(), |[pixels, transformed, products, results]| {
            let planes = images.part(task.images.clone(), task.group * inputs, inputs);
            sheets.pixels.load(planes, task.rows.start, window.padding, pixels);
            let (from, to) = (tiles_in(&sheets.pixels, &*pixels), Places::apart(&mut *transformed, steps[0]));
            transform(Pixels, from, to, inputs, of_pixels[..count].iter().copied());
            for channels in pieces(task.channels.len(), width) {
                let first = task.channels.start + channels.start;
                let panel =
                    &filters[(task.group * outputs.div_ceil(width) * width + first) * TILE * inputs..];
                for number in 0..TILE {
                    let panel = &panel[number * inputs * width..];
                    PanelProduct {
                        left: &transformed[number * steps[0]..],
                        rows: &rows[..count],
                        step: 1,
                        panel,
                        columns: channels.len(),
                        terms: Terms::first(inputs),
                        adds: false,
                        to: &mut products[number * steps[1]..],
                        upcoming: if size_of_val(filters) > CACHED {
                            next_after(panel, inputs * width)
                        } else {
                            Upcoming::NOTHING
                        },
                    }
                    .run();
                }
                let results = &mut results[..4 * count * pitch];
                if channels.len() < pitch {
                    results.fill(0.0);
                }
                let (from, to) =
                    (Places::apart(&*products, steps[1]), tiles_in(&sheets.results, &mut *results));
                transform(Results, from, to, channels.len(), of_results[..count].iter().copied());
                if !are_finite(results) {
                    return is_finite.store(false, Ordering::Relaxed);
                }
                if let Some(bias) = bias {
                    sheets.results.add_bias(&bias[task.group * outputs + first..][..channels.len()], results);
                }
                for (image, to) in task.to.iter_mut().enumerate() {
                    sheets.results.store(results, [image, 0, 0], window.output[1], to.take_rows(width));
                }
            }
        });
    })?;
    Ok(is_finite.into_inner())
}

pub(super) fn stretches(sizes: &Convolution, batch: usize) -> Stretches {
    let blocks = sizes.groups * sizes.inputs.div_ceil(CHANNELS) * sizes.outputs.div_ceil(CHANNELS);
    Stretches::new(sizes, batch, tiling(&sizes.window).output, 2 * TILES, blocks)
}

/// The gradient of the transformed filters is a sum over the tiles, and is transformed back once.
pub(super) fn filter_gradients(
    sizes: &Convolution,
    [upstream, images]: [&[f32]; 2],
    to: &mut [f32],
) -> Result<bool, Shortage> {
    let Convolution { window, groups, inputs, outputs } = *sizes;
    let (tiling, width, taps) = (tiling(&window), panel_width::<f32>(), window.taps());
    let images = Planes::new(images, groups * inputs, window.image);
    let upstream = Planes::new(upstream, groups * outputs, window.output);
    let (stretches, most_inputs) = (stretches(sizes, images.count()), inputs.min(CHANNELS));
    let sheets = Sheets::new(&tiling, stretches.extent, [most_inputs, width]);
    // The sums of a panel are 16 blocks of `[inputs, width]`.
    let block = most_inputs * width + MAX_LANES;
    let [pixels, transformed, products, results] = sheets.rooms();
    let all_sums = outputs.min(CHANNELS).div_ceil(width) * TILE * block;
    let rooms = [pixels, transformed, products, results.max(most_inputs * taps * width), all_sums];
    if !reserve_if_modest(&rooms)? {
        return Ok(false);
    }
    let ([of_pixels, of_results], steps) = (sheets.corners()?, sheets.steps());
    let rows = list((0..most_inputs).map(|input| Row { start: input, target: input * width }))?;
    let is_finite = AtomicBool::new(true);
    let tasks = Grid::blocks_of_each(to, [outputs, inputs * taps], [CHANNELS, CHANNELS * taps]);
    threads::for_each_if_worth(
        cost(sizes, images.count()),
        tasks,
        |(index, [first_output, column], mut to)| {
            let (group, first_input, own_inputs) = (index % groups, column / taps, to.columns() / taps);
            with_room(rooms, |[pixels, transformed, products, results, sums]| {
                for (stretch, [some, tile_rows]) in stretches.of_part(index / groups).enumerate() {
                    let (count, top) = (some.len() * tile_rows.len() * tiling.output[1], 2 * tile_rows.start);
                    let planes = images.part(some.clone(), group * inputs + first_input, own_inputs);
                    sheets.pixels.load(planes, top, window.padding, pixels);
                    let (from, places) =
                        (tiles_in(&sheets.pixels, &*pixels), Places::apart(&mut *transformed, steps[0]));
                    transform(Pixels, from, places, own_inputs, of_pixels[..count].iter().copied());
                    for (channels, sums) in pieces(to.rows(), width).zip(sums.chunks_exact_mut(TILE * block))
                    {
                        let first = group * outputs + first_output + channels.start;
                        sheets.results.load(
                            upstream.part(some.clone(), first, channels.len()),
                            top,
                            [0, 0],
                            results,
                        );
                        let (from, places) =
                            (tiles_in(&sheets.results, &*results), Places::apart(&mut *products, steps[1]));
                        let corners = of_results[..count].iter().map(|&[tile, result]| [result, tile]);
                        transform(Upstream, from, places, channels.len(), corners);
                        for number in 0..TILE {
                            PanelProduct {
                                left: &transformed[number * steps[0]..],
                                rows: &rows[..own_inputs],
                                step: sheets.transformed.pitch,
                                panel: &products[number * steps[1]..],
                                columns: channels.len(),
                                terms: Terms::first(count),
                                adds: stretch > 0,
                                to: &mut sums[number * block..],
                                upcoming: Upcoming::NOTHING,
                            }
                            .run();
                        }
                    }
                }
                for (channels, sums) in pieces(to.rows(), width).zip(sums.chunks_exact(TILE * block)) {
                    let gradients = &mut results[..own_inputs * taps * width];
                    gradients.fill(0.0);
                    let corners = (0..own_inputs).map(|input| [input * width, input * taps * width]);
                    let places = Places::new(&mut *gradients, [3 * width, width]);
                    transform(FilterGradient, Places::apart(sums, block), places, channels.len(), corners);
                    is_finite.fetch_and(are_finite(gradients), Ordering::Relaxed);
                    transpose_to_grid(gradients, width, to.take_rows(width));
                }
            });
        },
    );
    Ok(is_finite.into_inner())
}
