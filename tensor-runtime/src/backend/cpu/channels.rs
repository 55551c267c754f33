//! The calls that take images as they lie, whether their channels are planes or innermost.

use situ_kernels::{Axis, DType, Dims, Layout, Pooler, Window, cpu};

use super::{CpuBackend, read, write};
use crate::Result;
use crate::backend::prepared::Prepared;
use crate::backend::{IMAGES_BY_PIXEL, Owned, View, has_channels_innermost};
use crate::memory::outside_pool;

/// The order in memory in which some images are worked on.
struct Arrangement {
    order: Dims,
    /// Those that are innermost: all, or 1.
    channels: usize,
}

impl Arrangement {
    /// That of `images`, unless they have fewer than `least` channels innermost.
    fn of(images: &Layout, least: usize) -> Self {
        if has_channels_innermost(images) && images.shape()[1] >= least {
            return Self { order: IMAGES_BY_PIXEL.into(), channels: images.shape()[1] };
        }
        Self { order: (0..images.rank()).collect(), channels: 1 }
    }

    fn prepare<'a>(&self, images: View<'a>, dtype: DType) -> Result<Prepared<'a>> {
        Prepared::new(&CpuBackend, images).in_order(dtype, &self.order)
    }

    /// For as many images as are in `like`, of another `size`.
    fn room(&self, like: View<'_>, size: [usize; 2], dtype: DType) -> Result<Owned> {
        let shape: Dims =
            like.layout.shape()[..like.layout.rank() - 2].iter().chain(&size).copied().collect();
        Owned::unset_as(&CpuBackend, Layout::in_order(&shape, self.order.iter().copied(), 1), dtype)
    }
}

pub(super) fn channel_sums(x: View<'_>, centres: View<'_>, upstream: Option<View<'_>>) -> Result<Owned> {
    let arrangement = Arrangement::of(x.layout, 1);
    let mut sums = Owned::unset(&CpuBackend, &[centres.layout.len(), 1, 2], DType::F64)?;
    let is_dense = x.layout.is_contiguous() || arrangement.channels > 1;
    if !is_dense || x.dtype != DType::F32 {
        cpu::channel_sums(read(x), read(centres), upstream.map(read), write(sums.dense()));
        return Ok(sums);
    }
    let axis = match arrangement.channels {
        1 => Axis::of(x.layout.shape(), 1),
        len => Axis { outer: x.layout.len() / len, len, inner: 1 },
    };
    let upstream = upstream.map(|upstream| arrangement.prepare(upstream, DType::F32)).transpose()?;
    let upstream = upstream.as_ref().map(|upstream| read(upstream.view()));
    outside_pool(|| cpu::dense_channel_sums(read(x), axis, read(centres), upstream, write(sums.dense())))?;
    Ok(sums)
}

/// The results and, if it `finds_pixels`, where they are from.
pub(super) fn pool(
    pooler: Pooler,
    from: View<'_>,
    window: &Window,
    finds_pixels: bool,
) -> Result<Option<(Owned, Option<Owned>)>> {
    if from.dtype != DType::F32 || !cpu::pools(window) {
        return Ok(None);
    }
    let arrangement = Arrangement::of(from.layout, cpu::POOLED_ABREAST);
    let size = if pooler == Pooler::MeanGradient { window.image } else { window.output };
    let mut values = arrangement.room(from, size, DType::F32)?;
    let mut pixels = finds_pixels.then(|| arrangement.room(from, size, DType::U32)).transpose()?;
    let from = arrangement.prepare(from, DType::F32)?;
    outside_pool(|| {
        let pixels = pixels.as_mut().map(|pixels| write(pixels.dense()));
        cpu::pool(pooler, read(from.view()), arrangement.channels, window, write(values.dense()), pixels)
    })?;
    Ok(Some((values, pixels)))
}

/// The gradient of the maxima that [`pool`] has found at `pixels`.
pub(super) fn unpool(upstream: View<'_>, pixels: View<'_>, window: &Window) -> Result<Owned> {
    let arrangement = Arrangement::of(pixels.layout, 1);
    let mut images = arrangement.room(pixels, window.image, DType::F32)?;
    let upstream = arrangement.prepare(upstream, DType::F32)?;
    cpu::unpool(read(upstream.view()), read(pixels), arrangement.channels, window, write(images.dense()));
    Ok(images)
}
