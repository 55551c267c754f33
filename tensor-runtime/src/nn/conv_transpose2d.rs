//! The transposed convolutional layer.

use super::conv2d::weight_shape;
use super::init::uniform;
use crate::error::{AtCaller, Result};
use crate::options::{Conv2dOptions, ConvTranspose2dOptions};
use crate::raw::args;
use crate::tensor::Call;
use crate::{Device, Float, Forward, Module, Of, On, Param, Tensor};

/// [`Tensor::conv_transpose2d`] and a bias, from `[batch, inputs, height, width]` to `[batch, outputs, .., ..]`.
#[derive(Debug, Module)]
pub struct ConvTranspose2d<D: Device, E: Float = f32> {
    /// `[inputs, outputs / groups, height, width]`.
    pub weight: Param<D, E>,
    /// `[outputs]`.
    pub bias: Option<Param<D, E>>,
    options: ConvTranspose2dOptions,
}

impl<D: Device, E: Float> ConvTranspose2d<D, E> {
    /// A layer with stride 1, no padding and a bias. All values start uniform within ±1/√(weights of one input).
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `kernel` is 0.
    #[track_caller]
    pub fn new(inputs: usize, outputs: usize, kernel: usize) -> Result<Self> {
        Self::with(inputs, outputs, kernel, ConvTranspose2dOptions::new())
    }

    /// [`new`](Self::new) with options.
    ///
    /// # Errors
    /// Also if the stride or the dilation is 0, the output padding is too wide, or the groups do not divide `inputs`
    /// and `outputs`.
    #[track_caller]
    pub fn with(
        inputs: usize,
        outputs: usize,
        kernel: usize,
        options: ConvTranspose2dOptions,
    ) -> Result<Self> {
        Self::rectangular(inputs, outputs, [kernel; 2], options)
    }

    /// [`with`](Self::with) for a kernel of `[height, width]`.
    #[track_caller]
    pub fn rectangular(
        inputs: usize,
        outputs: usize,
        kernel: [usize; 2],
        options: ConvTranspose2dOptions,
    ) -> Result<Self> {
        let ConvTranspose2dOptions { reverse, output_padding } = options;
        reverse.sliding.check_transposed(kernel, output_padding).at_caller()?;
        weight_shape("conv_transpose2d", [inputs, outputs], kernel, reverse).at_caller()?;
        let shape = [inputs, outputs / reverse.groups, kernel[0], kernel[1]];
        let fan_in = shape[1..].iter().product();
        let weight = uniform(&shape, fan_in)?;
        let bias = if reverse.bias { Some(uniform(&[outputs], fan_in)?) } else { None };
        Ok(Self { weight, bias, options })
    }

    /// Applies the layer to a batch of images, or to a single `[inputs, height, width]`.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if they have other channels, or the padding leaves no pixels.
    #[track_caller]
    pub fn forward(&self, x: impl On<D> + Of<E>) -> Result<Tensor<D, E>> {
        let ConvTranspose2dOptions { reverse: Conv2dOptions { sliding, groups, .. }, output_padding } =
            self.options;
        let bias = self.bias.as_ref().map(|bias| bias.raw());
        let (x, weight) = (&*Tensor::<D, E>::raw_operand(&x).at_caller()?, &*self.weight.raw());
        Call::start("conv_transpose2d").computes(
            &args![x, weight, bias.as_deref()],
            x.conv_transpose2d(weight, bias.as_deref(), sliding, output_padding, groups),
        )
    }
}

impl<D: Device, E: Float> Forward<D, E, E> for ConvTranspose2d<D, E> {
    #[track_caller]
    fn forward(&self, x: &Tensor<D, E>) -> Result<Tensor<D, E>> {
        self.forward(x)
    }
}
