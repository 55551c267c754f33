//! Constructors.

use situ_kernels::Layout;

use super::{Call, Tensor};
use crate::error::{AtCaller, Result};
use crate::memory::{Elements, vec_with_room};
use crate::raw::{Arg, Raw, checked_len};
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
    /// On that one, the tensor takes over their memory.
    #[track_caller]
    pub fn from_vec(values: Vec<E>, shape: impl AsRef<[usize]>) -> Result<Self> {
        let values = Elements::new(values);
        Call::start("from_vec").returns(Raw::from_elements(
            D::place().at_caller()?,
            values,
            shape.as_ref(),
            E::DTYPE,
        ))
    }

    /// [`from_vec`](Self::from_vec) of what `element` gives for each index, in row-major order.
    ///
    /// ```
    /// use situ::prelude::*;
    ///
    /// let sums = Tensor::<Cpu, i64>::from_fn([2, 2], |index| (10 * index[0] + index[1]) as i64)?;
    /// assert_eq!(sums.to_vec()?, [0, 1, 10, 11]);
    /// # Ok::<(), situ::Error>(())
    /// ```
    #[track_caller]
    pub fn from_fn(shape: impl AsRef<[usize]>, mut element: impl FnMut(&[usize]) -> E) -> Result<Self> {
        let (shape, len) = (shape.as_ref(), checked_len(shape.as_ref()).at_caller()?);
        let mut values = vec_with_room(len).at_caller()?;
        if len > 0 {
            let layout = Layout::contiguous(shape);
            let mut odometer = layout.offsets_from(0);
            for _ in 0..len {
                values.push(element(odometer.index()));
                odometer.next();
            }
        }
        Self::from_vec(values, shape)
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

    /// [`zeros`](Self::zeros) in the shape of this tensor.
    #[track_caller]
    pub fn zeros_like(&self) -> Result<Self> {
        Self::zeros(self.shape())
    }

    /// [`ones`](Self::ones) in the shape of this tensor.
    #[track_caller]
    pub fn ones_like(&self) -> Result<Self> {
        Self::ones(self.shape())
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

    /// `len` evenly spaced numbers from `start` to `end`, both included. They are found in `f64`, and then [`cast`](Self::cast).
    #[track_caller]
    pub fn linspace(start: impl Into<f64>, end: impl Into<f64>, len: usize) -> Result<Self>
    where
        E: Numeric,
    {
        let ends = [start.into(), end.into()];
        Call::start("linspace")
            .returns(D::place().and_then(|place| Raw::linspace(place, ends, len, E::DTYPE)))
    }

    /// The identity matrix of `[size, size]`.
    #[track_caller]
    pub fn eye(size: usize) -> Result<Self> {
        Call::start("eye").returns(D::place().and_then(|place| Raw::eye(place, size, E::DTYPE)))
    }
}
