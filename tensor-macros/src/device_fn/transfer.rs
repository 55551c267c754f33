//! The body of `on`: one plain move for each argument, the call, and one for each result.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Ident, Signature, Type, parse_quote};

use crate::syntax::{Substitute, dependent_parameters, hidden, mentions, named, success_type, ungroup};

pub struct RoundTrip<'a> {
    situ: &'a TokenStream,
    /// The names that tie a type to the device.
    devices: Vec<Ident>,
    /// The type of `self`, if there is one, and those of the other parameters.
    receiver: Option<Type>,
    parameters: Vec<Type>,
    output: Type,
}

impl<'a> RoundTrip<'a> {
    /// Fails with the first type that cannot make the trip.
    pub fn new(
        situ: &'a TokenStream,
        device: &Ident,
        signature: &Signature,
        parameters: Vec<Type>,
        output: Type,
    ) -> Result<Self, Box<Type>> {
        let mut devices = vec![device.clone()];
        // If the device is a parameter of the `impl`, then `self` is on it too.
        if signature.generics.type_params().all(|parameter| parameter.ident != *device) {
            devices.push(Ident::new("Self", device.span()));
        }
        let trip = Self {
            situ,
            devices,
            receiver: signature.receiver().map(|receiver| (*receiver.ty).clone()),
            parameters,
            output,
        };
        let dependent = dependent_parameters(&signature.generics, device);
        let is_stuck = |ty: &&Type| {
            mentions(ty, &dependent) || (trip.is_on_device(ty) && mentions(ty, &["mut", "impl", "dyn", "fn"]))
        };
        let returned = trip.success_type().unwrap_or(&trip.output);
        let is_borrowed = trip.members_on_device(returned).into_iter().any(has_reference);
        let hides_a_reference = |ty: &&Type| trip.travellers(ty).into_iter().any(has_reference);
        let stuck = trip.receiver.iter().chain(&trip.parameters).chain([returned]).find(is_stuck);
        let stuck = stuck.or(trip.parameters.iter().find(hides_a_reference));
        match stuck.or(is_borrowed.then_some(&trip.output)) {
            Some(ty) => Err(Box::new(ty.clone())),
            None => Ok(trip),
        }
    }

    fn is_on_device(&self, ty: &Type) -> bool {
        mentions(ty, &self.devices.iter().collect::<Vec<_>>())
    }

    /// The value in the function's `Result`, if it returns one.
    fn success_type(&self) -> Option<&Type> {
        success_type(&self.output)
    }

