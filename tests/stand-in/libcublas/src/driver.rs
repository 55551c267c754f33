//! The link to the stand-in `libcuda`, which owns all memory and streams.

use std::ffi::{CString, c_char};
use std::sync::LazyLock;

use libloading::Library;
use stand_in_executor::gemm::Gemm;

use crate::status::{Result, Status};

/// What the environment has set.
#[derive(Clone, Copy)]
pub struct Machine {
    /// 13000 for CUDA 13.0.
    pub driver_version: u32,
    /// 80 for sm_80.
    pub capability: u32,
}

pub struct Driver {
    before_call: unsafe extern "C" fn(*const c_char) -> Status,
    report: unsafe extern "C" fn(*const c_char),
    current_device: extern "C" fn(&mut usize) -> u32,
    machine: extern "C" fn(&mut u32, &mut u32) -> u32,
    take_overhead: extern "C" fn() -> u32,
    gemm: extern "C" fn(&Gemm, usize, usize) -> u32,
    _library: Library,
}

impl Driver {
    /// `None` if the `libcuda` on the loader's path is not the stand-in.
    pub fn get() -> Option<&'static Self> {
        static DRIVER: LazyLock<Option<Driver>> = LazyLock::new(|| Driver::load().ok());
        DRIVER.as_ref()
    }

    fn load() -> std::result::Result<Self, libloading::Error> {
        // SAFETY: a CUDA driver may be loaded at any time. Only the stand-in has these symbols, with these
        // signatures, and the library is kept beside them.
        unsafe {
            let library = Library::new("libcuda.so.1")?;
            Ok(Self {
                before_call: *library.get("standInBeforeCall")?,
                report: *library.get("standInReport")?,
                current_device: *library.get("standInCurrentDevice")?,
                machine: *library.get("standInMachine")?,
                take_overhead: *library.get("standInTakeOverhead")?,
                gemm: *library.get("standInGemm")?,
                _library: library,
            })
        }
    }

    /// Fails if a test has planned for this call to.
    pub fn before_call(&self, entry_point: &str) -> Result {
        let name = CString::new(entry_point).unwrap_or_default();
        // SAFETY: `name` is a C string that outlives the call.
        match unsafe { (self.before_call)(name.as_ptr()) } {
            Status::SUCCESS => Ok(()),
            planned => Err(planned.into()),
        }
    }

    pub fn report(&self, misuse: String) {
        let misuse = CString::new(misuse).unwrap_or_default();
        // SAFETY: `misuse` is a C string that outlives the call.
        unsafe { (self.report)(misuse.as_ptr()) }
    }

    pub fn current_device(&self) -> Result<usize> {
        let mut device = 0;
        match (self.current_device)(&mut device) {
            0 => Ok(device),
            _ => Err(Status::NOT_INITIALIZED.into()),
        }
    }

    /// Only after the driver has started.
    pub fn machine(&self) -> Machine {
        let mut machine = Machine { driver_version: 0, capability: 0 };
        (self.machine)(&mut machine.driver_version, &mut machine.capability);
        machine
    }

    /// Takes the memory for a handle. Like NVIDIA's, it does not say that memory was what it lacked.
    pub fn take_overhead(&self) -> Result {
        match (self.take_overhead)() {
            0 => Ok(()),
            _ => Err(Status::NOT_INITIALIZED.into()),
        }
    }

    pub fn submit(&self, gemm: &Gemm, device: usize, stream: usize) -> Result {
        match (self.gemm)(gemm, device, stream) {
            0 => Ok(()),
            _ => Err(Status::EXECUTION_FAILED.into()),
        }
    }
}
