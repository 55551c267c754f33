//! `resident`: a transfer written in the body does not compile, and one in a callee is an error.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, ItemFn, parse_quote};

use crate::syntax::{hidden, mentions};

pub fn enforce(function: &mut ItemFn, situ: &TokenStream) {
    Probes { situ }.visit_block_mut(&mut function.block);
    let (guard, name) = (hidden("resident"), function.sig.ident.unraw().to_string());
    function.block.stmts.insert(0, parse_quote!(let #guard = #situ::__private::Resident::enter(#name);));
}

/// Puts a check before each call that may be a transfer. Only its receiver's type can tell whether it is one.
struct Probes<'a> {
    situ: &'a TokenStream,
}

impl Probes<'_> {
    /// Code that never runs, and compiles unless `receiver` has the kind of `method` that moves data.
    fn probe(&self, receiver: &Expr, method: &Ident) -> Option<TokenStream> {
        let kind = match method.to_string().as_str() {
            "to_vec" | "into_vec" | "item" | "cpu" | "cuda" | "to_async" => "tensor",
            "to" | "save" | "load" => "movable",
            _ => return None,
        };
        let (situ, verdict) = (self.situ, format_ident!("__is_{kind}"));
        Some(self.check(
            method,
            &quote!({
                use #situ::__private::probe::*;
                (&Probe(&(#receiver))).#verdict()
            }),
        ))
    }

    fn check(&self, culprit: &Ident, verdict: &TokenStream) -> TokenStream {
        let (situ, found) = (self.situ, format_ident!("__verdict", span = culprit.span()));
        let check = quote_spanned!(culprit.span()=> stays(#found));
        quote!(if false { let #found = #verdict; #situ::__private::probe::#check; loop {} })
    }

    /// The check for `Tensor::from_vec(..)`, `from_slice` and `from_fn`.
    fn probe_path(&self, path: &syn::Path) -> Option<TokenStream> {
        let mut segments = path.segments.iter().rev();
        let (last, owner) = (segments.next()?, segments.next()?);
        let is_upload = owner.ident == "Tensor"
            && !mentions(owner, &["Cpu"])
            && ["from_vec", "from_slice", "from_fn"].iter().any(|name| last.ident == name);
        let situ = self.situ;
        is_upload.then(|| self.check(&last.ident, &quote!(#situ::__private::probe::Moves)))
    }
}

impl VisitMut for Probes<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let check = match &*expr {
            Expr::MethodCall(call) => self.probe(&call.receiver, &call.method),
            Expr::Call(syn::ExprCall { func, .. }) => match &**func {
                Expr::Path(path) => self.probe_path(&path.path),
                _ => None,
            },
            _ => None,
        };
        visit_mut::visit_expr_mut(self, expr);
        if let Some(check) = check {
            let allow = super::allow_lints();
            // A tuple, since a block would drop the call's temporaries early.
            *expr = parse_quote!(({ #allow let () = #check; }, #expr).1);
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let parser = syn::punctuated::Punctuated::<Expr, syn::Token![,]>::parse_terminated;
        let is_standard =
            mentions(&call.path, &["print", "println", "eprintln", "format", "write", "writeln", "vec"]);
        if let (true, Ok(mut arguments)) = (is_standard, call.parse_body_with(parser)) {
            arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            call.tokens = quote!(#arguments);
        }
    }

    // A nested function is a callee like any other.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
