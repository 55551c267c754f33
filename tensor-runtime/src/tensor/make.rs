//! Constructors.

use super::{Call, Tensor};
use crate::error::{AtCaller, Result};
use crate::raw::{Arg, Raw};
use crate::{Device, Element, Numeric};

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
        Call::start("from_slice").returns(Raw::from_bytes(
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
        Call::start("ones")
            .returns(D::place().and_then(|place| Raw::full(place, shape.as_ref(), E::DTYPE, 1)))
    }

    /// `value` everywhere.
    #[track_caller]
    pub fn full(shape: impl AsRef<[usize]>, value: E) -> Result<Self> {
        Call::start("full").returns(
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
        Call::start("arange").returns(D::place().and_then(|place| Raw::arange(place, len, E::DTYPE)))
    }

    /// The identity matrix of `[size, size]`.
    #[track_caller]
    pub fn eye(size: usize) -> Result<Self> {
        Call::start("eye").returns(D::place().and_then(|place| Raw::eye(place, size, E::DTYPE)))
    }
}
