//! Convolution with any windows, as products whose left factor is a sheet.

use super::filters::next_after;
use super::sheet::{Planes, Sheet, pitch_for};
use super::split::{Extent, Images, Stretches, cost, reserve_if_modest};
use crate::Convolution;
use crate::cpu::machine::cache::Upcoming;
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::scratch::{Shortage, list, with_room};
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::machine::threads;
use crate::cpu::ops::transpose::transpose_to_grid;
use crate::cpu::pieces;
use crate::cpu::product::{PanelProduct, Row, Terms, panel_width};

/// The terms that are summed at a time, so that those of a panel stay in the first-level cache.
const DEPTH: usize = 256;
/// The elements of a sheet that stay in the second-level cache.
const SHEET: usize = 64 << 10;
/// The inputs and the outputs whose gradient of the filters is computed together.
const CHANNELS: usize = 64;

/// The windows of a task, if each adds `elements` to its sheet. Too few would spend their time on reading the filters.
fn most_windows(elements: usize) -> usize {
    (SHEET / elements).clamp(100, 512)
}

pub(super) fn forward(
    sizes: &Convolution,
    [images, filters]: [&[f32]; 2],
    bias: Option<&[f32]>,
    to: &mut [f32],
) -> Result<bool, Shortage> {
    let Convolution { window, groups, inputs, outputs } = *sizes;
    let (width, taps) = (panel_width::<f32>(), window.taps());
    let images = Planes::new(images, groups * inputs, window.image);
    // Without gaps between the pixels, a row of a window is one run. That matters where it has few channels.
    let is_dense = inputs < 4 * MAX_LANES && window.dilation[1] == 1;
    let (pitch, joined) = if is_dense { (inputs, window.kernel[1]) } else { (pitch_for(inputs), 1) };
    let sheets = |Extent { images, rows }| {
        [
            Sheet::under(&window, images, rows, pitch),
            Sheet { images, rows, columns: window.output[1], pitch: width },
        ]
    };
    let shared = Images {
        batch: images.count(),
        groups,
        channels: outputs,
        size: window.output,
        row_unit: 1,
        channel_unit: width,
        most_pixels: most_windows(window.stride[0] * window.stride[1] * inputs),
        cost: cost(sizes, images.count()),
    };
    let Some(split) = shared.split(|extent| sheets(extent).map(|sheet| sheet.len())) else {
        return Ok(false);
    };
    let [pixels, results] = sheets(split.extent);
    let (rooms, len) = ([pixels.len(), results.len()], joined * inputs);
    let rows = results.with_windows(&pixels, window.stride, |target, start| Row { start, target })?;
    let runs = list((0..taps / joined).map(|run| [pixels.tap(&window, run * joined), run * len * width]))?;
    split.for_each(&rooms, to, |mut task| {
        let rows = &rows[..results.pixels(task.images.len(), task.rows.len())];
        with_room(rooms, |[sheet, sums]| {
            let planes = images.part(task.images.clone(), task.group * inputs, inputs);
            pixels.load(planes, task.rows.start * window.stride[0], window.padding, sheet);
            for channels in pieces(task.channels.len(), width) {
                let first = task.channels.start + channels.start;
                let panel =
                    &filters[(task.group * outputs.div_ceil(width) * width + first) * taps * inputs..];
                let mut adds = false;
                for runs in runs.chunks((DEPTH / len).max(1)) {
                    for terms in pieces(len, len.div_ceil(len.div_ceil(DEPTH))) {
                        let panel = &panel[terms.start * width..];
                        PanelProduct {
                            left: &sheet[terms.start..],
                            rows,
                            step: 1,
                            panel,
                            columns: channels.len(),
                            terms: Terms { runs, len: terms.len() },
                            adds: std::mem::replace(&mut adds, true),
                            to: sums,
                            upcoming: next_after(&panel[runs[0][1]..], runs.len() * terms.len() * width),
                        }
                        .run();
                    }
                }
                if let Some(bias) = bias {
                    results.add_bias(
                        &bias[task.group * outputs + first..][..channels.len()],
                        &mut sums[..rows.len() * width],
                    );
                }
                for (image, to) in task.to.iter_mut().enumerate() {
                    results.store(sums, [image, 0, 0], results.columns, to.take_rows(width));
                }
            }
        });
    })?;
    Ok(true)
}

