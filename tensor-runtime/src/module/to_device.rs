//! Moving whole models and batches.

use super::Mover;
use crate::{Device, Result};

/// A model, a batch or an optimizer that can be copied to another device. Derive it: see [`macro@crate::ToDevice`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot move to another device",
    note = "if it is your own type, give it a `D: Device` parameter and add `#[derive(ToDevice)]` or `#[derive(Module)]`",
    note = "of maps, only a `BTreeMap<String, _>` can move"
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
        self.move_with(&mut Mover::new())
    }
}

/// What a [`ToDevice`] type becomes on device `T`. It is the bound for generic code that calls `to::<T>()`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot move to another device",
    note = "if it is your own type, give it a `D: Device` parameter and add `#[derive(ToDevice)]` or `#[derive(Module)]`",
    note = "of maps, only a `BTreeMap<String, _>` can move"
)]
pub trait MoveTo<T: Device>: ToDevice {
    /// The same type with `T` for its device.
    type Moved;

    #[doc(hidden)]
    fn move_with(&self, mover: &mut Mover) -> Result<Self::Moved>;
}
