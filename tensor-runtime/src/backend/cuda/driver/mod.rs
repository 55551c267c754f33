//! The driver's API, behind types that keep its rules.
//!
//! Every function here needs a [`Driver`] or something made by one, which shows that the library and all of
//! its symbols are loaded. Every call that needs a context binds it first, so any thread may make it.
#![allow(unsafe_code)]

mod context;
mod graph;
mod stream;

use std::ffi::CStr;
use std::ptr;
use std::sync::OnceLock;

pub(super) use self::context::{Context, Function, Pinned};
pub(super) use self::graph::{Executable, Graph, Node};
pub(super) use self::stream::{Event, KernelCall, Stream};
use super::sys::{SUCCESS, Status, driver as sys};
use crate::backend::libraries::locate::{Candidate, System};
use crate::backend::libraries::{Binding, Missing};
use crate::error::{Error, Result, error};

static BINDING: Binding = Binding::new(sys::SYMBOLS);

/// Calls a function of the driver, and turns its status into a `Result`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        check(stringify!($function), sys::$function(&BINDING, $($argument),*))
    };
}
use call;

fn check(function: &str, status: Status) -> Result<()> {
    if status == SUCCESS { Ok(()) } else { Err(failure(function, status)) }
}

#[cold]
fn failure(function: &str, status: Status) -> Error {
    let mut text = ptr::null();
    // SAFETY: The driver has answered, so it is loaded. On success it points `text` at a static C string.
    let text = unsafe {
        (sys::cuGetErrorString(&BINDING, status.cast_signed(), &mut text) == SUCCESS)
            .then(|| CStr::from_ptr(text))
    };
    let text = text.map_or("unknown".into(), CStr::to_string_lossy);
    let message = format!("{function} failed with error {status}: {text}");
    match status {
        sys::CUDA_ERROR_OUT_OF_MEMORY => error!(OutOfMemory, "{message}"),
        _ => error!(Driver, "{message}")
            .with_hint("the cause may be earlier work; run with SITU_SYNC=1 to stop at its line"),
    }
}

/// Why the values on the GPUs can no longer be trusted.
static SPOILED: OnceLock<Error> = OnceLock::new();

/// Makes every wait fail from now on. No value reaches the host without one.
pub(crate) fn spoil_results(cause: Error) {
    _ = SPOILED.set(cause);
}

/// The outcome of a wait that has ended with `result`.
fn waited(result: Result<()>) -> Result<()> {
    SPOILED.get().map_or(result, |cause| Err(cause.clone()))
}

fn attribute(device: i32, which: i32) -> Result<u32> {
    let mut value = 0;
    // SAFETY: The pointer is to a local. Only the driver hands out devices, so it is loaded.
    unsafe { call!(cuDeviceGetAttribute(&mut value, which, device)) }.map(|()| value.unsigned_abs())
}

/// The loaded library.
#[derive(Clone, Copy)]
pub(super) struct Driver(());

/// What a GPU says of itself. See [`properties`](crate::cuda::properties).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// Its marketing name.
    pub name: String,
    /// Its memory, in bytes.
    pub total_memory: usize,
    /// Its architecture, as major and minor number: `(9, 0)` for an H100.
    pub compute_capability: (u32, u32),
    /// The number of its streaming multiprocessors.
    pub multiprocessors: usize,
}

impl Driver {
    pub(super) fn load() -> Result<Self, Missing> {
        let mut attempts =
            System::CURRENT.driver_names().iter().map(|name| BINDING.open(&Candidate::alone(name)));
        let first = attempts.find(|attempt| !matches!(attempt, Err(Missing::Library)));
        BINDING.keep(first.unwrap_or(Err(Missing::Library))?);
        Ok(Self(()))
    }

    /// The newest CUDA that it runs, as major and minor version.
    pub(super) fn version(self) -> Result<(u32, u32)> {
        let mut version = 0;
        // SAFETY: The pointer is to a local. This call works before `cuInit`.
        unsafe { call!(cuDriverGetVersion(&mut version)) }?;
        Ok((version.unsigned_abs() / 1000, version.unsigned_abs() % 1000 / 10))
    }

    /// Starts the driver, and counts the GPUs. This opens no context.
    pub(super) fn start(self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: The flags must be 0, and the pointer is to a local.
        unsafe {
            match sys::cuInit(&BINDING, 0) {
                sys::CUDA_ERROR_NO_DEVICE => {}
                status => check("cuInit", status).and_then(|()| call!(cuDeviceGetCount(&mut count)))?,
            }
        }
        Ok(count.unsigned_abs() as usize)
    }

    fn device(self, ordinal: usize) -> Result<i32> {
        let mut device = 0;
        // SAFETY: The pointer is to a local, and the driver checks the ordinal.
        unsafe { call!(cuDeviceGet(&mut device, ordinal.try_into().unwrap_or(-1))) }?;
        Ok(device)
    }

    pub(super) fn describe(self, ordinal: usize) -> Result<Properties> {
        let (device, mut name, mut total_memory) = (self.device(ordinal)?, [0_u8; 256], 0);
        let attribute = |which| attribute(device, which);
        // SAFETY: Both pointers are to locals, and the length leaves the last byte of `name` zero.
        unsafe {
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
            call!(cuDeviceTotalMem_v2(&mut total_memory, device))?;
        }
        Ok(Properties {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            total_memory,
            compute_capability: (
                attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            multiprocessors: attribute(sys::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
        })
    }

    /// Where it is plugged in, which is the same whichever GPUs a process is shown.
    pub(super) fn pci_address(self, ordinal: usize) -> Result<String> {
        let device = self.device(ordinal)?;
        let [domain, bus, slot] = [
            sys::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID,
            sys::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID,
            sys::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID,
        ]
        .map(|which| attribute(device, which));
        Ok(format!("{:04x}:{:02x}:{:02x}", domain?, bus?, slot?))
    }

    /// The GPU's primary context, which other CUDA libraries in the process share. It is never released.
    pub(super) fn context(self, ordinal: usize) -> Result<Context> {
        let (device, mut context) = (self.device(ordinal)?, ptr::null_mut());
        // SAFETY: The pointer is to a local.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut context, device)) }?;
        Ok(Context { handle: Handle(context), device })
    }
}

/// A pointer that only a library looks behind.
pub(crate) struct Handle<T>(pub *mut T);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

// SAFETY: The driver's handles may be used from any thread, and its functions are thread-safe.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: As for `Send`.
unsafe impl<T> Sync for Handle<T> {}
