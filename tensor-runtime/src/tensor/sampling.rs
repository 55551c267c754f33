//! Choosing elements by chance.

use super::{Call, Tensor};
use crate::error::Result;
use crate::options::MultinomialOptions;
use crate::{Device, Element, Float};

/// # Sampling
///
/// From one [`manual_seed`](crate::manual_seed), draws are the same on every device.
///
/// ```
/// use situ::prelude::*;
///
/// let logits = Tensor::<Cpu>::from_slice(&[0.5, 3.0, -1.0, 2.0], [4])?;
/// let (best, ids) = logits.topk(2, -1)?;
/// assert_eq!(ids.to_vec()?, [1, 3]);
/// let token = ids.gather(-1, best.softmax(-1)?.multinomial(1)?)?.item()?;
/// assert!(token == 1 || token == 3);
/// # Ok::<(), situ::Error>(())
/// ```
impl<D: Device, E: Element> Tensor<D, E> {
    /// Draws `count` different ids from each row of weights, from `[.., choices]` to `[.., count]`.
    ///
    /// The weights need not sum to 1. Checking them reads three numbers back, which is listed as a transfer. The rest
    /// costs what [`topk`](Self::topk) of `count` does.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if a weight is negative, infinite or NaN, or if a row
    /// has too few above 0.
    #[track_caller]
    pub fn multinomial(&self, count: usize) -> Result<Tensor<D, i64>>
    where
        E: Float,
    {
        self.multinomial_with(count, MultinomialOptions::new())
    }

    /// [`multinomial`](Self::multinomial) with options. With replacement, each draw costs one binary search.
    #[track_caller]
    pub fn multinomial_with(&self, count: usize, options: MultinomialOptions) -> Result<Tensor<D, i64>>
    where
        E: Float,
    {
        Call::start("multinomial").returns(self.raw().multinomial(count, options.replacement))
    }
}
