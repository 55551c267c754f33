//! Whether this version of cuBLAS or cuBLASLt can start on the machine.

use super::status::{ARCH_MISMATCH, NOT_INITIALIZED};
use super::version;
use crate::{Machine, Result};

/// Refuses a driver that is too old, and a card that this version has no code for.
pub fn check(Machine { driver_version, capability }: Machine) -> Result {
    let [major, minor, _] = version::get();
    let name = format!("cuBLAS {major}.{minor}");
    if driver_version / 1000 < major {
        return Err(NOT_INITIALIZED.because(format!("{name} is too new for the driver")));
    }
    let oldest = if major >= 13 { 75 } else { 50 };
    if capability < oldest || capability >= 100 && (major, minor) < (12, 8) {
        return Err(ARCH_MISMATCH.because(format!("{name} has no code for sm_{capability}")));
    }
    Ok(())
}
