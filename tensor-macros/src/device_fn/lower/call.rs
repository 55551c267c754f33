//! Calls of methods, functions and macros.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::{Expr, ExprCall, ExprMethodCall, Ident, Macro, Pat, Path, Token, parse_quote};

use super::expr::is_integer_literal;
use super::{Lowered, Lowering, Support};
use crate::device_fn::signature::Scalar;
use crate::syntax::{bare, find_ident, hidden, located_at};

/// The methods of `f32` and the integers that the lanes have too.
const METHODS: &str = "abs abs_diff acos acosh asin asinh atan atan2 atanh cbrt ceil clamp copysign cos cosh \
    count_ones div_ceil div_euclid exp exp2 exp_m1 floor fract hypot is_finite is_infinite is_multiple_of is_nan is_negative \
    is_normal is_positive is_sign_negative is_sign_positive is_subnormal leading_zeros ln ln_1p log log10 log2 max \
    midpoint min mul_add pow powf powi recip rem_euclid rotate_left rotate_right round round_ties_even saturating_add \
    saturating_sub signum sin sin_cos sinh sqrt tan tanh to_degrees to_radians trailing_zeros trunc unsigned_abs \
    wrapping_abs wrapping_add wrapping_div wrapping_mul wrapping_neg wrapping_pow wrapping_rem wrapping_shl \
    wrapping_shr wrapping_sub";

/// The methods that a `Row` has besides those and its reductions.
const ROW_METHODS: &str = "maximum minimum erf detach";

fn is_among(name: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == name)
}

