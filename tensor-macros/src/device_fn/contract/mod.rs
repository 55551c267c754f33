//! `shapes(..)`: a function of tensors checks its arguments at its door, and its result on the way out.

mod parse;
mod valid;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, Ident, ItemFn, Member, Type, parse_quote};

pub use self::parse::Shapes;
use super::parameter_names;
use crate::syntax::{bare, hidden, located_at};

pub struct Contract {
    function: String,
    /// Those of the arguments that are always there come first, then those of `Option`s, and then the results'.
    clauses: Vec<Clause>,
    /// The text of each line of the attribute, for the documentation.
    lines: Vec<(String, String)>,
}

/// What a contract says of one tensor.
struct Clause {
    place: Place,
    /// What to call it in a message.
    title: String,
    /// The token at which to report a value that is no tensor.
    span: proc_macro2::Span,
    pattern: String,
    entries: Vec<Entry>,
}

#[derive(Clone)]
enum Place {
    /// The parameter of this number, or `self`, and the fields that lead from it to the tensor.
    Argument { parameter: Option<usize>, fields: Vec<Member>, is_optional: bool },
    /// The members of tuples that lead to it.
    Result(Vec<Member>),
}

#[derive(Clone)]
enum Entry {
    Rest(syn::ExprRange),
    Any,
    Name(Ident),
    /// A number, a constant, a parameter that is a `usize`, or arithmetic.
    Formula(Expr),
}

impl Clause {
    fn is_result(&self) -> bool {
        matches!(self.place, Place::Result(_))
    }

    fn rest(&self) -> Option<usize> {
        self.entries.iter().position(|entry| matches!(entry, Entry::Rest(_)))
    }

    /// The entries that stand for one axis, with their numbers.
    fn axes(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.entries.iter().filter(|entry| !matches!(entry, Entry::Rest(_))).enumerate()
    }
}

fn subject(clause: usize) -> Ident {
    hidden(&format!("subject{clause}"))
}

fn formula_value(clause: usize, entry: usize) -> Ident {
    hidden(&format!("formula{clause}_{entry}"))
}

