//! `#[derive(Module)]` and `#[derive(ToDevice)]`.

mod model;
mod module;
mod options;
mod overlooked;
mod to_device;

use proc_macro2::TokenStream;
use quote::quote;
use syn::DeriveInput;

use self::model::Model;
use crate::errors::Errors;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Derive {
    Module,
    ToDevice,
}

pub fn expand(derive: Derive, input: &DeriveInput) -> TokenStream {
    let (situ, mut errors) = (crate::syntax::situ(), Errors::default());
    let impls = match Model::parse(derive, input, &mut errors) {
        Some(model) => {
            let module = (derive == Derive::Module).then(|| module::expand(&model, &situ));
            let to_device = model.is_movable.then(|| to_device::expand(&model, &situ));
            quote!(#module #to_device)
        }
        None => TokenStream::new(),
    };
    let errors = errors.into_tokens();
    quote!(#errors #impls)
}
