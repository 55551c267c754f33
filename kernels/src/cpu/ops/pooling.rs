//! Pooling of `f32` images, on many channels abreast.
//!
//! With the channels innermost, every tap is a whole vector, whatever the size and the stride of the windows. Images that are
//! planes are turned that way, a band of rows at a time.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::transpose::transpose;
use crate::cpu::machine::isa::{Vectorized, dispatch};
use crate::cpu::machine::scratch::{MAX_ROOM, Shortage, list, reserve_room, with_room};
use crate::cpu::machine::simd::{Flags, MAX_LANES, Numbers, Reals, Simd};
use crate::cpu::machine::threads;
use crate::cpu::native::Working;
use crate::cpu::{Dense, View, pieces, take_front};
use crate::{Pooler, Window};

/// The channels that are pooled together. Images with fewer must be given as planes.
pub const POOLED_ABREAST: usize = MAX_LANES;

/// About so many pixels are turned at a time, so that they stay in the cache.
const BAND: usize = 1024;

/// Whether [`pool`] takes these windows.
pub fn pools(window: &Window) -> bool {
    let rows = window.kernel[0].saturating_add(window.stride[0]).min(window.image[0]);
    let band = rows.saturating_mul(window.image[1].max(window.output[1]));
    band <= MAX_ROOM / (16 * POOLED_ABREAST * size_of::<f32>()) && i32::try_from(window.pixels()).is_ok()
}

/// Pools `[images, height, width, channels]`, which has no gaps. For a maximum, `pixels` gets as `u32` the first that has it.
pub fn pool(
    pooler: Pooler,
    from: View<'_>,
    channels: usize,
    window: &Window,
    to: Dense<'_>,
    pixels: Option<Dense<'_>>,
) -> Result<(), Shortage> {
    let is_gradient = pooler == Pooler::MeanGradient;
    let [sources, targets] =
        if is_gradient { [window.output, window.image] } else { [window.image, window.output] };
    let span = if is_gradient { Window::covering } else { Window::covered };
    let [rows, columns] = [0, 1].map(|axis| list((0..targets[axis]).map(|index| span(window, axis, index))));
    let divisor = (pooler != Pooler::Max).then(|| window.taps() as f64);
    let plan = Plan { sources, rows: &rows?, columns: &columns?, divisor, taps: window.taps() };
    let (from, to, pixels) = (from.elements(), to.elements(), pixels.map_or(&mut [][..], Dense::elements));
    match channels {
        1 => plan.run_on_planes(from, to, pixels)?,
        _ => plan.run_on_pixels(from, channels, to, pixels),
    }
    Ok(())
}

/// Each pixel of a result comes from a rectangle of its source.
struct Plan<'a> {
    /// The height and the width of a source.
    sources: [usize; 2],
    /// The rectangles, for each row and each column of a result.
    rows: &'a [Range<usize>],
    columns: &'a [Range<usize>],
    /// That of a mean.
    divisor: Option<f64>,
    taps: usize,
}

