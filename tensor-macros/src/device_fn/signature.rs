//! The signature of an element or row function.

use quote::ToTokens;
use syn::{Ident, Pat, ReturnType, Type};

use crate::errors::Errors;
use crate::syntax::{named, typed_inputs, ungroup};

const MAX_PARAMETERS: usize = 16;
const MAX_RESULTS: usize = 8;

const INTEGERS: [&str; 10] = ["i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize"];

/// A type that a body can compute with.
#[derive(Clone, PartialEq)]
pub enum Scalar {
    Real,
    Row,
    Bool,
    Int(Ident),
    Field { is_near: bool, rank: u8 },
}

impl Scalar {
    pub fn from_name(name: &Ident) -> Option<Self> {
        match name.to_string().as_str() {
            "f32" => Some(Self::Real),
            "Row" => Some(Self::Row),
            "bool" => Some(Self::Bool),
            other => INTEGERS.contains(&other).then(|| Self::Int(name.clone())),
        }
    }

    /// The scalar that `ty` names. After an error it is `Real`, so that the rest can still be checked.
    pub fn parse(ty: &Type, errors: &mut Errors) -> Self {
        let name = named(ty).map(|(name, _)| name);
        if let Some(name) = name.filter(|&name| name == "Near" || name == "Grid") {
            return Self::Field { is_near: name == "Near", rank: parse_rank(ty, name, errors) };
        }
        name.and_then(Self::from_name).unwrap_or_else(|| {
            let message = match ungroup(ty) {
                _ if name.is_some_and(|name| ["f64", "f16", "bf16"].iter().any(|float| name == float)) => {
                    "write `f32`: in a `#[device_fn]` it stands for the float type of the tensors, `f64` included"
                }
                Type::Reference(_) => "a `#[device_fn]` takes numbers by value: write `f32` for an element, or `Row` for a slice",
                _ => "a `#[device_fn]` cannot use this type: write `f32`, `bool`, an integer type, `Row`, `Near<N>` or `Grid<N>`, by that name",
            };
            errors.at(ty, message);
            Self::Real
        })
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Real | Self::Row | Self::Field { .. })
    }

    pub fn is_field(&self) -> bool {
        matches!(self, Self::Field { .. })
    }
}

/// The `N` of `Near<N>` or `Grid<N>`.
fn parse_rank(ty: &Type, name: &Ident, errors: &mut Errors) -> u8 {
    // As text, since `macro_rules!` may have put the number in a group.
    let text = ty.to_token_stream().to_string().replace(' ', "");
    (1..=3).find(|rank| text.ends_with(&format!("{name}<{rank}>"))).unwrap_or_else(|| {
        errors.at(ty, format!("a `{name}` has 1, 2 or 3 axes: write that number, as in `{name}<2>`"));
        1
    })
}

pub struct Signature {
    pub patterns: Vec<Pat>,
    pub inputs: Vec<Scalar>,
    pub outputs: Vec<Scalar>,
    pub returns_tuple: bool,
}

impl Signature {
    pub fn parse(signature: &syn::Signature, errors: &mut Errors) -> Self {
        check_generics(signature, errors);
        let (patterns, input_types): (Vec<_>, Vec<_>) =
            typed_inputs(signature).map(|typed| ((*typed.pat).clone(), &*typed.ty)).unzip();
        let (output_types, returns_tuple): (Vec<_>, _) = match &signature.output {
            ReturnType::Default => (Vec::new(), true),
            ReturnType::Type(_, ty) => match ungroup(ty) {
                Type::Tuple(tuple) => (tuple.elems.iter().collect(), true),
                single => (vec![single], false),
            },
        };
        if output_types.is_empty() {
            errors.at(&signature.ident, "a `#[device_fn]` must return its result: add `-> f32`");
        }
        if let Some(extra) = input_types.get(MAX_PARAMETERS) {
            errors.at(
                extra,
                format!(
                    "a `#[device_fn]` may have {MAX_PARAMETERS} parameters: make the fixed ones constants"
                ),
            );
        }
        if let Some(extra) = output_types.get(MAX_RESULTS) {
            errors.at(extra, format!("a `#[device_fn]` may have {MAX_RESULTS} results: split it in two"));
        }
        // A generic type has been reported where it was declared.
        let generics: Vec<_> = signature.generics.type_params().map(|parameter| &parameter.ident).collect();
        let mut parse = |types: &[&Type]| {
            let parse = |&ty: &&Type| {
                if crate::syntax::mentions(ty, &generics) { Scalar::Real } else { Scalar::parse(ty, errors) }
            };
            types.iter().map(parse).collect::<Vec<_>>()
        };
        let parsed =
            Self { patterns, inputs: parse(&input_types), outputs: parse(&output_types), returns_tuple };
        for (ty, _) in output_types.iter().zip(&parsed.outputs).filter(|(_, scalar)| scalar.is_field()) {
            errors.at(ty, "a `#[device_fn]` returns one element: write `f32`, and `map` gives the tensor");
        }
        if parsed.is_row() {
            parsed.check_row(input_types.into_iter().chain(output_types), &signature.ident, errors);
        }
        parsed
    }

    pub fn scalars(&self) -> impl Iterator<Item = &Scalar> {
        self.inputs.iter().chain(&self.outputs)
    }

    pub fn is_row(&self) -> bool {
        self.scalars().any(|scalar| *scalar == Scalar::Row)
    }

    pub fn has_fields(&self) -> bool {
        !self.is_row() && self.inputs.iter().any(Scalar::is_field)
    }

    fn check_row<'a>(&self, types: impl Iterator<Item = &'a Type>, name: &Ident, errors: &mut Errors) {
        for (ty, scalar) in
            types.zip(self.scalars()).filter(|(_, scalar)| !matches!(scalar, Scalar::Real | Scalar::Row))
        {
            let advice = if scalar.is_field() {
                "read it in a function of its own"
            } else {
                "write `f32`, and cast the tensor"
            };
            errors.at(ty, format!("a row function takes and returns only `Row` and `f32`: {advice}"));
        }
        if !self.inputs.contains(&Scalar::Row) {
            errors.at(
                name,
                "a function that returns a `Row` needs a `Row` parameter, which gives it its width",
            );
        }
    }
}

fn check_generics(signature: &syn::Signature, errors: &mut Errors) {
    if !signature.generics.params.is_empty() {
        let message =
            "an element or row function cannot be generic: write `f32`, which serves every float type";
        errors.at(&signature.generics.params, message);
    }
}
