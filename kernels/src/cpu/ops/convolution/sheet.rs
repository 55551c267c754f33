//! Some rows of some images in scratch memory, with their channels innermost and their padding written out.

use std::ops::Range;

use super::split::Extent;
use crate::Window;
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::scratch::{Shortage, list};
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::ops::transpose::transpose_to_grid;

/// The shape `[images, rows, columns, pitch]` of such a block.
#[derive(Clone, Copy)]
pub(super) struct Sheet {
    pub images: usize,
    pub rows: usize,
    pub columns: usize,
    /// The distance between pixels.
    pub pitch: usize,
}

/// Some channels of some images that follow each other.
#[derive(Clone, Copy)]
pub(super) struct Planes<'a> {
    /// They begin with the first channel of the first image.
    elements: &'a [f32],
    size: [usize; 2],
    channels: usize,
    images: usize,
    /// The distance between images.
    step: usize,
}

impl<'a> Planes<'a> {
    /// All of a batch, whose images have `channels` of `size`.
    pub(super) fn new(elements: &'a [f32], channels: usize, size: [usize; 2]) -> Self {
        let step = channels * size[0] * size[1];
        Self { elements, size, channels, images: elements.len() / step, step }
    }

    pub(super) fn count(&self) -> usize {
        self.images
    }

    pub(super) fn part(self, images: Range<usize>, first_channel: usize, channels: usize) -> Self {
        let start = images.start * self.step + first_channel * self.size[0] * self.size[1];
        Self { elements: &self.elements[start..], channels, images: images.len(), ..self }
    }
}

/// A distance between pixels that is whole cache lines, and an odd number of them so that no few cache sets get all.
pub(super) fn pitch_for(channels: usize) -> usize {
    (channels.div_ceil(MAX_LANES) | 1) * MAX_LANES
}

impl Sheet {
    /// The one that holds what `rows` rows of windows see.
    pub(super) fn under(window: &Window, images: usize, rows: usize, pitch: usize) -> Self {
        let extent = |axis: usize, count: usize| (count - 1) * window.stride[axis] + window.reach(axis);
        Self { images, rows: extent(0, rows), columns: extent(1, window.output[1]), pitch }
    }

    /// One for the windows that reach an `extent` of the images, whose rows start at a multiple of the stride, and one for
    /// those pixels and all others under these windows. See [`Window::rows_over`].
    pub(super) fn over(window: &Window, Extent { images, rows }: Extent, pitches: [usize; 2]) -> [Self; 2] {
        // The first window may begin this far above the first row.
        let all_rows = window.reach(0) + window.stride[0] + rows;
        let count = match rows >= window.image[0] {
            true => window.rows_over(0..window.image[0]).0.len(),
            false => all_rows.div_ceil(window.stride[0]).min(window.output[0]),
        };
        let windows = Self { images, rows: count.max(1), columns: window.output[1], pitch: pitches[0] };
        let under = Self::under(window, images, windows.rows, pitches[1]);
        let columns = under.columns.max(window.padding[1] + window.image[1]);
        [windows, Self { rows: under.rows.max(all_rows), columns, ..under }]
    }

    /// The number of pixels in some whole images, or in the first `rows` of one.
    pub(super) fn pixels(&self, images: usize, rows: usize) -> usize {
        images * rows * self.columns
    }

    pub(super) fn len(&self) -> usize {
        [self.rows, self.columns, self.pitch].into_iter().fold(self.images, usize::saturating_mul)
    }

    /// Where a pixel begins.
    pub(super) fn at(&self, image: usize, row: usize, column: usize) -> usize {
        ((image * self.rows + row) * self.columns + column) * self.pitch
    }

    /// The distance from the first tap of a window to number `tap`.
    pub(super) fn tap(&self, &Window { kernel, dilation, .. }: &Window, tap: usize) -> usize {
        self.at(0, tap / kernel[1] * dilation[0], tap % kernel[1] * dilation[1])
    }

