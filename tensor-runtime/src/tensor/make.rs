//! Constructors.

use std::ops::{Bound, RangeBounds};

use super::Tensor;
use crate::error::{AtCaller, Result};
use crate::raw::{Arg, Raw};
use crate::{Device, Element, Float, Integer, Numeric};

/// # Making tensors
///
/// Each of these opens the device first, and so may give [`DeviceUnavailable`](crate::ErrorKind::DeviceUnavailable).
///
/// ```
/// use situ::prelude::*;
///
/// let weights = Tensor::<Auto>::randn([2, 3])?; // `f32` unless you name another type
/// let labels = Tensor::<Cpu, u8>::from_slice(&[7, 2], [2])?;
/// assert_eq!((weights.len(), labels.to_vec()?), (6, vec![7, 2]));
/// # Ok::<(), situ::Error>(())
/// ```
impl<D: Device, E: Element> Tensor<D, E> {
    /// A tensor of `values`, in row-major order. On any device but [`Cpu`](crate::Cpu) this is a transfer.
    #[track_caller]
    pub fn from_vec(values: Vec<E>, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::from_slice(&values, shape)
    }

    /// [`from_vec`](Self::from_vec), for borrowed values.
    #[track_caller]
    pub fn from_slice(values: &[E], shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::wrap(Raw::from_bytes(
            D::place().at_caller()?,
            bytemuck::cast_slice(values),
            shape.as_ref(),
            E::DTYPE,
        ))
    }

    /// One value, with the shape `[]`.
    #[track_caller]
    pub fn scalar(value: E) -> Result<Self> {
        Self::full([], value)
    }

    /// All zeros, or all `false`.
    #[track_caller]
    pub fn zeros(shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::full(shape, E::default())
    }

    /// All ones, or all `true`.
    #[track_caller]
    pub fn ones(shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::wrap(D::place().and_then(|place| Raw::full(place, shape.as_ref(), E::DTYPE, 1)))
    }

    /// `value` everywhere.
    #[track_caller]
    pub fn full(shape: impl AsRef<[usize]>, value: E) -> Result<Self> {
        Self::wrap(
            D::place()
                .and_then(|place| Raw::full(place, shape.as_ref(), E::DTYPE, Arg::Number(value.to_scalar()))),
        )
    }

    /// 0, 1, and so on up to `len - 1`.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if an integer type cannot count that far.
    #[track_caller]
    pub fn arange(len: usize) -> Result<Self>
    where
        E: Numeric,
    {
        Self::wrap(D::place().and_then(|place| Raw::arange(place, len, E::DTYPE)))
    }

    /// The identity matrix of `[size, size]`.
    #[track_caller]
    pub fn eye(size: usize) -> Result<Self> {
        Self::wrap(D::place().and_then(|place| Raw::eye(place, size, E::DTYPE)))
    }

    /// Uniform random numbers, at least 0 and below 1. See [`manual_seed`](crate::manual_seed).
    #[track_caller]
    pub fn rand(shape: impl AsRef<[usize]>) -> Result<Self>
    where
        E: Float,
    {
        Self::wrap(D::place().and_then(|place| Raw::drawn(place, shape.as_ref(), E::DTYPE, Raw::rand)))
    }

    /// Normal random numbers, with mean 0 and variance 1.
    #[track_caller]
    pub fn randn(shape: impl AsRef<[usize]>) -> Result<Self>
    where
        E: Float,
    {
        Self::wrap(D::place().and_then(|place| Raw::drawn(place, shape.as_ref(), E::DTYPE, Raw::randn)))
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
        Self::wrap(D::place().and_then(|place| Raw::randint(place, range, shape.as_ref(), E::DTYPE)))
    }
}
