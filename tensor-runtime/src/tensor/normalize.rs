//! Softmax and layer norm.

use super::{Call, Tensor};
use crate::error::Result;
use crate::{Device, Element, Float, Of, On};

/// # Normalisation
impl<D: Device, E: Element> Tensor<D, E> {
    /// `exp`, scaled to sum to 1 along an axis.
    #[track_caller]
    pub fn softmax(&self, axis: isize) -> Result<Self>
    where
        E: Float,
    {
        Call::start("softmax").returns(self.raw().softmax(axis))
    }

    /// The logarithm of [`softmax`](Self::softmax), without its underflow.
    #[track_caller]
    pub fn log_softmax(&self, axis: isize) -> Result<Self>
    where
        E: Float,
    {
        Call::start("log_softmax").returns(self.raw().log_softmax(axis))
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
        Call::start("layer_norm").returns(self.raw().layer_norm(
            weight.operand()?.arg(),
            bias.operand()?.arg(),
            eps.into(),
        ))
    }
}
