//! Sliding windows over contiguous images, for convolution and pooling.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::Pod;

use crate::Window;
use crate::cpu::machine::threads;
use crate::cpu::native::{Native, Working, add, with_bits, with_native};
use crate::cpu::{Dense, View};

/// Calls `each` for every run of windows in which one tap lies inside the image, in the order of the taps.
/// It gets the tap's number, the numbers of those windows, and the pixel under the tap in the first.
#[inline(always)]
fn for_each_run(window: &Window, mut each: impl FnMut(usize, Range<usize>, usize)) {
    for tap_row in 0..window.kernel[0] {
        let (rows, top) = window.inside(0, tap_row);
        for tap_column in 0..window.kernel[1] {
            let (columns, left) = window.inside(1, tap_column);
            for (i, row) in rows.clone().enumerate() {
                let first = row * window.output[1];
                let pixel = (top + i * window.stride[0]) * window.image[1] + left;
                each(
                    tap_row * window.kernel[1] + tap_column,
                    first + columns.start..first + columns.end,
                    pixel,
                );
            }
        }
    }
}

/// From `[images, height, width]` to `[images, taps, windows]`, with zeros for the padding.
pub fn unfold(images: View<'_>, window: &Window, to: Dense<'_>) {
    with_bits!(images.dtype, T => spread::<T>(images.elements(), window, to.elements()));
}

fn spread<T: Pod + Send + Sync>(images: &[T], window: &Window, to: &mut [T]) {
    threads::for_each_part(to, window.taps() * window.positions(), |image, to| {
        let image = &images[image * window.pixels()..];
        if !window.stays_inside() {
            to.fill(T::zeroed());
        }
        for_each_run(window, |tap, windows, pixel| {
            let out = &mut to[tap * window.positions()..][windows];
            match window.stride[1] {
                1 => out.copy_from_slice(&image[pixel..][..out.len()]),
                // With a constant stride, the compiler makes vectors of it.
                2 if !out.is_empty() => {
                    let (last, most) = out.split_last_mut().expect("it is not empty");
                    most.iter_mut()
                        .zip(image[pixel..].as_chunks::<2>().0)
                        .for_each(|(out, pair)| *out = pair[0]);
                    *last = image[pixel + 2 * most.len()];
                }
                stride => out.iter_mut().enumerate().for_each(|(i, out)| *out = image[pixel + i * stride]),
            }
        });
    });
}

/// The transpose of [`unfold`]: each pixel gets the sum of the taps that cover it.
pub fn fold(columns: View<'_>, window: &Window, to: Dense<'_>) {
    with_native!(columns.dtype, T => collect::<T>(columns.elements(), window, to.elements()));
}

fn collect<T: Native>(columns: &[T], window: &Window, to: &mut [T]) {
    threads::for_each_part(to, window.pixels(), |image, to| {
        let columns = &columns[image * window.taps() * window.positions()..];
        to.fill(T::zeroed());
        for_each_run(window, |tap, windows, pixel| {
            let terms = &columns[tap * window.positions()..][windows];
            match window.stride[1] {
                1 => to[pixel..].iter_mut().zip(terms).for_each(|(sum, &term)| add(sum, term)),
                2 if !terms.is_empty() => {
                    let (&last, most) = terms.split_last().expect("it is not empty");
                    let pairs = to[pixel..].as_chunks_mut::<2>().0.iter_mut();
                    pairs.zip(most).for_each(|(pair, &term)| add(&mut pair[0], term));
                    add(&mut to[pixel + 2 * most.len()], last);
                }
                stride => {
                    terms.iter().enumerate().for_each(|(i, &term)| add(&mut to[pixel + i * stride], term))
                }
            }
        });
    });
}

/// The largest value in each window, and as an `i64` the first pixel that has it. The dilation must be 1.
///
/// It takes any type and size, one window at a time. [`pool`](super::pooling::pool) is the quick way for `f32`.
pub fn max_pool(images: View<'_>, window: &Window, values: Dense<'_>, pixels: Dense<'_>) {
    with_native!(images.dtype, T => largest::<T>(images.elements(), window, values.elements(), pixels.elements()));
}

fn largest<T: Native>(images: &[T], window: &Window, values: &mut [T], pixels: &mut [i64]) {
    debug_assert_eq!(window.dilation, [1, 1]);
    let (positions, width) = (window.positions(), window.image[1]);
    let per_task = threads::task_size(values.len() / positions, positions * window.taps());
    let tasks = values.chunks_mut(per_task * positions).zip(pixels.chunks_mut(per_task * positions));
    threads::for_each(tasks.enumerate(), |(task, (values, pixels))| {
        let lines = values.chunks_mut(window.output[1]).zip(pixels.chunks_mut(window.output[1]));
        for (line, (values, pixels)) in lines.enumerate() {
            let image = &images[(task * per_task + line / window.output[0]) * window.pixels()..];
            let rows = window.covered(0, line % window.output[0]);
            for (column, (value, pixel)) in values.iter_mut().zip(pixels).enumerate() {
                let columns = window.covered(1, column);
                let corner = rows.start * width + columns.start;
                // With constant sizes the search is unrolled, and these are most of what models use.
                let found = match (rows.len(), columns.len()) {
                    (2, 2) => search(image, width, corner, 2, 2),
                    (3, 3) => search(image, width, corner, 3, 3),
                    (rows, columns) => search(image, width, corner, rows, columns),
                };
                (*value, *pixel) = (image[found], found as i64);
            }
        }
    });
}

/// The first NaN, or else the first largest pixel, in a rectangle that starts at `corner`.
#[inline(always)]
fn search<T: Native>(image: &[T], width: usize, corner: usize, rows: usize, columns: usize) -> usize {
    let (mut best, mut found) = (T::Exact::load(image[corner]), corner);
    for row in 0..rows {
        for column in 0..columns {
            let pixel = corner + row * width + column;
            let value = T::Exact::load(image[pixel]);
            if value.is_nan() {
                return pixel;
            }
            // Which pixel wins is random, so a branch would be mispredicted half of the time.
            found = select_unpredictable(value > best, pixel, found);
            best = if value > best { value } else { best };
        }
    }
    found
}
