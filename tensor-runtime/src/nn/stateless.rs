//! Operations without parameters as layers, to stand between others in a tuple.

use std::marker::PhantomData;

use crate::{Device, Element, Float, Forward, Module, Numeric, Of, On, Result, Tensor};

macro_rules! stateless {
    ($($(#[$doc:meta])* $type:ident<$bound:ident>: |$x:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, Module)]
        pub struct $type<D: Device>(PhantomData<D>);

        impl<D: Device> $type<D> {
            /// The layer, which takes its device from its neighbours.
            pub fn new() -> Self {
                Self(PhantomData)
            }

            /// Applies the layer to `x`.
            #[track_caller]
            pub fn forward<E: $bound>(&self, x: impl On<D> + Of<E>) -> Result<Tensor<D, E>> {
                let $x = Tensor::<D, E>::from_operand(x)?;
                $body
            }
        }

        impl<D: Device, E: $bound> Forward<D, E, E> for $type<D> {
            #[track_caller]
            fn forward(&self, $x: &Tensor<D, E>) -> Result<Tensor<D, E>> {
                $body
            }
        }
    )*};
}

stateless! {
    /// [`Tensor::relu`] as a layer.
    ///
    /// ```
    /// use situ::prelude::*;
    ///
    /// let model = (nn::Linear::<Cpu>::new(4, 8)?, nn::Relu::new(), nn::Linear::new(8, 2)?);
    /// assert_eq!(model.forward(&Tensor::randn([5, 4])?)?.shape(), [5, 2]);
    /// assert_eq!(model.state_dict().names(), ["0.weight", "0.bias", "2.weight", "2.bias"]);
    /// # Ok::<(), situ::Error>(())
    /// ```
    Relu<Numeric>: |x| x.relu();
    /// [`Tensor::gelu`] as a layer.
    Gelu<Float>: |x| x.gelu();
    /// [`Tensor::silu`] as a layer.
    Silu<Float>: |x| x.silu();
    /// Joins all axes but the first, as a layer.
    Flatten<Element>: |x| x.flatten(1, -1);
}
