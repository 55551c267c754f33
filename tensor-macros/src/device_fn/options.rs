//! The arguments of the attribute.

use proc_macro2::TokenStream;
use syn::parse::Parser;
use syn::{Ident, Path};

use super::signature::{Scalar, Signature};
use crate::errors::Errors;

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
                Some("builtin") => options.builtin = true,
                Some("callee") if options.builtin => options.callee = true,
                Some("plain") if options.builtin => options.plain = true,
                Some("no_gradient") if options.builtin => options.no_gradient = true,
                Some("cheap") if options.builtin => options.cheap = true,
                Some("interpreted") if options.builtin => options.interpreted = true,
                _ => {
                    return Err(meta.error(
                        "unknown option: write `resident`, `inline`, `on = name` or `gradient = function`",
                    ));
                }
            }
            Ok(())
        });
        errors.check(parser.parse2(tokens));
        options
    }

    /// Refuses the options that an element or row function cannot have.
    pub fn check_scalar_form(&self, signature: &Signature, errors: &mut Errors) {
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
        }
    }

    /// Refuses the options that a function of tensors cannot have.
    pub fn check_tensor_form(&self, errors: &mut Errors) {
        self.refuse_gradient(errors);
        if let Some(inline) = &self.inline {
            errors.at(
                inline,
                "`inline` is for element and row functions; this one is compiled as it stands, so remove it",
            );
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
