//! `fuse!`: a closure becomes an element function, which is called at once.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::visit::{self, Visit};
use syn::{Expr, ExprClosure, Ident, Pat, PatIdent, ReturnType};

use crate::errors::Errors;
use crate::syntax::{find_ident, hidden, is_constant_name, situ};

pub fn expand(input: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let call = match syn::parse2::<ExprClosure>(input.clone()) {
        Ok(closure) => call(&closure, &mut errors),
        Err(_) => {
            errors.at(input, "`fuse!` takes a closure that names its variables: write `fuse!(|x, y| x * y)`");
            TokenStream::new()
        }
    };
    let tokens = if errors.is_empty() { call } else { errors.into_tokens() };
    quote!({ #tokens })
}

fn call(closure: &ExprClosure, errors: &mut Errors) -> TokenStream {
    if let Some(token) = &closure.capture {
        errors.at(token, "`fuse!` only borrows its variables: remove `move`");
    }
    if let Some(token) = &closure.asyncness {
        errors.at(token, "`fuse!` cannot be `async`: remove it");
    }
    let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
    for input in &closure.inputs {
        let (pattern, ty) = match input {
            Pat::Type(syn::PatType { pat, ty, .. }) => (&**pat, quote!(#ty)),
            pattern => (pattern, quote!(f32)),
        };
        if let Some(field) = find_ident(&ty, &|name| name == "Near" || name == "Grid") {
            errors.at(field, "`fuse!` has no `edge`: write a `#[device_fn(edge = ..)]` for this");
        }
        match pattern {
            Pat::Ident(PatIdent { by_ref: None, subpat: None, ident, .. }) => {
                parameters.push(quote!(#pattern: #ty));
                arguments.push(quote_spanned!(ident.span()=> &#ident));
            }
            _ => errors.at(
                pattern,
                "a parameter of `fuse!` is the name of a variable: bind the value with `let` first",
            ),
        }
    }
    if closure.inputs.is_empty() {
        errors.at(closure.or2_token, "`fuse!` needs a tensor: name its variable between the bars");
    }
    let mut names = Names::default();
    names.visit_expr_closure(closure);
    for captured in names.captured().filter(|_| !closure.inputs.is_empty()) {
        let advice = if captured == "self" { "bind this with `let`, and name that" } else { "name it" };
        errors.at(
            captured,
            format!("`fuse!` sees only its parameters and constants: {advice} between the bars"),
        );
    }
    let output = match &closure.output {
        ReturnType::Default => quote!(-> f32),
        given => quote!(#given),
    };
    let body = match &*closure.body {
        Expr::Block(block) if block.label.is_none() => quote!(#block),
        formula => quote!({ #formula }),
    };
    let (situ, name) = (situ(), hidden("fuse"));
    quote! {
        #[#situ::device_fn(fused)]
        #[allow(clippy::items_after_statements, clippy::too_many_arguments)]
        fn #name(#(#parameters),*) #output #body

        #name::map(#(#arguments),*)
    }
}

/// The names that a closure binds anywhere, and those that it uses as values.
#[derive(Default)]
struct Names<'a> {
    bound: Vec<&'a Ident>,
    used: Vec<&'a Ident>,
}

impl<'a> Names<'a> {
    fn captured(&self) -> impl Iterator<Item = &'a Ident> {
        let is_first =
            |(number, name): (usize, &&'a Ident)| (!self.used[..number].contains(name)).then_some(*name);
        self.used.iter().enumerate().filter_map(is_first).filter(|name| !self.bound.contains(name))
    }
}

impl<'a> Visit<'a> for Names<'a> {
    fn visit_pat_ident(&mut self, pattern: &'a PatIdent) {
        self.bound.push(&pattern.ident);
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_expr_path(&mut self, path: &'a syn::ExprPath) {
        self.used.extend(path.path.get_ident().filter(|name| !is_constant_name(name)));
    }

    // A callee is no value, and neither is the function that a row is mapped with.

    fn visit_expr_call(&mut self, call: &'a syn::ExprCall) {
        call.args.iter().for_each(|argument| self.visit_expr(argument));
    }

    fn visit_expr_method_call(&mut self, call: &'a syn::ExprMethodCall) {
        let functions = usize::from(call.method == "map" || call.method == "map_with");
        self.visit_expr(&call.receiver);
        call.args.iter().rev().skip(functions).rev().for_each(|argument| self.visit_expr(argument));
    }
}
