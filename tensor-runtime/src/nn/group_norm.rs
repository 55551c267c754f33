//! Normalisation of each group of an example's channels.

use super::check_eps;
use crate::error::{AtCaller, Result, ensure};
use crate::options::GroupNormOptions;
use crate::raw::args;
use crate::tensor::Call;
use crate::{Device, Float, Forward, Module, Of, On, Param, Tensor};

/// Brings each group of channels of `[batch, channels, ..]` to mean 0 and variance 1 within its example, then scales
/// and shifts each channel.
#[derive(Debug, Module)]
pub struct GroupNorm<D: Device, E: Float = f32> {
    /// `[channels]`.
    pub weight: Param<D, E>,
    /// `[channels]`.
    pub bias: Option<Param<D, E>>,
    groups: usize,
    eps: f64,
}

impl<D: Device, E: Float> GroupNorm<D, E> {
    /// A layer whose weight starts at 1 and whose bias starts at 0.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless `groups` divides `channels`.
    #[track_caller]
    pub fn new(groups: usize, channels: usize) -> Result<Self> {
        Self::with(groups, channels, GroupNormOptions::new())
    }

    /// [`new`](Self::new) with options.
    ///
    /// # Errors
    /// Also if `eps` is negative.
    #[track_caller]
    pub fn with(groups: usize, channels: usize, options: GroupNormOptions) -> Result<Self> {
        check_groups(groups, channels).and(check_eps("group norm", options.eps)).at_caller()?;
        let bias = if options.bias { Some(Param::new(Tensor::zeros([channels])?)) } else { None };
        Ok(Self { weight: Param::new(Tensor::ones([channels])?), bias, groups, eps: options.eps })
    }

    /// Applies the layer to a batch. Halves compute in `f32`.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if its second axis does not have the size `channels`.
    #[track_caller]
    pub fn forward(&self, x: impl On<D> + Of<E>) -> Result<Tensor<D, E>> {
        let bias = self.bias.as_ref().map(|bias| bias.raw());
        let (x, weight) = (&*Tensor::<D, E>::raw_operand(&x).at_caller()?, &*self.weight.raw());
        Call::start("group_norm").computes(
            &args![x, weight, bias.as_deref()],
            x.group_norm(self.groups, weight, bias.as_deref(), self.eps),
        )
    }
}

impl<D: Device, E: Float> Forward<D, E, E> for GroupNorm<D, E> {
    #[track_caller]
    fn forward(&self, x: &Tensor<D, E>) -> Result<Tensor<D, E>> {
        self.forward(x)
    }
}

fn check_groups(groups: usize, channels: usize) -> Result<()> {
    ensure!(
        groups > 0 && channels.is_multiple_of(groups),
        InvalidArgument,
        "group norm: {channels} channels do not split into {groups} groups"
    );
    Ok(())
}
