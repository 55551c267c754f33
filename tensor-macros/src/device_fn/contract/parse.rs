//! The grammar of `shapes(..)`.

use quote::ToTokens;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, Member, Token};

const FORM: &str = "write a shape for each tensor, as in `shapes(x = [.., n], w = [n, m], return = [.., m])`";

/// The attribute as it was written.
pub struct Shapes(pub(super) Vec<Line>);

/// `root.fields = pattern`, where the root is a parameter, `self` or `return`.
pub(super) struct Line {
    pub root: Ident,
    pub fields: Vec<Member>,
    pub pattern: Expr,
}

impl Shapes {
    pub fn parse(option: &ParseNestedMeta<'_>) -> syn::Result<Self> {
        if !option.input.peek(syn::token::Paren) {
            return Err(option.error(FORM));
        }
        let inside;
        syn::parenthesized!(inside in option.input);
        let lines = Punctuated::<Line, Token![,]>::parse_terminated(&inside)?;
        if lines.is_empty() { Err(option.error(FORM)) } else { Ok(Self(lines.into_iter().collect())) }
    }
}

impl Parse for Line {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let with_advice = |error: syn::Error| syn::Error::new(error.span(), FORM);
        let (root, mut fields) = (syn::ext::IdentExt::parse_any(input).map_err(with_advice)?, Vec::new());
        while input.parse::<Option<Token![.]>>()?.is_some() {
            fields.push(input.parse().map_err(with_advice)?);
        }
        input.parse::<Token![=]>().map_err(with_advice)?;
        Ok(Self { root, fields, pattern: input.parse()? })
    }
}

impl Line {
    pub(super) fn name(&self) -> String {
        let fields = self.fields.iter().map(|field| format!(".{}", field.to_token_stream()));
        self.root.to_string() + &fields.collect::<String>()
    }
}

/// A pattern or an entry as rustfmt would write it.
pub(super) fn text(expr: &Expr) -> String {
    let list = |items: &Punctuated<Expr, Token![,]>| Vec::from_iter(items.iter().map(text)).join(", ");
    match expr {
        Expr::Array(array) => format!("[{}]", list(&array.elems)),
        Expr::Tuple(tuple) => format!("({})", list(&tuple.elems)),
        Expr::Paren(inner) => format!("({})", text(&inner.expr)),
        Expr::Group(inner) => text(&inner.expr),
        Expr::Binary(binary) => {
            format!("{} {} {}", text(&binary.left), binary.op.to_token_stream(), text(&binary.right))
        }
        other => other.to_token_stream().to_string().replace(' ', ""),
    }
}
