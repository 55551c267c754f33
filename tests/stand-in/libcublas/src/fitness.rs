//! Whether this version of cuBLAS can start on the machine.

use libloading::Library;

use crate::driver::Machine;
use crate::status::{Result, Status};
use crate::version;

pub fn check(Machine { driver_version, capability }: Machine) -> Result {
    let own @ [major, minor, _] = version::get();
    let name = format!("cuBLAS {major}.{minor}");
    if driver_version / 1000 < major {
        return Err(Status::NOT_INITIALIZED.because(format!("{name} is too new for the driver")));
    }
    let oldest = if major >= 13 { 75 } else { 50 };
    if capability < oldest || capability >= 100 && (major, minor) < (12, 8) {
        return Err(Status::ARCH_MISMATCH.because(format!("{name} has no code for sm_{capability}")));
    }
    match companion_version() {
        Some(found) if found == own => Ok(()),
        found => Err(Status::NOT_INITIALIZED.because(format!("{name} is bound to cuBLASLt {found:?}"))),
    }
}

/// NVIDIA's cuBLAS asks the loader for its cuBLASLt by bare name, and so does this one.
pub fn companion_version() -> Option<[u32; 3]> {
    let [major, ..] = version::get();
    // SAFETY: a cuBLASLt may be loaded at any time, and this is the function's signature.
    unsafe {
        let library = Library::new(format!("libcublasLt.so.{major}")).ok()?;
        let get = library.get::<extern "C" fn(u32, &mut u32) -> u32>("cublasLtGetProperty").ok()?;
        Some([0, 1, 2].map(|property| {
            let mut value = 0;
            get(property, &mut value);
            value
        }))
    }
}
