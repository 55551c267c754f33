//! Starting the driver, and asking about it and its devices.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;

use super::{DRIVER, Out, call, check_flags, give, guarded, null_pointer};
use crate::driver::Driver;
use crate::error::{Code, Result};
use crate::settings::{DEFAULT_SHARED_LIMIT, MAX_BLOCK, MAX_GRID, MAX_THREADS_PER_BLOCK, Settings};

const DEVICE_NAME: &str = "Stand-in CUDA device (no GPU)";

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: u32) -> Code {
    guarded("cuInit", || {
        check_flags(flags, 0)?;
        let settings = Settings::get()?;
        if settings.devices == 0 {
            return Err(Code::ERROR_NO_DEVICE.into());
        }
        DRIVER.get_or_init(|| Mutex::new(Driver::new(settings)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<'_, u32>) -> Code {
    guarded("cuDriverGetVersion", || give(version, || Ok(Settings::get()?.driver_version)))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(code: Code, name: Out<'_, *const c_char>) -> Code {
    guarded("cuGetErrorName", || give_text(name, code.describe().map(|(name, _)| name)))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(code: Code, meaning: Out<'_, *const c_char>) -> Code {
    guarded("cuGetErrorString", || give_text(meaning, code.describe().map(|(_, meaning)| meaning)))
}

fn give_text(out: Out<'_, *const c_char>, text: Option<&'static CStr>) -> Result {
    give(out, || Ok(text.map_or(std::ptr::null(), CStr::as_ptr)))?;
    text.map(drop).ok_or(Code::ERROR_INVALID_VALUE.into())
}

/// NVRTC asks any driver that it finds for a private table, and carries on without one.
#[unsafe(no_mangle)]
extern "C" fn cuGetExportTable(table: Out<'_, *const c_void>, _id: *const c_void) -> Code {
    guarded("cuGetExportTable", || {
        give(table, || Ok(std::ptr::null()))?;
        Err(Code::ERROR_NOT_SUPPORTED.into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<'_, i32>) -> Code {
    call("cuDeviceGetCount", |driver| give(count, || Ok(driver.settings.devices as i32)))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<'_, i32>, ordinal: i32) -> Code {
    call("cuDeviceGet", |driver| give(device, || Ok(driver.device(ordinal)? as i32)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(name: *mut u8, capacity: i32, device: i32) -> Code {
    call("cuDeviceGetName", |driver| {
        driver.device(device)?;
        if name.is_null() || capacity < 1 {
            return Err(null_pointer());
        }
        let length = DEVICE_NAME.len().min(capacity as usize - 1);
        // SAFETY: the caller provides `capacity` bytes, which is more than `length`.
        unsafe {
            name.copy_from(DEVICE_NAME.as_ptr(), length);
            name.add(length).write(0);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<'_, usize>, device: i32) -> Code {
    call("cuDeviceTotalMem_v2", |driver| {
        give(bytes, || driver.device(device).map(|_| driver.settings.memory))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceCanAccessPeer(can: Out<'_, i32>, device: i32, peer: i32) -> Code {
    call("cuDeviceCanAccessPeer", |driver| {
        give(can, || {
            Ok((driver.device(device)? != driver.device(peer)? && driver.settings.has_peer_access).into())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<'_, u32>, attribute: u32, device: i32) -> Code {
    call("cuDeviceGetAttribute", |driver| {
        give(value, || device_attribute(attribute, driver.device(device)?, driver.settings))
    })
}

/// The numbers are those of `CUdevice_attribute`.
fn device_attribute(attribute: u32, device: usize, settings: Settings) -> Result<u32> {
    Ok(match attribute {
        1 => MAX_THREADS_PER_BLOCK,
        2..=4 => MAX_BLOCK[attribute as usize - 2],
        5..=7 => MAX_GRID[attribute as usize - 5],
        8 => DEFAULT_SHARED_LIMIT as u32,
        81 | 97 => settings.max_shared_limit() as u32,
        18 => settings.is_integrated.into(),
        75 => settings.capability / 10,
        76 => settings.capability % 10,
        9 => 64 << 10,                       // constant memory
        10 => 32,                            // warp size
        12 | 82 => 64 << 10,                 // registers for a block, and for a multiprocessor
        13 | 36 => 1_000_000,                // core and memory clocks, in kHz
        16 => 4, // multiprocessors: few, so that small inputs exercise grid-stride loops
        33 => settings.buses[device].into(), // PCI bus
        37 => 256, // memory bus width
        38 => 4 << 20, // L2 cache
        39 => 2048, // threads for a multiprocessor
        40 => 2, // copy engines
        106 => 16, // blocks for a multiprocessor
        // Overlapping copies, concurrent kernels, unified addressing and memory pools.
        15 | 31 | 41 | 115 => 1,
        // No time limit, no mapped memory, the default compute mode, no ECC, PCI device and domain zero,
        // no managed memory and no cooperative launch.
        17 | 19 | 20 | 32 | 34 | 50 | 83 | 95 => 0,
        _ => {
            return Err(
                Code::ERROR_INVALID_VALUE.because(format!("the stand-in has no attribute {attribute}"))
            );
        }
    })
}
