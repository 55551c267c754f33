//! `Near` and `Grid`. A field is no value: it can be read, asked for its shape, named again and handed to a callee.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, Pat};

use super::{Lowered, Lowering, Role};
use crate::syntax::bare;

impl Lowering<'_> {
    /// The name of the field that `expr` is, if it is one.
    pub(super) fn field(&self, expr: &Expr) -> Option<TokenStream> {
        let Expr::Path(path) = bare(expr) else { return None };
        (self.variable(path.path.get_ident()?)?.role == Role::Field).then(|| path.to_token_stream())
    }

    pub(super) fn bind_field(&mut self, pattern: &Pat, field: &TokenStream) -> TokenStream {
        let first = self.variables.len();
        let pattern =
            self.binding_pattern(if let Pat::Type(typed) = pattern { &typed.pat } else { pattern }, false);
        self.variables[first..].iter_mut().for_each(|variable| variable.role = Role::Field);
        quote!(let #pattern = #field;)
    }

    pub(super) fn refuse_field_as_value(&mut self, field: &Expr) -> Lowered {
        self.refuse(
            field,
            "a `Near` or `Grid` is no value: index it, as in `u[[0, 0]]`, call its `shape()`, or pass it to another `#[device_fn]`",
        )
    }
}
