//! A call at the end of the process, which is where MPI has to be finalized.
#![allow(unsafe_code)]

use std::sync::OnceLock;

static HANDLER: OnceLock<fn(i32)> = OnceLock::new();

/// Has `handler` called when `main` returns or `exit` is called. Only the first one counts.
///
/// It is given the exit status where the C library tells it, as glibc does, and otherwise 0.
pub(crate) fn on_exit(handler: fn(i32)) {
    if HANDLER.set(handler).is_ok() {
        register();
    }
}

fn run(status: i32) {
    HANDLER.get().inspect(|handler| handler(status));
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn register() {
    use std::ffi::c_void;

    unsafe extern "C" {
        fn on_exit(function: extern "C" fn(i32, *mut c_void), argument: *mut c_void) -> i32;
    }
    extern "C" fn at_exit(status: i32, _: *mut c_void) {
        run(status);
    }
    // SAFETY: The function lives as long as the process, and ignores its argument.
    unsafe { on_exit(at_exit, std::ptr::null_mut()) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn register() {
    unsafe extern "C" {
        fn atexit(function: extern "C" fn()) -> i32;
    }
    extern "C" fn at_exit() {
        run(0);
    }
    // SAFETY: The function lives as long as the process.
    unsafe { atexit(at_exit) };
}