    /// What `on` returns. The moves can fail, even if the function cannot.
    pub fn output(&self) -> Type {
        let Self { situ, output, .. } = self;
        if self.success_type().is_some() { output.clone() } else { parse_quote!(#situ::Result<#output>) }
    }

    /// What `on` asks of the types that travel. As bounds they fail where `on` is called, so a function of
    /// something that cannot move still compiles.
    pub fn bounds(&self, home: &Type) -> Vec<TokenStream> {
        let (situ, target) = (self.situ, &parse_quote!(__Target));
        let on = |device: &Type, ty: &Type| {
            Substitute(vec![(self.devices[0].clone(), device.clone())]).in_type(ty)
        };
        let outward = self.parameters.iter().flat_map(|ty| self.travellers(ty)).map(|ty| (ty, home, target));
        let returned = self.travellers(self.success_type().unwrap_or(&self.output));
        let moves = outward.chain(returned.into_iter().map(|ty| (ty, target, home)));
        // The idle lifetime keeps rustc from deciding, at the declaration, the part that does not depend on the target.
        let bound = |(ty, from, to)| {
            let (before, after) = (on(from, ty), on(to, ty));
            quote!(for<'__idle> #before: #situ::__private::Becomes<#to, #after>)
        };
        // `Self` on another device has no name, and an elided lifetime cannot stand in a bound.
        moves.filter(|(ty, ..)| !mentions(ty, &["Self", "_"])).map(bound).collect()
    }

    /// The parts of `ty` that move as a whole.
    fn travellers<'t>(&self, ty: &'t Type) -> Vec<&'t Type> {
        self.members_on_device(ty).into_iter().flat_map(leaves).collect()
    }

    /// `ty` or, if it is a tuple, its members, as far as they are on the device.
    fn members_on_device<'t>(&self, ty: &'t Type) -> Vec<&'t Type> {
        match ungroup(ty) {
            _ if !self.is_on_device(ty) => Vec::new(),
            Type::Tuple(tuple) => tuple.elems.iter().flat_map(|ty| self.members_on_device(ty)).collect(),
            _ => vec![ty],
        }
    }

    pub fn body(
        &self,
        names: &[Ident],
        home: &Type,
        call: impl FnOnce(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let (situ, mover, result) = (self.situ, hidden("mover"), hidden("result"));
        let receiver = self.receiver.iter().map(|ty| (quote!(self), ty));
        let given = receiver.chain(names.iter().map(ToTokens::to_token_stream).zip(&self.parameters));
        let mut moves = Vec::new();
        let arguments: Vec<_> = given.map(|(name, ty)| self.argument(ty, name, &mut moves)).collect();
        let call = call(quote!(#(#arguments),*));
        let (checked, returned) = self
            .success_type()
            .map_or((quote!(#result), &self.output), |success| (quote!(#result?), success));
        let back = self.send(returned, quote!(#result), home);
        quote! {
            let mut #mover = #situ::__private::Mover::for_arguments();
            #(#moves)*
            let #result = #call;
            // Before the result is looked at, since a call that fails late has had its effects too.
            let mut #mover = #mover.for_results()?;
            let #result = #checked;
            ::core::result::Result::Ok(#back)
        }
    }

    /// What to pass in place of `value`. The statements that move it are added to `moves`.
    fn argument(&self, ty: &Type, value: TokenStream, moves: &mut Vec<TokenStream>) -> TokenStream {
        match ungroup(ty) {
            _ if !self.is_on_device(ty) => value,
            Type::Tuple(tuple) => map_members(tuple, &value, |ty, member| self.argument(ty, member, moves)),
            _ => {
                let (moved, copy) =
                    (hidden(&format!("moved{}", moves.len())), self.move_to(value, &parse_quote!(__Target)));
                moves.push(quote!(let #moved = #copy;));
                if has_reference(ty) { lend(ty, &quote!((&#moved))) } else { quote!(#moved) }
            }
        }
    }

    fn move_to(&self, value: TokenStream, target: &Type) -> TokenStream {
        let (situ, mover) = (self.situ, hidden("mover"));
        quote!(#situ::MoveTo::<#target>::move_with(&#value, &mut #mover)?)
    }

    /// An owned value on `target`. The members of a tuple that are on no device are passed on as they are.
    fn send(&self, ty: &Type, value: TokenStream, target: &Type) -> TokenStream {
        match ungroup(ty) {
            _ if !self.is_on_device(ty) => value,
            Type::Tuple(tuple) => map_members(tuple, &value, |ty, member| self.send(ty, member, target)),
            _ => self.move_to(value, target),
        }
    }
}

/// A tuple of what `each` makes of the type and the expression of each member of `value`.
fn map_members(
    tuple: &syn::TypeTuple,
    value: &TokenStream,
    mut each: impl FnMut(&Type, TokenStream) -> TokenStream,
) -> TokenStream {
    let indices = (0..).map(syn::Index::from);
    let members = tuple.elems.iter().zip(indices).map(|(ty, index)| each(ty, quote!(#value.#index)));
    quote!((#(#members,)*))
}

/// What the references and standard containers in `ty` hold.
fn leaves(ty: &Type) -> Vec<&Type> {
    match (ungroup(ty), named(ty)) {
        (
            Type::Reference(syn::TypeReference { elem, .. })
            | Type::Slice(syn::TypeSlice { elem, .. })
            | Type::Array(syn::TypeArray { elem, .. }),
            _,
        ) => leaves(elem),
        (Type::Tuple(tuple), _) => tuple.elems.iter().flat_map(leaves).collect(),
        (_, Some((name, Some(inner)))) if name == "Vec" || name == "Option" || name == "Box" => leaves(inner),
        _ => vec![ty],
    }
}

fn has_reference(ty: &Type) -> bool {
    ty.to_token_stream().to_string().contains('&')
}

/// A value of type `ty`, from `moved`, which is a reference to the same with owned values for its references.
fn lend(ty: &Type, moved: &TokenStream) -> TokenStream {
    let item = hidden("item");
    let each = |ty| {
        let lent = lend(ty, &quote!(#item));
        quote!(map(|#item| #lent))
    };
    let listed = |ty| {
        let each = each(ty);
        quote!(#moved.iter().#each.collect::<::std::vec::Vec<_>>())
    };
    match (ungroup(ty), named(ty)) {
        (Type::Reference(inner), _) if has_reference(&inner.elem) => {
            let inner = lend(&inner.elem, moved);
            quote!(&#inner)
        }
        (Type::Reference(inner), _) if matches!(*inner.elem, Type::Slice(_)) => quote!(&#moved[..]),
        (Type::Reference(_), _) => moved.clone(),
        (Type::Slice(slice), _) => listed(&slice.elem),
        (Type::Array(array), _) => {
            let each = each(&array.elem);
            quote!(#moved.each_ref().#each)
        }
        (Type::Tuple(tuple), _) => map_members(tuple, moved, |ty, member| lend(ty, &quote!((&#member)))),
        (_, Some((name, Some(inner)))) if name == "Vec" => listed(inner),
        (_, Some((name, Some(inner)))) if name == "Option" => {
            let each = each(inner);
            quote!(#moved.as_ref().#each)
        }
        _ => quote!(::core::clone::Clone::clone(#moved)),
    }
}
