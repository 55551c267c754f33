//! What cuBLAS and cuBLASLt have in common.

pub mod fitness;
pub mod rules;
pub mod status;
pub mod version;

use stand_in_executor::Format;

use self::status::{INTERNAL_ERROR, INVALID_VALUE, NOT_INITIALIZED};
use crate::{Library, Result};

/// The frame of the entry points of both.
pub const BLAS: Library = Library {
    not_initialized: NOT_INITIALIZED,
    invalid_value: INVALID_VALUE,
    internal_error: INTERNAL_ERROR,
};

/// Reads alpha and beta.
///
/// # Safety
/// Each is null, or points at a host value of `format`.
pub unsafe fn read_scalars(scalars: [*const u8; 2], format: Format) -> Result<[f64; 2]> {
    if scalars.iter().any(|scalar| scalar.is_null() || !scalar.addr().is_multiple_of(format.size())) {
        return Err(INVALID_VALUE.because(format!("alpha and beta must point at {format:?} values")));
    }
    // SAFETY: it is not null, so the caller vouches for it.
    Ok(scalars.map(|scalar| format.decode(unsafe { std::slice::from_raw_parts(scalar, format.size()) })))
}
