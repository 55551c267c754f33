//! The impl of `Module`: a walk over the fields that are on the device.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use super::model::{Field, Model};
use super::overlooked;
use crate::syntax::hidden;

pub fn expand(model: &Model<'_>, situ: &TokenStream) -> TokenStream {
    let (name, device, visitor) = (&model.input.ident, model.device, hidden("visitor"));
    let (impl_generics, type_generics, where_clause) = model.input.generics.split_for_impl();
    let walk = |method: &str| {
        let method = format_ident!("{method}");
        let arms = model.variants.iter().map(|variant| {
            let visits =
                variant.fields.iter().filter(|field| field.is_on_device && !field.is_skipped).map(|field| {
                    let Field { binding, name, ty, is_saved, .. } = field;
                    let visit = quote_spanned!(ty.span()=> <#ty as #situ::Module<#device>>::#method);
                    quote!(#visitor.field(#name, #is_saved, |#visitor| #visit(#binding, #visitor));)
                });
            let pattern = variant.pattern();
            quote!(#pattern => { #(#visits)* })
        });
        quote!(match self { #(#arms)* })
    };
    let (visit, visit_mut, warnings) = (walk("visit"), walk("visit_mut"), overlooked::expand(model, situ));
    quote! {
        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl #impl_generics #situ::Module<#device> for #name #type_generics #where_clause {
            fn visit(&self, #visitor: &mut #situ::__private::Visitor<'_>) {
                #warnings
                #visit
            }

            fn visit_mut(&mut self, #visitor: &mut #situ::__private::Visitor<'_>) {
                #visit_mut
            }
        }
    }
}
