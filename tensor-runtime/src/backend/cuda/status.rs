//! Calling NVIDIA's functions so that their status is a number.
//!
//! cudarc declares each status as a Rust enum, and a value outside an enum is undefined behaviour. A library that is
//! newer than the bindings may well return one. So cudarc lends only the types of a function's parameters.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use super::libraries::{Binding, Function, Opened};

/// What each function of the driver, NVRTC and cuBLAS returns.
pub(super) type Status = u32;

/// The same in all three.
pub(super) const SUCCESS: Status = 0;

/// Calls a function that cudarc declares in the `sys` that is in scope, and gives its [`Status`].
///
/// It is as unsafe as that function. `library` is a [`Source`] that has been checked for its symbol.
macro_rules! status_of {
    ($library:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        use $crate::backend::cuda::status::Symbol;

        static SYMBOL: Symbol = Symbol::new(stringify!($function));
        let declared: unsafe fn($(status_of!(@inferred $argument)),*) -> _ = sys::$function;
        SYMBOL.like(declared, &$library)($($argument),*)
    }};
    (@inferred $argument:expr) => { _ };
}
pub(super) use status_of;

/// Where a call goes: to the file that was chosen, or to one that is being considered.
pub(super) trait Source {
    fn find(&self, symbol: &Symbol) -> Function;
}

impl Source for Opened {
    fn find(&self, symbol: &Symbol) -> Function {
        self.function(symbol.name).expect("opening has checked every symbol that is called")
    }
}

impl Source for Binding {
    #[inline]
    fn find(&self, symbol: &Symbol) -> Function {
        *symbol.in_chosen_file.get_or_init(|| self.chosen().find(symbol))
    }
}

/// A function of a library.
pub(super) struct Symbol {
    name: &'static str,
    in_chosen_file: OnceLock<Function>,
}

impl Symbol {
    pub(super) const fn new(name: &'static str) -> Self {
        Self { name, in_chosen_file: OnceLock::new() }
    }

    /// The function, with the parameters of `D`.
    ///
    /// # Safety
    /// It must have those parameters and return a status, and must not be called after `library` is dropped.
    #[inline]
    pub(super) unsafe fn get<D: Declaration>(&self, library: &impl Source) -> D::Pointer {
        // SAFETY: Both are pointers to C functions, and the caller vouches for the signature.
        unsafe { std::mem::transmute_copy(&library.find(self)) }
    }

    /// [`get`](Self::get), for a declaration whose type is inferred.
    ///
    /// # Safety
    /// As for `get`.
    #[inline]
    pub(super) unsafe fn like<D: Declaration>(&self, _: D, library: &impl Source) -> D::Pointer {
        // SAFETY: The caller's promise.
        unsafe { self.get::<D>(library) }
    }
}

/// The type of one of cudarc's functions.
pub(super) trait Declaration {
    /// A pointer to the C function behind it.
    type Pointer;
}

/// Implements [`Declaration`] for this many parameters and any fewer.
macro_rules! declarations {
    () => {};
    ($first:ident $($other:ident)*) => {
        impl<Enum, $first, $($other),*> Declaration for unsafe fn($first, $($other),*) -> Enum {
            type Pointer = unsafe extern "C" fn($first, $($other),*) -> Status;
        }
        declarations!($($other)*);
    };
}
declarations!(A B C D E F G H I J K L M N O P Q R S T U V W X);

impl<Enum> Declaration for unsafe fn() -> Enum {
    type Pointer = unsafe extern "C" fn() -> Status;
}
