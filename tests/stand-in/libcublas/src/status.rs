//! `cublasStatus_t` codes.

use std::fmt::Display;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[repr(transparent)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Status(pub u32);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const NOT_INITIALIZED: Self = Self(1);
    pub const INVALID_VALUE: Self = Self(7);
    pub const ARCH_MISMATCH: Self = Self(8);
    pub const EXECUTION_FAILED: Self = Self(13);
    pub const INTERNAL_ERROR: Self = Self(14);
    pub const NOT_SUPPORTED: Self = Self(15);

    pub fn because(self, misuse: impl Display) -> Error {
        Error { status: self, misuse: Some(misuse.to_string()) }
    }
}

#[derive(Debug)]
pub struct Error {
    pub status: Status,
    /// The rule that the caller broke, unless the driver has reported it already.
    pub misuse: Option<String>,
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self { status, misuse: None }
    }
}
