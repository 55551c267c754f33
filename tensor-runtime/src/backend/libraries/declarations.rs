//! Declaring the functions of a C library that is loaded at run time.

use std::sync::OnceLock;

use super::{Binding, Function, Opened};

/// Where a call goes: to the file that was chosen, or to one that is being considered.
pub(in crate::backend) trait Source {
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
/// have been checked for them, and is as unsafe as the C function. By default it returns the parent module's `Status`.
macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)?;)*) => {
        pub(in crate::backend) const SYMBOLS: &[&str] = &[$(stringify!($name)),*];
        $(
            #[inline]
            pub(in crate::backend) unsafe fn $name(
                library: &impl crate::backend::libraries::Source,
                $($parameter: $type),*
            ) -> functions!(@result $($result)?) {
                use crate::backend::libraries::Function;

                type Pointer = unsafe extern "C" fn($($type),*) -> functions!(@result $($result)?);
                static REMEMBERED: std::sync::OnceLock<Function> = std::sync::OnceLock::new();
                let function = library.find(stringify!($name), &REMEMBERED);
                // SAFETY: This is its signature, and the borrow keeps its file open. The caller answers for the rest.
                unsafe { std::mem::transmute::<Function, Pointer>(function)($($parameter),*) }
            }
        )*
    };
    (@result) => { super::Status };
    (@result $result:ty) => { $result };
}
