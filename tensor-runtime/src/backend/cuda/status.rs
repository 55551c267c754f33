//! Calling NVIDIA's functions so that their status is a number.
//!
//! cudarc declares each status as a Rust enum, and a value outside an enum is undefined behaviour. A library that is
//! newer than the bindings may well return one. So cudarc lends only the types of a function's parameters.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use super::libraries::Binding;

/// What each function of the driver, NVRTC and cuBLAS returns.
pub(super) type Status = u32;

/// The same in all three.
pub(super) const SUCCESS: Status = 0;

/// Calls a function that cudarc declares in the `sys` that is in scope, and gives its [`Status`].
///
/// It is as unsafe as that function. `binding` must be loaded, and must list it among its symbols.
macro_rules! status_of {
    ($binding:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        use $crate::backend::cuda::status::Symbol;

        static SYMBOL: Symbol = Symbol::new(stringify!($function));
        let declared: unsafe fn($(status_of!(@inferred $argument)),*) -> _ = sys::$function;
        SYMBOL.like(declared, &$binding)($($argument),*)
    }};
    (@inferred $argument:expr) => { _ };
}
pub(super) use status_of;

/// A function of a library, looked up at its first call.
pub(super) struct Symbol {
    name: &'static str,
    address: OnceLock<unsafe extern "C" fn()>,
}

impl Symbol {
    pub(super) const fn new(name: &'static str) -> Self {
        Self { name, address: OnceLock::new() }
    }

    /// The function, with the parameters of `D`.
    ///
    /// # Safety
    /// It must have those parameters and return a status, and `binding` must be loaded.
    #[inline]
    pub(super) unsafe fn get<D: Declaration>(&self, binding: &Binding) -> D::Function {
        let address = self.address.get_or_init(|| {
            // SAFETY: The library is loaded, and is never unloaded. The address is called only as its true type.
            let symbol = unsafe { (binding.library)().get(self.name) };
            *symbol.expect("loading has checked every symbol that is called")
        });
        // SAFETY: Both are pointers to C functions, and the caller vouches for the signature.
        unsafe { std::mem::transmute_copy(address) }
    }

    /// [`get`](Self::get), for a declaration whose type is inferred.
    ///
    /// # Safety
    /// As for `get`.
    #[inline]
    pub(super) unsafe fn like<D: Declaration>(&self, _: D, binding: &Binding) -> D::Function {
        // SAFETY: The caller's promise.
        unsafe { self.get::<D>(binding) }
    }
}

/// The type of one of cudarc's functions.
pub(super) trait Declaration {
    /// A pointer to the C function behind it.
    type Function;
}

/// Implements [`Declaration`] for this many parameters and any fewer.
macro_rules! declarations {
    () => {};
    ($first:ident $($other:ident)*) => {
        impl<Enum, $first, $($other),*> Declaration for unsafe fn($first, $($other),*) -> Enum {
            type Function = unsafe extern "C" fn($first, $($other),*) -> Status;
        }
        declarations!($($other)*);
    };
}
declarations!(A B C D E F G H I J K L M N O P Q R S T U V W X);

impl<Enum> Declaration for unsafe fn() -> Enum {
    type Function = unsafe extern "C" fn() -> Status;
}
