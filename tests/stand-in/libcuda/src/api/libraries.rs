//! The private functions through which the stand-in cuBLAS, cuBLASLt, cuDNN and NCCL reach this driver.

use std::ffi::c_char;

use stand_in_executor::collective::Collective;
use stand_in_executor::convolution::Convolution;
use stand_in_executor::gemm::Gemm;

use super::{Out, call, give, guarded, read_text, with_driver};
use crate::caller::Caller;
use crate::driver::Handle;
use crate::error::Code;
use crate::journal;
use crate::settings::Settings;

/// What stands for the entry point in a report of misuse.
const LIBRARY: &str = "a library's call";

/// Announces a library's call, and returns the status that a test has planned for it, or else zero.
#[unsafe(no_mangle)]
unsafe extern "C" fn standInBeforeCall(entry_point: *const c_char) -> Code {
    // SAFETY: the stand-in's libraries pass a C string.
    let outcome = unsafe { read_text(entry_point) }.and_then(Caller::before_call);
    outcome.map_or_else(|error| error.code, |()| Code::SUCCESS)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn standInReport(misuse: *const c_char) {
    // SAFETY: the stand-in's libraries pass a C string.
    if let Ok(misuse) = unsafe { read_text(misuse) } {
        journal::report(misuse.into());
    }
}

#[unsafe(no_mangle)]
extern "C" fn standInCurrentDevice(device: Out<'_, usize>) -> Code {
    call(LIBRARY, |driver| give(device, || driver.bound_device()))
}

/// The driver need not have started.
#[unsafe(no_mangle)]
extern "C" fn standInMachine(driver_version: Out<'_, u32>, capability: Out<'_, u32>) -> Code {
    guarded(LIBRARY, || {
        let settings = Settings::get()?;
        give(driver_version, || Ok(settings.driver_version))?;
        give(capability, || Ok(settings.capability))
    })
}

#[unsafe(no_mangle)]
extern "C" fn standInIsCapturing(stream: Handle) -> bool {
    with_driver(|driver| Ok(driver.is_capturing(stream))).unwrap_or(false)
}

#[unsafe(no_mangle)]
extern "C" fn standInTakeOverhead() -> Code {
    call(LIBRARY, |driver| driver.take_overhead())
}

#[unsafe(no_mangle)]
extern "C" fn standInGemm(gemm: &Gemm, device: usize, stream: Handle) -> Code {
    call(LIBRARY, |driver| {
        driver.check_current("handle", device)?;
        driver.gemm(*gemm, stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn standInConvolution(convolution: &Convolution, device: usize, stream: Handle) -> Code {
    call(LIBRARY, |driver| {
        driver.check_current("handle", device)?;
        driver.convolution(*convolution, stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn standInCollective(collective: &Collective, device: usize, stream: Handle) -> Code {
    call(LIBRARY, |driver| {
        driver.check_current("communicator", device)?;
        driver.collective(collective.clone(), stream)
    })
}
