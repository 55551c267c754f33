//! The convolutional layer for signals.

use super::conv2d::weight_shape;
use super::init::uniform;
use crate::error::{AtCaller, Result};
use crate::options::{Conv1dOptions, Conv2dOptions};
use crate::raw::args;
use crate::tensor::Call;
use crate::{Device, Float, Forward, Module, Of, On, Param, Tensor};

/// A convolution and a bias, from `[batch, inputs, length]` to `[batch, outputs, ..]`.
#[derive(Debug, Module)]
pub struct Conv1d<D: Device, E: Float = f32> {
    /// `[outputs, inputs / groups, kernel]`.
    pub weight: Param<D, E>,
    /// `[outputs]`.
    pub bias: Option<Param<D, E>>,
    options: Conv1dOptions,
}

impl<D: Device, E: Float> Conv1d<D, E> {
    /// A layer with stride 1, no padding and a bias. All values start uniform within ±1/√(weights of one output).
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `kernel` is 0.
    #[track_caller]
    pub fn new(inputs: usize, outputs: usize, kernel: usize) -> Result<Self> {
        Self::with(inputs, outputs, kernel, Conv1dOptions::new())
    }

    /// [`new`](Self::new) with options.
    ///
    /// # Errors
    /// Also if the stride or the dilation is 0, or the groups do not divide `inputs` and `outputs`.
    #[track_caller]
    pub fn with(inputs: usize, outputs: usize, kernel: usize, options: Conv1dOptions) -> Result<Self> {
        let [_, in_group, ..] =
            weight_shape("conv1d", [inputs, outputs], [1, kernel], options.images).at_caller()?;
        let weight = uniform(&[outputs, in_group, kernel], in_group * kernel)?;
        let bias = if options.images.bias { Some(uniform(&[outputs], in_group * kernel)?) } else { None };
        Ok(Self { weight, bias, options })
    }

    /// Applies the layer to a batch of signals, or to a single `[inputs, length]`.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if they have other channels, or are shorter than a window.
    #[track_caller]
    pub fn forward(&self, x: impl On<D> + Of<E>) -> Result<Tensor<D, E>> {
        let Conv2dOptions { sliding, groups, .. } = self.options.images;
        let bias = self.bias.as_ref().map(|bias| bias.raw());
        let (x, weight) = (&*Tensor::<D, E>::raw_operand(&x).at_caller()?, &*self.weight.raw());
        Call::start("conv1d")
            .computes(&args![x, weight, bias.as_deref()], x.conv1d(weight, bias.as_deref(), sliding, groups))
    }
}

impl<D: Device, E: Float> Forward<D, E, E> for Conv1d<D, E> {
    #[track_caller]
    fn forward(&self, x: &Tensor<D, E>) -> Result<Tensor<D, E>> {
        self.forward(x)
    }
}
