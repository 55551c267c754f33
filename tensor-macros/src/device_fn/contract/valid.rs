//! From what `shapes(..)` says to a contract, unless it cannot be meant.

use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Ident, Lit, Member, Pat, ReturnType, Signature, Type};

use super::parse::{Line, Shapes, text};
use super::{Clause, Contract, Entry, Place};
use crate::device_fn::signature::Scalar;
use crate::errors::Errors;
use crate::syntax::{bare, is_constant_name, named, success_type, typed_inputs, ungroup};

impl Contract {
    pub fn new(Shapes(lines): &Shapes, signature: &Signature, errors: &mut Errors) -> Option<Self> {
        let (before, mut reader) = (errors.len(), Reader { signature, errors, clauses: Vec::new() });
        let returned = if let ReturnType::Type(_, ty) = &signature.output { success_type(ty) } else { None };
        if returned.is_none() {
            reader.errors.at(
                &signature.ident,
                "a breach of `shapes` is an `Err`: make this function return a `Result`",
            );
        }
        for (number, line) in lines.iter().enumerate() {
            if lines[..number].iter().any(|earlier| earlier.name() == line.name()) {
                reader.errors.at(&line.root, format!("`{}` has a shape already: write one", line.name()));
            } else if line.root == "return" {
                reader.result(
                    &line.pattern,
                    line.fields.clone(),
                    returned.filter(|_| line.fields.is_empty()),
                );
            } else {
                reader.argument(line);
            }
        }
        reader.clauses.sort_by_key(|clause| (clause.is_result(), !clause.binds()));
        // After a mistake, a name may be unbound only because its clause was dropped.
        if reader.errors.len() == before {
            reader.check_names();
        }
        let Reader { clauses, errors, .. } = reader;
        let lines = lines.iter().map(|line| (line.name(), text(&line.pattern))).collect();
        (errors.len() == before).then(|| Self {
            function: signature.ident.unraw().to_string(),
            clauses,
            lines,
        })
    }
}

impl Clause {
    /// Whether its names have values in the body.
    fn binds(&self) -> bool {
        matches!(self.place, Place::Argument { is_optional: false, .. })
    }
}

/// The variable that `expr` is.
fn as_name(expr: &Expr) -> Option<&Ident> {
    let Expr::Path(path) = bare(expr) else { return None };
    path.path.get_ident().filter(|name| !is_constant_name(name))
}

/// What a formula computes with, if it is only arithmetic.
fn operands(formula: &Expr) -> Vec<&Expr> {
    use BinOp::{Add, Div, Mul, Rem, Sub};
    match bare(formula) {
        Expr::Binary(binary) if matches!(binary.op, Add(_) | Sub(_) | Mul(_) | Div(_) | Rem(_)) => {
            [operands(&binary.left), operands(&binary.right)].concat()
        }
        operand => vec![operand],
    }
}

fn is_number(ty: &Type) -> bool {
    named(ty).is_some_and(|(name, _)| name == "f64" || Scalar::from_name(name).is_some())
}

struct Reader<'a> {
    signature: &'a Signature,
    errors: &'a mut Errors,
    clauses: Vec<Clause>,
}

impl<'a> Reader<'a> {
    /// The number and the type of the parameter of this name.
    fn parameter(&self, name: &Ident) -> Option<(usize, &'a Type)> {
        let is_named =
            |input: &syn::PatType| matches!(&*input.pat, Pat::Ident(pattern) if pattern.ident == *name);
        typed_inputs(self.signature)
            .enumerate()
            .find_map(|(number, input)| is_named(input).then_some((number, &*input.ty)))
    }

    fn argument(&mut self, line @ Line { root, fields, pattern }: &Line) {
        let parameter = self.parameter(root);
        let is_optional = match parameter.map(|(_, ty)| ty) {
            None if root == "self" && self.signature.receiver().is_some() => false,
            None => {
                return self
                    .errors
                    .at(root, format!("there is no parameter `{root}`: name one, or write `return`"));
            }
            Some(ty) if is_number(ty) => {
                return self.errors.at(root, format!("`{root}` is a number: remove its shape"));
            }
            Some(ty) => {
                let ty = if let Type::Reference(reference) = ungroup(ty) { &reference.elem } else { ty };
                fields.is_empty() && named(ty).is_some_and(|(name, _)| name == "Option")
            }
        };
        let place = Place::Argument {
            parameter: parameter.map(|(number, _)| number),
            fields: fields.clone(),
            is_optional,
        };
        self.clause(place, format!("`{}`", line.name()), root.span(), pattern);
    }

