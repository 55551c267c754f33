//! Reading values, and moving them.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use bytemuck::Zeroable;

use super::{Call, State, Tensor};
use crate::error::{AtCaller, Result, error};
use crate::memory::vec_with_room;
use crate::ops::Moving;
use crate::{Cpu, Cuda, Device, Element};

/// # Reading and moving
///
/// On any device but [`Cpu`], reading is a transfer, and waits for the work that is queued. So keep it out of
/// inner loops. Inside a `#[device_fn(resident)]`, a transfer is a [`Transfer`](crate::ErrorKind::Transfer) error.
impl<D: Device, E: Element> Tensor<D, E> {
    /// The elements, in row-major order.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<E>> {
        let _call = Call::start("to_vec");
        let mut values = vec_with_room(self.len()).at_caller()?;
        values.resize(self.len(), E::Stored::zeroed());
        self.raw().read_into(bytemuck::cast_slice_mut(&mut values)).at_caller()?;
        Ok(values.into_iter().map(E::from_stored).collect())
    }

    /// [`to_vec`](Self::to_vec). A tensor on [`Cpu`] that is the only owner of what [`from_vec`](Self::from_vec) took
    /// gives that back without a copy.
    #[track_caller]
    pub fn into_vec(mut self) -> Result<Vec<E>> {
        let taken = if let State::Value(raw) = &mut self.state { raw.take_elements() } else { None };
        match taken {
            Some(values) => Ok(values.into_vec().into_iter().map(E::from_stored).collect()),
            None => self.to_vec(),
        }
    }

    /// The value of a tensor with exactly one element.
    #[track_caller]
    pub fn item(&self) -> Result<E> {
        if self.len() != 1 {
            return Err(error!(
                Shape,
                "`item` needs exactly one element, but the shape is {:?}",
                self.shape()
            ))
            .at_caller();
        }
        let (mut value, _call) = (E::Stored::zeroed(), Call::start("item"));
        self.raw().read_into(bytemuck::bytes_of_mut(&mut value)).at_caller()?;
        Ok(E::from_stored(value))
    }

    /// This tensor on device `T`. In `backward`, its gradient is copied back to `D`.
    ///
    /// `self` stays where it is, and stays usable. If `T` is `D`, nothing is copied.
    ///
    /// # Errors
    /// [`DeviceUnavailable`](crate::ErrorKind::DeviceUnavailable) if `T` cannot be opened.
    #[track_caller]
    pub fn to<T: Device>(&self) -> Result<Tensor<T, E>> {
        Tensor::wrap(self.raw().to(T::place().at_caller()?, Location::caller()))
    }

    /// `to::<Cpu>()`.
    #[track_caller]
    pub fn cpu(&self) -> Result<Tensor<Cpu, E>> {
        self.to()
    }

    /// `to::<Cuda<N>>()`.
    #[track_caller]
    pub fn cuda<const N: usize>(&self) -> Result<Tensor<Cuda<N>, E>> {
        self.to()
    }

    /// Starts [`to`](Self::to) and returns at once. Between the CPU and a GPU, the copy overlaps with the work
    /// that is queued after it. The result has the values that `self` has now.
    #[track_caller]
    pub fn to_async<T: Device>(&self) -> Result<Pending<T, E>> {
        let moving = self.raw().start_move(T::place().at_caller()?, true, Location::caller()).at_caller()?;
        Ok(Pending { moving, types: PhantomData })
    }
}

impl<E: Element> Tensor<Cpu, E> {
    /// The elements without a copy, if they lie in row-major order. Call [`contiguous`](Self::contiguous) to make sure.
    ///
    /// Activations that [`mixed_precision`](crate::mixed_precision) has stored as halves are widened first, once. Likewise, a result
    /// that has kept the order of a permuted operand is put in row-major order.
    ///
    /// A [`Param`](crate::Param) can be changed through another handle, so it always gives `None`: write
    /// `param.detach().as_slice()`.
    ///
    /// Only a tensor on the CPU has this method:
    ///
    /// ```compile_fail
    /// # use situ::prelude::*;
    /// fn first(x: &Tensor<Cuda<0>>) -> Option<f32> {
    ///     Some(x.as_slice()?[0])
    /// }
    /// ```
    ///
    /// For any other, say where the transfer is:
    ///
    /// ```
    /// # use situ::prelude::*;
    /// fn first(x: &Tensor<Cuda<0>>) -> Result<Option<f32>> {
    ///     Ok(x.cpu()?.as_slice().map(|values| values[0]))
    /// }
    /// ```
    pub fn as_slice(&self) -> Option<&[E]> {
        match &self.state {
            State::Value(raw) => raw.lent_bytes().map(bytemuck::checked::cast_slice),
            State::Live(_) => None,
        }
    }
}

/// A tensor on its way to device `D`. See [`Tensor::to_async`].
///
/// ```
/// use situ::prelude::*;
///
/// let (current, next) = (Tensor::<Auto>::ones([64])?, Tensor::<Cpu>::ones([64])?);
/// let upload = next.to_async::<Auto>()?;
/// let total = current.sum_all()?; // runs beside the copy
/// assert_eq!((total + upload.wait()?.sum_all())?.item()?, 128.0);
/// # Ok::<(), situ::Error>(())
/// ```
#[must_use = "call `wait` to get the tensor"]
pub struct Pending<D, E = f32> {
    moving: Moving,
    types: PhantomData<fn() -> (D, E)>,
}

impl<D, E> Pending<D, E> {
    /// The tensor. For the CPU this waits for the copy. For a GPU it only makes later work there wait.
    ///
    /// # Errors
    /// [`Driver`](crate::ErrorKind::Driver) if the copy, or the work before it, failed.
    #[track_caller]
    pub fn wait(self) -> Result<Tensor<D, E>> {
        Tensor::wrap(self.moving.finish())
    }
}

impl<D, E> fmt::Debug for Pending<D, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
