//! A table of learned vectors.

use super::init::normal;
use crate::error::{AtCaller, Result, error};
use crate::options::EmbeddingOptions;
use crate::tensor::Call;
use crate::{Device, Float, Forward, Integer, Module, Of, On, Param, Tensor};

/// Looks up a row of `weight` for each id: from integers of `[..]` to `[.., width]`.
#[derive(Debug, Module)]
pub struct Embedding<D: Device, E: Float = f32> {
    /// `[count, width]`.
    pub weight: Param<D, E>,
    padding_idx: Option<usize>,
}

impl<D: Device, E: Float> Embedding<D, E> {
    /// A table for the ids `0..count`. Its values start normal, with mean 0 and variance 1.
    #[track_caller]
    pub fn new(count: usize, width: usize) -> Result<Self> {
        Self::with(count, width, EmbeddingOptions::new())
    }

    /// [`new`](Self::new) with options.
    ///
    /// # Errors
    /// [`IndexOutOfRange`](crate::ErrorKind::IndexOutOfRange) if the padding id is not below `count`.
    #[track_caller]
    pub fn with(count: usize, width: usize, options: EmbeddingOptions) -> Result<Self> {
        let EmbeddingOptions { padding_idx } = options;
        if let Some(id) = padding_idx.filter(|&id| id >= count) {
            return Err(error!(IndexOutOfRange, "embedding: the padding id {id} is not among {count} ids"))
                .at_caller();
        }
        Ok(Self { weight: normal([count, width], padding_idx)?, padding_idx })
    }

    /// The rows at `ids`, which may have any shape and integer type.
    ///
    /// # Errors
    /// [`IndexOutOfRange`](crate::ErrorKind::IndexOutOfRange) for an id that is negative, or not below `count`.
    #[track_caller]
    pub fn forward<I: Integer>(&self, ids: impl On<D> + Of<I>) -> Result<Tensor<D, E>> {
        let ids = Tensor::<D, I>::from_operand(ids)?;
        let rows: Tensor<D, E> =
            Call::start("embedding").returns(self.weight.raw().index_select("embedding", 0, &ids.raw()))?;
        match self.padding_idx {
            Some(id) => ids.cast::<i64>()?.eq(id)?.unsqueeze(-1)?.select(rows.detach(), &rows),
            None => Ok(rows),
        }
    }
}

impl<D: Device, E: Float, I: Integer> Forward<D, I, E> for Embedding<D, E> {
    #[track_caller]
    fn forward(&self, ids: &Tensor<D, I>) -> Result<Tensor<D, E>> {
        self.forward(ids)
    }
}
