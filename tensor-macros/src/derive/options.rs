//! The arguments of `#[module(..)]`.

use syn::meta::ParseNestedMeta;
use syn::{Attribute, LitStr};

use crate::errors::Errors;

#[derive(Default)]
pub struct FieldOptions {
    pub is_skipped: bool,
    pub is_unsaved: bool,
    /// What stands for the field in the names of parameters. It is empty for `flatten`.
    pub name: Option<String>,
}

impl FieldOptions {
    pub fn parse(attrs: &[Attribute], errors: &mut Errors) -> Self {
        let mut options = Self::default();
        each_option(attrs, errors, |meta| {
            match meta.path.get_ident().map(ToString::to_string).as_deref() {
                Some("skip") => options.is_skipped = true,
                Some("unsaved") => options.is_unsaved = true,
                Some("flatten") => options.set_name(String::new(), &meta)?,
                Some("rename") => {
                    let name = meta.value()?.parse::<LitStr>()?.value();
                    if name.is_empty() {
                        return Err(meta.error("a name cannot be empty: write `flatten`"));
                    }
                    options.set_name(name, &meta)?;
                }
                _ => {
                    return Err(meta.error(
                        "unknown option here: write `skip`, `unsaved`, `flatten` or `rename = \"name\"`",
                    ));
                }
            }
            Ok(())
        });
        options
    }

    fn set_name(&mut self, name: String, meta: &ParseNestedMeta<'_>) -> syn::Result<()> {
        match self.name.replace(name) {
            Some(_) => Err(meta.error("a field has one name: keep one `rename` or `flatten`")),
            None => Ok(()),
        }
    }
}

/// Whether the type has its only option.
pub fn has_no_move(attrs: &[Attribute], errors: &mut Errors) -> bool {
    let mut is_found = false;
    each_option(attrs, errors, |meta| {
        if !meta.path.is_ident("no_move") {
            return Err(meta.error("unknown option here: write `no_move`"));
        }
        is_found = true;
        Ok(())
    });
    is_found
}

fn each_option(
    attrs: &[Attribute],
    errors: &mut Errors,
    mut parse: impl FnMut(ParseNestedMeta<'_>) -> syn::Result<()>,
) {
    for attr in attrs.iter().filter(|attr| attr.path().is_ident("module")) {
        errors.check(attr.parse_nested_meta(&mut parse));
    }
}
