//! The operations that networks are made of.

use super::Tensor;
use crate::error::{AtCaller, Result};
use crate::options::{Conv2dOptions, CrossEntropyOptions, Pool2dOptions};
use crate::raw::{PairLoss, Visibility};
use crate::{Device, Element, Float, Integer, Numeric, Of, On};

/// # Algebra and networks
///
/// Images are `[batch, channels, height, width]`, or a single `[channels, height, width]`.
impl<D: Device, E: Element> Tensor<D, E> {
    /// The matrix product over the last two axes. Leading axes broadcast.
    ///
    /// A vector counts as a row on the left and as a column on the right, and its axis is dropped again.
    #[track_caller]
    pub fn matmul(&self, other: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Numeric,
    {
        Self::wrap(Self::raw_operand(&other).and_then(|other| self.raw().matmul(&other)))
    }

    /// `exp`, scaled to sum to 1 along an axis.
    #[track_caller]
    pub fn softmax(&self, axis: isize) -> Result<Self>
    where
        E: Float,
    {
        Self::wrap(self.raw().softmax(axis))
    }

    /// The logarithm of [`softmax`](Self::softmax), without its underflow.
    #[track_caller]
    pub fn log_softmax(&self, axis: isize) -> Result<Self>
    where
        E: Float,
    {
        Self::wrap(self.raw().log_softmax(axis))
    }

    /// Brings the last axis to mean 0 and variance 1, then scales by `weight` and adds `bias`.
    ///
    /// Both may be numbers. If they have several axes, as many last axes are normalised together.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `eps` is negative.
    #[track_caller]
    pub fn layer_norm(
        &self,
        weight: impl On<D> + Of<E>,
        bias: impl On<D> + Of<E>,
        eps: impl Into<f64>,
    ) -> Result<Self>
    where
        E: Float,
    {
        Self::wrap(self.raw().layer_norm(weight.operand()?.arg(), bias.operand()?.arg(), eps.into()))
    }

    /// Convolves images with a weight of `[outputs, channels, height, width]`, with stride 1 and no padding.
    #[track_caller]
    pub fn conv2d(&self, weight: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        self.conv2d_with(weight, Conv2dOptions::new())
    }

    /// [`conv2d`](Self::conv2d) with options. With groups, the weight has the channels of one.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the stride, the dilation or the groups are 0.
    #[track_caller]
    pub fn conv2d_with(&self, weight: impl On<D> + Of<E>, options: Conv2dOptions) -> Result<Self>
    where
        E: Float,
    {
        Self::wrap(
            Self::raw_operand(&weight)
                .and_then(|weight| self.raw().conv2d(&weight, None, options.sliding, options.groups)),
        )
    }

    /// The largest value in each square of `size`. The first of equal values gets the gradient.
    #[track_caller]
    pub fn max_pool2d(&self, size: usize) -> Result<Self>
    where
        E: Numeric,
    {
        self.max_pool2d_with(size, Pool2dOptions::new())
    }

    /// [`max_pool2d`](Self::max_pool2d) with options.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if size or stride is 0, or the padding too wide.
    #[track_caller]
    pub fn max_pool2d_with(&self, size: usize, options: Pool2dOptions) -> Result<Self>
    where
        E: Numeric,
    {
        Self::wrap(self.raw().max_pool2d([size; 2], options.sliding(size)))
    }

    /// The mean of each square of `size`.
    #[track_caller]
    pub fn avg_pool2d(&self, size: usize) -> Result<Self>
    where
        E: Float,
    {
        self.avg_pool2d_with(size, Pool2dOptions::new())
    }

    /// [`avg_pool2d`](Self::avg_pool2d) with options.
    ///
    /// # Errors
    /// As for [`max_pool2d_with`](Self::max_pool2d_with).
    #[track_caller]
    pub fn avg_pool2d_with(&self, size: usize, options: Pool2dOptions) -> Result<Self>
    where
        E: Float,
    {
        Self::wrap(self.raw().avg_pool2d([size; 2], options.sliding(size)))
    }

    /// `softmax(self · keysᵀ / √width) · values`, for operands of `[.., length, width]`.
    ///
    /// Leading axes broadcast, and the values may have another width. Only a block of the scores exists at a
    /// time, in the backward pass too.
    #[track_caller]
    pub fn attention(&self, keys: impl On<D> + Of<E>, values: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        self.attend(&keys, &values, Visibility::All)
    }

    /// [`attention`](Self::attention) in which the last query sees all keys, and each one before it a key less.
    ///
    /// So a few new queries attend to a longer cache of keys as they should.
    #[track_caller]
    pub fn causal_attention(&self, keys: impl On<D> + Of<E>, values: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        self.attend(&keys, &values, Visibility::Causal)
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
            &keys,
            &values,
            Visibility::Masked(Tensor::<D, bool>::raw_operand(&mask).at_caller()?.into_owned()),
        )
    }

    #[track_caller]
    fn attend(&self, keys: &impl On<D>, values: &impl On<D>, visibility: Visibility) -> Result<Self> {
        let (keys, values) = (Self::raw_operand(keys).at_caller()?, Self::raw_operand(values).at_caller()?);
        Self::wrap(self.raw().attention(&keys, &values, visibility))
    }
}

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
        Self::wrap(self.raw().cross_entropy(&labels, &options.raw))
    }

    /// The mean squared error.
    #[track_caller]
    pub fn mse(&self, target: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        Self::wrap(self.raw().pair_loss(PairLoss::Mse, target.operand()?.arg()))
    }

    /// The binary cross-entropy of `sigmoid(self)` against probabilities. It is finite for any logit.
    #[track_caller]
    pub fn bce_with_logits(&self, target: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        Self::wrap(self.raw().pair_loss(PairLoss::BceWithLogits, target.operand()?.arg()))
    }
}
