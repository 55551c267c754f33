//! `#[cfg]` inside a function, which rustc resolves only after the macro has run.
//!
//! The macro cannot evaluate a condition. So it writes the function twice, once for either answer, and is called again
//! for the one that rustc keeps.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, Item, ItemFn, Meta, Signature, Token};

/// Both versions, if the signature has a condition or, with `reads_body`, the body has one.
pub fn split(function: &ItemFn, reads_body: bool, attribute: &TokenStream) -> Option<TokenStream> {
    let (mut without, mut pruner) = (function.clone(), Pruner::default());
    pruner.visit_signature_mut(&mut without.sig);
    if reads_body {
        pruner.visit_block_mut(&mut without.block);
    }
    let (marker, condition) = pruner.found?;
    let with = without_attribute(function.to_token_stream(), &marker);
    Some(quote! {
        #[cfg(#condition)] #attribute #with
        #[cfg(not(#condition))] #attribute #without
    })
}

/// What must hold for the code under an attribute to exist.
fn condition(meta: &Meta) -> Option<TokenStream> {
    let Meta::List(list) = meta else { return None };
    if list.path.is_ident("cfg") {
        return Some(list.tokens.clone());
    }
    let mut tokens = list.path.is_ident("cfg_attr").then(|| list.tokens.clone().into_iter())?;
    let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(mark) if mark.as_char() == ',');
    let applies: TokenStream = tokens.by_ref().take_while(|token| !is_comma(token)).collect();
    let inner =
        syn::parse::Parser::parse2(Punctuated::<Meta, Token![,]>::parse_terminated, tokens.collect()).ok()?;
    let conditions: Vec<_> = inner.iter().filter_map(condition).collect();
    (!conditions.is_empty()).then(|| quote!(any(not(#applies), all(#(#conditions),*))))
}

/// `tokens` without the attributes that read as `marker` between their brackets.
fn without_attribute(tokens: TokenStream, marker: &str) -> TokenStream {
    let is_mark = |token: &TokenTree, mark| matches!(token, TokenTree::Punct(own) if own.as_char() == mark);
    let mut kept: Vec<TokenTree> = Vec::new();
    for token in tokens {
        let TokenTree::Group(group) = &token else {
            kept.push(token);
            continue;
        };
        let opening = match &kept[..] {
            [.., hash] if is_mark(hash, '#') => 1,
            [.., hash, bang] if is_mark(hash, '#') && is_mark(bang, '!') => 2,
            _ => 0,
        };
        let meta = (opening > 0).then(|| syn::parse2::<Meta>(group.stream()).ok()).flatten();
        if meta.is_some_and(|meta| meta.to_token_stream().to_string() == marker) {
            kept.truncate(kept.len() - opening);
        } else {
            let mut inner =
                proc_macro2::Group::new(group.delimiter(), without_attribute(group.stream(), marker));
            inner.set_span(group.span());
            kept.push(inner.into());
        }
    }
    kept.into_iter().collect()
}

/// Finds the first condition, and removes all that stands under it.
#[derive(Default)]
struct Pruner {
    /// The attribute as text, and its condition.
    found: Option<(String, TokenStream)>,
    /// Whether the innermost member of a list that is being visited has that attribute.
    is_marked: bool,
}

impl Pruner {
    fn prune<T, List: Default + IntoIterator<Item = T> + FromIterator<T>>(
        &mut self,
        list: &mut List,
        visit: fn(&mut Self, &mut T),
    ) {
        let outer = self.is_marked;
        let keep = |mut member| {
            self.is_marked = false;
            visit(self, &mut member);
            (!self.is_marked).then_some(member)
        };
        *list = std::mem::take(list).into_iter().filter_map(keep).collect();
        self.is_marked = outer;
    }

    fn visit_attributes(&mut self, attributes: &mut [Attribute]) {
        attributes.iter_mut().for_each(|attribute| self.visit_attribute_mut(attribute));
    }
}

impl VisitMut for Pruner {
    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        if let Some(condition) = condition(&attribute.meta) {
            let text = attribute.meta.to_token_stream().to_string();
            self.is_marked |= self.found.get_or_insert((text.clone(), condition)).0 == text;
        }
    }

    fn visit_signature_mut(&mut self, signature: &mut Signature) {
        self.prune(&mut signature.generics.params, Self::visit_generic_param_mut);
        self.prune(&mut signature.inputs, Self::visit_fn_arg_mut);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.prune(&mut block.stmts, Self::visit_stmt_mut);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Array(syn::ExprArray { attrs, elems, .. })
            | Expr::Tuple(syn::ExprTuple { attrs, elems, .. }) => {
                self.visit_attributes(attrs);
                self.prune(elems, Self::visit_expr_mut);
            }
            Expr::Call(syn::ExprCall { attrs, func: subject, args, .. })
            | Expr::MethodCall(syn::ExprMethodCall { attrs, receiver: subject, args, .. }) => {
                self.visit_attributes(attrs);
                self.visit_expr_mut(subject);
                self.prune(args, Self::visit_expr_mut);
            }
            Expr::Match(syn::ExprMatch { attrs, expr: subject, arms, .. }) => {
                self.visit_attributes(attrs);
                self.visit_expr_mut(subject);
                self.prune(arms, Self::visit_arm_mut);
            }
            // What is inside these is refused, or compiled as it stands.
            Expr::Closure(syn::ExprClosure { attrs, .. })
            | Expr::Const(syn::ExprConst { attrs, .. })
            | Expr::Struct(syn::ExprStruct { attrs, .. }) => self.visit_attributes(attrs),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        let leading = |input: syn::parse::ParseStream<'_>| {
            let attributes = input.call(Attribute::parse_outer)?;
            input.parse::<TokenStream>().map(|_| attributes)
        };
        self.visit_attributes(
            &mut syn::parse::Parser::parse2(leading, item.to_token_stream()).unwrap_or_default(),
        );
    }
}
