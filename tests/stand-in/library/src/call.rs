//! The frame of every entry point: status codes, planned failures and reports of misuse.

use std::fmt::Display;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Driver;

/// The outcome of the body of an entry point.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// A pointer through which a function returns a value. It may be null, and its target uninitialised.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// A `cublasStatus_t`, a `cudnnStatus_t` or an `ncclResult_t`.
#[repr(transparent)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Status(pub u32);

impl Status {
    /// The one code that all the libraries agree on.
    pub const SUCCESS: Self = Self(0);

    /// An error that is the caller's fault, and is reported.
    pub fn because(self, misuse: impl Display) -> Error {
        Error { status: self, misuse: Some(misuse.to_string()) }
    }
}

/// A failed call.
#[derive(Debug)]
pub struct Error {
    status: Status,
    /// The rule that the caller broke, unless the driver has reported it already.
    misuse: Option<String>,
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self { status, misuse: None }
    }
}

/// One library's codes for the failures that any call can have.
pub struct Library {
    /// For a driver that is not the stand-in.
    pub not_initialized: Status,
    /// For a null pointer.
    pub invalid_value: Status,
    /// For a panic.
    pub internal_error: Status,
}

impl Library {
    /// Runs the body of an entry point, unless a test has planned its failure. No panic gets out.
    pub fn call(&self, entry_point: &str, body: impl FnOnce(&Driver) -> Result) -> Status {
        let Some(driver) = Driver::get() else { return self.not_initialized };
        let outcome =
            catch_unwind(AssertUnwindSafe(|| driver.before_call(entry_point).and_then(|()| body(driver))));
        match outcome.unwrap_or_else(|_| Err(self.internal_error.because("the stand-in itself panicked"))) {
            Ok(()) => Status::SUCCESS,
            Err(Error { status, misuse }) => {
                if let Some(misuse) = misuse {
                    driver.report(format!("{entry_point}: {misuse}"));
                }
                status
            }
        }
    }

    /// Stores what `make` returns. With a null pointer `make` never runs, so nothing leaks.
    pub fn give<T>(&self, out: Out<'_, T>, make: impl FnOnce() -> Result<T>) -> Result {
        out.ok_or_else(|| self.null_pointer())?.write(make()?);
        Ok(())
    }

    /// The error for a pointer that must not be null.
    pub fn null_pointer(&self) -> Error {
        self.invalid_value.because("a pointer is null")
    }
}
