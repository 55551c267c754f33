//! `#[device_fn]`. The signature selects the form.

mod conditions;
mod contract;
mod lower;
mod options;
mod resident;
mod scalar;
mod signature;
mod tensor;
mod transfer;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Ident, ItemFn, Pat, Signature};

use self::options::Options;
use crate::errors::Errors;
use crate::syntax::{device_parameters, mentions, situ, typed_inputs};

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let (given, options) = (options.clone(), Options::parse(options, &mut errors));
    let output = match syn::parse2::<ItemFn>(item.clone()) {
        Ok(function) => {
            let is_tensor_form = works_on_tensors(&function.sig);
            let home = if options.builtin { quote!(::situ_macros) } else { situ() };
            if let Some(versions) =
                conditions::split(&function, !is_tensor_form, &quote!(#[#home::device_fn(#given)]))
            {
                return versions;
            }
            check_qualifiers(&function.sig, &mut errors);
            let expand = if is_tensor_form { tensor::expand } else { scalar::expand };
            expand(function, &options, &mut errors)
        }
        Err(_) => {
            let message = "`#[device_fn]` goes on a function with a body";
            errors.check::<()>(Err(syn::Error::new(proc_macro2::Span::call_site(), message)));
            item
        }
    };
    let errors = errors.into_tokens();
    quote!(#errors #output)
}

fn check_qualifiers(signature: &Signature, errors: &mut Errors) {
    if let Some(token) = &signature.asyncness {
        errors.at(token, "a `#[device_fn]` cannot be `async`: remove it");
    }
    if let Some(token) = &signature.unsafety {
        errors.at(token, "a `#[device_fn]` cannot be `unsafe`: remove it");
    }
}

fn works_on_tensors(signature: &Signature) -> bool {
    signature.receiver().is_some()
        || !device_parameters(&signature.generics).is_empty()
        || types_mention(signature, &["Tensor", "Self", "D"])
}

/// Whether any of `names` occurs in the type of a parameter or of the result.
fn types_mention(signature: &Signature, names: &[&str]) -> bool {
    mentions(&signature.output, names) || typed_inputs(signature).any(|input| mentions(&input.ty, names))
}

/// A name for each parameter other than `self`: its own, unless it is a pattern or would hide the function.
fn parameter_names(signature: &Signature) -> Vec<Ident> {
    let name = |(position, pattern): (usize, &Pat)| match pattern {
        Pat::Ident(pattern) if pattern.ident != signature.ident => pattern.ident.clone(),
        _ => crate::syntax::hidden(&format!("argument{position}")),
    };
    typed_inputs(signature).map(|input| &*input.pat).enumerate().map(name).collect()
}

/// Silences lints in generated code, which repeats the user's tokens in places they did not choose.
fn allow_lints() -> TokenStream {
    quote! {
        #[allow(
            deprecated, missing_copy_implementations, missing_debug_implementations, nonstandard_style,
            overflowing_literals, trivial_numeric_casts, unreachable_pub, unused, unused_qualifications,
            unused_results, clippy::all, clippy::nursery, clippy::pedantic, clippy::restriction
        )]
    }
}
