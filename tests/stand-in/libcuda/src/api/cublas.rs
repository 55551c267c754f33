//! The private functions through which the stand-in cuBLAS reaches this driver.

use std::ffi::c_char;

use stand_in_executor::gemm::Gemm;

use super::{Out, call, give, read_text};
use crate::caller::Caller;
use crate::driver::Handle;
use crate::error::Code;
use crate::journal;

/// Announces a cuBLAS call, and returns the status that a test has planned for it, or else zero.
#[unsafe(no_mangle)]
unsafe extern "C" fn standInBeforeCall(entry_point: *const c_char) -> Code {
    // SAFETY: the stand-in cuBLAS passes a C string.
    let outcome = unsafe { read_text(entry_point) }.and_then(Caller::before_call);
    outcome.map_or_else(|error| error.code, |()| Code::SUCCESS)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn standInReport(misuse: *const c_char) {
    // SAFETY: the stand-in cuBLAS passes a C string.
    if let Ok(misuse) = unsafe { read_text(misuse) } {
        journal::report(misuse.into());
    }
}

#[unsafe(no_mangle)]
extern "C" fn standInCurrentDevice(device: Out<'_, usize>) -> Code {
    call("cuBLAS", |driver| give(device, || driver.bound_device()))
}

#[unsafe(no_mangle)]
extern "C" fn standInMachine(driver_version: Out<'_, u32>, capability: Out<'_, u32>) -> Code {
    call("cuBLAS", |driver| {
        give(driver_version, || Ok(driver.settings.driver_version))?;
        give(capability, || Ok(driver.settings.capability))
    })
}

#[unsafe(no_mangle)]
extern "C" fn standInTakeOverhead() -> Code {
    call("cuBLAS", |driver| driver.take_overhead())
}

#[unsafe(no_mangle)]
extern "C" fn standInGemm(gemm: &Gemm, device: usize, stream: Handle) -> Code {
    call("cuBLAS", |driver| {
        driver.check_current("handle", device)?;
        driver.gemm(*gemm, stream)
    })
}