/// Each window adds its gradient, times a tap of the filters, to the pixel under that tap.
pub(super) fn image_gradients(
    sizes: &Convolution,
    [upstream, filters]: [&[f32]; 2],
    to: &mut [f32],
) -> Result<bool, Shortage> {
    let Convolution { window, groups, inputs, outputs } = *sizes;
    let (width, taps) = (panel_width::<f32>(), window.taps());
    let upstream = Planes::new(upstream, groups * outputs, window.output);
    let sheets = |extent| Sheet::over(&window, extent, [pitch_for(outputs), width]);
    let shared = Images {
        batch: upstream.count(),
        groups,
        channels: inputs,
        size: window.image,
        row_unit: window.stride[0],
        channel_unit: width,
        // The windows on the edge of a band are computed for both sides, so it must not be thin.
        most_pixels: (most_windows(outputs) * window.stride[0] * window.stride[1])
            .max(8 * window.reach(0) * window.image[1]),
        cost: cost(sizes, upstream.count()),
    };
    let Some(split) = shared.split(|extent| sheets(extent).map(|sheet| sheet.len())) else {
        return Ok(false);
    };
    let [windows, pixels] = sheets(split.extent);
    let rooms = [windows.len(), pixels.len()];
    let rows = windows.with_windows(&pixels, window.stride, |start, target| Row { start, target })?;
    split.for_each(&rooms, to, |mut task| {
        let (some, top) = window.rows_over(task.rows.clone());
        let rows = &rows[..windows.pixels(task.images.len(), some.len())];
        with_room(rooms, |[sheet, sums]| {
            windows.load(
                upstream.part(task.images.clone(), task.group * outputs, outputs),
                some.start,
                [0, 0],
                sheet,
            );
            for channels in pieces(task.channels.len(), width) {
                let first = task.channels.start + channels.start;
                let panel =
                    &filters[(task.group * inputs.div_ceil(width) * width + first) * taps * outputs..];
                sums.fill(0.0);
                for tap in 0..taps {
                    for terms in pieces(outputs, outputs.div_ceil(outputs.div_ceil(DEPTH))) {
                        let panel = &panel[(tap * outputs + terms.start) * width..];
                        PanelProduct {
                            left: &sheet[terms.start..],
                            rows,
                            step: 1,
                            panel,
                            columns: channels.len(),
                            terms: Terms::first(terms.len()),
                            adds: true,
                            to: &mut sums[pixels.tap(&window, tap)..],
                            upcoming: next_after(panel, terms.len() * width),
                        }
                        .run();
                    }
                }
                for (image, to) in task.to.iter_mut().enumerate() {
                    pixels.store(sums, [image, top, window.padding[1]], window.image[1], to.take_rows(width));
                }
            }
        });
    })?;
    Ok(true)
}

pub(super) fn stretches(sizes: &Convolution, batch: usize) -> Stretches {
    let blocks = sizes.groups * sizes.inputs.div_ceil(CHANNELS) * sizes.outputs.div_ceil(CHANNELS);
    Stretches::new(sizes, batch, sizes.window.output, DEPTH, blocks)
}

/// Here the windows are the terms, with a run for each row of them, and each tap of an input is a row.
pub(super) fn filter_gradients(
    sizes: &Convolution,
    [upstream, images]: [&[f32]; 2],
    to: &mut [f32],
) -> Result<bool, Shortage> {
    let Convolution { window, groups, inputs, outputs } = *sizes;
    let (width, taps, most_inputs) = (panel_width::<f32>(), window.taps(), inputs.min(CHANNELS));
    let images = Planes::new(images, groups * inputs, window.image);
    let upstream = Planes::new(upstream, groups * outputs, window.output);
    let stretches = stretches(sizes, images.count());
    let (Extent { images: most, rows }, pitch) =
        (stretches.extent, if inputs < MAX_LANES { inputs } else { pitch_for(most_inputs) });
    let pixels = Sheet::under(&window, most, rows, pitch);
    let windows = Sheet { images: most, rows, columns: window.output[1], pitch: width };
    let block = most_inputs * taps * width;
    let rooms = [pixels.len(), windows.len(), outputs.min(CHANNELS).div_ceil(width) * block];
    if !reserve_if_modest(&rooms)? {
        return Ok(false);
    }
    let runs = Sheet { columns: 1, pitch: windows.at(0, 1, 0), ..windows }.with_windows(
        &pixels,
        window.stride,
        |row, start| [start, row],
    )?;
    // Neighbouring rows read the same cache lines. So only the last block of inputs, if it is smaller, needs other ones.
    let rows_for = |count: usize| {
        list((0..count * taps).map(|row| {
            let (tap, input) = (row / count, row % count);
            Row { start: pixels.tap(&window, tap) + input, target: (input * taps + tap) * width }
        }))
    };
    let rows = [rows_for(most_inputs)?, rows_for(inputs % most_inputs)?];
    let tasks = Grid::blocks_of_each(to, [outputs, inputs * taps], [CHANNELS, CHANNELS * taps]);
    threads::for_each_if_worth(
        cost(sizes, images.count()),
        tasks,
        |(index, [first_output, column], mut to)| {
            let (group, first_input, own_inputs) = (index % groups, column / taps, to.columns() / taps);
            with_room(rooms, |[sheet, panel, sums]| {
                for (stretch, [some, band]) in stretches.of_part(index / groups).enumerate() {
                    let planes = images.part(some.clone(), group * inputs + first_input, own_inputs);
                    pixels.load(planes, band.start * window.stride[0], window.padding, sheet);
                    for (channels, sums) in pieces(to.rows(), width).zip(sums.chunks_exact_mut(block)) {
                        let first = group * outputs + first_output + channels.start;
                        windows.load(
                            upstream.part(some.clone(), first, channels.len()),
                            band.start,
                            [0, 0],
                            panel,
                        );
                        PanelProduct {
                            left: sheet,
                            rows: &rows[usize::from(own_inputs < most_inputs)],
                            step: window.stride[1] * pitch,
                            panel,
                            columns: channels.len(),
                            terms: Terms { runs: &runs[..some.len() * band.len()], len: windows.columns },
                            adds: stretch > 0,
                            to: sums,
                            upcoming: Upcoming::NOTHING,
                        }
                        .run();
                    }
                }
                for sums in sums.chunks_exact(block).take(to.rows().div_ceil(width)) {
                    transpose_to_grid(sums, width, to.take_rows(width));
                }
            });
        },
    );
    Ok(true)
}
