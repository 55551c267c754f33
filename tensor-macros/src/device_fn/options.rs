//! The arguments of the attribute.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident};
use syn::parse::Parser;
use syn::{Ident, Path};

use super::contract::Shapes;
use super::signature::{Scalar, Signature};
use crate::errors::Errors;
use crate::syntax::typed_inputs;

/// Each flag keeps its token, for errors.
#[derive(Default)]
pub struct Options {
    /// Nothing may leave or enter the device inside.
    pub resident: Option<Path>,
    /// The name of a generated method that does what `on` does.
    pub on: Option<Ident>,
    /// The element function that gives the slopes.
    pub gradient: Option<Path>,
    /// Compile for speed even with debug assertions.
    pub inline: Option<Path>,
    /// The word `edge`, and its variant of `Edge`.
    pub edge: Option<(Path, Ident)>,
    /// The word `shapes`, and what it says.
    pub shapes: Option<(Path, Shapes)>,
    /// Whether that word is there, even if what follows is malformed.
    pub has_shapes: bool,
    /// It is the function of a `fuse!`.
    pub fused: bool,
    /// For `situ-kernels`: no plain function and no `map`, but `kernel()`.
    pub builtin: bool,
    /// With `builtin`: only other bodies call it, so it gets no kernel.
    pub callee: bool,
    /// With `builtin`: the plain function stays, for the host to call.
    pub plain: bool,
    /// With `builtin`: no backward pass.
    pub no_gradient: bool,
    /// With `builtin`: see `Body::IS_CHEAP`.
    pub cheap: bool,
    /// With `builtin`: see `Body::IS_COSTLY`.
    pub costly: bool,
    /// With `builtin`: it sees too few elements to be worth compiling for the processor.
    pub interpreted: bool,
}

impl Options {
    pub fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let mut options = Self::default();
        let parser = syn::meta::parser(|meta| {
            match meta.path.get_ident().map(Ident::to_string).as_deref() {
                Some("resident") => options.resident = Some(meta.path),
                Some("inline") => options.inline = Some(meta.path),
                Some("on") => options.on = Some(meta.value()?.parse()?),
                Some("gradient") => options.gradient = Some(meta.value()?.parse()?),
                Some("edge") => {
                    let rule = meta.value().and_then(|value| value.parse::<TokenTree>());
                    let variant =
                        edge_variant(rule.map_or_else(|_| meta.path.to_token_stream(), Into::into), errors);
                    options.edge = Some((meta.path, variant));
                }
                Some("shapes") if options.shapes.is_some() => {
                    return Err(meta.error("write one `shapes(..)` for all tensors"));
                }
                Some("shapes") => {
                    options.has_shapes = true;
                    options.shapes = Some((meta.path.clone(), Shapes::parse(&meta)?));
                }
                Some("fused") => options.fused = true,
                Some("builtin") => options.builtin = true,
                Some("callee") if options.builtin => options.callee = true,
                Some("plain") if options.builtin => options.plain = true,
                Some("no_gradient") if options.builtin => options.no_gradient = true,
                Some("cheap") if options.builtin => options.cheap = true,
                Some("costly") if options.builtin => options.costly = true,
                Some("interpreted") if options.builtin => options.interpreted = true,
                _ => {
                    return Err(meta.error(
                        "unknown option: write `resident`, `inline`, `on = name`, `gradient = function`, `edge = rule` or `shapes(..)`",
                    ));
                }
            }
            Ok(())
        });
        let parsed = parser.parse2(tokens);
        errors.check(parsed);
        options
    }

    /// Refuses the options that an element or row function cannot have.
    pub fn check_scalar_form(&self, function: &syn::Signature, signature: &Signature, errors: &mut Errors) {
        if let Some(resident) = &self.resident {
            errors.at(
                resident,
                "`resident` is for functions of tensors; this one cannot move data, so remove it",
            );
        }
        if let Some(on) = &self.on {
            errors
                .at(on, "`on` is for functions of tensors; `map` runs where its arguments are, so remove it");
        }
        if signature.is_row() || signature.returns_tuple || signature.outputs != [Scalar::Real] {
            self.refuse_gradient(errors);
        } else if let Some(gradient) = self.gradient.as_ref().filter(|_| signature.has_fields()) {
            errors.at(gradient, "`gradient` gives slopes by numbers: pass the elements that you read to a function that has it");
        }
        if let Some((shapes, _)) = &self.shapes {
            errors.at(
                shapes,
                "`shapes` is for functions of tensors: put it on one that calls this function's `map`",
            );
        }
        if let Some(inline) = self.inline.as_ref().filter(|_| signature.has_fields()) {
            errors.at(
                inline,
                "a function with a `Near` or `Grid` runs the same way in every build: remove `inline`",
            );
        }
        let field = typed_inputs(function).zip(&signature.inputs).find(|(_, scalar)| scalar.is_field());
        match field {
            Some((input, _)) if self.edge.is_none() && signature.has_fields() => errors.at(
                &input.ty,
                "say what lies beyond this tensor: write `#[device_fn(edge = zero)]`, or `clamp`, `wrap` or `reflect`",
            ),
            Some(_) => {}
            None => self.refuse_edge(errors),
        }
    }

    /// Refuses the options that a function of tensors cannot have.
    pub fn check_tensor_form(&self, errors: &mut Errors) {
        self.refuse_gradient(errors);
        self.refuse_edge(errors);
        if let Some(inline) = &self.inline {
            errors.at(
                inline,
                "`inline` is for element and row functions; this one is compiled as it stands, so remove it",
            );
        }
    }

    fn refuse_edge(&self, errors: &mut Errors) {
        if let Some((edge, _)) = &self.edge {
            errors.at(edge, "`edge` is for a `Near` or `Grid` parameter, and there is none: remove it");
        }
    }

    fn refuse_gradient(&self, errors: &mut Errors) {
        if let Some(gradient) = &self.gradient {
            errors.at(
                gradient,
                "`gradient` needs an element function that returns one `f32`: move that part into one",
            );
        }
    }
}

fn edge_variant(rule: TokenStream, errors: &mut Errors) -> Ident {
    let (variants, text) = (["Zero", "Clamp", "Wrap", "Reflect"], rule.to_string());
    let variant = variants.into_iter().find(|variant| variant.to_lowercase() == text).unwrap_or_else(|| {
        errors.at(rule, "write `edge = zero`, `clamp`, `wrap` or `reflect`");
        variants[0]
    });
    format_ident!("{variant}")
}
