//! Parameters under the names that a module gives them.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::tensor::Slot;
use crate::{Device, Float, Param};

/// A parameter of a module, with its name and without its element type. See [`Module::parameters`](super::Module::parameters).
pub struct NamedParam<D> {
    name: String,
    pub(crate) slot: Arc<Slot>,
    device: PhantomData<D>,
}

impl<D: Device> NamedParam<D> {
    pub(super) fn new(name: String, slot: Arc<Slot>) -> Self {
        Self { name, slot, device: PhantomData }
    }

    /// Its path in the module.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        self.slot.shape()
    }

    /// Whether it gets gradients.
    pub fn is_trainable(&self) -> bool {
        self.slot.is_trainable()
    }

    /// A handle that is tied to it, if its elements are `E`. An optimizer reads and sets the parameter through that.
    pub fn typed<E: Float>(&self) -> Option<Param<D, E>> {
        (self.slot.lock().dtype() == E::DTYPE).then(|| Param::of(Arc::clone(&self.slot)))
    }
}

impl<D> fmt::Debug for NamedParam<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?}", self.name, self.slot.get())
    }
}