impl Lowering<'_> {
    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> Lowered {
        let arguments: Vec<_> = call.args.iter().collect();
        self.method(&call.receiver, &call.method, &arguments)
    }

    fn method(&mut self, receiver: &Expr, method: &Ident, arguments: &[&Expr]) -> Lowered {
        let [flow, rows, value] = ["flow", "rows", "value"].map(hidden);
        let name = method.to_string();
        let tokens = match (name.as_str(), arguments) {
            ("shape" | "position", []) if self.field(receiver).is_some() => quote!((#receiver).#method()),
            ("sum" | "mean" | "max" | "min", []) if self.is_row => return self.reduction(receiver, &name),
            ("position", []) if self.is_builtin => quote!(#rows.position()),
            ("map", [function]) if self.is_row => return self.map(function, &[receiver]),
            ("map_with", [other, function]) if self.is_row => return self.map(function, &[receiver, other]),
            ("len", []) if self.is_constant(receiver) => quote!(#flow.constant((#receiver).len())),
            ("len", []) if self.is_row => {
                quote!(#flow.to_int::<usize>(#rows.width()))
            }
            ("len", []) => {
                let (Support(kernels), array) = (self.support, self.array(receiver));
                quote!(#kernels::lanes::Sequence::<__L>::count(&#array, #flow.lanes()))
            }
            ("clone", []) => return self.expr(receiver),
            ("contains", [Expr::Reference(subject)]) if matches!(bare(receiver), Expr::Range(_)) => {
                let Expr::Range(range) = bare(receiver) else { unreachable!("checked by the guard") };
                let (subject, test) = (self.expr(&subject.expr), self.in_range(range, &quote!(#value)));
                quote!({ let #value = #subject; #test })
            }
            ("powi", [exponent]) if is_integer_literal(exponent) => {
                let base = self.expr(receiver);
                quote!((#base).powi_literal(#exponent))
            }
            _ if is_among(&name, METHODS)
                || (self.is_row && is_among(&name, ROW_METHODS))
                || self.is_builtin =>
            {
                let (receiver, arguments) = (self.expr(receiver), self.each(arguments.iter().copied()));
                quote!((#receiver).#method(#(#arguments),*))
            }
            _ => return self.refuse_method(receiver, method),
        };
        Lowered::value(tokens)
    }

    fn refuse_method(&mut self, receiver: &Expr, method: &Ident) -> Lowered {
        // In a chain such as `.iter().map(..).sum()` the first unknown method is the mistake; the rest follow from it.
        if let Expr::MethodCall(inner) = bare(receiver) {
            let before = self.errors.len();
            self.method_call(inner);
            if self.errors.len() > before {
                return Lowered::value(quote!(()));
            }
        }
        let advice = match method.to_string().as_str() {
            "iter" | "into_iter" | "map" | "fold" | "rev" | "product" | "for_each" | "filter" => {
                "write a `for` loop"
            }
            "sum" | "mean" if matches!(bare(receiver), Expr::Range(_)) => "write a `for` loop",
            "sum" | "mean" => "to reduce along an axis, take a `Row` parameter",
            "erf" => "write `situ::math::erf(x)`",
            "detach" => "write `situ::math::detach(x)`",
            "maximum" | "minimum" => "write `max` or `min`",
            "shape" | "position" => "only a `Near` or `Grid` parameter has that",
            "into" | "try_into" => "write a cast with `as`",
            "to_bits" | "next_up" | "next_down" => {
                "the float type depends on the tensors, so write it with arithmetic"
            }
            _ => {
                "use the math methods of `f32` and the integers, or write a `#[device_fn]` and call it as a function"
            }
        };
        self.refuse(method, format!("a `#[device_fn]` cannot call `{method}`: {advice}"))
    }

    fn reduction(&mut self, row: &Expr, name: &str) -> Lowered {
        let (Support(kernels), rows, term) = (self.support, hidden("rows"), hidden("term"));
        let variant = match name {
            "mean" => quote!(Mean),
            "max" => quote!(Max),
            "min" => quote!(Min),
            _ => quote!(Sum),
        };
        let (row, reduction) = (self.expr(row), quote!(#kernels::program::RowReducer::#variant));
        self.reductions.push(quote!(&[#reduction]));
        let reduce = if name == "mean" { quote!(mean(#term)) } else { quote!(reduce(#reduction, #term)) };
        Lowered::value(quote!({ let #term = #row; #rows.#reduce }))
    }

    /// In a row function, a variable that is a costly function of something, which only one pass should compute.
    pub(super) fn remembered(&mut self, value: &Expr) -> Option<Lowered> {
        let Expr::MethodCall(ExprMethodCall { receiver, method, args, .. }) = bare(value) else {
            return None;
        };
        if !self.is_row
            || !args.is_empty()
            || !is_among(&method.to_string(), "exp exp_m1 ln ln_1p tanh sin cos")
        {
            return None;
        }
        let (receiver, [rows, value]) = (self.expr(receiver), ["rows", "value"].map(hidden));
        Some(Lowered::value(quote!({
            let #value = #receiver;
            match #rows.recall() {
                ::core::option::Option::Some(#value) => #value,
                ::core::option::Option::None => #rows.remember(#value.#method()),
            }
        })))
    }

    fn map(&mut self, function: &Expr, arguments: &[&Expr]) -> Lowered {
        self.call(&parse_quote!((#function)(#(#arguments),*)))
    }

    pub(super) fn call(&mut self, call: &ExprCall) -> Lowered {
        let arguments: Vec<_> = call.args.iter().collect();
        let path = match bare(&call.func) {
            Expr::Path(path) if path.qself.is_none() && self.is_constant(&call.func) => &path.path,
            // The mistake was the closure in this variable, and has been reported.
            Expr::Path(_) if !self.errors.is_empty() => return Lowered::value(quote!(())),
            other => return self.refuse(
                other,
                "a `#[device_fn]` calls functions by name: write another `#[device_fn]`, and name it here",
            ),
        };
        let mut names = path.segments.iter().rev().map(|segment| &segment.ident);
        let (name, owner) = (names.next().expect("a path has a segment"), names.next());
        let is_type = |name: &Ident| name.to_string().starts_with(char::is_uppercase);
        match (owner.and_then(Scalar::from_name), &arguments[..]) {
            (Some(target), [value]) if name == "from" => {
                let value = self.expr(value);
                self.convert(value, &target)
            }
            (Some(_), [receiver, rest @ ..]) if !name.to_string().starts_with("from_") => {
                self.method(receiver, name, rest)
            }
            (Some(_), _) => {
                self.refuse(path, "a `#[device_fn]` cannot call this: write a cast with `as`, or a constant")
            }
            _ if is_type(name) || owner.is_some_and(|owner| is_type(owner) || owner == "f64") => self.refuse(
                path,
                "a `#[device_fn]` has only numbers, tuples and arrays, and calls only other `#[device_fn]`s",
            ),
            _ if path.is_ident(self.name) => {
                self.refuse(path, "a `#[device_fn]` cannot call itself: write a loop")
            }
            _ => {
                let ([flow, rows], given) =
                    (["flow", "rows"].map(hidden), format_ident!("__given", span = name.span()));
                let lower = |argument| self.field(argument).unwrap_or_else(|| self.expr(argument).tokens);
                let arguments: Vec<_> = arguments.into_iter().map(lower).collect();
                let call = self.call_function(path, "call", quote!(#flow, #rows, #given));
                Lowered::value(quote!({ let #given = (#(#arguments,)*); #flow.checked(#call) }))
            }
        }
    }

    /// Calls a method of `Body` on the function at `path`.
    pub(super) fn call_function(&mut self, path: &Path, method: &str, arguments: TokenStream) -> TokenStream {
        let Support(kernels) = self.support;
        let span = path.segments[path.segments.len() - 1].ident.span();
        let alias = format_ident!("__callee", span = span);
        // A plain function has no type of its name. Importing it leaves `__callee` meaning the outer alias, whose
        // error says what is wrong. An import cannot tell a function from a crate of the same name, though.
        let is_crate = |name: &Ident| {
            proc_macro_crate::crate_name(&name.to_string()).is_ok() || name == "core" || name == "std"
        };
        let (outer, inner) = match path.get_ident().is_some_and(is_crate) {
            true => (quote!(type #alias = #path;), quote!()),
            false => (quote!(type #alias = #kernels::program::PlainFunction;), quote!(use #path as #alias;)),
        };
        let body = quote_spanned!(span=> <#alias as #kernels::program::Body>);
        self.reductions.push(quote!({ #outer { #inner #body::REDUCTIONS } }));
        // With one span for the whole call, rustc reports a plain function once.
        let (method, arguments) = (Ident::new(method, span), located_at(arguments, span));
        let call = quote_spanned!(span=> #body::#method(#arguments));
        quote!({ #outer { #inner #call } })
    }

    pub(super) fn macro_call(&mut self, call: &Macro) -> Lowered {
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        if let Some(condition) = find_ident(&call.tokens, &|name| name == "cfg" || name == "cfg_attr")
            && name == "matches"
            && call.tokens.to_string().contains('#')
        {
            return self.refuse(
                condition,
                "a `#[device_fn]` cannot see a condition inside `matches!`: write a `match`",
            );
        }
        if name == "matches"
            && let Ok(test) = call.parse_body_with(parse_matches)
        {
            return self.expr(&test);
        }
        let advice = match name.as_str() {
            "print" | "println" | "eprintln" | "dbg" => {
                "return the value and print the tensor, or call the plain function"
            }
            "panic" | "unreachable" | "todo" | "unimplemented" | "assert" | "assert_eq" | "assert_ne"
            | "debug_assert" => "a kernel cannot panic, so return a value such as `f32::NAN`",
            "vec" => "write an array",
            _ => "macros expand too late, so write it out or make it a `#[device_fn]`",
        };
        self.refuse(&call.path, format!("a `#[device_fn]` cannot use `{name}!`: {advice}"))
    }
}

fn parse_matches(input: ParseStream<'_>) -> syn::Result<Expr> {
    let (subject, _, pattern): (Expr, Token![,], _) =
        (input.parse()?, input.parse()?, Pat::parse_multi_with_leading_vert(input)?);
    let guard = match input.parse::<Option<Token![if]>>()? {
        Some(keyword) => {
            [keyword.to_token_stream(), input.parse::<Expr>()?.to_token_stream()].into_iter().collect()
        }
        None => TokenStream::new(),
    };
    input.parse::<Option<Token![,]>>()?;
    Ok(parse_quote!(match (#subject) { #pattern #guard => true, _ => false }))
}
