//! Reductions.

use situ_kernels::Reducer;

use super::{Call, Tensor};
use crate::error::Result;
use crate::raw::args;
use crate::{Device, Element, Float, Numeric};

macro_rules! reductions {
    ($($(#[$doc:meta])+ $name:ident $(and $all:ident)?: $reducer:ident -> $element:ty where $bound:ident;)*) => {$(
        $(#[$doc])+
        #[track_caller]
        pub fn $name(&self, axis: isize) -> Result<Tensor<D, $element>>
        where
            E: $bound,
        {
            let x = &*self.raw();
            Call::start(stringify!($name)).computes(&args![x], x.reduce(stringify!($name), Reducer::$reducer, axis))
        }

        $(
            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") of all elements, as a scalar.")]
            #[track_caller]
            pub fn $all(&self) -> Result<Self>
            where
                E: $bound,
            {
                let x = &*self.raw();
                Call::start(stringify!($all)).computes(&args![x], x.reduce_all(stringify!($all), Reducer::$reducer))
            }
        )?
    )*};
}

/// # Reductions
///
/// Each drops the axis that it reduces; `unsqueeze` puts it back. Float sums are kept in `f64`, and their order
/// is fixed. The largest or smallest of no elements is a [`Shape`](crate::ErrorKind::Shape) error.
///
/// ```
/// use situ::prelude::*;
///
/// let x = Tensor::<Cpu>::from_slice(&[1.0, 3.0, 8.0, 2.0], [2, 2])?;
/// assert_eq!(x.argmax(-1)?.to_vec()?, [1, 0]);
/// assert_eq!((&x - x.mean(-1)?.unsqueeze(-1))?.to_vec()?, [-1.0, 1.0, 3.0, -3.0]);
/// # Ok::<(), situ::Error>(())
/// ```
impl<D: Device, E: Element> Tensor<D, E> {
    reductions! {
        /// The sum. It has the same type, so integers wrap.
        sum and sum_all: Sum -> E where Numeric;
        /// The mean.
        mean and mean_all: Mean -> E where Float;
        /// The largest value, or NaN if there is one. Equal values share the gradient.
        max and max_all: Max -> E where Element;
        /// The smallest value, or NaN if there is one. Equal values share the gradient.
        min and min_all: Min -> E where Element;
        /// The index of the first largest value, or of the first NaN.
        argmax: ArgMax -> i64 where Element;
        /// The index of the first smallest value, or of the first NaN.
        argmin: ArgMin -> i64 where Element;
    }

    /// The unbiased variance, which divides by one less than the size.
    #[track_caller]
    pub fn var(&self, axis: isize) -> Result<Self>
    where
        E: Float,
    {
        let x = &*self.raw();
        Call::start("var").computes(&args![x], x.var(axis))
    }

    /// The running sums along an axis, which stays.
    #[track_caller]
    pub fn cumsum(&self, axis: isize) -> Result<Self>
    where
        E: Numeric,
    {
        let x = &*self.raw();
        Call::start("cumsum").computes(&args![x], x.cumsum(axis))
    }

    /// Whether any element is `true`, or is not zero.
    #[track_caller]
    pub fn any(&self, axis: isize) -> Result<Tensor<D, bool>> {
        Call::start("any").returns(self.raw().reduce_flags("any", Reducer::Max, axis))
    }

    /// Whether every element is `true`, or is not zero.
    #[track_caller]
    pub fn all(&self, axis: isize) -> Result<Tensor<D, bool>> {
        Call::start("all").returns(self.raw().reduce_flags("all", Reducer::Min, axis))
    }
}
