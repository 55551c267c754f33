//! Element functions that `f32` lacks. Call them in a [`macro@crate::device_fn`], or anywhere else.

use situ_kernels::lanes::{Flow, Lanes, Real};
use situ_kernels::program::{Body, Frame, Kind, RowReducer, Rows};

/// The error function.
pub fn erf(x: f32) -> f32 {
    situ_kernels::cpu::erf(x)
}

/// `x`, through which no gradient flows.
///
/// ```
/// use situ::math::detach;
/// use situ::prelude::*;
///
/// /// Rounds, but has the gradient of the identity: a straight-through estimator.
/// #[device_fn]
/// fn quantize(x: f32) -> f32 {
///     x + detach(x.round() - x)
/// }
/// let x = Tensor::<Cpu>::scalar(1.25)?.requires_grad();
/// let y = quantize::map(&x)?;
/// assert_eq!((y.item()?, y.backward()?.get(&x)?.item()?), (1.0, 1.0));
/// # Ok::<(), situ::Error>(())
/// ```
pub fn detach(x: f32) -> f32 {
    x
}

/// What `#[device_fn]` would generate, if the language could say it.
macro_rules! primitives {
    ($($name:ident),*) => {$(
        #[doc(hidden)]
        #[allow(non_camel_case_types, reason = "a body finds its callee's type by the function's name")]
        #[derive(Debug)]
        pub enum $name {}

        #[diagnostic::do_not_recommend]
        impl Body for $name {
            const NAME: &'static str = stringify!($name);
            const INPUTS: &'static [Kind] = &[Kind::Real];
            const OUTPUTS: &'static [Kind] = &[Kind::Real];
            const REDUCTIONS: &'static [RowReducer] = &[];
            type Arguments<L: Lanes, const N: usize> = (Real<L, N>,);
            type Results<L: Lanes, const N: usize> = Real<L, N>;

            #[inline(always)]
            fn call<L: Lanes, const N: usize>(_: Flow<L, N>, _: &mut impl Rows<L, N>, (x,): (Real<L, N>,)) -> Real<L, N> {
                x.$name()
            }

            #[inline(always)]
            fn run<L: Lanes, const N: usize>(_: Flow<L, N>, frame: &mut impl Frame<L, N>) {
                let x = frame.real(0);
                frame.set_real(0, x.$name());
            }
        }
    )*};
}
primitives!(erf, detach);