    /// `item` of the place of each pixel here, and of the first tap of its window in `other`.
    pub(super) fn with_windows<T>(
        &self,
        other: &Self,
        stride: [usize; 2],
        item: impl Fn(usize, usize) -> T,
    ) -> Result<Vec<T>, Shortage> {
        let [mut image, mut row, mut column] = [0; 3];
        list((0..self.images * self.rows * self.columns).map(|pixel| {
            let item = item(pixel * self.pitch, other.at(image, row * stride[0], column * stride[1]));
            column += 1;
            if column == self.columns {
                (image, row, column) =
                    if row + 1 == self.rows { (image + 1, 0, 0) } else { (image, row + 1, 0) };
            }
            item
        }))
    }

    /// Fills it with `planes` inside their `padding`, from the padded row `top` on. Beyond them are zeros.
    pub(super) fn load(&self, planes: Planes<'_>, top: usize, padding: [usize; 2], to: &mut [f32]) {
        let Planes { elements, size: [height, width], channels, images, step } = planes;
        let [rows, columns] = self.inside([height, width], top, padding);
        // The lanes after the last channel are computed with too, and must not be slow or look like an overflow.
        let has_spare_lanes = self.pitch > channels && !channels.is_multiple_of(MAX_LANES);
        // Rows that follow each other on both sides are turned as one.
        let joined = if columns.len() == width && width == self.columns { rows.len() } else { 1 };
        for (image, to) in to.chunks_exact_mut(self.at(1, 0, 0)).take(images).enumerate() {
            if has_spare_lanes {
                to.fill(0.0);
            }
            let mut done = 0;
            for row in rows.clone().filter(|_| !columns.is_empty()).step_by(joined.max(1)) {
                let (start, pixels) = (self.at(0, row, columns.start), joined * columns.len());
                to[done..start].fill(0.0);
                let from = &elements[image * step + (top + row - padding[0]) * width..];
                transpose_to_grid(
                    from,
                    height * width,
                    Grid::new(&mut to[start..], [pixels, channels], self.pitch),
                );
                done = start + pixels * self.pitch;
            }
            to[done..].fill(0.0);
        }
    }

    /// [`load`](Self::load) for one `image` under `window`, whose channels are already innermost and fill the pitch.
    pub(super) fn copy(&self, image: &[f32], window: &Window, top: usize, to: &mut [f32]) {
        let [rows, columns] = self.inside(window.image, top, window.padding);
        let (mut done, len) = (0, columns.len() * self.pitch);
        for row in rows {
            let start = self.at(0, row, columns.start);
            to[done..start].fill(0.0);
            to[start..][..len].copy_from_slice(
                &image[(top + row - window.padding[0]) * window.image[1] * self.pitch..][..len],
            );
            done = start + len;
        }
        to[done..].fill(0.0);
    }

    /// Its rows and its columns that are not padding, if its first row is the padded row `top`.
    fn inside(&self, size: [usize; 2], top: usize, padding: [usize; 2]) -> [Range<usize>; 2] {
        let along = |axis: usize, first: usize, most: usize| {
            let [start, end] =
                [0, size[axis]].map(|edge| (padding[axis] + edge).saturating_sub(first).min(most));
            start..end
        };
        [along(0, top, self.rows), along(1, 0, self.columns)]
    }

    /// Writes rows of `width` pixels from `corner` on to `to`, which has a row for each channel.
    pub(super) fn store(&self, from: &[f32], corner: [usize; 3], width: usize, mut to: Grid<'_, f32>) {
        let from = &from[self.at(corner[0], corner[1], corner[2])..];
        if width == self.columns {
            return transpose_to_grid(from, self.pitch, to);
        }
        for row in 0..to.columns() / width {
            let to = to.part(0..to.rows(), row * width..(row + 1) * width);
            transpose_to_grid(&from[self.at(0, row, 0)..], self.pitch, to);
        }
    }

    /// Adds a number to each of the first channels.
    pub(super) fn add_bias(&self, bias: &[f32], to: &mut [f32]) {
        autovectorize(
            #[inline(always)]
            || {
                for pixel in to.chunks_exact_mut(self.pitch) {
                    pixel.iter_mut().zip(bias).for_each(|(sum, bias)| *sum += bias);
                }
            },
        );
    }
}
