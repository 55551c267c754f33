//! Images at another size, one axis at a time.

use situ_kernels::builtin::{float, positions};
use situ_kernels::{DType, Dims, Layout, Precision};

use super::Binary;
use crate::autograd::Derivation;
use crate::dispatch::{compute, map_elements};
use crate::error::{Result, ensure};
use crate::raw::{Arg, Raw, args, checked_len, spliced};

/// How [`resize`](crate::Tensor::resize) finds a pixel between those that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resize {
    /// The one that its top left corner lies in.
    Nearest,
    /// A linear blend of the 2 × 2 around its centre.
    Bilinear,
    /// A cubic blend of the 4 × 4 around its centre, which may overshoot.
    Bicubic,
}

impl Raw {
    pub(crate) fn resize(&self, size: [usize; 2], mode: Resize) -> Result<Self> {
        self.ensure_rank_at_least("resize", 2)?;
        let (shape, rows) = (self.shape(), self.rank() - 2);
        ensure!(
            !shape[rows..].contains(&0) && !size.contains(&0),
            Shape,
            "resize: cannot resize {shape:?} to {size:?}: an image needs at least one pixel"
        );
        let resized = spliced(shape, rows..rows + 2, &size);
        if checked_len(&resized)? == 0 || *resized == *shape {
            return self.reshape(&resized);
        }
        // Picking whole rows is quicker than picking within them, so the latter is done where there are fewer.
        let order = if size[0] < shape[rows] { [0, 1] } else { [1, 0] };
        let changes = order.into_iter().map(|side| (rows + side, size[side]));
        let mut changes = changes.filter(|&(axis, len)| shape[axis] != len);
        if mode == Resize::Nearest {
            return changes.try_fold(self.clone(), |image, (axis, len)| image.nearest(axis, len));
        }
        let working = match self.dtype() {
            DType::F64 | DType::I64 | DType::I32 | DType::U32 => DType::F64,
            _ => DType::F32,
        };
        let blended = changes
            .try_fold(self.cast(working)?, |image, (axis, len)| image.interpolated(axis, len, mode))?;
        if self.dtype().is_float() { blended } else { blended.unary(float::round::kernel())? }
            .cast(self.dtype())
    }

    fn nearest(&self, axis: usize, len: usize) -> Result<Self> {
        let (size, offsets) = (self.shape()[axis], Layout::contiguous(&[len]));
        // In `f32`, which decides as PyTorch does where a corner lies just on an edge.
        let args = args![Arg::Offsets(&offsets), f64::from(size as f32 / len as f32), size as i64 - 1];
        let ids =
            compute(positions::nearest_pixel::kernel(), self.place(), Precision::Single, &args, DType::I64)?;
        self.gathered(axis, &ids, false)
    }

    fn interpolated(&self, axis: usize, len: usize, mode: Resize) -> Result<Self> {
        let (kernel, count) = match mode {
            Resize::Bicubic => (positions::cubic_tap::kernel(), 4),
            _ => (positions::linear_tap::kernel(), 2),
        };
        let (size, pixels, taps) =
            (self.shape()[axis], Layout::contiguous(&[len]), Layout::contiguous(&[count, 1]));
        let args =
            args![Arg::Offsets(&pixels), Arg::Offsets(&taps), size as f64 / len as f64, size as i64 - 1];
        let taps =
            map_elements(kernel, self.place(), self.dtype().precision(), &args, &[DType::I64, self.dtype()])?;
        let (ids, weights) = (&taps[0], &taps[1]);
        if self.backend().blends() {
            return self.blended(axis, ids, weights);
        }

        let (image, mut sum) = (self.detach(), None::<Self>);
        for first in (0..count).step_by(2) {
            let [(i, u), (j, v)] = [
                tap(ids, weights, first, axis, self.rank())?,
                tap(ids, weights, first + 1, axis, self.rank())?,
            ];
            let (a, b) = (image.gathered(axis, &i, false)?, image.gathered(axis, &j, false)?);
            let pair = image.computed(float::weighted_sum::kernel(), args![&a, &u, &b, &v])?;
            sum = Some(sum.iter().try_fold(pair, Self::plus)?);
        }
        // A rule of its own, since that of the steps above would keep each tap's copy of the image.
        let shape = Dims::from_slice(self.shape());
        let rule = move |upstream: &Self, [ids, weights]: [&Self; 2]| {
            (0..count).try_fold(Self::zeros(upstream.place(), &shape, upstream.dtype())?, |sum, number| {
                let (ids, weights) = tap(ids, weights, number, axis, shape.len())?;
                sum.scatter_into(axis, &ids, &upstream.binary(Binary::Mul, &weights)?, false)
            })
        };
        Ok(Derivation::new().needing(self, [ids, weights], rule).of(sum.expect("a filter has taps")))
    }
}

/// Row `number` of the ids and the weights of all taps. The weights broadcast along `axis` of an image of `rank`.
fn tap(ids: &Raw, weights: &Raw, number: usize, axis: usize, rank: usize) -> Result<(Raw, Raw)> {
    let shape = [ids.shape()[1], 1];
    Ok((
        ids.part(0, number, 1).reshape(&shape[..1])?,
        weights.part(0, number, 1).reshape(&shape[..rank - axis])?,
    ))
}
