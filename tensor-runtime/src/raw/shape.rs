//! The checks on sizes and axes that operations share.

use situ_kernels::Dims;

use super::Raw;
use crate::error::{Error, Result, ensure, error};

/// In the shape given to [`reshape`](crate::Tensor::reshape), the one size that follows from the others. It is PyTorch's -1.
// No size is this large, and unlike `usize::MAX` no subtraction that has wrapped is likely to give it.
pub const INFER: usize = usize::MAX / 4 * 3;

/// The number of elements. Axes of size 0 do not excuse the others, whose products become strides.
#[inline(always)]
pub(crate) fn checked_len(shape: &[usize]) -> Result<usize> {
    let reach = shape.iter().try_fold(1_usize, |product, &size| product.checked_mul(size.max(1)));
    match reach.filter(|&reach| reach <= isize::MAX as usize) {
        Some(reach) => Ok(if shape.contains(&0) { 0 } else { reach }),
        None => Err(too_large(shape)),
    }
}

#[cold]
fn too_large(shape: &[usize]) -> Error {
    if shape.contains(&INFER) {
        error!(Shape, "only `reshape` works out a size that is `INFER`")
    } else {
        error!(Shape, "the shape {shape:?} is too large: its number of elements overflows")
    }
}

/// `axis` as an index below `rank`, counted from the end if it is negative. `shape` is for the message.
pub(crate) fn resolve_axis(operation: &str, axis: isize, rank: usize, shape: &[usize]) -> Result<usize> {
    let resolved = if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis.unsigned_abs()) };
    resolved.filter(|&resolved| resolved < rank).ok_or_else(|| match rank {
        0 => error!(Shape, "{operation}: axis {axis} is out of range for shape {shape:?}, which has no axes"),
        _ => error!(
            Shape,
            "{operation}: axis {axis} is out of range for shape {shape:?} (valid: -{rank}..={})",
            rank - 1
        ),
    })
}

/// The shape that all of `shapes` broadcast to.
#[inline]
pub(crate) fn broadcast<'a>(
    operation: &str,
    shapes: impl Iterator<Item = &'a [usize]> + Clone,
) -> Result<Dims> {
    let mut result = Dims::from_slice(shapes.clone().max_by_key(|shape| shape.len()).unwrap_or_default());
    for shape in shapes.clone() {
        for (out, &size) in result.iter_mut().rev().zip(shape.iter().rev()) {
            if *out == 1 {
                *out = size;
            } else if size != 1 && size != *out {
                let listed: Vec<_> =
                    shapes.filter(|shape| !shape.is_empty()).map(|shape| format!("{shape:?}")).collect();
                let listed = listed.join(" and ");
                return Err(error!(
                    Shape,
                    "{operation}: the shapes {listed} do not broadcast: the sizes {out} and {size} meet"
                ));
            }
        }
    }
    Ok(result)
}

/// Whether `shape` broadcasts to `target` without making it larger.
pub(crate) fn broadcasts_to(shape: &[usize], target: &[usize]) -> bool {
    shape.len() <= target.len()
        && shape.iter().rev().zip(target.iter().rev()).all(|(&size, &to)| size == to || size == 1)
}

/// `shape` with the axes in `axes` replaced by `sizes`.
pub(crate) fn spliced(shape: &[usize], axes: std::ops::Range<usize>, sizes: &[usize]) -> Dims {
    shape[..axes.start].iter().chain(sizes).chain(&shape[axes.end..]).copied().collect()
}

/// `shape` with `size` along `axis`.
pub(crate) fn resized(shape: &[usize], axis: usize, size: usize) -> Dims {
    spliced(shape, axis..axis + 1, &[size])
}

impl Raw {
    pub(crate) fn axis(&self, operation: &str, axis: isize) -> Result<usize> {
        resolve_axis(operation, axis, self.rank(), self.shape())
    }

    /// Calls `work` with the resolved `axis`. As in PyTorch, a scalar counts as one element along one axis.
    pub(crate) fn along(
        &self,
        operation: &str,
        axis: isize,
        work: impl FnOnce(&Self, usize) -> Result<Self>,
    ) -> Result<Self> {
        let axis = resolve_axis(operation, axis, self.rank().max(1), self.shape())?;
        if self.rank() == 0 { work(&self.reshape(&[1])?, axis)?.reshape(&[]) } else { work(self, axis) }
    }

    pub(crate) fn ensure_rank_at_least(&self, operation: &str, least: usize) -> Result<()> {
        ensure!(
            self.rank() >= least,
            Shape,
            "{operation} needs at least {least} axes, but the shape is {:?}",
            self.shape()
        );
        Ok(())
    }
}
