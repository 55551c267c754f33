//! Convolution with a stride of 1, with pixels across the vectors. It is for `f64`, and for filters with few outputs.
//!
//! Take a band of an image with its padding, row after row. Under one tap, the windows of that band see one
//! contiguous run of it, so each tap and channel is a row of the right factor as it lies. The run also passes over
//! the padding between rows, and the results at those places are dropped.

use std::ops::Range;

use crate::cpu::machine::cache::CACHE_LINE;
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::isa::lanes;
use crate::cpu::machine::scratch::{MAX_ROOM, Shortage, list, reserve_room, with_room};
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::machine::threads;
use crate::cpu::ops::matmul::FMAS_PER_ELEMENT;
use crate::cpu::product::{
    Addend, Matrix, Panels, ROWS, Right, Strip, Terms, multiply_strip, packed, panel_width, strips,
};
use crate::cpu::vector::{Compute, are_finite};
use crate::cpu::{Dense, View, pieces};
use crate::{Convolution, DType, Pass, Window};

/// The terms that are summed at a time, so that those of the left factor stay in the first-level cache.
const DEPTH: usize = 384;
/// The pixels of a band, over all its channels, that stay in the second-level cache.
const BAND_PIXELS: usize = 48 << 10;
/// The input and the output channels whose gradient of the filters is computed together.
const CHANNELS: usize = 64;

/// Whether it can compute this, and without dropping most of its results.
pub(super) fn suits(Convolution { window, inputs, .. }: &Convolution) -> bool {
    let (rows, width) =
        ((window.kernel[0] - 1) * window.dilation[0] + 1, window.image[1] + 2 * window.padding[1]);
    let pixels = rows.saturating_mul(width).saturating_add(DEPTH).saturating_mul(CHANNELS.max(*inputs));
    window.stride == [1, 1] && window.output[1] >= width / 3 && pixels <= MAX_ROOM / size_of::<f64>() / 2
}

/// How the pixels under some rows of windows are laid out.
#[derive(Clone, Copy)]
struct Band {
    window: Window,
    /// The most rows of windows.
    rows: usize,
    /// The distance between rows. The padding after one is also that before the next.
    pitch: usize,
    /// The distance between channels.
    plane: usize,
}

impl Band {
    fn new(window: Window, most_rows: usize) -> Self {
        let rows = window.output[0].div_ceil(window.output[0].div_ceil(most_rows.max(1)));
        let pitch = (window.image[1] + window.padding[1]).max(window.output[1]);
        let pixels =
            (rows + (window.kernel[0] - 1) * window.dilation[0]) * pitch + window.padding[1] + MAX_LANES;
        // An odd number of lines, or the channels would compete for a few cache sets.
        let line = CACHE_LINE / size_of::<f32>();
        Self { window, rows, pitch, plane: (pixels.div_ceil(line) | 1) * line }
    }

    /// The distance from the first tap of a window to number `tap`.
    fn offset(&self, tap: usize) -> usize {
        let Window { kernel, dilation, .. } = self.window;
        tap / kernel[1] * dilation[0] * self.pitch + tap % kernel[1] * dilation[1]
    }

    /// Fills `planes` with what the windows in `rows` see of the first of `channels`.
    fn stage<T: Compute>(&self, channels: &[T], rows: Range<usize>, planes: &mut [T]) {
        let Window { image: [height, width], padding, kernel, dilation, .. } = self.window;
        let inside =
            rows.start.max(padding[0])..(rows.end + (kernel[0] - 1) * dilation[0]).min(height + padding[0]);
        planes.fill(T::ZERO);
        for (plane, channel) in planes.chunks_exact_mut(self.plane).zip(channels.chunks_exact(height * width))
        {
            for row in inside.clone() {
                plane[(row - rows.start) * self.pitch + padding[1]..][..width]
                    .copy_from_slice(&channel[(row - padding[0]) * width..][..width]);
            }
        }
    }
}

