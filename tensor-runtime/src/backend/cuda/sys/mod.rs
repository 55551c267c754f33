//! NVIDIA's C interfaces, as far as situ uses them. The stand-in's checks compare each declaration with bindings
//! that were generated from the headers, which take far longer to compile than these.
//!
//! A C enum is a plain integer here. A Rust enum would make a value from a newer library undefined behaviour.
#![allow(unsafe_code, non_camel_case_types, non_snake_case, clippy::too_many_arguments)]

use std::sync::OnceLock;

use super::libraries::{Binding, Function, Opened};

/// What each function of the driver and the libraries returns, unless it says otherwise.
pub(super) type Status = u32;

/// The same in all of them.
pub(super) const SUCCESS: Status = 0;

/// Where a call goes: to the file that was chosen, or to one that is being considered.
pub(super) trait Source {
    /// `remembered` belongs to `name`, and is for the address in the chosen file.
    fn find(&self, name: &str, remembered: &OnceLock<Function>) -> Function;
}

impl Source for Opened {
    fn find(&self, name: &str, _: &OnceLock<Function>) -> Function {
        self.function(name).expect("opening has checked every symbol that is called")
    }
}

impl Source for Binding {
    #[inline]
    fn find(&self, name: &str, remembered: &OnceLock<Function>) -> Function {
        *remembered.get_or_init(|| self.chosen().find(name, remembered))
    }
}

/// Declares the functions of one library, and lists them in `SYMBOLS`. Each takes its [`Source`] first, which must
/// have been checked for them, and is as unsafe as the C function.
macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)?;)*) => {
        pub(in crate::backend::cuda) const SYMBOLS: &[&str] = &[$(stringify!($name)),*];
        $(
            #[inline]
            pub(in crate::backend::cuda) unsafe fn $name(
                library: &impl super::Source,
                $($parameter: $type),*
            ) -> functions!(@result $($result)?) {
                type Pointer = unsafe extern "C" fn($($type),*) -> functions!(@result $($result)?);
                static REMEMBERED: super::OnceLock<super::Function> = super::OnceLock::new();
                let function = library.find(stringify!($name), &REMEMBERED);
                // SAFETY: This is its signature, and the borrow keeps its file open. The caller answers for the rest.
                unsafe { std::mem::transmute::<super::Function, Pointer>(function)($($parameter),*) }
            }
        )*
    };
    (@result) => { super::Status };
    (@result $result:ty) => { $result };
}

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
pub(super) mod nvrtc;
