//! Bicubic resizing that gives the bytes that Pillow gives.
//!
//! `Tensor::resize` does not smooth what it shrinks. The `image` crate does, but rounds otherwise, and a network's logits
//! show even that.

use std::ops::Range;

use image::{Rgb, RgbImage};

/// The weights are whole multiples of 2 to the minus this.
const FRACTION_BITS: u32 = 22;

/// The square of `side` in the middle of what `image` is at `[width, height]`. The rest is never computed.
pub fn resize_and_crop(image: &RgbImage, [width, height]: [u64; 2], side: u32) -> RgbImage {
    let middle = |len: u64| {
        let start = len.saturating_sub(side.into()) / 2;
        start..start + u64::from(side)
    };
    resize_rows_and_transpose(&resize_rows_and_transpose(image, width, middle(width)), height, middle(height))
}

/// Brings each row to `len` pixels, of which the `kept` ones become a column.
fn resize_rows_and_transpose(image: &RgbImage, len: u64, kept: Range<u64>) -> RgbImage {
    let scale = f64::from(image.width()) / len as f64;
    let blends: Vec<_> = kept.map(|x| blend((x as f64 + 0.5) * scale, scale, image.width())).collect();
    RgbImage::from_fn(image.height(), blends.len() as u32, |row, x| {
        let mut sums = [1 << (FRACTION_BITS - 1); 3];
        for &(source, weight) in &blends[x as usize] {
            for (sum, value) in sums.iter_mut().zip(image[(source, row)].0) {
                *sum += weight * i32::from(value);
            }
        }
        Rgb(sums.map(|sum| (sum >> FRACTION_BITS).clamp(0, 255) as u8))
    })
}

/// The pixels around `centre` in a row of `len`, each with its weight.
fn blend(centre: f64, scale: f64, len: u32) -> Vec<(u32, i32)> {
    // In shrinking, the filter widens so that it misses no pixel.
    let stretch = scale.max(1.0);
    let bound = |offset: f64| ((centre + offset * stretch + 0.5) as u32).min(len);
    let sources = bound(-2.0)..bound(2.0);
    let weight = |source| cubic((f64::from(source) + 0.5 - centre).abs() / stretch);
    let unit = f64::from(1 << FRACTION_BITS) / sources.clone().map(weight).sum::<f64>();
    sources.map(|source| (source, (weight(source) * unit).round() as i32)).collect()
}

/// The Catmull-Rom spline.
fn cubic(distance: f64) -> f64 {
    match distance {
        ..1.0 => (1.5 * distance - 2.5) * distance * distance + 1.0,
        ..2.0 => ((2.5 - 0.5 * distance) * distance - 4.0) * distance + 2.0,
        _ => 0.0,
    }
}
