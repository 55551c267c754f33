//! Scaled dot-product attention.

use super::{Call, Tensor};
use crate::error::{AtCaller, Result};
use crate::ops::Visibility;
use crate::raw::args;
use crate::{Device, Element, Float, Of, On};

/// # Attention
impl<D: Device, E: Element> Tensor<D, E> {
    /// `softmax(self · keysᵀ / √width) · values`, for operands of `[.., length, width]`.
    ///
    /// Leading axes broadcast, and the values may have another width. Only a block of the scores exists at a
    /// time, in the backward pass too.
    #[track_caller]
    pub fn attention(&self, keys: impl On<D> + Of<E>, values: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        self.attend("attention", &keys, &values, Visibility::All)
    }

    /// [`attention`](Self::attention) in which the last query sees all keys, and each one before it a key less.
    ///
    /// So a few new queries attend to a longer cache of keys as they should.
    #[track_caller]
    pub fn causal_attention(&self, keys: impl On<D> + Of<E>, values: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        self.attend("causal_attention", &keys, &values, Visibility::Causal)
    }

    /// [`attention`](Self::attention) to the keys where `mask`, which broadcasts to `[.., queries, keys]`, is `true`.
    ///
    /// A query that sees no key gives zeros.
    #[track_caller]
    pub fn masked_attention(
        &self,
        keys: impl On<D> + Of<E>,
        values: impl On<D> + Of<E>,
        mask: impl On<D> + Of<bool>,
    ) -> Result<Self>
    where
        E: Float,
    {
        self.attend(
            "masked_attention",
            &keys,
            &values,
            Visibility::Masked(Tensor::<D, bool>::raw_operand(&mask).at_caller()?.into_owned()),
        )
    }

    #[track_caller]
    fn attend(
        &self,
        name: &'static str,
        keys: &impl On<D>,
        values: &impl On<D>,
        visibility: Visibility,
    ) -> Result<Self> {
        let (keys, values) = (Self::raw_operand(keys).at_caller()?, Self::raw_operand(values).at_caller()?);
        let x = &*self.raw();
        Call::start(name).computes(&args![x, &*keys, &*values], x.attention(&keys, &values, visibility))
    }
}
