//! Normalisation of each example by its root mean square.

use situ_kernels::DType;

use super::check_eps;
use crate::error::{AtCaller, Result};
use crate::options::RmsNormOptions;
use crate::{Device, Float, Forward, Module, Of, On, Param, Tensor};

/// Divides the last axis by its root mean square, then scales by `weight`.
#[derive(Debug, Module)]
pub struct RmsNorm<D: Device, E: Float = f32> {
    /// `[width]`.
    pub weight: Param<D, E>,
    eps: f64,
}

impl<D: Device, E: Float> RmsNorm<D, E> {
    /// A layer whose weight starts at 1.
    #[track_caller]
    pub fn new(width: usize) -> Result<Self> {
        Self::with(width, RmsNormOptions::new())
    }

    /// [`new`](Self::new) with options.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `eps` is negative.
    #[track_caller]
    pub fn with(width: usize, options: RmsNormOptions) -> Result<Self> {
        let eps =
            options.eps.unwrap_or(if E::DTYPE == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() });
        check_eps("RMS norm", eps).at_caller()?;
        Ok(Self { weight: Param::new(Tensor::ones([width])?), eps })
    }

    /// Applies the layer to the last axis of `x`. Halves compute in `f32`.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if that axis does not have the size `width`.
    #[track_caller]
    pub fn forward(&self, x: impl On<D> + Of<E>) -> Result<Tensor<D, E>> {
        Tensor::<D, E>::from_operand(x)?.rms_norm(&self.weight, self.eps)
    }
}

impl<D: Device, E: Float> Forward<D, E, E> for RmsNorm<D, E> {
    #[track_caller]
    fn forward(&self, x: &Tensor<D, E>) -> Result<Tensor<D, E>> {
        self.forward(x)
    }
}
