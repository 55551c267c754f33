//! Ordering elements by size.

use super::{Call, Tensor};
use crate::error::{AtCaller, Result};
use crate::raw::Raw;
use crate::{Device, Element, Numeric};

/// # Sorting
///
/// Each method gives the values, which are differentiable, and their ids along the axis. NaN counts as the largest value,
/// and equal ones keep their order. Nothing is read back.
///
/// ```
/// use situ::prelude::*;
///
/// let (values, ids) = Tensor::<Auto>::from_slice(&[2.0, 1.0, 2.0, 0.5], [4])?.sort_descending(-1)?;
/// assert_eq!((values.to_vec()?, ids.to_vec()?), (vec![2.0, 2.0, 1.0, 0.5], vec![0, 2, 1, 3]));
/// # Ok::<(), situ::Error>(())
/// ```
impl<D: Device, E: Element> Tensor<D, E> {
    /// Smallest first.
    #[track_caller]
    pub fn sort(&self, axis: isize) -> Result<(Self, Tensor<D, i64>)> {
        self.ordered("sort", |x| x.sort("sort", axis, false))
    }

    /// Largest first.
    #[track_caller]
    pub fn sort_descending(&self, axis: isize) -> Result<(Self, Tensor<D, i64>)> {
        self.ordered("sort_descending", |x| x.sort("sort_descending", axis, true))
    }

    /// The first `k` of [`sort_descending`](Self::sort_descending), which it selects without sorting the rest.
    #[track_caller]
    pub fn topk(&self, k: usize, axis: isize) -> Result<(Self, Tensor<D, i64>)>
    where
        E: Numeric,
    {
        self.ordered("topk", |x| x.topk(k, axis))
    }

    #[track_caller]
    fn ordered(
        &self,
        name: &'static str,
        order: impl FnOnce(&Raw) -> Result<(Raw, Raw)>,
    ) -> Result<(Self, Tensor<D, i64>)> {
        let _call = Call::start(name);
        order(&self.raw()).at_caller().map(|(values, ids)| (Self::new(values), Tensor::new(ids)))
    }
}
