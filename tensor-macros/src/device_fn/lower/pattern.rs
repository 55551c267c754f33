//! Patterns: those that only bind, and those of a `match`, which become comparisons.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit::Visit;
use syn::{Arm, Expr, Pat, PatIdent, RangeLimits};

use super::{Lowered, Lowering, Role, Variable};
use crate::syntax::{hidden, is_constant_name};

impl Lowering<'_> {
    /// An irrefutable pattern without its references. Its variables are declared.
    pub(super) fn binding_pattern(&mut self, pattern: &Pat, all_mutable: bool) -> TokenStream {
        match pattern {
            Pat::Ident(PatIdent { by_ref: None, subpat: None, mutability, ident, .. }) => {
                let role = if all_mutable || mutability.is_some() { Role::Mutable } else { Role::Fixed };
                self.variables.push(Variable { name: ident.clone(), role });
                ident.to_token_stream()
            }
            Pat::Wild(_) | Pat::Rest(_) => pattern.to_token_stream(),
            Pat::Paren(inner) => self.binding_pattern(&inner.pat, all_mutable),
            Pat::Reference(inner) => self.binding_pattern(&inner.pat, all_mutable),
            Pat::Tuple(tuple) => {
                let members: Vec<_> =
                    tuple.elems.iter().map(|member| self.binding_pattern(member, all_mutable)).collect();
                quote!((#(#members,)*))
            }
            Pat::Slice(array) => {
                let items: Vec<_> =
                    array.elems.iter().map(|item| self.binding_pattern(item, all_mutable)).collect();
                quote!([#(#items),*])
            }
            other => {
                self.declare_all(other);
                self.refuse(
                    other,
                    "a `#[device_fn]` can bind names, and tuples and arrays of them: write one of those",
                )
                .tokens
            }
        }
    }

    /// Declares the names in a refused pattern, so that their uses add no errors.
    pub(super) fn declare_all(&mut self, pattern: &Pat) {
        struct Declare<'a>(&'a mut Vec<Variable>);

        impl Visit<'_> for Declare<'_> {
            fn visit_pat_ident(&mut self, pattern: &PatIdent) {
                self.0.push(Variable { name: pattern.ident.clone(), role: Role::Mutable });
            }
        }
        Declare(&mut self.variables).visit_pat(pattern);
    }

    /// A `match` as a chain of `if`s. The plain function shows that it is exhaustive, so the last arm needs no test.
    pub(super) fn match_arms(&mut self, scrutinee: &Expr, arms: &[Arm]) -> Lowered {
        let (flow, subject) = (hidden("flow"), hidden("subject"));
        let scrutinee = self.expr(scrutinee);
        let lower_arm = |arm: &Arm| {
            self.scoped(|this| {
                let mut bindings = TokenStream::new();
                let mut test = this.test(&arm.pat, &quote!(#subject), &mut bindings);
                if let Some((_, guard)) = &arm.guard {
                    let guard = this.expr(guard);
                    let (guard, fails) = (quote!({ #bindings #guard }), quote!(#flow.constant(false)));
                    test = this.branch(test, Lowered::value(guard), Lowered::value(fails)).tokens;
                }
                let body = this.expr(&arm.body);
                (test, Lowered { tokens: quote!({ #bindings (#body) }), ..body })
            })
        };
        let mut arms: Vec<_> = arms.iter().map(lower_arm).collect();
        let last = arms.pop().map_or(Lowered::value(quote!(())), |(_, body)| body);
        let chain = arms.into_iter().rfold(last, |rest, (test, body)| self.branch(test, body, rest));
        Lowered { tokens: quote!({ let #subject = #scrutinee; #chain }), ..chain }
    }

    /// Whether `subject` matches `pattern`. The statements that bind its names are added to `bindings`.
    fn test(&mut self, pattern: &Pat, subject: &TokenStream, bindings: &mut TokenStream) -> TokenStream {
        let flow = hidden("flow");
        let always = quote!(#flow.constant(true));
        match pattern {
            Pat::Wild(_) => always,
            Pat::Paren(inner) => self.test(&inner.pat, subject, bindings),
            Pat::Lit(literal) => {
                let value = self.literal(&literal.lit);
                self.compare("eq", subject, value)
            }
            Pat::Path(path) => self.compare("eq", subject, quote!(#flow.constant(#path))),
            Pat::Ident(PatIdent { ident, subpat: None, .. }) if is_constant_name(ident) => {
                self.compare("eq", subject, quote!(#flow.constant(#ident)))
            }
            Pat::Ident(name) => {
                bindings.extend(self.bind(
                    &Pat::Ident(PatIdent { subpat: None, ..name.clone() }),
                    subject.clone(),
                    false,
                ));
                name.subpat.as_ref().map_or(always, |(_, inner)| self.test(inner, subject, bindings))
            }
            Pat::Range(range) => self.in_range(range, subject),
            Pat::Or(cases) => {
                let mut inner_bindings = TokenStream::new();
                let tests: Vec<_> =
                    cases.cases.iter().map(|case| self.test(case, subject, &mut inner_bindings)).collect();
                if !inner_bindings.is_empty() {
                    self.errors.at(
                        cases,
                        "a `#[device_fn]` cannot bind names in alternatives: write one arm for each",
                    );
                }
                quote!((#(#tests)|*))
            }
            Pat::Tuple(tuple) => {
                let member = |(i, member)| {
                    let index = syn::Index::from(i);
                    self.test(member, &quote!(#subject.#index), bindings)
                };
                let tests: Vec<_> = tuple.elems.iter().enumerate().map(member).collect();
                quote!((#always #(& #tests)*))
            }
            other => {
                self.declare_all(other);
                let message = "a `match` in a `#[device_fn]` can use numbers, constants, ranges, names, `_`, and whole tuples \
                               of them: write one of those";
                self.refuse(other, message).tokens
            }
        }
    }

    pub(super) fn in_range(&mut self, range: &syn::ExprRange, subject: &TokenStream) -> TokenStream {
        let flow = hidden("flow");
        let below = if matches!(range.limits, RangeLimits::Closed(_)) { "le" } else { "lt" };
        let mut test = |method, end: &Option<Box<Expr>>| {
            let end = self.expr(end.as_ref()?);
            Some(self.compare(method, subject, end))
        };
        let tests = [test("ge", &range.start), test(below, &range.end)].into_iter().flatten();
        quote!((#flow.constant(true) #(& #tests)*))
    }
}
