//! The link to the stand-in `libcuda`, which owns all memory and streams.

use std::ffi::{CString, c_char};
use std::sync::LazyLock;

use libloading::Library;
use stand_in_executor::collective::Collective;
use stand_in_executor::convolution::Convolution;
use stand_in_executor::gemm::Gemm;

use crate::{Result, Status};

/// What the environment has set.
#[derive(Clone, Copy)]
pub struct Machine {
    /// 13000 for CUDA 13.0.
    pub driver_version: u32,
    /// 80 for sm_80.
    pub capability: u32,
}

/// The driver's private functions.
pub struct Driver {
    before_call: unsafe extern "C" fn(*const c_char) -> Status,
    report: unsafe extern "C" fn(*const c_char),
    current_device: extern "C" fn(&mut usize) -> u32,
    machine: extern "C" fn(&mut u32, &mut u32) -> u32,
    take_overhead: extern "C" fn() -> u32,
    gemm: extern "C" fn(&Gemm, usize, usize) -> u32,
    convolution: extern "C" fn(&Convolution, usize, usize) -> u32,
    collective: extern "C" fn(&Collective, usize, usize) -> u32,
    is_capturing: extern "C" fn(usize) -> bool,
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
                convolution: *library.get("standInConvolution")?,
                collective: *library.get("standInCollective")?,
                is_capturing: *library.get("standInIsCapturing")?,
                _library: library,
            })
        }
    }

    /// Fails if a test has planned for this call to.
    pub(crate) fn before_call(&self, entry_point: &str) -> Result {
        let name = CString::new(entry_point).unwrap_or_default();
        // SAFETY: `name` is a C string that outlives the call.
        match unsafe { (self.before_call)(name.as_ptr()) } {
            Status::SUCCESS => Ok(()),
            planned => Err(planned.into()),
        }
    }

    pub(crate) fn report(&self, misuse: String) {
        let misuse = CString::new(misuse).unwrap_or_default();
        // SAFETY: `misuse` is a C string that outlives the call.
        unsafe { (self.report)(misuse.as_ptr()) }
    }

    /// The device of the calling thread's context. Here and below, `None` means that the driver refused.
    pub fn current_device(&self) -> Option<usize> {
        let mut device = 0;
        ((self.current_device)(&mut device) == 0).then_some(device)
    }

    /// The driver need not have started.
    pub fn machine(&self) -> Machine {
        let mut machine = Machine { driver_version: 0, capability: 0 };
        (self.machine)(&mut machine.driver_version, &mut machine.capability);
        machine
    }

    /// Takes the memory for a handle.
    pub fn take_overhead(&self) -> Option<()> {
        ((self.take_overhead)() == 0).then_some(())
    }

    /// Whether work for `stream` goes into a graph.
    pub fn is_capturing(&self, stream: usize) -> bool {
        (self.is_capturing)(stream)
    }

    /// Queues or captures a product. `device` must be current.
    pub fn gemm(&self, gemm: &Gemm, device: usize, stream: usize) -> Option<()> {
        ((self.gemm)(gemm, device, stream) == 0).then_some(())
    }

    /// Queues a collective. `device` must be current.
    pub fn collective(&self, collective: &Collective, device: usize, stream: usize) -> Option<()> {
        ((self.collective)(collective, device, stream) == 0).then_some(())
    }

    /// Queues or captures a convolution. `device` must be current.
    pub fn convolution(&self, convolution: &Convolution, device: usize, stream: usize) -> Option<()> {
        ((self.convolution)(convolution, device, stream) == 0).then_some(())
    }
}
