//! Questions about types and generics that both macros ask. They can only be answered by name.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, GenericParam, Generics, Ident, Token, Type, TypeParamBound, WherePredicate, parse_quote};

/// The path of the `situ` crate, under the name that the user's manifest gives it.
pub fn situ() -> TokenStream {
    match crate_name("situ") {
        Ok(FoundCrate::Name(name)) => {
            let name = Ident::new(&name, Span::call_site());
            quote!(::#name)
        }
        Ok(FoundCrate::Itself) | Err(_) => quote!(::situ),
    }
}

/// A name for a generated variable or label, which the user's code can neither see nor shadow.
pub fn hidden(name: &str) -> Ident {
    // Hygiene does not keep a pattern from matching a constant of the same name; the prefix does.
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// A macro cannot resolve names, so it goes by Rust's convention.
pub fn is_constant_name(name: &Ident) -> bool {
    name.to_string().starts_with(char::is_uppercase)
}

/// `tokens` with the same meaning, but with errors about them shown at `span`.
pub fn located_at(tokens: impl ToTokens, span: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    tokens.into_token_stream().into_iter().map(relocate).collect()
}

/// The first identifier in `tokens` that passes `test`.
pub fn find_ident(tokens: impl ToTokens, test: &impl Fn(&Ident) -> bool) -> Option<Ident> {
    tokens.into_token_stream().into_iter().find_map(|token| match token {
        TokenTree::Ident(ident) => test(&ident).then_some(ident),
        TokenTree::Group(group) => find_ident(group.stream(), test),
        _ => None,
    })
}

/// The first concrete device that `tokens` name.
pub fn concrete_device(tokens: impl ToTokens) -> Option<Ident> {
    find_ident(tokens, &|name| ["Cpu", "Cuda", "Auto"].iter().any(|device| name == device))
}

/// Whether any of `names` occurs in `tokens`.
pub fn mentions<N: ?Sized>(tokens: impl ToTokens, names: &[&N]) -> bool
where
    Ident: PartialEq<N>,
{
    find_ident(tokens, &|ident| names.iter().any(|&name| ident == name)).is_some()
}

/// `ty` without parentheses, or the invisible ones that `macro_rules!` adds.
pub fn ungroup(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungroup(&group.elem),
        Type::Paren(paren) => ungroup(&paren.elem),
        _ => ty,
    }
}

/// The same for an expression.
pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => bare(&group.expr),
        Expr::Paren(paren) => bare(&paren.expr),
        _ => expr,
    }
}

/// The last name in the path of `ty`, and the first type in its angle brackets.
pub fn named(ty: &Type) -> Option<(&Ident, Option<&Type>)> {
    let Type::Path(path) = ungroup(ty) else { return None };
    let last = path.path.segments.last()?;
    let syn::PathArguments::AngleBracketed(brackets) = &last.arguments else {
        return Some((&last.ident, None));
    };
    let first_type = brackets.args.iter().find_map(|argument| match argument {
        syn::GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    Some((&last.ident, first_type))
}

/// The value in `ty`, if that is a `Result`.
pub fn success_type(ty: &Type) -> Option<&Type> {
    named(ty).and_then(|(name, first)| first.filter(|_| name.to_string().ends_with("Result")))
}

/// The parameters of a function, other than `self`.
pub fn typed_inputs(signature: &syn::Signature) -> impl Iterator<Item = &syn::PatType> {
    signature.inputs.iter().filter_map(|input| match input {
        syn::FnArg::Typed(typed) => Some(typed),
        syn::FnArg::Receiver(_) => None,
    })
}

fn is_parameter(ty: &Type, name: &Ident) -> bool {
    matches!(ty, Type::Path(path) if path.qself.is_none() && path.path.is_ident(name))
}

/// Every bound on a type in `generics`, wherever it was written. `?Sized` is left out.
pub fn predicates(generics: &Generics) -> Vec<WherePredicate> {
    let inline =
        generics.type_params().map(|syn::TypeParam { ident, bounds, .. }| parse_quote!(#ident: #bounds));
    let mut all: Vec<_> =
        inline.chain(generics.where_clause.iter().flat_map(|clause| clause.predicates.clone())).collect();
    for predicate in &mut all {
        if let WherePredicate::Type(predicate) = predicate {
            predicate.bounds = predicate.bounds.iter().filter(|bound| !is_relaxed(bound)).cloned().collect();
        }
    }
    all.retain(
        |predicate| !matches!(predicate, WherePredicate::Type(predicate) if predicate.bounds.is_empty()),
    );
    all
}

pub fn is_relaxed(bound: &TypeParamBound) -> bool {
    matches!(bound, TypeParamBound::Trait(bound) if matches!(bound.modifier, syn::TraitBoundModifier::Maybe(_)))
}

/// The bounds on the type parameter `name`, wherever they were written.
pub fn bounds_of(generics: &Generics, name: &Ident) -> Punctuated<TypeParamBound, Token![+]> {
    let inline = generics.type_params().filter(|param| param.ident == *name).flat_map(|param| &param.bounds);
    let clause = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let apart = clause.filter_map(|predicate| match predicate {
        WherePredicate::Type(predicate) if is_parameter(&predicate.bounded_ty, name) => {
            Some(&predicate.bounds)
        }
        _ => None,
    });
    inline.chain(apart.flatten()).cloned().collect()
}

/// The type parameters that are bounded by `Device`.
pub fn device_parameters(generics: &Generics) -> Vec<&Ident> {
    let is_device = |bound: &TypeParamBound| match bound {
        TypeParamBound::Trait(bound) => bound.path.segments.last().is_some_and(|last| last.ident == "Device"),
        _ => false,
    };
    generics
        .type_params()
        .map(|param| &param.ident)
        .filter(|name| bounds_of(generics, name).iter().any(is_device))
        .collect()
}

/// The type parameters whose bounds name `device`, such as `M: Module<D>`.
pub fn dependent_parameters<'a>(generics: &'a Generics, device: &Ident) -> Vec<&'a Ident> {
    let names = generics.type_params().map(|param| &param.ident);
    names.filter(|&name| name != device && mentions(bounds_of(generics, name), &[device])).collect()
}

/// A generic parameter as it is written where it is used.
pub fn as_argument(parameter: &GenericParam) -> TokenStream {
    match parameter {
        GenericParam::Lifetime(parameter) => parameter.lifetime.to_token_stream(),
        GenericParam::Type(parameter) => parameter.ident.to_token_stream(),
        GenericParam::Const(parameter) => parameter.ident.to_token_stream(),
    }
}

/// Replaces type parameters by types.
pub struct Substitute(pub Vec<(Ident, Type)>);

impl Substitute {
    pub fn in_type(&mut self, ty: &Type) -> Type {
        let mut ty = ty.clone();
        self.visit_type_mut(&mut ty);
        ty
    }

    pub fn in_predicates(&mut self, generics: &Generics) -> Vec<WherePredicate> {
        let mut predicates = predicates(generics);
        predicates.iter_mut().for_each(|predicate| self.visit_where_predicate_mut(predicate));
        predicates
    }
}

impl VisitMut for Substitute {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match self.0.iter().find(|(name, _)| is_parameter(ty, name)) {
            Some((_, replacement)) => *ty = replacement.clone(),
            None => visit_mut::visit_type_mut(self, ty),
        }
    }
}
