//! Losses.

use super::{Call, Tensor};
use crate::error::{AtCaller, Result};
use crate::ops::PairLoss;
use crate::options::CrossEntropyOptions;
use crate::raw::args;
use crate::{Device, Element, Float, Integer, Of, On};

/// # Losses
///
/// Each gives the mean, as a scalar. A target never broadcasts, because that is nearly always a mistake.
///
/// ```
/// use situ::prelude::*;
///
/// let (logits, labels) = (Tensor::<Cpu>::zeros([4, 10])?, Tensor::<Cpu, i64>::arange(4)?);
/// assert!((logits.cross_entropy(&labels)?.item()? - 10_f32.ln()).abs() < 1e-6);
/// # Ok::<(), situ::Error>(())
/// ```
impl<D: Device, E: Element> Tensor<D, E> {
    /// The cross-entropy of these logits, `[.., classes]`, against integer labels, `[..]`.
    ///
    /// # Errors
    /// [`IndexOutOfRange`](crate::ErrorKind::IndexOutOfRange) for a label that is not a class. It is found
    /// before anything runs, as for [`gather`](Self::gather).
    #[track_caller]
    pub fn cross_entropy<I: Integer>(&self, labels: impl On<D> + Of<I>) -> Result<Self>
    where
        E: Float,
    {
        self.cross_entropy_with(labels, CrossEntropyOptions::new())
    }

    /// [`cross_entropy`](Self::cross_entropy) with options.
    ///
    /// # Errors
    /// Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the smoothing is not from 0 to 1.
    #[track_caller]
    pub fn cross_entropy_with<I: Integer>(
        &self,
        labels: impl On<D> + Of<I>,
        options: CrossEntropyOptions<D, E>,
    ) -> Result<Self>
    where
        E: Float,
    {
        let labels = Tensor::<D, I>::raw_operand(&labels).at_caller()?;
        let x = &*self.raw();
        Call::start("cross_entropy").computes(&args![x, &*labels], x.cross_entropy(&labels, &options.raw))
    }

    /// The mean squared error.
    #[track_caller]
    pub fn mse(&self, target: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        let (x, target) = (&*self.raw(), target.operand()?);
        Call::start("mse").computes(&args![x, target.arg()], x.pair_loss(PairLoss::Mse, target.arg()))
    }

    /// The binary cross-entropy of `sigmoid(self)` against probabilities. It is finite for any logit.
    #[track_caller]
    pub fn bce_with_logits(&self, target: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        let (x, target) = (&*self.raw(), target.operand()?);
        Call::start("bce_with_logits")
            .computes(&args![x, target.arg()], x.pair_loss(PairLoss::BceWithLogits, target.arg()))
    }

    /// The mean absolute error.
    #[track_caller]
    pub fn l1(&self, target: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        let (x, target) = (&*self.raw(), target.operand()?);
        Call::start("l1").computes(&args![x, target.arg()], x.pair_loss(PairLoss::L1, target.arg()))
    }

    /// Half the squared error up to an error of `delta`, and growing linearly from there.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `delta` is not positive.
    #[track_caller]
    pub fn huber(&self, target: impl On<D> + Of<E>, delta: f64) -> Result<Self>
    where
        E: Float,
    {
        let (x, target) = (&*self.raw(), target.operand()?);
        Call::start("huber")
            .computes(&args![x, target.arg()], x.pair_loss(PairLoss::Huber { delta }, target.arg()))
    }

    /// The Kullback-Leibler divergence of these log-probabilities from the probabilities `target`.
    ///
    /// It is summed, and divided by the size of the first axis, as with PyTorch's `reduction="batchmean"`.
    /// A target of 0 adds nothing, even where `self` is -∞.
    #[track_caller]
    pub fn kl_div(&self, target: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        let (x, target) = (&*self.raw(), target.operand()?);
        Call::start("kl_div").computes(&args![x, target.arg()], x.pair_loss(PairLoss::KlDiv, target.arg()))
    }

    /// The negative log-likelihood of `labels`, `[..]`, under these log-probabilities, `[.., classes]`.
    ///
    /// # Errors
    /// [`IndexOutOfRange`](crate::ErrorKind::IndexOutOfRange) for a label that is not a class.
    #[track_caller]
    pub fn nll<I: Integer>(&self, labels: impl On<D> + Of<I>) -> Result<Self>
    where
        E: Float,
    {
        let labels = Tensor::<D, I>::raw_operand(&labels).at_caller()?;
        let x = &*self.raw();
        Call::start("nll").computes(&args![x, &*labels], x.nll(&labels))
    }
}
