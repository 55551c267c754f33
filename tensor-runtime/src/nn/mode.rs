//! Training or evaluation.

use std::marker::PhantomData;

use crate::module::{Leaf, Mover, Visitor};
use crate::{Device, Module, MoveTo, Result, ToDevice};

/// A field that tells your layer whether its model is training. [`Module::set_training`] sets it.
///
/// ```
/// use situ::prelude::*;
///
/// #[derive(Module)]
/// struct Jitter<D: Device>(nn::Mode<D>);
///
/// impl<D: Device> Forward<D> for Jitter<D> {
///     fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
///         if self.0.is_training() { x + Tensor::<D>::randn(x.shape()) } else { Ok(x.clone()) }
///     }
/// }
/// let mut layer = Jitter::<Cpu>(nn::Mode::new());
/// layer.set_training(false);
/// assert_eq!(layer.forward(&Tensor::scalar(1.0)?)?.item()?, 1.0);
/// # Ok::<(), situ::Error>(())
/// ```
#[derive(Debug)]
pub struct Mode<D> {
    is_training: bool,
    device: PhantomData<D>,
}

impl<D: Device> Mode<D> {
    /// It starts in training, as every model does.
    pub fn new() -> Self {
        Self { is_training: true, device: PhantomData }
    }

    /// Whether the model is training, and not being evaluated.
    pub fn is_training(&self) -> bool {
        self.is_training
    }
}

impl<D: Device> Default for Mode<D> {
    fn default() -> Self {
        Self::new()
    }
}

impl<D: Device> Module<D> for Mode<D> {
    fn visit(&self, _: &mut Visitor<'_>) {}

    fn visit_mut(&mut self, visitor: &mut Visitor<'_>) {
        visitor.leaf(Leaf::Mode(&mut self.is_training));
    }
}

impl<D: Device> ToDevice for Mode<D> {}

impl<D: Device, T: Device> MoveTo<T> for Mode<D> {
    type Moved = Mode<T>;

    fn move_with(&self, _: &mut Mover) -> Result<Mode<T>> {
        Ok(Mode { is_training: self.is_training, device: PhantomData })
    }
}
