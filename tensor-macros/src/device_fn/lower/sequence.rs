//! What follows `in` in a `for` loop.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, ExprMethodCall, ExprRange, RangeLimits};

use super::{Lowering, Support};
use crate::syntax::{bare, hidden};

impl Lowering<'_> {
    pub(super) fn sequence(&mut self, expr: &Expr) -> TokenStream {
        let Support(kernels) = self.support;
        match bare(expr) {
            Expr::Range(ExprRange { start: Some(start), limits, end, .. }) => {
                let constructor = match (limits, end) {
                    (_, None) => quote!(from),
                    (RangeLimits::HalfOpen(_), _) => quote!(new),
                    (RangeLimits::Closed(_), _) => quote!(inclusive),
                };
                let ends = self.each([Some(start), end.as_ref()].into_iter().flatten().map(|end| &**end));
                quote!(#kernels::lanes::Range::#constructor(#(#ends),*))
            }
            Expr::Reference(borrow) if borrow.mutability.is_none() => self.sequence(&borrow.expr),
            Expr::MethodCall(call) => self.adapter(call),
            array => self.array(array),
        }
    }

    fn adapter(&mut self, ExprMethodCall { receiver, method, args, .. }: &ExprMethodCall) -> TokenStream {
        let (Support(kernels), flow) = (self.support, hidden("flow"));
        let items = self.sequence(receiver);
        let arguments: Vec<_> = match method.to_string().as_str() {
            "iter" | "into_iter" | "copied" | "cloned" => return items,
            "rev" | "enumerate" | "step_by" | "skip" | "take" => {
                args.iter().map(|count| self.expr(count).tokens).collect()
            }
            "zip" => args.iter().map(|other| self.sequence(other)).collect(),
            _ => {
                let message = "a `for` in a `#[device_fn]` can use `iter`, `rev`, `step_by`, `skip`, `take`, `enumerate` \
                               and `zip`: write this step in the loop's body";
                return self.refuse(method, message).tokens;
            }
        };
        quote!(#kernels::lanes::Sequence::<__L>::#method(#items, #flow.lanes(), #(#arguments),*))
    }
}
