//! The typed shell. Each method checks types, calls the untyped core, and locates its errors.

mod attention;
mod autocast;
mod autograd;
mod call;
mod cast;
mod convolution;
mod display;
mod einsum;
mod elementwise;
mod index;
mod join;
mod loss;
mod make;
mod matmul;
#[cfg(feature = "ndarray")]
mod ndarray;
mod normalize;
mod operators;
mod pad;
mod param;
mod pooling;
mod product;
mod random;
mod rearrange;
mod reduce;
mod resize;
mod sampling;
mod search;
mod slice;
mod slot;
mod sort;
mod statistics;
mod transfer;
mod view;

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

pub use self::autocast::{autocast, mixed_precision};
pub(crate) use self::call::Call;
pub use self::param::{Buffer, Param};
pub(crate) use self::slot::Slot;
pub use self::transfer::Pending;
use crate::device::Place;
use crate::error::{AtCaller, Result, error};
use crate::operand::{Held, Operand};
use crate::raw::{Raw, resolve_axis};
use crate::{Device, DeviceId, Element, Of, On};

/// An array of elements `E` on the device `D`.
///
/// A tensor is a value: cloning shares its storage, but no change to one tensor is seen through another.
/// Shapes are arrays, slices or `Vec`s of `usize`, and `[]` is a scalar. Axes count from the end when negative.
/// Wherever an operation takes another tensor, it also takes what [`On`] lists.
///
/// ```
/// use situ::prelude::*;
///
/// let x = Tensor::<Cpu>::arange(6)?.reshape([2, 3])?;
/// let y = (&x * &x + &x)?.sum(-1)?;
/// assert_eq!(y.to_vec()?, [8.0, 62.0]);
/// # Ok::<(), situ::Error>(())
/// ```
///
/// # Errors
/// Everything that can fail returns a [`Result`], operators included. Any method that makes a tensor may give
/// [`OutOfMemory`](crate::ErrorKind::OutOfMemory), and any that takes shapes or axes may give
/// [`Shape`](crate::ErrorKind::Shape). The methods name only their other errors.
#[must_use = "a tensor is a value: this call did not change the tensor that it was made from"]
pub struct Tensor<D, E = f32> {
    pub(crate) state: State,
    types: PhantomData<fn() -> (D, E)>,
}

pub(crate) enum State {
    Value(Raw),
    /// The tensor that a `Param` derefs to. It reads the slot at each use, so tied handles never disagree.
    Live(Arc<Slot>),
}

impl<D, E> Clone for Tensor<D, E> {
    fn clone(&self) -> Self {
        Self::new(self.raw().into_owned())
    }
}

impl<D, E> Tensor<D, E> {
    /// `raw` must be on `D` and hold `E`.
    #[inline]
    pub(crate) fn new(raw: Raw) -> Self {
        Self { state: State::Value(raw), types: PhantomData }
    }

    pub(crate) fn live(slot: Arc<Slot>) -> Self {
        Self { state: State::Live(slot), types: PhantomData }
    }

    /// The result of an operation of the core, with any error located at the user's call.
    #[inline]
    #[track_caller]
    pub(crate) fn wrap(result: Result<Raw>) -> Result<Self> {
        // In one step, since each move of the tensor would wait for the one before it.
        match result {
            Ok(raw) => Ok(Self::new(raw)),
            Err(error) => Err(error).at_caller(),
        }
    }

    #[inline]
    pub(crate) fn raw(&self) -> Cow<'_, Raw> {
        match &self.state {
            State::Value(raw) => Cow::Borrowed(raw),
            State::Live(slot) => Cow::Owned(slot.get()),
        }
    }

    /// The size of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        match &self.state {
            State::Value(raw) => raw.shape(),
            State::Live(slot) => slot.shape(),
        }
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// The physical device that it is on.
    pub fn device(&self) -> DeviceId {
        self.place().id()
    }

    pub(crate) fn place(&self) -> Place {
        self.raw().place()
    }

    /// The size of one axis.
    #[track_caller]
    pub fn dim(&self, axis: isize) -> Result<usize> {
        resolve_axis("dim", axis, self.rank(), self.shape()).map(|axis| self.shape()[axis]).at_caller()
    }

    /// The shape as an array, to take apart: `let [batch, length, width] = x.dims()?;`.
    #[track_caller]
    pub fn dims<const N: usize>(&self) -> Result<[usize; N]> {
        let shape = self.shape();
        shape
            .try_into()
            .map_err(|_| error!(Shape, "expected {N} axes, but the shape {shape:?} has {}", shape.len()))
            .at_caller()
    }
}

impl<D: Device, E: Element> Tensor<D, E> {
    /// The tensor that an operand stands for. A number becomes a scalar, and an `Err` is passed on.
    #[track_caller]
    pub fn from_operand(operand: impl On<D> + Of<E>) -> Result<Self> {
        Self::wrap(Self::raw_operand(&operand).map(Cow::into_owned))
    }

    /// [`from_operand`](Self::from_operand) without the types, and without a clone.
    #[inline]
    pub(crate) fn raw_operand(operand: &impl On<D>) -> Result<Cow<'_, Raw>> {
        match operand.operand()? {
            Operand(Held::Borrowed(tensor)) => Ok(Cow::Borrowed(tensor)),
            Operand(Held::Snapshot(tensor)) => Ok(Cow::Owned(*tensor)),
            number => number.stored_as(E::DTYPE).to_tensor(D::place()?, E::DTYPE).map(Cow::Owned),
        }
    }
}
