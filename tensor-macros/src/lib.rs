//! The macros of `situ`, which re-exports and documents them.

mod derive;
mod device_fn;
mod errors;
mod fuse;
mod syntax;

use proc_macro::TokenStream;

#[allow(missing_docs, reason = "documented where `situ` re-exports it")]
#[proc_macro_attribute]
pub fn device_fn(options: TokenStream, item: TokenStream) -> TokenStream {
    device_fn::expand(options.into(), item.into()).into()
}

#[allow(missing_docs, reason = "documented where `situ` re-exports it")]
#[proc_macro]
pub fn fuse(closure: TokenStream) -> TokenStream {
    fuse::expand(closure.into()).into()
}

#[allow(missing_docs, reason = "documented where `situ` re-exports it")]
#[proc_macro_derive(Module, attributes(module))]
pub fn derive_module(input: TokenStream) -> TokenStream {
    derive::expand(derive::Derive::Module, &syn::parse_macro_input!(input)).into()
}

#[allow(missing_docs, reason = "documented where `situ` re-exports it")]
#[proc_macro_derive(ToDevice, attributes(module))]
pub fn derive_to_device(input: TokenStream) -> TokenStream {
    derive::expand(derive::Derive::ToDevice, &syn::parse_macro_input!(input)).into()
}