impl Plan<'_> {
    fn run_on_pixels(&self, from: &[f32], channels: usize, to: &mut [f32], mut pixels: &mut [i32]) {
        let (line, image) = (self.columns.len() * channels, self.sources[0] * self.sources[1] * channels);
        let per_task = threads::task_size(to.len() / line, line * self.taps / 2);
        let tasks = to.chunks_mut(per_task * line).map(|to| (take_front(&mut pixels, to.len()), to));
        threads::for_each(tasks.enumerate(), |(task, (mut pixels, to))| {
            for (number, values) in (task * per_task..).zip(to.chunks_exact_mut(line)) {
                let (from, row) = (&from[number / self.rows.len() * image..], number % self.rows.len());
                let pixels = take_front(&mut pixels, line);
                dispatch(Band {
                    plan: self,
                    rows: &self.rows[row..=row],
                    from,
                    top: 0,
                    channels,
                    values,
                    pixels,
                });
            }
        });
    }

    fn run_on_planes(&self, from: &[f32], to: &mut [f32], mut pixels: &mut [i32]) -> Result<(), Shortage> {
        let ([height, width], line) = (self.sources, self.columns.len());
        let (plane, results) = (height * width, self.rows.len() * line);
        let band_rows = (BAND * self.rows.len() / plane.max(results)).clamp(1, self.rows.len());
        let reach = |band: &Range<usize>| self.rows[band.start].start..self.rows[band.end - 1].end;
        let most = pieces(self.rows.len(), band_rows).map(|band| reach(&band).len()).max().unwrap_or(0);
        let room = [most * width, band_rows * line, band_rows * line].map(|pixels| pixels * POOLED_ABREAST);
        reserve_room::<f32>(&room)?;

        let per_task =
            threads::task_size(to.len() / results, plane.max(results)).next_multiple_of(POOLED_ABREAST);
        let tasks = to.chunks_mut(per_task * results).map(|to| (take_front(&mut pixels, to.len()), to));
        threads::for_each(tasks.zip(from.chunks(per_task * plane)), |((mut pixels, to), from)| {
            with_room::<f32, 3>(room, |[turned, values, found]| {
                for (to, from) in
                    to.chunks_mut(POOLED_ABREAST * results).zip(from.chunks(POOLED_ABREAST * plane))
                {
                    let (planes, pixels) = (to.len() / results, take_front(&mut pixels, to.len()));
                    let found: &mut [i32] = if pixels.is_empty() { &mut [] } else { cast_slice_mut(found) };
                    if planes < POOLED_ABREAST {
                        turned.fill(0.0);
                    }
                    for band in pieces(self.rows.len(), band_rows) {
                        let (read, first, shape) =
                            (reach(&band), band.start * line, [band.len() * line, planes]);
                        transpose(
                            &from[read.start * width..],
                            plane,
                            [planes, read.len() * width],
                            turned,
                            POOLED_ABREAST,
                        );
                        let (rows, top, channels) = (&self.rows[band], read.start, POOLED_ABREAST);
                        dispatch(Band {
                            plan: self,
                            rows,
                            from: turned,
                            top,
                            channels,
                            values,
                            pixels: found,
                        });
                        transpose(values, POOLED_ABREAST, shape, &mut to[first..], results);
                        if !pixels.is_empty() {
                            transpose(found, POOLED_ABREAST, shape, &mut pixels[first..], results);
                        }
                    }
                }
            });
        });
        Ok(())
    }
}

/// Some rows of a result, with the channels innermost.
struct Band<'a> {
    plan: &'a Plan<'a>,
    rows: &'a [Range<usize>],
    /// The source, from its row `top` on.
    from: &'a [f32],
    top: usize,
    channels: usize,
    values: &'a mut [f32],
    /// Empty if they are not wanted.
    pixels: &'a mut [i32],
}

impl Vectorized for Band<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { plan, rows, from, top, channels, values, pixels } = self;
        let (width, mut start) = (plan.sources[1], 0);
        for rows in rows {
            for columns in plan.columns {
                let mut channel = 0;
                while channel < channels {
                    // The last group ends with the channels, and so may overlap the one before it.
                    let first = channel.min(channels - POOLED_ABREAST);
                    let taps = Taps { from: &from[first..], width, top, channels, rows, columns };
                    let group = start + first..start + first + POOLED_ABREAST;
                    match (plan.divisor, pixels.get_mut(group.clone())) {
                        (Some(divisor), _) => taps.mean(simd, divisor, &mut values[group]),
                        (None, Some(pixels)) => taps.largest::<S, true>(simd, &mut values[group], pixels),
                        (None, None) => taps.largest::<S, false>(simd, &mut values[group], &mut []),
                    }
                    channel += POOLED_ABREAST;
                }
                start += channels;
            }
        }
    }
}

/// The most vectors that a group of channels takes.
const VECTORS: usize = 4;

/// One rectangle, in one group of channels.
#[derive(Clone, Copy)]
struct Taps<'a> {
    from: &'a [f32],
    width: usize,
    top: usize,
    channels: usize,
    rows: &'a Range<usize>,
    columns: &'a Range<usize>,
}

