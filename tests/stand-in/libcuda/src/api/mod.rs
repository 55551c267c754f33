//! The exported functions. NVIDIA's `cuda.h` documents each, with what it requires of its pointers.

mod context;
mod control;
mod copy;
mod device;
mod graph;
mod libraries;
mod memory;
mod module;
mod stream;

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, OnceLock};

use crate::caller::Caller;
use crate::driver::Driver;
use crate::error::{Code, Error, Result};
use crate::journal::lock;

/// Set by the first `cuInit` that succeeds.
static DRIVER: OnceLock<Mutex<Driver>> = OnceLock::new();

/// A pointer through which a function returns a value. It may be null, and its target uninitialised.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Stores what `make` returns. With a null pointer `make` never runs, so nothing leaks.
fn give<T>(out: Out<'_, T>, make: impl FnOnce() -> Result<T>) -> Result {
    out.ok_or_else(null_pointer)?.write(make()?);
    Ok(())
}

fn null_pointer() -> Error {
    Code::ERROR_INVALID_VALUE.because("a pointer is null")
}

fn check_flags(flags: u32, known: u32) -> Result {
    match flags & !known {
        0 => Ok(()),
        unknown => Err(Code::ERROR_INVALID_VALUE.because(format!("unknown flags {unknown:#x}"))),
    }
}

/// # Safety
/// `text` is null, or a C string that outlives `'a`.
unsafe fn read_text<'a>(text: *const c_char) -> Result<&'a str> {
    if text.is_null() {
        return Err(null_pointer());
    }
    // SAFETY: it is not null, so the caller vouches for it.
    unsafe { CStr::from_ptr(text) }.to_str().map_err(|error| Code::ERROR_INVALID_VALUE.because(error))
}

/// Runs the body of an entry point, unless a test has planned its failure. No panic gets out.
fn guarded(entry_point: &str, body: impl FnOnce() -> Result) -> Code {
    let outcome = catch_unwind(AssertUnwindSafe(|| Caller::before_call(entry_point).and_then(|()| body())));
    let outcome =
        outcome.unwrap_or_else(|_| Err(Code::ERROR_UNKNOWN.because("the stand-in itself panicked")));
    outcome.map_or_else(|error| error.report(entry_point), |()| Code::SUCCESS)
}

fn with_driver<T>(f: impl FnOnce(&mut Driver) -> Result<T>) -> Result<T> {
    f(&mut lock(DRIVER.get().ok_or(Code::ERROR_NOT_INITIALIZED)?))
}

/// [`guarded`], for the usual entry point that holds the driver's lock throughout.
fn call(entry_point: &str, body: impl FnOnce(&mut Driver) -> Result) -> Code {
    guarded(entry_point, || with_driver(body))
}
