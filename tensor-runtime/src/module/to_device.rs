//! Moving whole models and batches.

use std::collections::HashMap;
use std::panic::Location;
use std::sync::Arc;

use crate::Device;
use crate::device::Place;
use crate::error::{AtCaller, Result};
use crate::raw::{Moving, Raw};
use crate::tensor::Slot;

/// A model, a batch or an optimizer that can be copied to another device. Derive it: see [`macro@crate::ToDevice`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot move to another device",
    note = "if it is your own type, give it a `D: Device` parameter and add `#[derive(ToDevice)]` or `#[derive(Module)]`"
)]
pub trait ToDevice {
    /// An independent copy on device `T`. Its parameters are new ones, and tied to each other as these are.
    ///
    /// # Errors
    /// [`DeviceUnavailable`](crate::ErrorKind::DeviceUnavailable) if `T` cannot be opened, and
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if it has no room. `self` stays usable.
    #[track_caller]
    fn to<T: Device>(&self) -> Result<<Self as MoveTo<T>>::Moved>
    where
        Self: MoveTo<T>,
    {
        self.move_with(&mut Mover::new(false))
    }
}

/// What a [`ToDevice`] type becomes on device `T`. It is the bound for generic code that calls `to::<T>()`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot move to another device",
    note = "if it is your own type, give it a `D: Device` parameter and add `#[derive(ToDevice)]` or `#[derive(Module)]`"
)]
pub trait MoveTo<T: Device>: ToDevice {
    /// The same type with `T` for its device.
    type Moved;

    #[doc(hidden)]
    fn move_with(&self, mover: &mut Mover) -> Result<Self::Moved>;
}

/// One move of a whole value.
#[doc(hidden)]
#[allow(missing_debug_implementations, reason = "only generated code holds one")]
pub struct Mover {
    /// Whether the gradients of the moved parameters flow back to the originals.
    is_differentiable: bool,
    /// The copy of each slot that has been met, so that ties are kept.
    slots: HashMap<*const Slot, Arc<Slot>>,
    /// If the copies overlap with other work: those under way.
    pub(crate) overlapped: Option<Vec<Moving>>,
    pub(crate) location: &'static Location<'static>,
}

impl Mover {
    #[track_caller]
    pub(crate) fn new(is_differentiable: bool) -> Self {
        Self { is_differentiable, slots: HashMap::new(), overlapped: None, location: Location::caller() }
    }

    #[track_caller]
    pub fn differentiable() -> Self {
        Self::new(true)
    }

    pub(crate) fn tensor<T: Device>(&mut self, tensor: &Raw) -> Result<Raw> {
        T::place().and_then(|place| self.move_to(place, tensor)).at(self.location)
    }

    fn move_to(&mut self, place: Place, tensor: &Raw) -> Result<Raw> {
        match &mut self.overlapped {
            Some(under_way) if tensor.place().gpu().is_none() => {
                let moving = tensor.start_move(place, true, self.location)?;
                let result = moving.destination().clone();
                under_way.push(moving);
                Ok(result)
            }
            _ => tensor.to(place, self.location),
        }
    }

    pub(super) fn slot<T: Device>(&mut self, slot: &Arc<Slot>) -> Result<Arc<Slot>> {
        if let Some(copy) = self.slots.get(&Arc::as_ptr(slot)) {
            return Ok(Arc::clone(copy));
        }
        let copy = if self.is_differentiable || !slot.is_parameter() {
            Slot::new(self.tensor::<T>(&slot.get())?)
        } else {
            let copy = Slot::parameter(&self.tensor::<T>(&slot.get().detach())?);
            copy.set_trainable(slot.is_trainable());
            copy
        };
        self.slots.insert(Arc::as_ptr(slot), Arc::clone(&copy));
        Ok(copy)
    }
}
