//! Reductions over several axes, and those that are built from others.

use situ_kernels::Reducer;

use super::{Call, Tensor};
use crate::error::Result;
use crate::ops::Statistic;
use crate::raw::args;
use crate::{Device, Element, Float, Numeric};

macro_rules! over_axes {
    ($($name:ident, $over:ident, $keep:ident: $statistic:expr, $bound:ident;)*) => {$(
        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") over `axes`, which are dropped.")]
        #[track_caller]
        pub fn $over(&self, axes: impl AsRef<[isize]>) -> Result<Self>
        where
            E: $bound,
        {
            self.reduce_over(stringify!($over), $statistic, axes.as_ref(), false)
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") over `axes`, which stay with size 1.")]
        #[track_caller]
        pub fn $keep(&self, axes: impl AsRef<[isize]>) -> Result<Self>
        where
            E: $bound,
        {
            self.reduce_over(stringify!($keep), $statistic, axes.as_ref(), true)
        }
    )*};
}

macro_rules! along_an_axis {
    ($($(#[$doc:meta])+ $name:ident;)*) => {$(
        $(#[$doc])+
        #[track_caller]
        pub fn $name(&self, axis: isize) -> Result<Self>
        where
            E: Float,
        {
            let x = &*self.raw();
            Call::start(stringify!($name)).computes(&args![x], x.$name(axis))
        }
    )*};
}

/// # Statistics
///
/// `axes` may come in any order, but each only once. As in PyTorch, an empty list stands for all of them.
///
/// ```
/// use situ::prelude::*;
///
/// let images = Tensor::<Cpu>::rand([8, 3, 5, 5])?;
/// let centred = (&images - images.mean_keep([0, 2, 3]))?;
/// assert_eq!(centred.var_over([0, 2, 3])?.shape(), [3]);
/// # Ok::<(), situ::Error>(())
/// ```
impl<D: Device, E: Element> Tensor<D, E> {
    over_axes! {
        sum, sum_over, sum_keep: Statistic::Of(Reducer::Sum), Numeric;
        mean, mean_over, mean_keep: Statistic::Of(Reducer::Mean), Float;
        max, max_over, max_keep: Statistic::Of(Reducer::Max), Element;
        min, min_over, min_keep: Statistic::Of(Reducer::Min), Element;
        var, var_over, var_keep: Statistic::Variance, Float;
    }

    along_an_axis! {
        /// The square root of the unbiased [`var`](Self::var). Where it is 0, so is its gradient.
        std;
        /// The Euclidean length along an axis, which is dropped. Where it is 0, so is its gradient.
        norm;
        /// `ln(sum(exp(self)))` along an axis, which is dropped. It does not overflow, and is -∞ for no elements.
        logsumexp;
    }

    #[track_caller]
    fn reduce_over(
        &self,
        name: &'static str,
        statistic: Statistic,
        axes: &[isize],
        keeps_axes: bool,
    ) -> Result<Self> {
        let x = &*self.raw();
        Call::start(name).computes(&args![x], x.reduce_over(name, statistic, axes, keeps_axes))
    }
}