    /// `ty` is that of the part of the result which these `members` lead to, if it is known.
    fn result(&mut self, pattern: &Expr, members: Vec<Member>, ty: Option<&Type>) {
        let types = ty
            .map(ungroup)
            .and_then(|ty| if let Type::Tuple(tuple) = ty { Some(&tuple.elems) } else { None });
        let is_no_tuple =
            ty.is_some_and(|ty| is_number(ty) || named(ty).is_some_and(|(name, _)| name == "Tensor"));
        match bare(pattern) {
            Expr::Infer(_) => {}
            Expr::Tuple(tuple) if !is_no_tuple && types.is_none_or(|types| types.len() == tuple.elems.len()) => {
                for (number, member) in tuple.elems.iter().enumerate() {
                    self.result(member, [&members[..], &[number.into()]].concat(), types.map(|types| &types[number]));
                }
            }
            _ if types.is_some() || ty.is_some_and(is_number) || matches!(bare(pattern), Expr::Tuple(_)) => self.errors.at(
                pattern,
                "this does not fit the result: write `[..]` for a tensor, `_` for anything else, and a tuple of them for a tuple",
            ),
            _ => {
                let path = members.iter().map(|member| quote::ToTokens::to_token_stream(member).to_string());
                let title = if members.is_empty() { "the result".into() } else { format!("result {}", Vec::from_iter(path).join(".")) };
                self.clause(Place::Result(members), title, pattern.span(), pattern);
            }
        }
    }

    fn clause(&mut self, place: Place, title: String, span: proc_macro2::Span, pattern: &Expr) {
        let Expr::Array(array) = bare(pattern) else {
            return self.errors.at(pattern, "a shape is a list of its axes: write it as `[batch, .., 3]`");
        };
        let mut entries = Vec::new();
        for expr in &array.elems {
            match self.entry(expr) {
                Entry::Rest(second) if entries.iter().any(|entry| matches!(entry, Entry::Rest(_))) => {
                    self.errors.at(second, "a shape may have one `..`: write `_` for each of the other axes");
                }
                entry => entries.push(entry),
            }
        }
        self.clauses.push(Clause { place, title, span, pattern: text(pattern), entries });
    }

    fn entry(&mut self, expr: &Expr) -> Entry {
        match (bare(expr), as_name(expr)) {
            (Expr::Range(rest @ syn::ExprRange { start: None, end: None, .. }), _) => {
                return Entry::Rest(rest.clone());
            }
            (Expr::Infer(_), _) => return Entry::Any,
            (_, Some(name)) if self.parameter(name).is_none() => return Entry::Name(name.clone()),
            _ => {}
        }
        for operand in operands(expr) {
            let parameter = as_name(operand).and_then(|name| self.parameter(name));
            match operand {
                _ if parameter.is_some_and(|(_, ty)| named(ty).is_none_or(|(name, _)| name != "usize")) => {
                    self.errors.at(operand, "this is a parameter, and no `usize`: give the size another name");
                }
                Expr::Lit(syn::ExprLit { lit: Lit::Int(_), .. }) | Expr::Path(_) | Expr::Field(_) => {}
                _ => self.errors.at(
                    operand,
                    "an axis is a name, a whole number, `_`, `..`, or arithmetic with `+ - * / %`: write one of those",
                ),
            }
        }
        Entry::Formula(expr.clone())
    }

    /// Every name needs an axis of an argument to take its value from.
    fn check_names(&mut self) {
        let binding =
            || self.clauses.iter().filter(|clause| clause.binds()).flat_map(|clause| &clause.entries);
        let mut known: Vec<_> = binding().filter_map(Entry::name).collect();
        let has_rest = binding().any(|entry| matches!(entry, Entry::Rest(_)));
        let rests = self.clauses.iter().filter(|clause| clause.rest().is_some()).count();
        for clause in &self.clauses {
            for entry in &clause.entries {
                let names = match entry {
                    Entry::Name(name) => vec![name],
                    Entry::Formula(formula) => operands(formula).into_iter().filter_map(as_name).collect(),
                    Entry::Rest(rest) if !has_rest && rests > 1 && !clause.is_result() => {
                        self.errors
                            .at(rest, "this tensor may be absent: give `..` to one that is always there too");
                        continue;
                    }
                    Entry::Rest(_) | Entry::Any => continue,
                };
                for name in names {
                    if !known.contains(&name) && self.parameter(name).is_none() {
                        let message = "nothing gives this name a value: write it alone as an axis of an argument, or write `_`";
                        self.errors.at(name, message);
                        known.push(name);
                    }
                }
            }
        }
    }
}
