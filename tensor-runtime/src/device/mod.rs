//! Devices as types.

mod auto;
mod id;
mod place;

use std::fmt::{self, Debug};

pub use self::auto::Auto;
pub use self::id::DeviceId;
pub(crate) use self::place::Place;
use crate::error::{AtCaller, Result};
use crate::memory::Memory;

/// The processor and main memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cpu;

/// NVIDIA GPU number `N`, counted as `CUDA_VISIBLE_DEVICES` orders them.
///
/// If it cannot be used, making a tensor on it is an error that says why. It never falls back to another device.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Cuda<const N: usize>;

impl<const N: usize> Debug for Cuda<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cuda<{N}>")
    }
}

mod sealed {
    pub trait Sealed {
        /// Opens the device if need be.
        #[doc(hidden)]
        fn place() -> crate::Result<super::Place>;

        /// What it is for the rank that has this number on its machine. This opens nothing.
        #[doc(hidden)]
        fn for_rank(local_rank: usize) -> crate::Result<super::DeviceId>;

        /// Opens it as what `for_rank` has given.
        #[doc(hidden)]
        fn open_as(_: super::DeviceId) -> crate::Result<super::Place> {
            Self::place()
        }
    }
}
pub(crate) use sealed::Sealed;

/// Where tensors live: [`Cpu`], [`Cuda<N>`] or [`Auto`]. Code with the bound `D: Device` runs on all of them.
///
/// ```
/// use situ::prelude::*;
///
/// fn report<D: Device>() -> Result<String> {
///     let _weights = Tensor::<D>::zeros([1024, 1024])?;
///     assert!(D::memory()?.allocated >= 4 << 20);
///     Ok(format!("{}: {}", D::open()?, D::memory()?))
/// }
/// println!("{}\n{}", report::<Cpu>()?, report::<Auto>()?);
/// # Ok::<(), situ::Error>(())
/// ```
///
/// # Errors
/// Each function opens the device first, and fails with
/// [`DeviceUnavailable`](crate::ErrorKind::DeviceUnavailable) if it cannot.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a device",
    note = "write `Cpu`, `Cuda<0>` or `Auto`, or add the bound `{Self}: Device`"
)]
pub trait Device: Sealed + Copy + Debug + Default + Send + Sync + 'static {
    /// Opens the device and says which it is. This is optional: the first tensor opens it too.
    #[track_caller]
    fn open() -> Result<DeviceId> {
        Self::place().map(Place::id).at_caller()
    }

    /// Waits until all work queued on the device is done. Reading a value waits by itself, so this is for timing.
    #[track_caller]
    fn synchronize() -> Result<()> {
        Self::place().and_then(|place| place.backend().synchronize()).at_caller()
    }

    /// How much of the device's memory situ uses.
    #[track_caller]
    fn memory() -> Result<Memory> {
        Self::place().map(|place| place.backend().pool().memory()).at_caller()
    }

    /// Caps [`Memory::reserved`], or lifts the cap. It applies to the physical device, under any of its names.
    ///
    /// Tensors that exist stay, even if they are over the new limit.
    #[track_caller]
    fn set_memory_limit(bytes: Option<usize>) -> Result<()> {
        Self::place().and_then(|place| place.backend().pool().set_limit(bytes)).at_caller()
    }

    /// Gives the memory that is kept for reuse back to the system. situ does this by itself before it runs out.
    #[track_caller]
    fn empty_cache() -> Result<()> {
        Self::place().and_then(|place| place.backend().pool().empty_cache()).at_caller()
    }

    /// Starts [`Memory::peak`] again from what is allocated now.
    #[track_caller]
    fn reset_peak_memory() -> Result<()> {
        Self::place().map(|place| place.backend().pool().reset_peak()).at_caller()
    }
}

impl Sealed for Cpu {
    #[inline]
    fn place() -> Result<Place> {
        Ok(Place::CPU)
    }

    fn for_rank(_: usize) -> Result<DeviceId> {
        Ok(DeviceId::Cpu)
    }
}

impl<const N: usize> Sealed for Cuda<N> {
    fn place() -> Result<Place> {
        Place::open(DeviceId::Cuda(N))
    }

    fn for_rank(_: usize) -> Result<DeviceId> {
        Ok(DeviceId::Cuda(N))
    }
}

impl Device for Cpu {}
impl<const N: usize> Device for Cuda<N> {}
impl Device for Auto {}
