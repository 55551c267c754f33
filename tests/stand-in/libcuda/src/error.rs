//! `CUresult` codes.

use std::ffi::CStr;
use std::fmt::Display;

use stand_in_executor::Cause;

use crate::journal;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error {
    pub code: Code,
    /// How the caller broke the API's rules. A failure that a correct program can meet has none.
    pub misuse: Option<String>,
}

impl Error {
    /// Reports any misuse, since callers often drop the code unread, and returns the code.
    pub fn report(self, entry_point: &str) -> Code {
        if let Some(misuse) = self.misuse {
            journal::report(format!("{entry_point}: {misuse}"));
        }
        self.code
    }
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        Self { code, misuse: None }
    }
}

#[repr(transparent)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Code(pub u32);

impl Code {
    pub fn because(self, misuse: impl Display) -> Error {
        Error { code: self, misuse: Some(misuse.to_string()) }
    }

    pub fn of_fault(cause: &Cause) -> Self {
        match cause {
            Cause::IllegalAddress(_) => Self::ERROR_ILLEGAL_ADDRESS,
            Cause::Misaligned(_) => Self::ERROR_MISALIGNED_ADDRESS,
            Cause::Undefined(_) | Cause::Trap => Self::ERROR_LAUNCH_FAILED,
        }
    }
}

const fn c_string(text: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("a C string has one NUL, at its end"),
    }
}

macro_rules! codes {
    ($($name:ident = $value:literal, $meaning:literal;)*) => {
        impl Code {
            $(pub const $name: Self = Self($value);)*

            /// The name and the meaning of a code that the stand-in knows.
            pub fn describe(self) -> Option<(&'static CStr, &'static CStr)> {
                match self {
                    $(Self::$name => {
                        Some((const { c_string(concat!("CUDA_", stringify!($name), "\0")) }, $meaning))
                    })*
                    _ => None,
                }
            }
        }
    };
}

codes! {
    SUCCESS = 0, c"no error";
    ERROR_INVALID_VALUE = 1, c"an argument is invalid";
    ERROR_OUT_OF_MEMORY = 2, c"out of memory";
    ERROR_NOT_INITIALIZED = 3, c"the driver is not initialized";
    ERROR_DEINITIALIZED = 4, c"the driver is shutting down";
    ERROR_STUB_LIBRARY = 34, c"the driver is a stub";
    ERROR_DEVICE_UNAVAILABLE = 46, c"the device is busy or unavailable";
    ERROR_NO_DEVICE = 100, c"no device was found";
    ERROR_INVALID_DEVICE = 101, c"there is no device with that ordinal";
    ERROR_INVALID_IMAGE = 200, c"the module image is invalid";
    ERROR_INVALID_CONTEXT = 201, c"the context is invalid";
    ERROR_NO_BINARY_FOR_GPU = 209, c"the image has no code for this device";
    ERROR_ECC_UNCORRECTABLE = 214, c"device memory is corrupt";
    ERROR_PEER_ACCESS_UNSUPPORTED = 217, c"the devices cannot reach each other";
    ERROR_INVALID_PTX = 218, c"the PTX could not be compiled";
    ERROR_UNSUPPORTED_PTX_VERSION = 222, c"the PTX is newer than the driver";
    ERROR_INVALID_HANDLE = 400, c"a handle is invalid";
    ERROR_ILLEGAL_STATE = 401, c"the object is not in a state for that";
    ERROR_NOT_FOUND = 500, c"no symbol has that name";
    ERROR_NOT_READY = 600, c"queued work has not finished";
    ERROR_ILLEGAL_ADDRESS = 700, c"device work accessed an illegal address";
    ERROR_LAUNCH_OUT_OF_RESOURCES = 701, c"the launch needs more resources than the device has";
    ERROR_LAUNCH_TIMEOUT = 702, c"a kernel ran for too long";
    ERROR_PEER_ACCESS_ALREADY_ENABLED = 704, c"peer access is already enabled";
    ERROR_CONTEXT_IS_DESTROYED = 709, c"the context has been destroyed";
    ERROR_MISALIGNED_ADDRESS = 716, c"device work accessed a misaligned address";
    ERROR_LAUNCH_FAILED = 719, c"device work failed";
    ERROR_NOT_SUPPORTED = 801, c"the operation is not supported";
    ERROR_SYSTEM_DRIVER_MISMATCH = 803, c"the driver and the kernel module do not match";
    ERROR_STREAM_CAPTURE_UNSUPPORTED = 900, c"the operation is not permitted during a capture";
    ERROR_STREAM_CAPTURE_INVALIDATED = 901, c"an earlier error has spoilt the capture";
    ERROR_STREAM_CAPTURE_IMPLICIT = 906, c"the default stream would depend on a capturing stream";
    ERROR_STREAM_CAPTURE_WRONG_THREAD = 908, c"another thread began the capture";
    ERROR_GRAPH_EXEC_UPDATE_FAILURE = 910, c"the executable graph cannot take that change";
    ERROR_UNKNOWN = 999, c"unknown error";
}
