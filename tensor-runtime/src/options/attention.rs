//! Options of attention.

use std::marker::PhantomData;

use crate::error::Result;
use crate::ops::Attending;
use crate::raw::Raw;
use crate::{Device, Element, Float, Of, On, Tensor};

/// For [`Tensor::attention_with`]. Its parameters are those of the queries, and are inferred.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct AttentionOptions<D: Device, E: Float = f32> {
    /// An operand that was an `Err` is passed on by the call.
    pub(crate) raw: Result<Attending>,
    types: PhantomData<(D, E)>,
}

impl<D: Device, E: Float> AttentionOptions<D, E> {
    /// Each query sees all keys, with the scale `1 / √width`.
    pub fn new() -> Self {
        Self { raw: Ok(Attending { may_group: true, ..Attending::default() }), types: PhantomData }
    }

    /// Whether the last query sees all keys, and each one before it a key less. A mask may hide more.
    pub fn causal(self, is_causal: bool) -> Self {
        self.with(|raw| Ok(Attending { is_causal, ..raw }))
    }

    /// Queries see only the keys where `visible`, which broadcasts to `[.., heads, queries, keys]`, is `true`. One that sees
    /// none gives zeros.
    pub fn mask(self, visible: impl On<D> + Of<bool>) -> Self {
        self.with(|raw| Ok(Attending { mask: Some(owned::<D, bool>(&visible)?), ..raw }))
    }

    /// What is added to the scaled scores. It broadcasts as a mask does. If it is tracked, its gradient takes the memory of
    /// all scores for a moment.
    pub fn bias(self, bias: impl On<D> + Of<E>) -> Self {
        self.with(|raw| Ok(Attending { bias: Some(owned::<D, E>(&bias)?), ..raw }))
    }

    /// What the dot products are multiplied by.
    pub fn scale(self, scale: f64) -> Self {
        self.with(|raw| Ok(Attending { scale: Some(scale), ..raw }))
    }

    /// The probability with which each weight is dropped, as [`Tensor::dropout`] of all weights would. Pass 0 in evaluation.
    pub fn dropout(self, dropout: f64) -> Self {
        self.with(|raw| Ok(Attending { dropout, ..raw }))
    }

    fn with(self, change: impl FnOnce(Attending) -> Result<Attending>) -> Self {
        Self { raw: self.raw.and_then(change), ..self }
    }
}

impl<D: Device, E: Float> Default for AttentionOptions<D, E> {
    fn default() -> Self {
        Self::new()
    }
}

fn owned<D: Device, E: Element>(operand: &impl On<D>) -> Result<Raw> {
    Tensor::<D, E>::raw_operand(operand).map(|raw| raw.into_owned())
}
