//! The tensors of a model that change: parameters and buffers.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use super::{Slot, Tensor};
use crate::error::{AtCaller, Result};
use crate::{Device, Element, Float, Of, On};

/// A tensor that an optimizer trains. It derefs to its current value.
///
/// It is not `Clone`, because a copy could be meant as either of two things: `Param::new(param.detach())` is a new
/// parameter, and [`tie`](Self::tie) a second handle to the same.
///
/// ```
/// use situ::prelude::*;
///
/// let mut weight = Param::new(Tensor::<Cpu>::zeros([2])?);
/// let (tied, before) = (weight.tie(), weight.detach());
/// weight.set(&before + 1.0)?;
/// assert_eq!((tied.to_vec()?, before.to_vec()?), (vec![1.0, 1.0], vec![0.0, 0.0]));
/// # Ok::<(), situ::Error>(())
/// ```
#[must_use]
pub struct Param<D, E = f32> {
    pub(crate) slot: Arc<Slot>,
    tensor: Tensor<D, E>,
}

impl<D: Device, E: Float> Param<D, E> {
    /// A trainable parameter that starts from the values of `tensor`, without its history.
    pub fn new(tensor: Tensor<D, E>) -> Self {
        Self::of(Slot::parameter(&tensor.raw()))
    }

    pub(crate) fn of(slot: Arc<Slot>) -> Self {
        Self { tensor: Tensor::live(Arc::clone(&slot)), slot }
    }

    /// A second handle to the same parameter. Both see every change, and their gradients add up.
    pub fn tie(&self) -> Self {
        Self::of(Arc::clone(&self.slot))
    }

    /// Replaces its values. Tensors that were computed from the old ones do not change.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if the shape differs.
    #[track_caller]
    pub fn set(&mut self, values: impl On<D> + Of<E>) -> Result<()> {
        Tensor::<D, E>::raw_operand(&values).and_then(|values| self.slot.set(&values)).at_caller()
    }

    /// Whether it gets gradients. [`Module::set_trainable`](crate::Module::set_trainable) changes that.
    pub fn is_trainable(&self) -> bool {
        self.slot.is_trainable()
    }

    /// [`Tensor::to`] of its value: a plain tensor, whose gradient comes back to this parameter.
    #[track_caller]
    pub fn to<T: Device>(&self) -> Result<Tensor<T, E>> {
        self.tensor.to()
    }
}

impl<D, E> Deref for Param<D, E> {
    type Target = Tensor<D, E>;

    fn deref(&self) -> &Tensor<D, E> {
        &self.tensor
    }
}

impl<D, E> fmt::Debug for Param<D, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Param").field(&self.tensor).finish()
    }
}

impl<D, E> fmt::Display for Param<D, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tensor.fmt(f)
    }
}

/// A tensor of a model that is saved but not trained, and that `forward` may update, such as a running mean.
///
/// ```
/// use situ::Buffer;
/// use situ::prelude::*;
///
/// let calls = Buffer::new(Tensor::<Cpu, i64>::scalar(0)?);
/// calls.set(calls.get() + 1)?; // through `&self`, as `forward` has it
/// assert_eq!(calls.get().item()?, 1);
/// # Ok::<(), situ::Error>(())
/// ```
pub struct Buffer<D, E = f32> {
    pub(crate) slot: Arc<Slot>,
    types: PhantomData<Tensor<D, E>>,
}

impl<D: Device, E: Element> Buffer<D, E> {
    /// A buffer that starts from the values of `tensor`.
    pub fn new(tensor: Tensor<D, E>) -> Self {
        Self::of(Slot::new(tensor.raw().detach()))
    }

    pub(crate) fn of(slot: Arc<Slot>) -> Self {
        Self { slot, types: PhantomData }
    }

    /// Its current values.
    pub fn get(&self) -> Tensor<D, E> {
        Tensor::new(self.slot.get())
    }

    /// Replaces its values. Their history is dropped, so no graph outlives its step.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if the shape differs.
    #[track_caller]
    pub fn set(&self, values: impl On<D> + Of<E>) -> Result<()> {
        Tensor::<D, E>::raw_operand(&values).and_then(|values| self.slot.set(&values)).at_caller()
    }
}

impl<D, E> fmt::Debug for Buffer<D, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Buffer").field(&self.slot.get()).finish()
    }
}
