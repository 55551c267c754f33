//! The element, row and field forms: the plain function, a type of the same name, its body in lanes, and `map`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Ident, ItemFn, parse_quote};

use super::lower::{Lowering, Support};
use super::options::Options;
use super::signature::{Scalar, Signature};
use super::{allow_lints, parameter_names};
use crate::errors::Errors;
use crate::syntax::{hidden, situ, typed_inputs};

pub fn expand(mut function: ItemFn, options: &Options, errors: &mut Errors) -> TokenStream {
    let signature = Signature::parse(&function.sig, errors);
    options.check_scalar_form(&function.sig, &signature, errors);
    let situ = if options.builtin { TokenStream::new() } else { situ() };
    let support =
        Support(if options.builtin { quote!(::situ_kernels) } else { quote!(#situ::__private::kernels) });
    let expansion = Expansion { function: &function, signature: &signature, options, support: &support };
    let body = expansion.body(errors);
    let entry = if options.builtin {
        expansion.builtin_entry()
    } else {
        expansion.user_entry(&situ, errors.is_empty())
    };

    let (allow, ItemFn { vis, attrs, sig, .. }) = (allow_lints(), &function);
    let name = &sig.ident;
    let summary =
        format!("The kernels made from [`{0}()`]. Call `{0}::map` to run them on tensors.", name.unraw());
    let summary =
        if options.builtin { quote!(#(#attrs)* #[allow(missing_docs)]) } else { quote!(#[doc = #summary]) };
    let hidden_if =
        attrs.iter().filter(|attr| attr.to_token_stream().to_string().replace(' ', "") == "#[doc(hidden)]");
    let generated = quote! {
        #summary
        #(#hidden_if)*
        #allow
        #vis enum #name {}

        #allow
        const _: () = {
            #body
            impl #name {
                #entry
            }
        };
    };
    if options.builtin && !options.plain {
        return generated;
    }
    if !errors.is_empty() {
        // The signature stays for the callers. The body might make rustc repeat what has been reported.
        function.block = parse_quote!({ loop {} });
        function.attrs.push(parse_quote!(#[allow(unused, clippy::all)]));
    }
    quote!(#function #generated)
}

struct Expansion<'a> {
    function: &'a ItemFn,
    signature: &'a Signature,
    options: &'a Options,
    support: &'a Support,
}

impl Expansion<'_> {
    /// One result as it is, and several as a tuple.
    fn results(&self, each: impl IntoIterator<Item = impl ToTokens>) -> TokenStream {
        let each = each.into_iter();
        if self.signature.returns_tuple { quote!((#(#each,)*)) } else { quote!(#(#each)*) }
    }

    fn result_names(&self) -> Vec<Ident> {
        (0..self.signature.outputs.len()).map(|i| hidden(&format!("result{i}"))).collect()
    }

    /// `Body::of_integers`, if it has that.
    fn of_integers(&self) -> Option<TokenStream> {
        let (ItemFn { sig, block, .. }, inputs) = (self.function, &self.signature.inputs);
        let (name, indices) = (&sig.ident, 0..inputs.len());
        (self.options.cheap && inputs.iter().all(|scalar| matches!(scalar, Scalar::Int(_)))).then(|| {
            quote! {
                #[inline(always)]
                fn of_integers(arguments: [i64; 2]) -> i64 {
                    #[inline(always)]
                    #sig #block
                    #name(#(arguments[#indices]),*).into()
                }
            }
        })
    }

    /// The impl of `Body`.
    fn body(&self, errors: &mut Errors) -> TokenStream {
        let (Support(kernels), signature, name) = (self.support, self.signature, &self.function.sig.ident);
        let mut lowering =
            Lowering::new(name, signature.is_row(), self.options.builtin, self.support, errors);
        let call = lowering.function(signature, &self.function.block, self.options.gradient.as_ref());
        let reductions = lowering.into_reductions();
        let reductions = if errors.is_empty() { reductions } else { quote!(&[]) };
        let (plain_check, call) = match call {
            _ if !errors.is_empty() => (quote!(), quote!(loop {})),
            Some(call) if self.options.builtin => (quote!(), call),
            Some(call) => self.gated(&call),
            // rustc says so of the plain function, and stops before it evaluates this.
            None => (
                quote!(),
                quote!(const { ::core::assert!(__N == ::core::primitive::usize::MAX, "the body gives no value") }; loop {}),
            ),
        };
        let kind = |scalar: &Scalar| match scalar {
            Scalar::Real => quote!(#kernels::program::Kind::Real),
            Scalar::Row => quote!(#kernels::program::Kind::Row),
            Scalar::Bool => quote!(#kernels::program::Kind::Bool),
            Scalar::Int(_) => quote!(#kernels::program::Kind::Int),
            Scalar::Field { is_near, rank } => {
                let edge =
                    self.options.edge.as_ref().map_or(format_ident!("Zero"), |(_, variant)| variant.clone());
                let field =
                    quote!(#kernels::Field { is_near: #is_near, rank: #rank, edge: #kernels::Edge::#edge });
                quote!(#kernels::program::Kind::Field(#field))
            }
        };
        let (inputs, outputs) = (signature.inputs.iter().map(kind), signature.outputs.iter().map(kind));
        let input_types = signature.inputs.iter().map(|scalar| self.support.lifted(scalar));
        let output_type = self.results(signature.outputs.iter().map(|scalar| self.support.lifted(scalar)));
        let [flow, rows, arguments, frame] = ["flow", "rows", "arguments", "frame"].map(hidden);
        let text = if self.options.fused { "fuse!".to_owned() } else { name.unraw().to_string() };
        let results = self.result_names();
        let (input_indices, output_indices, result_pattern) =
            (0..signature.inputs.len(), 0..results.len(), self.results(&results));
        // Only the user's crate knows whether it is a debug build.
        let is_interpreted = if self.options.interpreted || signature.has_fields() {
            quote!(all())
        } else if self.options.builtin || self.options.inline.is_some() {
            quote!(any())
        } else {
            quote!(debug_assertions)
        };
        let (is_cheap, is_costly, of_integers) =
            (self.options.cheap, self.options.costly, self.of_integers());
        // This depends on the callees' lists, so functions that call each other in a circle do not compile either.
        let check_reductions = quote_spanned! {name.span()=>
            ::core::assert!(
                <#name as #kernels::program::Body>::REDUCTIONS.len() <= #kernels::program::MAX_PORTS,
                "a row function may have 16 reductions: split it in two"
            );
        };
        let generics = quote!(<__L: #kernels::lanes::Lanes, const __N: ::core::primitive::usize>);
        quote! {
            #[doc(hidden)]
            #[diagnostic::do_not_recommend]
            impl #kernels::program::Body for #name {
                const NAME: &'static ::core::primitive::str = #text;
                const INPUTS: &'static [#kernels::program::Kind] = &[#(#inputs),*];
                const OUTPUTS: &'static [#kernels::program::Kind] = &[#(#outputs),*];
                const REDUCTIONS: &'static [#kernels::program::RowReducer] = #reductions;
                const IS_INTERPRETED: ::core::primitive::bool = ::core::cfg!(#is_interpreted);
                const IS_CHEAP: ::core::primitive::bool = #is_cheap;
                const IS_COSTLY: ::core::primitive::bool = #is_costly;
                type Arguments #generics = (#(#input_types,)*);
                type Results #generics = #output_type;

                #[cfg_attr(not(#is_interpreted), inline(always))]
                fn call #generics(
                    mut #flow: #kernels::lanes::Flow<__L, __N>,
                    #rows: &mut impl #kernels::program::Rows<__L, __N>,
                    #arguments: Self::Arguments<__L, __N>,
                ) -> Self::Results<__L, __N> {
                    #call
                }

                #[cfg_attr(not(#is_interpreted), inline(always))]
                fn run #generics(
                    #flow: #kernels::lanes::Flow<__L, __N>,
                    #frame: &mut impl #kernels::program::Frame<__L, __N>,
                ) {
                    let #arguments = (#(#kernels::program::Port::read(#flow.lanes(), #frame, #input_indices),)*);
                    let #result_pattern = <Self as #kernels::program::Body>::call(#flow, #frame, #arguments);
                    #(#kernels::program::Port::write(#results, #frame, #output_indices);)*
                }

                #of_integers
            }

            #check_reductions
            #plain_check
        }
    }

    /// A constant that holds the plain function once more, and the rewritten `body` with all its types depending on that.
    ///
    /// A type error in the constant is worded as that in the function, so rustc shows one of the two. It then takes the lanes
    /// for mistaken too, and says nothing of the rewritten body.
    fn gated(&self, body: &TokenStream) -> (TokenStream, TokenStream) {
        let (Support(kernels), ItemFn { attrs, sig, block, .. }) = (self.support, self.function);
        let [flow, arguments, results, checked] = ["flow", "arguments", "results", "CHECKED"].map(hidden);
        let is_allowing =
            |attr: &&syn::Attribute| attr.path().is_ident("allow") || attr.path().is_ident("expect");
        let allowed =
            attrs.iter().filter(is_allowing).filter_map(|attr| Some(&attr.meta.require_list().ok()?.tokens));
        let (inputs, output) = (&sig.inputs, &sig.output);
        let constant = quote! {
            #(#[allow(#allowed)])*
            const #checked: ::core::primitive::usize = {
                let _ = |#inputs| #output #block;
                0
            };
        };
        let same = |ty: TokenStream| quote!(<[(); #checked] as #kernels::program::Checked<#ty>>::Same);
        let given = same(quote!((#kernels::lanes::Flow<__L, __N>, Self::Arguments<__L, __N>)));
        let returned = same(quote!(Self::Results<__L, __N>));
        let body = quote! {
            let (mut #flow, #arguments): #given = (#flow, #arguments);
            let #results: #returned = { #body };
            #results
        };
        (constant, body)
    }

    /// The kernel's type, the function that runs it, and the one that prints it.
    fn family(&self) -> [Ident; 3] {
        let names = match self.signature {
            signature if signature.is_row() => ["RowKernel", "map_rows", "row_source"],
            signature if signature.has_fields() => ["FieldKernel", "map_fields", "field_source"],
            _ => ["ElementKernel", "map_elements", "element_source"],
        };
        names.map(|name| format_ident!("{name}"))
    }

    /// The type of the kernel, and a constant expression of a reference to it.
    fn kernel(&self) -> (TokenStream, TokenStream) {
        let (Support(kernels), count) = (self.support, self.signature.inputs.len());
        let [kind, ..] = self.family();
        let new = if self.signature.has_fields() {
            quote!(new::<Self>)
        } else if self.options.no_gradient {
            quote!(without_gradient::<Self>)
        } else {
            quote!(new::<Self, #count>)
        };
        (quote!(#kernels::program::#kind), quote!(const { &#kernels::program::#kind::#new() }))
    }

    fn builtin_entry(&self) -> TokenStream {
        let (kernel_type, kernel) = self.kernel();
        let entry = quote! {
            /// The compiled function.
            #[inline(never)]
            pub fn kernel() -> &'static #kernel_type {
                #kernel
            }
        };
        if self.options.callee { TokenStream::new() } else { entry }
    }

    fn user_entry(&self, situ: &TokenStream, is_valid: bool) -> TokenStream {
        let (signature, ItemFn { vis, sig, .. }) = (self.signature, self.function);
        let element = |scalar: &Scalar| match scalar {
            Scalar::Real | Scalar::Row | Scalar::Field { .. } => quote!(E),
            Scalar::Bool => quote!(::core::primitive::bool),
            Scalar::Int(name) if ["i32", "u32", "u8"].iter().any(|stored| name == stored) => {
                quote!(::core::primitive::#name)
            }
            Scalar::Int(_) => quote!(::core::primitive::i64),
        };
        let has_float = signature.scalars().any(Scalar::is_float);
        let (float_parameter, float) = if has_float {
            (quote!(E: #situ::Float), quote!(E))
        } else {
            (quote!(), quote!(::core::primitive::f32))
        };
        let (names, inputs) = (parameter_names(sig), signature.inputs.iter().map(element));
        let outputs: Vec<_> = signature.outputs.iter().map(element).collect();
        let output_type = self.results(outputs.iter().map(|element| quote!(#situ::Tensor<D, #element>)));
        let (results, (kernel_type, kernel)) = (self.result_names(), self.kernel());
        let kernel = if is_valid { kernel } else { quote!(loop {}) };
        let typed_results =
            self.results(results.iter().map(|result| quote!(#situ::__private::typed(#result))));
        let [_, run, source] = self.family();
        let printed =
            if signature.has_fields() { quote!(Self::__kernel()) } else { quote!(&Self::__kernel().forward) };
        let (name, Support(kernels)) = (&sig.ident, self.support);
        let what = if signature.is_row() { "row" } else { "element" };
        let map_doc = format!(
            "Runs [`{}()`] on every {what}, as one fused pass that is differentiable in every float tensor.\n\n\
             Each argument is a tensor or a number, and they broadcast.\n\n\
             # Errors\n`Shape` if the arguments do not broadcast, and `OutOfMemory` if there is no room for the result.",
            name.unraw()
        );
        // A mismatch of the gradient's signature reads best in terms of the plain functions.
        let check_gradient = self.options.gradient.as_ref().filter(|_| is_valid).map(|gradient| {
            let types = typed_inputs(sig).map(|input| &input.ty);
            let slopes = signature.inputs.iter().filter(|scalar| scalar.is_float()).map(|_| quote!(f32));
            quote!(let _: fn(#(#types),*) -> (#(#slopes),*) = #gradient;)
        });
        let keep_alive = is_valid.then(|| quote!(_ = #name;));
        quote! {
            #[doc = #map_doc]
            #[track_caller]
            #vis fn map<D: #situ::Device, #float_parameter>(
                #(#names: impl #situ::On<D> + #situ::Of<#inputs>),*
            ) -> #situ::Result<#output_type> {
                let [#(#results),*] = #situ::__private::#run::<D, #float, _, _>(
                    Self::__kernel(),
                    [#(#situ::On::<D>::operand(&#names)),*],
                    [#(#situ::__private::dtype::<#outputs>()),*],
                )?;
                ::core::result::Result::Ok(#typed_results)
            }

            /// The CUDA C that `map` runs on contiguous `f32` tensors.
            #[inline]
            #vis fn cuda_source() -> ::std::string::String {
                #kernels::cuda::#source(#printed)
            }

            // Inline, so that a function which only other bodies call is never compiled on its own.
            #[inline]
            fn __kernel() -> &'static #kernel_type {
                #keep_alive
                #check_gradient
                #kernel
            }
        }
    }
}
