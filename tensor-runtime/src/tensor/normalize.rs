//! Softmax and the norms of each example by itself.

use super::{Call, Tensor};
use crate::error::Result;
use crate::raw::args;
use crate::{Device, Element, Float, Of, On};

/// # Normalisation
impl<D: Device, E: Element> Tensor<D, E> {
    /// `exp`, scaled to sum to 1 along an axis.
    #[track_caller]
    pub fn softmax(&self, axis: isize) -> Result<Self>
    where
        E: Float,
    {
        let x = &*self.raw();
        Call::start("softmax").computes(&args![x], x.softmax(axis))
    }

    /// The logarithm of [`softmax`](Self::softmax), without its underflow.
    #[track_caller]
    pub fn log_softmax(&self, axis: isize) -> Result<Self>
    where
        E: Float,
    {
        let x = &*self.raw();
        Call::start("log_softmax").computes(&args![x], x.log_softmax(axis))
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
        let (x, weight, bias) = (&*self.raw(), weight.operand()?, bias.operand()?);
        let (weight, bias) = (weight.arg(), bias.arg());
        Call::start("layer_norm").computes(&args![x, weight, bias], x.layer_norm(weight, bias, eps.into()))
    }

    /// Divides the last axis by the root of its mean square plus `eps`, then scales by `weight`.
    ///
    /// The weight may be a number. If it has several axes, as many last axes are normalised together.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `eps` is negative.
    #[track_caller]
    pub fn rms_norm(&self, weight: impl On<D> + Of<E>, eps: impl Into<f64>) -> Result<Self>
    where
        E: Float,
    {
        let (x, weight) = (&*self.raw(), weight.operand()?);
        Call::start("rms_norm").computes(&args![x, weight.arg()], x.rms_norm(weight.arg(), eps.into()))
    }

    /// Divides by the Euclidean norm along an axis, or by 1e-12 if that is more. So zeros stay zeros.
    #[track_caller]
    pub fn normalize(&self, axis: isize) -> Result<Self>
    where
        E: Float,
    {
        let x = &*self.raw();
        Call::start("normalize").computes(&args![x], x.normalize(axis))
    }
}
