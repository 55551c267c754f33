//! Random tensors, and dropout.

use std::ops::{Bound, RangeBounds};

use super::{Call, Tensor};
use crate::error::Result;
use crate::raw::{Raw, args};
use crate::{Device, Element, Float, Integer};

/// # Random numbers
///
/// From one [`manual_seed`](crate::manual_seed), they are the same on every device.
impl<D: Device, E: Element> Tensor<D, E> {
    /// Uniform random numbers, at least 0 and below 1. See [`manual_seed`](crate::manual_seed).
    #[track_caller]
    pub fn rand(shape: impl AsRef<[usize]>) -> Result<Self>
    where
        E: Float,
    {
        Call::start("rand")
            .returns(D::place().and_then(|place| Raw::drawn(place, shape.as_ref(), E::DTYPE, Raw::rand)))
    }

    /// Normal random numbers, with mean 0 and variance 1.
    #[track_caller]
    pub fn randn(shape: impl AsRef<[usize]>) -> Result<Self>
    where
        E: Float,
    {
        Call::start("randn")
            .returns(D::place().and_then(|place| Raw::drawn(place, shape.as_ref(), E::DTYPE, Raw::randn)))
    }

    /// Uniform random integers from `range`, such as `0..10`.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the range is empty, or is all of `i64`.
    #[track_caller]
    pub fn randint(range: impl RangeBounds<E>, shape: impl AsRef<[usize]>) -> Result<Self>
    where
        E: Integer,
    {
        let (min, max) = E::DTYPE.integer_range().unwrap_or_default();
        let end = |bound: Bound<&E>, unbounded: i64, inwards: i128| match bound {
            Bound::Included(value) => i128::from(value.to_scalar().to_i64()),
            Bound::Excluded(value) => i128::from(value.to_scalar().to_i64()) + inwards,
            Bound::Unbounded => unbounded.into(),
        };
        let range = end(range.start_bound(), min, 1)..=end(range.end_bound(), max, -1);
        Call::start("randint")
            .returns(D::place().and_then(|place| Raw::randint(place, range, shape.as_ref(), E::DTYPE)))
    }

    /// Zeroes each element with probability `p`, and divides the others by `1 - p` to keep the mean.
    ///
    /// It always does so; [`nn::Dropout`](crate::nn::Dropout) only in training. No mask is kept for the gradient.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless `p` is from 0 to 1.
    #[track_caller]
    pub fn dropout(&self, p: impl Into<f64>) -> Result<Self>
    where
        E: Float,
    {
        let x = &*self.raw();
        Call::start("dropout").computes(&args![x], x.dropout(p.into()))
    }
}
