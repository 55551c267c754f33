//! Expressions without control flow.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprBinary, ExprCast, ExprIndex, Lit, UnOp};

use super::{Lowered, Lowering, Role, Support, Variable};
use crate::device_fn::signature::Scalar;
use crate::syntax::{bare, hidden};

/// Whether `expr` is an integer literal, perhaps negated.
pub fn is_integer_literal(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(literal), .. }) => !literal.suffix().starts_with('f'),
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => is_integer_literal(expr),
        _ => false,
    }
}

impl Lowering<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Lowered {
        let flow = hidden("flow");
        let tokens = match bare(expr) {
            literal if is_integer_literal(literal) => quote!(#flow.int(#literal)),
            constant if self.is_constant(constant) => {
                let method = format_ident!("constant", span = constant.span());
                quote!(#flow.#method(#constant))
            }
            Expr::Lit(literal) => return self.literal(&literal.lit),
            Expr::Path(path) => match path.path.get_ident().and_then(|name| self.variable(name)) {
                Some(Variable { role: Role::Field, .. }) => return self.refuse_field_as_value(expr),
                Some(Variable { role: Role::Mutable, .. }) => quote!(#flow.variable(#path)),
                _ => path.to_token_stream(),
            },
            // The only references are the items of `iter()`, and those are plain values here.
            Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr, .. }) => return self.expr(expr),
            Expr::Unary(syn::ExprUnary { op, expr, .. }) => {
                let operand = self.expr(expr);
                quote!(#op(#operand))
            }
            Expr::Binary(binary) => return self.binary(binary),
            Expr::Assign(assign) => {
                // One field for another is one mistake.
                let value = self.field(&assign.left).and(self.field(&assign.right));
                let value = value.unwrap_or_else(|| self.expr(&assign.right).tokens);
                self.assign(&assign.left, value)
            }
            Expr::Cast(cast) => return self.cast(cast),
            Expr::Tuple(tuple) => {
                let members = self.each(&tuple.elems);
                quote!((#(#members,)*))
            }
            Expr::Array(array) => {
                let items = self.each(&array.elems);
                quote!([#(#items),*])
            }
            Expr::Repeat(syn::ExprRepeat { expr, len, .. }) => {
                let item = self.expr(expr);
                quote!([#item; #len])
            }
            Expr::Field(syn::ExprField { base, member, .. }) => {
                let base = self.expr(base);
                quote!((#base).#member)
            }
            Expr::Index(index) => self.index(index),
            Expr::Call(call) => return self.call(call),
            Expr::MethodCall(call) => return self.method_call(call),
            Expr::Macro(call) => return self.macro_call(&call.mac),
            other => return self.control(other),
        };
        Lowered::value(tokens)
    }

    pub(super) fn each<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<Lowered> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// Whether `expr` is a named constant or a part of one, which Rust evaluates as it stands.
    pub(super) fn is_constant(&self, expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Path(path) => path.path.get_ident().is_none_or(|name| self.variable(name).is_none()),
            Expr::Const(_) => true,
            Expr::Field(field) => self.is_constant(&field.base),
            Expr::Index(index) => {
                self.is_constant(&index.expr)
                    && (is_integer_literal(&index.index) || self.is_constant(&index.index))
            }
            _ => false,
        }
    }

    pub(super) fn literal(&mut self, literal: &Lit) -> Lowered {
        let flow = hidden("flow");
        let (digits, suffix) = match literal {
            Lit::Float(float) => (float.base10_digits(), float.suffix()),
            Lit::Int(int) if int.suffix().starts_with('f') => (int.base10_digits(), int.suffix()),
            Lit::Int(_) | Lit::Byte(_) => return Lowered::value(quote!(#flow.int(#literal))),
            Lit::Bool(_) => return Lowered::value(quote!(#flow.constant(#literal))),
            _ => return self.refuse(literal, "a `#[device_fn]` has no text: write a number"),
        };
        match digits.parse::<f64>() {
            // The literal keeps all its digits, for when the function runs on `f64` tensors.
            Ok(value) if value.is_finite() && matches!(suffix, "" | "f32") => {
                let value = Literal::f64_unsuffixed(value);
                Lowered::value(quote!(#flow.real(#value)))
            }
            _ => self.refuse(
                literal,
                "write an `f32` literal: it keeps all its digits when the tensors are `f64`",
            ),
        }
    }

    /// `left` and `right`, compared by a method of `Compare`.
    pub(super) fn compare(&self, method: &str, left: impl ToTokens, right: impl ToTokens) -> TokenStream {
        let (Support(kernels), method) = (self.support, format_ident!("{method}"));
        quote!(#kernels::lanes::Compare::<__L>::#method(#left, #right))
    }

    fn binary(&mut self, ExprBinary { left: place, op, right, .. }: &ExprBinary) -> Lowered {
        let (flow, value) = (hidden("flow"), hidden("value"));
        let operator = op.to_token_stream().to_string();
        let comparison = [("==", "eq"), ("!=", "ne"), ("<", "lt"), ("<=", "le"), (">", "gt"), (">=", "ge")]
            .into_iter()
            .find_map(|(symbol, method)| (symbol == operator).then_some(method));
        if let (None, Some(plain)) = (comparison, operator.strip_suffix('=')) {
            // Rust evaluates the right side of `+=` first.
            let (right, plain) = (self.expr(right), plain.parse::<TokenStream>().unwrap_or_default());
            let current = self.expr(place);
            let assign = self.assign(place, quote!((#current) #plain #value));
            return Lowered::value(quote!({ let #value = #right; #assign }));
        }
        let (left, right) = (self.expr(place), self.expr(right));
        let settled = |value: bool| Lowered::value(quote!(#flow.constant(#value)));
        match (op, comparison) {
            (BinOp::And(_), _) => self.branch(left, right, settled(false)),
            (BinOp::Or(_), _) => self.branch(left, settled(true), right),
            (_, Some(method)) => {
                let (Support(kernels), method) = (self.support, format_ident!("{method}", span = op.span()));
                let compare = quote_spanned!(op.span()=> <_ as #kernels::lanes::Compare<__L>>::#method);
                Lowered::value(quote!(#flow.checked(#compare(#left, #right))))
            }
            _ => Lowered::value(quote!((#left) #op (#right))),
        }
    }

    fn assign(&mut self, place: &Expr, value: TokenStream) -> TokenStream {
        let [flow, new, whole] = ["flow", "new", "whole"].map(hidden);
        let assign = match bare(place) {
            Expr::Infer(_) => quote!(),
            Expr::Index(ExprIndex { expr: base, .. }) if self.field(base).is_some() => {
                self.refuse(place, "a `Near` or `Grid` is read-only: return the element's new value instead")
                    .tokens
            }
            Expr::Path(_) if self.field(place).is_some() => {
                self.refuse(
                    place,
                    "a `Near` or `Grid` cannot change: read both, and choose between the elements",
                )
                .tokens
            }
            Expr::Path(path) if !self.is_constant(place) => quote!(#flow.assign(#new, &mut #path);),
            Expr::Field(syn::ExprField { base, member, .. }) => {
                let (current, assign) = (self.expr(base), self.assign(base, quote!(#whole)));
                quote!(let mut #whole = #current; #whole.#member = #new; #assign)
            }
            Expr::Index(ExprIndex { expr: base, index, .. }) => {
                let (current, index) = (self.expr(base), self.expr(index));
                self.assign(base, quote!(#flow.replace(#current, #index, #new)))
            }
            Expr::Array(array) => array
                .elems
                .iter()
                .enumerate()
                .map(|(i, place)| self.assign(place, quote!(#new[#i])))
                .collect(),
            Expr::Tuple(tuple) => {
                let member = |(i, place)| {
                    let index = syn::Index::from(i);
                    self.assign(place, quote!(#new.#index))
                };
                tuple.elems.iter().enumerate().map(member).collect()
            }
            other => {
                self.refuse(
                    other,
                    "a `#[device_fn]` can only assign to its own variables: return the value instead",
                )
                .tokens
            }
        };
        quote!({ let #new = #value; #assign })
    }

    fn cast(&mut self, ExprCast { expr, ty, .. }: &ExprCast) -> Lowered {
        let (flow, target) = (hidden("flow"), Scalar::parse(ty, self.errors));
        // A literal takes its type from the cast, and a constant may be of a type that has no lanes.
        if self.is_constant(expr) || (is_integer_literal(expr) && !target.is_float()) {
            return Lowered::value(quote!(#flow.constant((#expr) as #ty)));
        }
        let value = self.expr(expr);
        self.convert(value, &target)
    }

    pub(super) fn convert(&self, value: Lowered, target: &Scalar) -> Lowered {
        let flow = hidden("flow");
        match target {
            Scalar::Real | Scalar::Row => Lowered::value(quote!(#flow.to_real(#value))),
            Scalar::Int(name) => Lowered::value(quote!(#flow.to_int::<#name>(#value))),
            Scalar::Bool | Scalar::Field { .. } => value,
        }
    }

    fn index(&mut self, ExprIndex { expr: array, index, .. }: &ExprIndex) -> TokenStream {
        let Support(kernels) = self.support;
        if let Some(field) = self.field(array) {
            let (flow, index) = (hidden("flow"), self.expr(index));
            return quote!(#flow.read(#field, #index));
        }
        if is_integer_literal(index) {
            let array = self.expr(array);
            return quote!((#array)[#index]);
        }
        let (array, position) = (self.array(array), self.expr(index));
        quote_spanned!(index.span()=> #kernels::lanes::Sequence::<__L>::at(&#array, #position))
    }

    /// An array as a `Sequence`.
    pub(super) fn array(&mut self, array: &Expr) -> TokenStream {
        let (flow, method) = (hidden("flow"), format_ident!("table", span = array.span()));
        if self.is_constant(array) {
            return quote!(#flow.#method(&(#array)[..]));
        }
        let array = self.expr(array);
        quote!((#array))
    }
}
