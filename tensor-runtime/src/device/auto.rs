//! The device that is chosen at run time.

use std::io::Write;
use std::sync::{Mutex, OnceLock};

use super::{DeviceId, Place, Sealed};
use crate::backend::cuda;
use crate::error::{AtCaller, Error, Result, ensure};
use crate::sync::lock;

const VARIABLE: &str = "SITU_DEVICE";

static CHOICE: OnceLock<Place> = OnceLock::new();
/// Held while choosing, which can fail and so cannot be left to the `OnceLock`.
static CHOOSING: Mutex<()> = Mutex::new(());

/// A device chosen once for the process: by [`Auto::select`], else by the environment variable `SITU_DEVICE`,
/// else `cuda:0` if it works, else the CPU. In a [`World`](crate::distributed::World), each rank takes a GPU of its own.
///
/// It is a type of its own, and mixes with neither [`Cpu`](crate::Cpu) nor [`Cuda<N>`](crate::Cuda). So a
/// program that compiles and runs on a laptop has no mismatch left to meet on a GPU.
///
/// ```
/// use situ::prelude::*;
///
/// let flag = "cpu";
/// Auto::select(flag.parse()?)?;
/// assert_eq!(Tensor::<Auto>::zeros([2])?.device(), DeviceId::Cpu);
/// # Ok::<(), situ::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Auto;

impl Auto {
    /// Chooses the device, typically from a flag. Call it before the first use of `Auto`.
    ///
    /// # Errors
    /// [`DeviceUnavailable`](crate::ErrorKind::DeviceUnavailable) if it cannot be opened, which leaves the
    /// choice open. [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if another has been chosen already.
    #[track_caller]
    pub fn select(id: DeviceId) -> Result<()> {
        Self::open_as(id).map(drop).at_caller()
    }
}

impl Sealed for Auto {
    #[inline]
    fn place() -> Result<Place> {
        CHOICE.get().map_or_else(choose_by_default, Ok).copied()
    }

    fn for_rank(local_rank: usize) -> Result<DeviceId> {
        if let Some(place) = CHOICE.get() {
            return Ok(place.id());
        }
        // A scheduler may show each rank only its own GPU. Whether two ranks have the same is for the world to find out.
        let own = local_rank % cuda::device_count().max(1);
        match requested() {
            Some(name) if name.trim().eq_ignore_ascii_case("cuda") => Ok(DeviceId::Cuda(own)),
            Some(name) => DeviceId::parse(&name).map_err(|error| error.within(VARIABLE)),
            None => Ok(cuda::usable(own)
                .inspect_err(pass_over_gpu)
                .map_or(DeviceId::Cpu, |_| DeviceId::Cuda(own))),
        }
    }

    fn open_as(id: DeviceId) -> Result<Place> {
        let place = *choose(|| Place::open(id))?;
        let chosen = place.id();
        ensure!(
            chosen == id,
            InvalidArgument,
            "`Auto` is already {chosen}, so it cannot become {id}: select it before its first use"
        );
        Ok(place)
    }
}

#[cold]
fn choose_by_default() -> Result<&'static Place> {
    choose(by_default)
}

fn choose(open: impl FnOnce() -> Result<Place>) -> Result<&'static Place> {
    let _choosing = lock(&CHOOSING);
    if let Some(place) = CHOICE.get() {
        return Ok(place);
    }
    let place = open()?.chosen_by_auto();
    Ok(CHOICE.get_or_init(|| place))
}

fn by_default() -> Result<Place> {
    match requested() {
        Some(name) => DeviceId::parse(&name).and_then(Place::open).map_err(|error| error.within(VARIABLE)),
        None => Ok(Place::open(DeviceId::Cuda(0)).inspect_err(pass_over_gpu).unwrap_or(Place::CPU)),
    }
}

/// The device that the environment names.
fn requested() -> Option<String> {
    let name = std::env::var_os(VARIABLE).filter(|name| !name.is_empty() && name != "auto")?;
    Some(name.to_string_lossy().into_owned())
}

fn pass_over_gpu(cause: &Error) {
    if cuda::seems_present() {
        _ = writeln!(std::io::stderr(), "situ: running on the CPU, because {}", cause.message());
    }
}