/// For the images' gradient, `sizes` are those of the transposed convolution.
pub(super) fn run(
    pass: Pass,
    sizes: &Convolution,
    operands: [View<'_>; 2],
    bias: Option<View<'_>>,
    to: Dense<'_>,
) -> Result<bool, Shortage> {
    match to.dtype {
        DType::F64 => run_in::<f64>(pass, sizes, operands, bias, to.elements()),
        _ => run_in::<f32>(pass, sizes, operands, bias, to.elements()),
    }
}

fn run_in<T: Compute>(
    pass: Pass,
    sizes: &Convolution,
    operands: [View<'_>; 2],
    bias: Option<View<'_>>,
    to: &mut [T],
) -> Result<bool, Shortage> {
    let ([first, second], bias) = (operands.map(|view| view.elements()), bias.map(|bias| bias.elements()));
    match pass {
        Pass::Forward => correlate(sizes, first, second, false, bias, to)?,
        // The transposed convolution has padding of its own, which an infinite weight would turn into NaN.
        Pass::ImageGradients if !are_finite(second) => return Ok(false),
        Pass::ImageGradients => correlate(sizes, first, second, true, None, to)?,
        Pass::FilterGradients => accumulate(sizes, second, first, to)?,
    }
    Ok(true)
}

/// If `is_flipped`, the taps are stored last to first.
fn correlate<T: Compute>(
    sizes: &Convolution,
    images: &[T],
    filters: &[T],
    is_flipped: bool,
    bias: Option<&[T]>,
    to: &mut [T],
) -> Result<(), Shortage> {
    let Convolution { window, groups, inputs, outputs } = *sizes;
    let (taps, positions, width) = (window.taps(), window.positions(), window.output[1]);
    let band = Band::new(window, (BAND_PIXELS / inputs.max(4 * ROWS)).max(DEPTH / 4) / width);
    let runs = list((0..taps).map(|tap| [if is_flipped { taps - 1 - tap } else { tap }, band.offset(tap)]))?;
    let columns_of = |rows: usize| ((rows - 1) * band.pitch + width).next_multiple_of(lanes::<T>());
    let rooms = [inputs * band.plane, ROWS * columns_of(band.rows)];
    reserve_room::<T>(&rooms)?;

    let count = to.len() / (outputs * positions);
    let cost = to.len().saturating_mul(inputs * taps) / FMAS_PER_ELEMENT + to.len();
    // Each part of the outputs stages its band again, so they are split only for threads that would be idle.
    let parts = threads::wanted(cost).div_ceil(count * window.output[0].div_ceil(band.rows));
    let size = [outputs.div_ceil(parts).next_multiple_of(ROWS), band.rows * width];
    let tasks = Grid::blocks_of_each(to, [outputs, positions], size);
    threads::for_each_if_worth(cost, tasks, |(index, [first_output, first_window], mut to)| {
        let rows = first_window / width..(first_window + to.columns()) / width;
        let columns = columns_of(rows.len());
        with_room(rooms, |[planes, sums]| {
            band.stage(&images[index * inputs * window.pixels()..], rows, planes);
            for strip in strips(to.rows()) {
                let first = index % groups * outputs + first_output;
                let mut addend = Addend::Zero;
                for channels in pieces(inputs, (DEPTH / taps).max(1)) {
                    let start = |row| ((first + row) * inputs + channels.start) * taps;
                    multiply_strip(
                        &Strip::new(filters, strip.clone(), start, taps),
                        &Panels {
                            elements: &planes[channels.start * band.plane..],
                            step: band.plane,
                            panel_step: panel_width::<T>(),
                        },
                        Terms { runs: &runs, len: channels.len() },
                        addend,
                        Grid::new(sums, [strip.len(), columns], columns),
                    );
                    addend = Addend::Result;
                }
                for (row, sums) in strip.zip(sums.chunks_exact(columns)) {
                    keep_windows(
                        sums,
                        band.pitch,
                        bias.map_or(T::ZERO, |bias| bias[first + row]),
                        to.row(row),
                        width,
                    );
                }
            }
        });
    });
    Ok(())
}

/// Adds `bias` to the first `width` of every `pitch` sums, and stores those.
fn keep_windows<T: Compute>(sums: &[T], pitch: usize, bias: T, to: &mut [T], width: usize) {
    // Rows are short, so instead of a loop over what is left of one, its last piece overlaps the one before.
    const PIECE: usize = 4;
    for (to, sums) in to.chunks_exact_mut(width).zip(sums.chunks(pitch)) {
        if width < PIECE {
            to.iter_mut().zip(sums).for_each(|(out, &sum)| *out = sum + bias);
            continue;
        }
        for piece in 0..width.div_ceil(PIECE) {
            let at = (piece * PIECE).min(width - PIECE);
            let values: [T; PIECE] = std::array::from_fn(|i| sums[at..][..PIECE][i] + bias);
            to[at..][..PIECE].copy_from_slice(&values);
        }
    }
}

pub(super) fn filter_gradient_parts(sizes: &Convolution, batch: usize) -> usize {
    const MOST_ELEMENTS: usize = 1 << 18;
    let len = sizes.groups * sizes.inputs * sizes.outputs * sizes.window.taps();
    batch.div_ceil(batch.div_ceil((MOST_ELEMENTS / len).clamp(1, 32)))
}

/// Writes `[parts, groups, inputs × taps, outputs]`: what each part of the batch adds to the gradient of the filters.
fn accumulate<T: Compute>(
    sizes: &Convolution,
    images: &[T],
    upstream: &[T],
    to: &mut [T],
) -> Result<(), Shortage> {
    let Convolution { window, groups, inputs, outputs } = *sizes;
    let (taps, positions, width) = (window.taps(), window.positions(), window.output[1]);
    let batch = upstream.len() / (groups * outputs * positions);
    let per_part = batch.div_ceil(filter_gradient_parts(sizes, batch));
    let band = Band::new(window, DEPTH / (window.image[1] + 2 * window.padding[1]));
    // Here the windows are the terms, with a run for each row of them, and each tap of a channel is a row.
    let runs: Vec<_> =
        (0..band.rows).map(|row| [row * band.pitch, row * width * panel_width::<T>()]).collect();
    let starts =
        list((0..inputs.min(CHANNELS) * taps).map(|row| row / taps * band.plane + band.offset(row % taps)))?;
    let rooms = |channels: usize, columns: usize| {
        [channels * band.plane, Right::<T>::room([band.rows * width, columns])]
    };
    reserve_room::<T>(&rooms(inputs.min(CHANNELS), outputs.min(2 * CHANNELS)))?;

    let cost = upstream.len().saturating_mul(inputs * taps) / FMAS_PER_ELEMENT + upstream.len();
    let tasks = Grid::blocks_of_each(to, [inputs * taps, outputs], [CHANNELS * taps, 2 * CHANNELS]);
    threads::for_each_if_worth(cost, tasks, |(index, [first_row, first_output], mut to)| {
        let (first_image, columns, mut addend) = (index / groups * per_part, to.columns(), Addend::Zero);
        with_room(rooms(to.rows() / taps, columns), |[planes, room]| {
            for image in
                (first_image..batch.min(first_image + per_part)).map(|image| image * groups + index % groups)
            {
                let gradients = Matrix::of(
                    &upstream[(image * outputs + first_output) * positions..],
                    [columns, positions],
                    positions,
                );
                for rows in pieces(window.output[0], band.rows) {
                    let right =
                        packed(gradients.columns(rows.start * width..rows.end * width).transposed(), room);
                    let terms = Terms { runs: &runs[..rows.len()], len: width };
                    band.stage(
                        &images[(image * inputs + first_row / taps) * window.pixels()..],
                        rows,
                        planes,
                    );
                    for strip in strips(to.rows()) {
                        let left = Strip::new(planes, strip.clone(), |row| starts[row], 1);
                        multiply_strip(&left, &right, terms, addend, to.part(strip, 0..columns));
                    }
                    addend = Addend::Result;
                }
            }
        });
    });
    Ok(())
}