impl Contract {
    /// Wraps the body of `function` in the checks, and adds the contract to its documentation.
    pub fn enforce(&self, function: &mut ItemFn, situ: &TokenStream) {
        let (result, value, body) = (hidden("result"), hidden("value"), &function.block);
        let mut output = function.sig.output.clone();
        Inferred.visit_return_type_mut(&mut output);
        let before = self.check_arguments(&parameter_names_as_written(function), false, situ);
        let results = || (0..self.clauses.len()).filter(|&number| self.clauses[number].is_result());
        // The body may take what a formula reads.
        let formulas = results().map(|number| self.evaluate_formulas(number));
        let after = results().map(|number| {
            let (made, compared) = (self.make_subject(number, &[], false, situ), self.compare(number));
            quote!(#made #compared)
        });
        function.block = parse_quote!({
            #before
            #(#formulas)*
            let #result = #situ::__private::contract::body(move || #output #body);
            if let ::core::result::Result::Ok(#value) = &#result {
                #(#after)*
            }
            #result
        });
        if !function.attrs.iter().any(|attr| attr.path().is_ident("track_caller")) {
            function.attrs.push(parse_quote!(#[track_caller]));
        }
        let rows = self.lines.iter().map(|(name, pattern)| format!(" | `{name}` | `{pattern}` |"));
        let head = ["", " # Shapes", "", " | Tensor | Shape |", " |---|---|"].map(String::from);
        function.attrs.extend(head.into_iter().chain(rows).map(|line| parse_quote!(#[doc = #line])));
    }

    /// Statements that check the parameters of these `names`, and bind the contract's own. In `on`, the check `is_early`.
    pub fn check_arguments(&self, names: &[Ident], is_early: bool, situ: &TokenStream) -> TokenStream {
        let (mut bindings, mut checks) = (TokenStream::new(), TokenStream::new());
        for (number, clause) in self.clauses.iter().enumerate() {
            let Place::Argument { is_optional, parameter, .. } = clause.place else { continue };
            let (made, formulas) =
                (self.make_subject(number, names, is_early, situ), self.evaluate_formulas(number));
            let (compared, subject) = (self.compare(number), subject(number));
            if let (true, Some(parameter)) = (is_optional, parameter) {
                let (name, value) = (&names[parameter], hidden("value"));
                checks.extend(quote!(if let ::core::option::Option::Some(#value) = &#name { #made #formulas #compared }));
                continue;
            }
            bindings.extend(made);
            for (entry, name) in clause.axes().filter_map(|(entry, own)| Some((entry, own.name()?))) {
                if self.origin(name) == Some((number, entry)) {
                    bindings.extend(quote! {
                        #[allow(unused_variables)]
                        let #name: ::core::primitive::usize = #subject.size(#entry);
                    });
                }
            }
            checks.extend(quote!(#formulas #compared));
        }
        quote!(#bindings #checks)
    }

    /// The clause and the entry that give `name` its value.
    fn origin(&self, name: &Ident) -> Option<(usize, usize)> {
        let entry_in = |clause: &Clause| clause.axes().position(|(_, entry)| entry.name() == Some(name));
        self.clauses.iter().enumerate().find_map(|(number, clause)| Some((number, entry_in(clause)?)))
    }

    fn make_subject(
        &self,
        number: usize,
        names: &[Ident],
        is_early: bool,
        situ: &TokenStream,
    ) -> TokenStream {
        let (clause @ Clause { title, pattern, span, .. }, value) = (&self.clauses[number], hidden("value"));
        let tensor = match &clause.place {
            Place::Argument { is_optional: true, .. } => quote!(*#value),
            Place::Argument { parameter: Some(parameter), fields, .. } => {
                let name = &names[*parameter];
                quote!(#name #(.#fields)*)
            }
            Place::Argument { fields, .. } => quote_spanned!(*span=> self #(.#fields)*),
            Place::Result(members) => quote!((*#value) #(.#members)*),
        };
        let mut tensor = located_at(quote!(&#tensor), *span);
        if is_early {
            tensor = quote!({
                #[allow(unused_imports)]
                use #situ::__private::contract::Unshaped as _;
                #situ::__private::contract::Early(#tensor).shaped()
            });
        }
        let (function, entries, subject) = (&self.function, clause.axes().count(), subject(number));
        let rest = clause.rest().map_or(quote!(None), |before| quote!(Some(#before)));
        quote! {
            let #subject = #situ::__private::contract::Subject::new(
                &#situ::__private::contract::Clause {
                    function: #function,
                    subject: #title,
                    pattern: #pattern,
                    entries: #entries,
                    rest: ::core::option::Option::#rest,
                },
                #tensor,
            )?;
        }
    }

    fn evaluate_formulas(&self, number: usize) -> TokenStream {
        let evaluate = |(entry, own): (usize, &Entry)| {
            let Entry::Formula(formula) = own else { return None };
            let (variable, value) = (formula_value(number, entry), checked(formula));
            Some(quote!(let #variable: ::core::option::Option<::core::primitive::usize> = #value;))
        };
        self.clauses[number].axes().filter_map(evaluate).collect()
    }

    fn compare(&self, number: usize) -> TokenStream {
        let (clause, own) = (&self.clauses[number], subject(number));
        let first_rest = self.clauses.iter().position(|clause| clause.rest().is_some());
        let first_rest = first_rest.filter(|&first| clause.rest().is_some() && first != number).map(subject);
        let mut checks: TokenStream =
            first_rest.iter().map(|first| quote!(#own.repeats_the_rest(&#first)?;)).collect();
        for (entry, kind) in clause.axes() {
            match kind {
                Entry::Name(name) => {
                    let Some((first, _)) = self.origin(name).filter(|&origin| origin != (number, entry))
                    else {
                        continue;
                    };
                    let (first, text) = (subject(first), name.unraw().to_string());
                    checks.extend(quote!(#own.repeats(#entry, #text, #name, &#first)?;));
                }
                Entry::Formula(formula) => {
                    let text = parse::text(formula);
                    let text =
                        if matches!(formula, Expr::Lit(_)) { quote!(None) } else { quote!(Some(#text)) };
                    let value = formula_value(number, entry);
                    checks.extend(quote!(#own.equals(#entry, ::core::option::Option::#text, #value)?;));
                }
                Entry::Rest(_) | Entry::Any => {}
            }
        }
        checks
    }
}

impl Entry {
    fn name(&self) -> Option<&Ident> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }
}

/// [`parameter_names`], except that one which is named as its function keeps that name.
fn parameter_names_as_written(function: &ItemFn) -> Vec<Ident> {
    parameter_names(&syn::Signature { ident: hidden("function"), ..function.sig.clone() })
}

/// `formula` as an `Option`, which is `None` where its arithmetic fails.
fn checked(formula: &Expr) -> TokenStream {
    let Expr::Binary(binary) = bare(formula) else {
        let operand = bare(formula).to_token_stream();
        return quote_spanned!(formula.span()=> ::core::option::Option::<::core::primitive::usize>::Some(#operand));
    };
    let method = match binary.op {
        BinOp::Add(_) => quote!(checked_add),
        BinOp::Sub(_) => quote!(checked_sub),
        BinOp::Mul(_) => quote!(checked_mul),
        BinOp::Div(_) => quote!(checked_div),
        _ => quote!(checked_rem),
    };
    let (left, right, [a, b]) = (checked(&binary.left), checked(&binary.right), ["a", "b"].map(hidden));
    quote!(#left.zip(#right).and_then(|(#a, #b)| #a.#method(#b)))
}

/// Makes a function's return type fit for a closure, which cannot have `impl Trait`.
struct Inferred;

impl VisitMut for Inferred {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::ImplTrait(_) => *ty = parse_quote!(_),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}
