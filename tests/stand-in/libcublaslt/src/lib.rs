//! A `libcublasLt` that only has a version, so that a `libcublas` can be bound to the wrong one.

#[path = "../../libcublas/src/version.rs"]
mod version;

use std::mem::MaybeUninit;

#[unsafe(no_mangle)]
extern "C" fn cublasLtGetProperty(property: u32, value: Option<&mut MaybeUninit<u32>>) -> u32 {
    version::give_property(version::get(), property, value)
}
