//! Means over as many windows as the result is to have pixels.

use situ_kernels::{DType, Reducer};

use super::{Binary, Comparison, binary, select};
use crate::device::Place;
use crate::error::{Result, ensure};
use crate::raw::{Raw, checked_len, spliced};
use crate::scope::without_narrowing;

const NAME: &str = "adaptive_avg_pool2d";

impl Raw {
    pub(crate) fn adaptive_avg_pool2d(&self, size: [usize; 2]) -> Result<Self> {
        let shape = self.shape();
        ensure!(
            matches!(shape, [_, height, width] | [_, _, height, width] if *height > 0 && *width > 0),
            Shape,
            "{NAME} needs images with pixels, as [batch, channels, height, width], but got {shape:?}"
        );
        let rows = self.rank() - 2;
        let result_shape = spliced(shape, rows..rows + 2, &size);
        if checked_len(&result_shape)? == 0 {
            return self.flatten(0, -1)?.part(0, 0, 0).reshape(&result_shape);
        }
        let pixels = shape[rows] * shape[rows + 1];
        if size == [1, 1] {
            let sums = without_narrowing(|| self.as_wide().flatten(-2, -1)?.reduce(NAME, Reducer::Sum, -1))?;
            return sums.binary(Binary::Div, pixels as f64)?.cast(self.dtype())?.reshape(&result_shape);
        }
        if self.backend().blends() {
            let means = self.blended_means(rows, size[0])?.blended_means(rows + 1, size[1])?;
            return means.cast(self.dtype());
        }
        // With the images innermost, every loop is long, however small they are.
        let count = self.len() / pixels;
        let by_pixels = self.as_wide().reshape(&[count, pixels])?.transposed().contiguous()?;
        let rows = by_pixels.reshape(&[shape[rows], shape[rows + 1], count])?.means_of_rows(size[0])?;
        let columns = rows.swap_axes(0, 1).means_of_rows(size[1])?;
        columns.swap_axes(0, 2).contiguous()?.cast(self.dtype())?.reshape(&result_shape)
    }

    fn blended_means(&self, axis: usize, count: usize) -> Result<Self> {
        let Windows { ids, is_inside, sizes } = Windows::new(self.place(), self.shape()[axis], count)?;
        let ids = select(&is_inside, DType::I64, (&ids).into(), (-1).into())?;
        let weights = binary(Binary::Div, self.place(), self.wide_type(), 1.0.into(), (&sizes).into())?;
        self.blended(axis, &ids.transposed(), &weights.broadcast_to(ids.shape())?.transposed())
    }

    /// Along the first of three axes.
    fn means_of_rows(&self, count: usize) -> Result<Self> {
        let len = self.shape()[0];
        let in_windows = |x: &Self, taps| x.reshape(&spliced(x.shape(), 0..1, &[count, taps]));
        if len == count {
            return Ok(self.clone());
        }
        if len.is_multiple_of(count) {
            return in_windows(self, len / count)?.reduce(NAME, Reducer::Mean, 1);
        }
        let Windows { ids, is_inside, sizes } = Windows::new(self.place(), len, count)?;
        let (taps, last) = (ids.shape()[1], len as i64 - 1);
        let picked = self.gathered(0, &ids.binary(Binary::Minimum, last)?.flatten(0, 1)?, false)?;
        // A product with 0 would let an infinity into its neighbour's window.
        let is_inside = is_inside.reshape(&[count, taps, 1, 1])?;
        let terms = select(&is_inside, self.dtype(), (&in_windows(&picked, taps)?).into(), 0.0.into())?;
        terms.reduce(NAME, Reducer::Sum, 1)?.binary(Binary::Div, &sizes.cast(self.dtype())?.unsqueeze(-1)?)
    }
}

/// Of `len` elements, window `i` of `count` has those from ⌊i · len / count⌋ to before ⌈(i + 1) · len / count⌉.
struct Windows {
    /// `[count, taps]`: the elements from the first of each on, and whether they belong to it.
    ids: Raw,
    is_inside: Raw,
    /// `[count, 1]`.
    sizes: Raw,
}

impl Windows {
    /// They are worked out on the device, so that nothing is transferred.
    fn new(place: Place, len: usize, count: usize) -> Result<Self> {
        checked_len(&[count + 1, len + 1])?;
        let (taps, [len, divisor]) = (len.div_ceil(count) + 1, [len, count].map(|size| size as i64));
        let scaled = Raw::arange(place, count, DType::I64)?.unsqueeze(1)?.binary(Binary::Mul, len)?;
        let starts = scaled.binary(Binary::Div, divisor)?;
        let ends = scaled.binary(Binary::Add, len + divisor - 1)?.binary(Binary::Div, divisor)?;
        let ids = starts.binary(Binary::Add, &Raw::arange(place, taps, DType::I64)?)?;
        Ok(Self {
            is_inside: ids.compared(Comparison::Less, &ends)?,
            sizes: ends.binary(Binary::Sub, &starts)?,
            ids,
        })
    }
}