impl Taps<'_> {
    /// Calls `each` with the number and the group of every pixel, in their order.
    #[inline(always)]
    fn for_each(self, mut each: impl FnMut(usize, &[f32])) {
        for row in self.rows.clone() {
            let mut at = ((row - self.top) * self.width + self.columns.start) * self.channels;
            for column in self.columns.clone() {
                each(row * self.width + column, &self.from[at..at + POOLED_ABREAST]);
                at += self.channels;
            }
        }
    }

    /// The sums are `f64`, so that equal pixels are exactly their mean.
    #[inline(always)]
    fn mean<S: Simd>(self, simd: S, divisor: f64, to: &mut [f32]) {
        let (lanes, mut sums) = (S::F32s::LEN, [[S::F64s::splat(simd, 0.0); 2]; VECTORS]);
        self.for_each(
            #[inline(always)]
            |_, group| {
                for i in 0..POOLED_ABREAST / lanes {
                    let [low, high] = S::widen(S::F32s::load(simd, &group[i * lanes..][..lanes]));
                    sums[i] = [sums[i][0] + low, sums[i][1] + high];
                }
            },
        );
        let share = divisor.recip();
        for i in 0..POOLED_ABREAST / lanes {
            S::narrow([sums[i][0] * share, sums[i][1] * share]).store(&mut to[i * lanes..][..lanes]);
        }
    }

    #[inline(always)]
    fn largest<S: Simd, const FINDS: bool>(self, simd: S, values: &mut [f32], pixels: &mut [i32]) {
        let (lanes, corner) = (S::F32s::LEN, self.rows.start * self.width + self.columns.start);
        let mut best = [S::F32s::splat(simd, f32::NEG_INFINITY); VECTORS];
        let mut found = [S::I32s::splat(simd, corner as i32); VECTORS];
        // A sum shows whether there may be a NaN, at less cost than a test of each pixel.
        let mut sums = [S::F32s::splat(simd, 0.0); VECTORS];
        self.for_each(
            #[inline(always)]
            |pixel, group| {
                for i in 0..POOLED_ABREAST / lanes {
                    let value = S::F32s::load(simd, &group[i * lanes..][..lanes]);
                    if FINDS {
                        found[i] =
                            best[i].is_below(value).select(S::I32s::splat(simd, pixel as i32), found[i]);
                    }
                    (best[i], sums[i]) = (value.max(best[i]), sums[i] + value);
                }
            },
        );
        let mut may_have_nan = Flags::splat(simd, false);
        for i in 0..POOLED_ABREAST / lanes {
            may_have_nan = sums[i].is_nan() | may_have_nan;
            best[i].store(&mut values[i * lanes..][..lanes]);
            if FINDS {
                found[i].store(&mut pixels[i * lanes..][..lanes]);
            }
        }
        if may_have_nan.any() {
            self.largest_with_nan(values, pixels);
        }
    }

    /// The first NaN wins.
    #[cold]
    fn largest_with_nan(self, values: &mut [f32], pixels: &mut [i32]) {
        let mut is_first = true;
        self.for_each(|pixel, group| {
            for (lane, (&value, best)) in group.iter().zip(&mut *values).enumerate() {
                if is_first || value.beats::<true>(*best) {
                    *best = value;
                    pixels.get_mut(lane).into_iter().for_each(|found| *found = pixel as i32);
                }
            }
            is_first = false;
        });
    }
}

/// From the gradient of the maxima of [`pool`] to that of its images.
pub fn unpool(upstream: View<'_>, pixels: View<'_>, channels: usize, window: &Window, to: Dense<'_>) {
    let (upstream, pixels, len) =
        (upstream.elements::<f32>(), pixels.elements::<u32>(), window.positions() * channels);
    threads::for_each_part(to.elements::<f32>(), window.pixels() * channels, |image, to| {
        let (upstream, pixels) = (&upstream[image * len..][..len], &pixels[image * len..][..len]);
        // Rows are cleared just before they are added to, while they are still in the cache.
        let (line, mut cleared) = (window.output[1] * channels, 0);
        for (row, (upstream, pixels)) in
            upstream.chunks_exact(line).zip(pixels.chunks_exact(line)).enumerate()
        {
            let reach = window.covered(0, row).end * window.image[1] * channels;
            to[std::mem::replace(&mut cleared, reach)..reach].fill(0.0);
            if channels == 1 {
                upstream.iter().zip(pixels).for_each(|(term, &pixel)| to[pixel as usize] += term);
                continue;
            }
            for (upstream, pixels) in upstream.chunks_exact(channels).zip(pixels.chunks_exact(channels)) {
                for (channel, (term, &pixel)) in upstream.iter().zip(pixels).enumerate() {
                    to[pixel as usize * channels + channel] += term;
                }
            }
        }
        to[cleared..].fill(0.0);
    });
}
