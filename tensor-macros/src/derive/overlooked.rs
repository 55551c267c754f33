//! The warning for a field that may hold parameters, although its type does not name the device.
//!
//! The macro takes apart what it knows by name. The compiler answers for the rest, by its choice of a method.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericArgument, PathArguments, Type, TypeParamBound};

use super::model::Model;
use crate::syntax::{bounds_of, concrete_device, mentions, named, ungroup};

/// The standard types that hold nothing but their arguments.
const CONTAINERS: [&str; 16] = [
    "Arc", "BTreeMap", "BTreeSet", "Box", "Cell", "HashMap", "HashSet", "Mutex", "OnceCell", "OnceLock",
    "Option", "Rc", "RefCell", "RwLock", "Vec", "VecDeque",
];

/// Statements that do nothing but warn.
pub fn expand(model: &Model<'_>, situ: &TokenStream) -> TokenStream {
    let generics = &model.input.generics;
    let fields = model.variants.iter().flat_map(|variant| &variant.fields);
    // One that names a concrete device has been refused already.
    let passed_over = fields
        .filter(|field| !field.is_on_device && !field.is_skipped && concrete_device(field.ty).is_none());
    let questions = passed_over.flat_map(|field| {
        contents(field.ty).into_iter().flat_map(move |ty| {
            // Of a type parameter nothing is known but its bounds.
            let parameters = generics.type_params().map(|parameter| &parameter.ident);
            let used: Vec<_> = parameters.filter(|&name| mentions(ty, &[name])).collect();
            let asked = if used.is_empty() { vec![quote!(Concrete::<#ty>)] } else { Vec::new() };
            let open = used.into_iter().filter(|name| !bounds_of(generics, name).iter().any(is_function));
            asked.into_iter().chain(open.map(move |name| quote!(Parameter::<#name>))).map(move |subject| {
                let call = quote_spanned!(ty.span()=> .neither_trained_nor_saved());
                quote!((&&&#situ::__private::overlooked::#subject::NEW) #call;)
            })
        })
    });
    let questions: Vec<_> = questions.collect();
    if questions.is_empty() {
        return TokenStream::new();
    }
    quote!({
        #[allow(unused_imports)]
        use #situ::__private::overlooked::{Holds as _, IsPlain as _, MayHold as _};
        #(#questions)*
    })
}

/// What there is in `ty`, once all that surely holds no parameters of its own is taken away.
fn contents(ty: &Type) -> Vec<&Type> {
    match (ungroup(ty), named(ty)) {
        (
            Type::Reference(syn::TypeReference { elem, .. })
            | Type::Slice(syn::TypeSlice { elem, .. })
            | Type::Array(syn::TypeArray { elem, .. }),
            _,
        ) => contents(elem),
        (Type::Tuple(tuple), _) => tuple.elems.iter().flat_map(contents).collect(),
        (Type::TraitObject(object), _) if object.bounds.iter().any(is_function) => Vec::new(),
        (Type::BareFn(_) | Type::Ptr(_), _) => Vec::new(),
        (_, Some((name, _)))
            if name == "PhantomData" || name == "str" || name.to_string().starts_with("Atomic") =>
        {
            Vec::new()
        }
        (Type::Path(path), Some((name, Some(_)))) if CONTAINERS.iter().any(|known| name == known) => {
            let arguments = path.path.segments.last().into_iter().flat_map(|last| match &last.arguments {
                PathArguments::AngleBracketed(brackets) => Vec::from_iter(&brackets.args),
                _ => Vec::new(),
            });
            let types = arguments.filter_map(|argument| match argument {
                GenericArgument::Type(ty) => Some(ty),
                _ => None,
            });
            types.flat_map(contents).collect()
        }
        _ => vec![ty],
    }
}

fn is_function(bound: &TypeParamBound) -> bool {
    let TypeParamBound::Trait(bound) = bound else { return false };
    bound.path.segments.last().is_some_and(|last| matches!(last.arguments, PathArguments::Parenthesized(_)))
}
