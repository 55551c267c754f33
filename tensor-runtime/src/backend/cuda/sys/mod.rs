//! NVIDIA's C interfaces, as far as situ uses them. The stand-in's checks compare each declaration with bindings
//! that were generated from the headers, which take far longer to compile than these.
//!
//! A C enum is a plain integer here. A Rust enum would make a value from a newer library undefined behaviour.
#![allow(unsafe_code, non_camel_case_types, non_snake_case, clippy::too_many_arguments)]

/// What each function of the driver and the libraries returns, unless it says otherwise.
pub(super) type Status = u32;

/// The same in all of them.
pub(super) const SUCCESS: Status = 0;

/// Declares values of C enums, each as the integer type that it is passed in.
macro_rules! constants {
    ($($enum:ident as $type:ty { $($name:ident = $value:literal,)* })*) => {
        $($(pub(crate) const $name: $type = $value;)*)*
    };
}

pub(super) mod cublas;
pub(super) mod cublas_lt;
pub(super) mod cudnn;
pub(super) mod driver;
#[allow(non_upper_case_globals)]
pub(super) mod nccl;
pub(super) mod nvrtc;
