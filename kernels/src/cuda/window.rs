//! Sliding windows, for convolution and pooling.

use super::fixed::{Source, bits, source, words};
use super::{Address, Dense, Launch, View, needs_wide_index};
use crate::{DType, Window};

const UNFOLD: Source = source!("unfold": "window");
const FOLD: Source = source!("fold": "window");
const MAX_POOL: Source = source!("max_pool": "window");
const MAX_POOL_GRADIENT: Source = source!("max_pool_backward": "window");

/// Windows on contiguous `[images, height, width, channels]`.
#[derive(Clone, Copy, Debug)]
pub struct Windows {
    /// Their sizes.
    pub window: Window,
    /// With `None`, each channel is an image, and columns are `[images, taps, windows]`. Otherwise they are
    /// `[images, windows, taps, channels]`.
    pub channels: Option<usize>,
}

impl Windows {
    /// From the images to their columns, with zeros for the padding.
    pub fn unfold(self, images: View<'_>, to: Dense) -> Launch {
        let total = images.layout.len() / self.window.pixels() * self.window.taps() * self.window.positions();
        let [from, to] = [images.first(), to.memory].map(|memory| Dense { memory, dtype: bits(to.dtype) });
        self.launch(UNFOLD, "UNFOLD", [(from, images.layout.len()), (to, total)], 0)
    }

    /// The transpose of [`unfold`](Self::unfold): each pixel gets the sum of the taps that cover it.
    pub fn fold(self, columns: View<'_>, to: Dense) -> Launch {
        let total =
            columns.layout.len() / (self.window.taps() * self.window.positions()) * self.window.pixels();
        self.launch(FOLD, "FOLD", [run(columns), (to, total)], 0)
    }

    /// The type in which [`max_pool`](Self::max_pool) names pixels.
    pub fn pixel_type(self) -> DType {
        if needs_wide_index(self.window.pixels()) { DType::I64 } else { DType::U32 }
    }

    /// The largest value in each window, and the first pixel that has it.
    pub fn max_pool(self, images: View<'_>, values: Dense, pixels: Address) -> Launch {
        let total = images.layout.len() / self.window.pixels() * self.window.positions();
        self.launch(MAX_POOL, "MAX_POOL", [run(images), (values, total)], pixels)
    }

    /// From the gradient of the values of [`max_pool`](Self::max_pool) to that of its images.
    pub fn max_pool_gradient(self, upstream: View<'_>, pixels: Address, to: Dense) -> Launch {
        let total = upstream.layout.len() / self.window.positions() * self.window.pixels();
        self.launch(MAX_POOL_GRADIENT, "GRADIENT", [run(upstream), (to, total)], pixels)
    }

    /// Each operand comes with its length.
    fn launch(
        self,
        source: Source,
        job: &'static str,
        operands: [(Dense, usize); 2],
        pixels: Address,
    ) -> Launch {
        const PACK: usize = 4;
        let ([(from, len), (to, total)], channels) = (operands, self.channels.unwrap_or(1));
        let is_aligned =
            |x: Dense| x.dtype.size() < 8 && x.memory.is_multiple_of((PACK * x.dtype.size()) as u64);
        let pack = if channels.is_multiple_of(PACK) && is_aligned(from) && is_aligned(to) { PACK } else { 1 };
        let (mut arguments, mut reach) =
            (words![from.memory, to.memory, pixels, total, channels], len.max(total));
        for side in 0..2 {
            let Window { image, kernel, stride, padding, dilation, output } = self.window;
            let sizes = [image, kernel, stride, padding, dilation, output].map(|pair| pair[side]);
            reach = sizes.into_iter().fold(reach.max(image[side] + 2 * padding[side]), usize::max);
            arguments.extend(sizes.map(|size| size as u64));
        }
        let kernel = (source.reaching(reach))
            .typedef("In", from.dtype)
            .typedef("Out", to.dtype)
            .typedef("Pixel", self.pixel_type())
            .define(job, true)
            .define("CHANNELS_ARE_LAST", self.channels.is_some())
            .define("PACK", pack);
        kernel.launch(total / pack, arguments)
    }
}

/// The elements of a view that has no gaps, and their number.
fn run(view: View<'_>) -> (Dense, usize) {
    (Dense { memory: view.first(), dtype: view.dtype }, view.layout.len())
}
