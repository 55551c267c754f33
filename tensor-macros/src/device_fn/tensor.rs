//! The tensor form: a function that is generic over a device gets `cpu`, `cuda` and `on`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{GenericParam, Ident, ItemFn, ReturnType, Type, parse_quote};

use super::contract::Contract;
use super::options::Options;
use super::transfer::RoundTrip;
use super::{allow_lints, parameter_names, resident};
use crate::errors::Errors;
use crate::syntax::{
    Substitute, as_argument, bounds_of, concrete_device, device_parameters, is_relaxed, mentions, situ,
    typed_inputs,
};

pub fn expand(mut function: ItemFn, options: &Options, errors: &mut Errors) -> TokenStream {
    let situ = situ();
    options.check_tensor_form(errors);
    let devices = device_parameters(&function.sig.generics);
    if let Some(second) = devices.get(1) {
        errors.at(second, "a `#[device_fn]` runs on one device: remove this parameter, or the attribute");
    }
    let is_member =
        function.sig.receiver().is_some() || mentions(&function.sig, &["Self"]) || options.on.is_some();
    let contract =
        options.shapes.as_ref().and_then(|(_, shapes)| Contract::new(shapes, &function.sig, errors));
    let (is_valid, checked) = (errors.is_empty(), contract.as_ref());
    let generated = match devices.first() {
        Some(&device) if !is_member => {
            Paths { function: &function, device, situ: &situ, contract: checked, is_valid }.expand()
        }
        None if !is_member && !mentions(&function.sig, &["D"]) => {
            let concrete = concrete_device(&function.sig);
            let message = "a `#[device_fn]` of tensors is generic over its device: add `<D: Device>`, and write `D` here";
            errors.at(concrete.as_ref().unwrap_or(&function.sig.ident), message);
            TokenStream::new()
        }
        // A type cannot be declared inside an `impl`, so a method gets only what it asks for.
        device => {
            let device = device.map_or_else(|| format_ident!("D"), |&device| device.clone());
            let paths =
                Paths { function: &function, device: &device, situ: &situ, contract: checked, is_valid };
            options.on.as_ref().map(|name| paths.method(name, errors)).unwrap_or_default()
        }
    };
    if options.resident.is_some() {
        resident::enforce(&mut function, &situ);
    }
    if let Some(contract) = contract {
        contract.enforce(&mut function, &situ);
    } else if options.has_shapes {
        // The signature stays for the callers. The body would miss the contract's names.
        function.block = parse_quote!({ loop {} });
        function.attrs.push(parse_quote!(#[allow(unused, clippy::all)]));
    }
    quote!(#function #generated)
}

struct Paths<'a> {
    function: &'a ItemFn,
    device: &'a Ident,
    situ: &'a TokenStream,
    contract: Option<&'a Contract>,
    /// Without this the paths keep their signatures for the callers, but do not call the function.
    is_valid: bool,
}

impl Paths<'_> {
    fn if_valid(&self, body: TokenStream) -> TokenStream {
        if self.is_valid { body } else { quote!(loop {}) }
    }

    fn substitute(&self, device: Type) -> Substitute {
        Substitute(vec![(self.device.clone(), device)])
    }

    fn parameter_types(&self) -> impl Iterator<Item = &Type> {
        typed_inputs(&self.function.sig).map(|input| &*input.ty)
    }

    fn output(&self) -> Type {
        match &self.function.sig.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) => (**ty).clone(),
        }
    }

    /// The type and const parameters other than the device, without their bounds.
    fn other_parameters(&self) -> Vec<GenericParam> {
        let generics = &self.function.sig.generics;
        let bare = |parameter: &GenericParam| match parameter {
            GenericParam::Type(syn::TypeParam { ident, .. }) if ident != self.device => {
                let relaxed = bounds_of(generics, ident).into_iter().filter(is_relaxed);
                Some(parse_quote!(#ident: #(#relaxed)+*))
            }
            GenericParam::Const(_) => Some(parameter.clone()),
            _ => None,
        };
        generics.params.iter().filter_map(bare).collect()
    }

    /// The generic arguments that call the function on `device`.
    fn turbofish(&self, device: &Type) -> TokenStream {
        let parameters = self
            .function
            .sig
            .generics
            .params
            .iter()
            .filter(|parameter| !matches!(parameter, GenericParam::Lifetime(_)));
        let arguments = parameters.map(|parameter| match parameter {
            GenericParam::Type(parameter) if parameter.ident == *self.device => quote!(#device),
            other => as_argument(other),
        });
        quote!(::<#(#arguments),*>)
    }

    fn expand(&self) -> TokenStream {
        let (ItemFn { vis, sig, .. }, situ, allow) = (self.function, self.situ, allow_lints());
        let (name, text) = (&sig.ident, sig.ident.unraw());
        // The other parameters go on the type, where they are inferred even though `on::<T>` names its own.
        let parameters = self.other_parameters();
        let arguments = parameters.iter().map(as_argument);
        let types =
            sig.generics.type_params().map(|parameter| &parameter.ident).filter(|&name| name != self.device);
        let marker = (!parameters.is_empty())
            .then(|| quote!(#[doc(hidden)] __Never(::core::convert::Infallible, #(::core::marker::PhantomData<#types>),*)));
        let cpu =
            self.path(quote!(cpu), quote!(), &parse_quote!(#situ::Cpu), &format!("[`{text}()`] on the CPU."));
        let ordinal = quote!(const ORDINAL: ::core::primitive::usize);
        let cuda = self.path(
            quote!(cuda),
            ordinal,
            &parse_quote!(#situ::Cuda<ORDINAL>),
            &format!("[`{text}()`] on a GPU."),
        );
        let turbofish = self.turbofish(&parse_quote!(__Target));
        let on = self.round_trip().ok().map(|trip| {
            let doc = format!(
                "Moves the arguments to a device, runs [`{text}()`] there, and moves the results back."
            );
            self.on(
                &format_ident!("on"),
                &doc,
                &[],
                &parse_quote!(#situ::Cpu),
                &trip,
                |arguments| quote!(#name #turbofish(#arguments)),
            )
        });
        let summary = format!("The paths of [`{text}()`] for each device.");
        quote! {
            #[doc = #summary]
            #allow
            #vis enum #name<#(#parameters),*> { #marker }

            #allow
            impl<#(#parameters),*> #name<#(#arguments),*> {
                #cpu
                #cuda
                #on
            }
        }
    }

    fn path(&self, name: TokenStream, parameter: TokenStream, device: &Type, doc: &str) -> TokenStream {
        let (ItemFn { vis, sig, .. }, mut substitute) = (self.function, self.substitute(device.clone()));
        let types: Vec<_> = self.parameter_types().map(|ty| substitute.in_type(ty)).collect();
        let (output, predicates) =
            (substitute.in_type(&self.output()), substitute.in_predicates(&sig.generics));
        let (function, names, lifetimes, turbofish) =
            (&sig.ident, parameter_names(sig), sig.generics.lifetimes(), self.turbofish(device));
        let body = self.if_valid(quote!(#function #turbofish(#(#names),*)));
        quote! {
            #[doc = #doc]
            #[track_caller]
            #vis fn #name<#(#lifetimes,)* #parameter>(#(#names: #types),*) -> #output where #(#predicates,)* {
                #body
            }
        }
    }

    fn round_trip(&self) -> Result<RoundTrip<'_>, Box<Type>> {
        RoundTrip::new(
            self.situ,
            self.device,
            &self.function.sig,
            self.parameter_types().cloned().collect(),
            self.output(),
        )
    }

    /// A function that takes its arguments on `home`. `call` gets the moved ones.
    fn on(
        &self,
        name: &Ident,
        doc: &str,
        parameters: &[GenericParam],
        home: &Type,
        trip: &RoundTrip<'_>,
        call: impl FnOnce(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let (ItemFn { vis, sig, .. }, situ, mut at_home) =
            (self.function, self.situ, self.substitute(home.clone()));
        let types: Vec<_> = self.parameter_types().map(|ty| at_home.in_type(ty)).collect();
        let predicates = self.substitute(parse_quote!(__Target)).in_predicates(&sig.generics);
        let (names, lifetimes, receiver) =
            (parameter_names(sig), sig.generics.lifetimes(), sig.receiver().into_iter());
        let (output, body) = (at_home.in_type(&trip.output()), self.if_valid(trip.body(&names, home, call)));
        let movable = trip.bounds(home);
        // The function checks its contract again, but only after the moves.
        let checks = self.contract.map(|contract| contract.check_arguments(&names, true, situ));
        quote! {
            #[doc = #doc]
            ///
            /// Gradients flow back through it.
            ///
            /// # Errors
            /// Those of the function, and those of the moves.
            #[track_caller]
            #vis fn #name<#(#lifetimes,)* __Target: #situ::Device, #(#parameters),*>(#(#receiver,)* #(#names: #types),*) -> #output
            where #(#predicates,)* #(#movable,)*
            {
                { #checks }
                #body
            }
        }
    }

    /// The `on` of a method, which stands beside it under the name that the user chose.
    fn method(&self, name: &Ident, errors: &mut Errors) -> TokenStream {
        let (sig, situ, device) = (&self.function.sig, self.situ, self.device);
        let trip = match self.round_trip() {
            Ok(trip) => trip,
            Err(ty) => {
                errors.at(ty, "`on` makes copies, so it cannot move something that is `&mut`, `impl` or `dyn`: write a concrete type");
                return TokenStream::new();
            }
        };
        let has_own_device = sig.generics.type_params().any(|parameter| parameter.ident == *device);
        let home = if has_own_device { parse_quote!(#situ::Cpu) } else { parse_quote!(#device) };
        let (method, turbofish, allow) = (&sig.ident, self.turbofish(&parse_quote!(__Target)), allow_lints());
        let owner =
            if has_own_device { quote!(Self) } else { quote!(<<Self as #situ::MoveTo<__Target>>::Moved>) };
        let doc = format!(
            "Moves the arguments to a device, runs [`Self::{method}`] there, and moves the results back."
        );
        let on = self.on(
            name,
            &doc,
            &self.other_parameters(),
            &home,
            &trip,
            |arguments| quote!(#owner::#method #turbofish(#arguments)),
        );
        quote!(#allow #on)
    }
}
