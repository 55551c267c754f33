//! The convolutional layer.

use super::init::uniform;
use crate::error::{AtCaller, Result, ensure};
use crate::options::Conv2dOptions;
use crate::raw::{args, checked_len};
use crate::tensor::Call;
use crate::{Device, Float, Forward, Module, Of, On, Param, Tensor};

/// A convolution and a bias, from `[batch, inputs, height, width]` to `[batch, outputs, .., ..]`.
#[derive(Debug, Module)]
pub struct Conv2d<D: Device, E: Float = f32> {
    /// `[outputs, inputs / groups, height, width]`.
    pub weight: Param<D, E>,
    /// `[outputs]`.
    pub bias: Option<Param<D, E>>,
    options: Conv2dOptions,
}

impl<D: Device, E: Float> Conv2d<D, E> {
    /// A layer with stride 1, no padding and a bias. All values start uniform within ±1/√(weights of one output).
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `kernel` is 0.
    #[track_caller]
    pub fn new(inputs: usize, outputs: usize, kernel: usize) -> Result<Self> {
        Self::with(inputs, outputs, kernel, Conv2dOptions::new())
    }

    /// [`new`](Self::new) with options.
    ///
    /// # Errors
    /// Also if the stride or the dilation is 0, or the groups do not divide `inputs` and `outputs`.
    #[track_caller]
    pub fn with(inputs: usize, outputs: usize, kernel: usize, options: Conv2dOptions) -> Result<Self> {
        Self::rectangular(inputs, outputs, [kernel; 2], options)
    }

    /// [`with`](Self::with) for a kernel of `[height, width]`.
    #[track_caller]
    pub fn rectangular(
        inputs: usize,
        outputs: usize,
        kernel: [usize; 2],
        options: Conv2dOptions,
    ) -> Result<Self> {
        let shape = weight_shape("conv2d", [inputs, outputs], kernel, options).at_caller()?;
        let fan_in = shape[1..].iter().product();
        let weight = uniform(&shape, fan_in)?;
        let bias = if options.bias { Some(uniform(&[outputs], fan_in)?) } else { None };
        Ok(Self { weight, bias, options })
    }

    /// Applies the layer to a batch of images, or to a single `[inputs, height, width]`.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if they have other channels, or are smaller than a window.
    #[track_caller]
    pub fn forward(&self, x: impl On<D> + Of<E>) -> Result<Tensor<D, E>> {
        let (x, Conv2dOptions { sliding, groups, .. }) = (Tensor::<D, E>::from_operand(x)?, self.options);
        let bias = self.bias.as_ref().map(|bias| bias.raw());
        let (x, weight) = (&*x.raw(), &*self.weight.raw());
        Call::start("conv2d")
            .computes(&args![x, weight, bias.as_deref()], x.conv2d(weight, bias.as_deref(), sliding, groups))
    }
}

impl<D: Device, E: Float> Forward<D, E, E> for Conv2d<D, E> {
    #[track_caller]
    fn forward(&self, x: &Tensor<D, E>) -> Result<Tensor<D, E>> {
        self.forward(x)
    }
}

pub(super) fn weight_shape(
    layer: &str,
    [inputs, outputs]: [usize; 2],
    kernel: [usize; 2],
    options: Conv2dOptions,
) -> Result<[usize; 4]> {
    let Conv2dOptions { sliding, groups, .. } = options;
    sliding.check(layer, kernel)?;
    ensure!(
        groups > 0 && inputs.is_multiple_of(groups) && outputs.is_multiple_of(groups),
        InvalidArgument,
        "{layer}: {inputs} inputs and {outputs} outputs do not split into {groups} groups"
    );
    let shape = [outputs, inputs / groups, kernel[0], kernel[1]];
    checked_len(&shape).map(|_| shape)
}
