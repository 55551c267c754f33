//! Rewrites a body from `f32`, integers and branches to the lanes and masks of `situ_kernels::lanes`.
//!
//! The macro knows no types. It only tells local variables from constants, and leaves the rest to
//! Rust's inference, which reaches the same result as in the plain function.

mod call;
mod control;
mod expr;
mod field;
mod pattern;
mod sequence;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Block, Ident, Item, Lifetime, Local, Pat, Path, Stmt, Type};

use super::signature::{Scalar, Signature};
use crate::errors::Errors;
use crate::syntax::{hidden, ungroup};

/// The path of the `situ_kernels` crate.
pub struct Support(pub TokenStream);

impl Support {
    /// The type that stands for `scalar` in lanes.
    pub fn lifted(&self, scalar: &Scalar) -> TokenStream {
        let Self(kernels) = self;
        match scalar {
            Scalar::Real | Scalar::Row => quote!(#kernels::lanes::Real<__L, __N>),
            Scalar::Bool => quote!(#kernels::lanes::Bool<__L>),
            &Scalar::Field { rank, .. } => {
                let rank = usize::from(rank);
                quote!(#kernels::lanes::Indexed<__L, #rank>)
            }
            Scalar::Int(name) => quote!(#kernels::lanes::Int<__L, #name>),
        }
    }
}

/// A rewritten expression. One that never yields a value, such as `return`, has the type `()`.
struct Lowered {
    tokens: TokenStream,
    diverges: bool,
}

impl Lowered {
    fn value(tokens: TokenStream) -> Self {
        Self { tokens, diverges: false }
    }

    fn diverging(tokens: TokenStream) -> Self {
        Self { tokens, diverges: true }
    }
}

impl ToTokens for Lowered {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.tokens.to_tokens(tokens);
    }
}

struct Variable {
    name: Ident,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Fixed,
    Mutable,
    /// A `Near` or a `Grid`.
    Field,
}

/// A loop around the code being rewritten.
struct OpenLoop {
    label: Option<Lifetime>,
    state: Ident,
    result: Ident,
    has_break: bool,
    has_result: bool,
}

pub struct Lowering<'a> {
    name: &'a Ident,
    is_row: bool,
    is_builtin: bool,
    support: &'a Support,
    errors: &'a mut Errors,
    variables: Vec<Variable>,
    loops: Vec<OpenLoop>,
    has_return: bool,
    /// Slices of reductions, in the order of evaluation.
    reductions: Vec<TokenStream>,
    /// The items declared in the body, which the paths of callees may need.
    items: Vec<Item>,
}

impl<'a> Lowering<'a> {
    pub fn new(
        name: &'a Ident,
        is_row: bool,
        is_builtin: bool,
        support: &'a Support,
        errors: &'a mut Errors,
    ) -> Self {
        let (variables, loops, reductions, items) = Default::default();
        Self {
            name,
            is_row,
            is_builtin,
            support,
            errors,
            variables,
            loops,
            has_return: false,
            reductions,
            items,
        }
    }

    /// The body of `Body::call`, unless `block` plainly gives no value.
    pub fn function(
        &mut self,
        signature: &Signature,
        block: &Block,
        gradient: Option<&Path>,
    ) -> Option<TokenStream> {
        let [flow, arguments, returned, value] = ["flow", "arguments", "returned", "value"].map(hidden);
        let bind = |(i, (pattern, scalar)): (usize, (_, &Scalar))| {
            let index = syn::Index::from(i);
            let value = quote!(#arguments.#index);
            if scalar.is_field() {
                self.bind_field(pattern, &value)
            } else {
                self.bind(pattern, value, false)
            }
        };
        let parameters: Vec<_> =
            signature.patterns.iter().zip(&signature.inputs).enumerate().map(bind).collect();
        let body = self.block(block);
        if !body.diverges
            && matches!(block.stmts.last(), None | Some(syn::Stmt::Local(_) | syn::Stmt::Expr(_, Some(_))))
        {
            return None;
        }
        let result = match (self.has_return, body.diverges) {
            (false, false) => quote!(#body),
            (true, false) => quote!(let #value = #body; #flow.assign(#value, &mut #returned); #returned),
            (_, true) => quote!(#body; #returned),
        };
        let declare = (self.has_return || body.diverges)
            .then(|| quote!(let mut #returned: Self::Results<__L, __N> = #flow.unassigned();));
        let computed = quote!(#(#parameters)* #declare #result);
        Some(match gradient {
            Some(gradient) => self.with_gradient(signature, &computed, gradient),
            None => computed,
        })
    }

    /// The value of `computed`, with the slopes that the function `gradient` gives in place of its own.
    fn with_gradient(
        &mut self,
        signature: &Signature,
        computed: &TokenStream,
        gradient: &Path,
    ) -> TokenStream {
        let Support(kernels) = self.support;
        let [flow, arguments, tracked, value, slopes] =
            ["flow", "arguments", "tracked", "value", "slopes"].map(hidden);
        let members = || {
            signature.inputs.iter().enumerate().map(|(i, scalar)| (syn::Index::from(i), scalar.is_float()))
        };
        let detached = members()
            .map(|(i, is_float)| if is_float { quote!(#tracked.#i.detach()) } else { quote!(#tracked.#i) });
        let floats: Vec<_> = members().filter_map(|(i, is_float)| is_float.then_some(i)).collect();
        let (parameters, results) = (members().map(|(i, _)| i), 0..floats.len());
        let call = self.call_function(gradient, "run", quote!(#flow, &mut #slopes));
        quote! {
            let #tracked = #arguments;
            let #arguments = (#(#detached,)*);
            let #value = { let mut #flow = #flow; #computed };
            if const { __N == 0 && !<__L as #kernels::lanes::Lanes>::IS_TRACER } {
                return #value;
            }
            let mut #slopes = #kernels::program::Slopes::new(#flow.lanes());
            #(#kernels::program::Port::<__L, __N>::write(#tracked.#parameters, &mut #slopes, #parameters);)*
            #call;
            #value.detach() #(.with_slope(#tracked.#floats, #slopes.get(#results)))*
        }
    }

    /// The value of `Body::REDUCTIONS`.
    pub fn into_reductions(self) -> TokenStream {
        let Self { support: Support(kernels), reductions, items, .. } = self;
        quote! {
            const {
                #(#items)*
                #kernels::program::List::new(#kernels::program::RowReducer::Sum) #(.then(#reductions))*
            }
            .as_slice()
        }
    }

    /// Reports an unsupported construct, and stands in for it.
    fn refuse(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) -> Lowered {
        self.errors.at(tokens, message);
        Lowered::value(quote!(()))
    }

    fn variable(&self, name: &Ident) -> Option<&Variable> {
        self.variables.iter().rev().find(|variable| variable.name == *name)
    }

    /// Runs `inner`, and forgets the variables that it declared.
    fn scoped<R>(&mut self, inner: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.variables.len();
        let result = inner(self);
        self.variables.truncate(outer);
        result
    }

    fn block(&mut self, block: &Block) -> Lowered {
        self.scoped(|this| {
            let (mut statements, mut diverges) = (Vec::new(), false);
            for (i, statement) in block.stmts.iter().enumerate() {
                let (lowered, yields) = match statement {
                    Stmt::Local(local) => (this.local(local), false),
                    Stmt::Item(item) => (this.item(item), false),
                    Stmt::Expr(expr, semicolon) => (this.expr(expr), semicolon.is_none()),
                    Stmt::Macro(statement) => {
                        (this.macro_call(&statement.mac), statement.semi_token.is_none())
                    }
                };
                diverges |= lowered.diverges;
                let is_result = yields && i + 1 == block.stmts.len() && !diverges;
                statements.push(if is_result { quote!((#lowered)) } else { quote!(#lowered;) });
            }
            Lowered { tokens: quote!({ #(#statements)* }), diverges }
        })
    }

    fn item(&mut self, item: &Item) -> Lowered {
        if !matches!(item, Item::Const(_) | Item::Static(_) | Item::Use(_) | Item::Fn(_)) {
            return self.refuse(
                item,
                "a `#[device_fn]` may declare constants, imports and functions: move this item outside",
            );
        }
        if matches!(item, Item::Use(_) | Item::Fn(_)) {
            self.items.push(item.clone());
        }
        Lowered::value(item.to_token_stream())
    }

    fn local(&mut self, local: &Local) -> Lowered {
        let flow = hidden("flow");
        let Some(init) = &local.init else {
            return Lowered::value(self.bind(&local.pat, quote!(#flow.unassigned()), true));
        };
        if let Some(field) = self.field(&init.expr) {
            return Lowered::value(self.bind_field(&local.pat, &field));
        }
        let value = self.remembered(&init.expr).unwrap_or_else(|| self.expr(&init.expr));
        if let Some((token, _)) = &init.diverge {
            self.declare_all(&local.pat);
            return self
                .refuse(token, "a `#[device_fn]` cannot use `let … else`: write an `if` with a `return`");
        }
        Lowered { diverges: value.diverges, tokens: self.bind(&local.pat, value.tokens, false) }
    }

    /// Statements that bind an irrefutable `pattern` to `value`. `is_deferred` says that it is assigned later.
    fn bind(&mut self, pattern: &Pat, value: TokenStream, is_deferred: bool) -> TokenStream {
        let (pattern, annotation) = match pattern {
            Pat::Type(typed) => (&*typed.pat, self.lifted_type(&typed.ty)),
            pattern => (pattern, quote!(_)),
        };
        let (flow, first) = (hidden("flow"), self.variables.len());
        let pattern = self.binding_pattern(pattern, is_deferred);
        let mutable = self.variables[first..]
            .iter()
            .filter(|variable| variable.role == Role::Mutable)
            .map(|variable| &variable.name);
        quote! {
            let #pattern: #annotation = #value;
            #(let mut #mutable = #flow.variable(#mutable);)*
        }
    }

    fn lifted_type(&mut self, ty: &Type) -> TokenStream {
        match ungroup(ty) {
            Type::Infer(_) => quote!(_),
            Type::Tuple(tuple) => {
                let members: Vec<_> = tuple.elems.iter().map(|member| self.lifted_type(member)).collect();
                quote!((#(#members,)*))
            }
            Type::Array(syn::TypeArray { elem, len, .. }) => {
                let item = self.lifted_type(elem);
                quote!([#item; #len])
            }
            ty => self.support.lifted(&Scalar::parse(ty, self.errors)),
        }
    }
}
