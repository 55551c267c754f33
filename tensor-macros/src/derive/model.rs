//! A struct or enum as the derives see it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Fields, Ident, Member, Type};

use super::Derive;
use super::options::{FieldOptions, has_no_move};
use crate::errors::Errors;
use crate::syntax::{concrete_device, dependent_parameters, device_parameters, find_ident, hidden, mentions};

pub struct Model<'a> {
    pub input: &'a DeriveInput,
    pub device: &'a Ident,
    /// The type parameters that are modules themselves.
    pub modules: Vec<&'a Ident>,
    pub is_movable: bool,
    /// One for a struct.
    pub variants: Vec<Variant<'a>>,
}

pub struct Variant<'a> {
    /// `Type` or `Type::Variant`.
    pub path: TokenStream,
    pub fields: Vec<Field<'a>>,
}

pub struct Field<'a> {
    pub member: Member,
    pub ty: &'a Type,
    /// The variable that `Variant::pattern` binds it to.
    pub binding: Ident,
    /// Its part of a parameter's name, which is empty if it is flattened, as the one field of a variant like
    /// `Relu(Layer<D>)` is.
    pub name: String,
    pub is_on_device: bool,
    pub is_skipped: bool,
    pub is_saved: bool,
}

impl Variant<'_> {
    pub fn pattern(&self) -> TokenStream {
        let (path, members) = (&self.path, self.fields.iter().map(|field| &field.member));
        let bindings = self.fields.iter().map(|field| &field.binding);
        quote!(#path { #(#members: #bindings),* })
    }
}

impl<'a> Model<'a> {
    pub fn parse(derive: Derive, input: &'a DeriveInput, errors: &mut Errors) -> Option<Self> {
        let no_move = has_no_move(&input.attrs, errors);
        let name = &input.ident;
        let devices = device_parameters(&input.generics);
        if let Some(second) = devices.get(1) {
            errors.at(
                second,
                format!("a `{derive:?}` is on one device: make one type for each stage of a split model"),
            );
        }
        let Some(&device) = devices.first() else {
            errors.at(name, format!("`#[derive({derive:?})]` needs a device parameter: write `{name}<D: Device>`, and `D` in its fields"));
            return None;
        };
        let modules = dependent_parameters(&input.generics, device);
        let mut model =
            Self { input, device, modules, is_movable: !no_move && devices.len() == 1, variants: Vec::new() };
        match &input.data {
            Data::Struct(data) => model.add_variant(quote!(#name), &data.fields, false, errors),
            Data::Enum(data) => {
                for syn::Variant { ident, fields, .. } in &data.variants {
                    model.add_variant(
                        quote!(#name::#ident),
                        fields,
                        matches!(fields, Fields::Unnamed(_)) && fields.len() == 1,
                        errors,
                    );
                }
            }
            Data::Union(data) => {
                errors.at(
                    data.union_token,
                    format!("`{derive:?}` cannot be derived for a union: write an enum"),
                );
                return None;
            }
        }
        Some(model)
    }

    fn add_variant(
        &mut self,
        path: TokenStream,
        fields: &'a Fields,
        is_transparent: bool,
        errors: &mut Errors,
    ) {
        let device = self.device;
        let on_device: Vec<_> = self.modules.iter().copied().chain([device]).collect();
        let mut names = Vec::new();
        let mut parse = |(i, (field, member)): (usize, (&'a syn::Field, Member))| {
            let (FieldOptions { is_skipped, is_unsaved, name }, ty) =
                (FieldOptions::parse(&field.attrs, errors), &field.ty);
            let is_on_device = mentions(ty, &on_device) || mentions(ty, &["Self"]);
            if let Some(concrete) = concrete_device(ty).filter(|_| !is_skipped) {
                let message = format!(
                    "this field would stay on `{concrete}` when the rest moves: write `{device}`, or mark the field `#[module(skip)]`"
                );
                errors.at(concrete, message);
            }
            if let Some(keyword) =
                find_ident(ty, &|name| name == "dyn").filter(|_| is_on_device && self.is_movable)
            {
                errors.at(keyword, "a trait object cannot change its device: mark the type `#[module(no_move)]`, or write an enum");
                self.is_movable = false;
            }
            let name = name.unwrap_or_else(|| match &member {
                _ if is_transparent => String::new(),
                Member::Named(name) => name.unraw().to_string(),
                Member::Unnamed(index) => index.index.to_string(),
            });
            if is_on_device && !is_skipped && !name.is_empty() {
                if names.contains(&name) {
                    errors.at(ty, format!("an earlier field is called `{name}` too: rename one of them"));
                }
                names.push(name.clone());
            }
            Field {
                member,
                ty,
                binding: hidden(&format!("field{i}")),
                name,
                is_on_device,
                is_skipped,
                is_saved: !is_unsaved,
            }
        };
        let fields = fields.iter().zip(fields.members()).enumerate().map(&mut parse).collect();
        self.variants.push(Variant { path, fields });
    }
}
