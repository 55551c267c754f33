//! Scaled dot-product attention.

use super::{Call, Tensor};
use crate::error::{AtCaller, Result};
use crate::ops::Attending;
use crate::options::AttentionOptions;
use crate::raw::args;
use crate::{Device, Element, Float, Of, On};

/// # Attention
impl<D: Device, E: Element> Tensor<D, E> {
    /// `softmax(self · keysᵀ / √width) · values`, for operands of `[.., length, width]`.
    ///
    /// Leading axes broadcast, and the values may have another width. Only a block of the scores exists at a
    /// time, in the backward pass too. Halves, and `f32` inside [`mixed_precision`](crate::mixed_precision), run on the
    /// tensor cores of compute capability 8.0 and later if all widths are 32, 64 or 128.
    #[track_caller]
    pub fn attention(&self, keys: impl On<D> + Of<E>, values: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        self.attend("attention", &keys, &values, &Attending::default())
    }

    /// [`attention`](Self::attention) in which the last query sees all keys, and each one before it a key less.
    ///
    /// So a few new queries attend to a longer cache of keys as they should.
    #[track_caller]
    pub fn causal_attention(&self, keys: impl On<D> + Of<E>, values: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        self.attend(
            "causal_attention",
            &keys,
            &values,
            &Attending { is_causal: true, ..Attending::default() },
        )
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
        let mask = Some(Tensor::<D, bool>::raw_operand(&mask).at_caller()?.into_owned());
        self.attend("masked_attention", &keys, &values, &Attending { mask, ..Attending::default() })
    }

    /// [`attention`](Self::attention) with any of a causal mask, a mask, a bias, a scale and dropout.
    ///
    /// Operands are `[.., heads, length, width]`. The keys and values may have fewer heads than the queries, if their number
    /// divides that: each then serves a group of consecutive heads.
    ///
    /// ```
    /// use situ::options::AttentionOptions;
    /// use situ::prelude::*;
    ///
    /// let (queries, cache) = (Tensor::<Auto>::randn([2, 8, 5, 16])?, Tensor::<Auto>::randn([2, 2, 7, 16])?);
    /// let positions = Tensor::<Auto>::randn([8, 5, 7])?;
    /// let mixed = queries.attention_with(&cache, &cache, AttentionOptions::new().causal(true).bias(&positions))?;
    /// assert_eq!(mixed.shape(), [2, 8, 5, 16]);
    /// # Ok::<(), situ::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the scale is not finite, or the dropout not from 0 to 1.
    #[track_caller]
    pub fn attention_with(
        &self,
        keys: impl On<D> + Of<E>,
        values: impl On<D> + Of<E>,
        options: AttentionOptions<D, E>,
    ) -> Result<Self>
    where
        E: Float,
    {
        self.attend("attention_with", &keys, &values, &options.raw.at_caller()?)
    }

    #[track_caller]
    fn attend(
        &self,
        name: &'static str,
        keys: &impl On<D>,
        values: &impl On<D>,
        options: &Attending,
    ) -> Result<Self> {
        let (keys, values) = (Self::raw_operand(keys).at_caller()?, Self::raw_operand(values).at_caller()?);
        let x = &*self.raw();
        let inputs = args![x, &*keys, &*values, options.bias.as_ref()];
        Call::start(name)
            .computes(&inputs[..3 + options.bias.iter().len()], x.attention(&keys, &values, options))
    }
}
