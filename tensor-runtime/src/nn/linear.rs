//! The fully connected layer.

use super::init::uniform;
use crate::error::{AtCaller, Result, ensure};
use crate::options::LinearOptions;
use crate::raw::{Raw, args};
use crate::tensor::Call;
use crate::{Device, Float, Forward, Module, Of, On, Param, Tensor};

/// `x · weightᵀ + bias`, from `[.., inputs]` to `[.., outputs]`.
#[derive(Debug, Module)]
#[non_exhaustive]
pub struct Linear<D: Device, E: Float = f32> {
    /// `[outputs, inputs]`.
    pub weight: Param<D, E>,
    /// `[outputs]`.
    pub bias: Option<Param<D, E>>,
}

impl<D: Device, E: Float> Linear<D, E> {
    /// A layer with a bias. All values start uniform within ±1/√`inputs`.
    #[track_caller]
    pub fn new(inputs: usize, outputs: usize) -> Result<Self> {
        Self::with(inputs, outputs, LinearOptions::new())
    }

    /// [`new`](Self::new) with options.
    #[track_caller]
    pub fn with(inputs: usize, outputs: usize, options: LinearOptions) -> Result<Self> {
        let weight = uniform(&[outputs, inputs], inputs)?;
        Ok(Self { weight, bias: if options.bias { Some(uniform(&[outputs], inputs)?) } else { None } })
    }

    /// A layer of given parameters, such as a weight that is tied to an embedding's.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) unless they are `[outputs, inputs]` and `[outputs]`.
    #[track_caller]
    pub fn from_parts(weight: Param<D, E>, bias: Option<Param<D, E>>) -> Result<Self> {
        check_parts(weight.shape(), bias.as_ref().map(|bias| bias.shape()))
            .map(|()| Self { weight, bias })
            .at_caller()
    }

    /// Applies the layer to the last axis of `x`.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if that axis does not have the size `inputs`.
    #[track_caller]
    pub fn forward(&self, x: impl On<D> + Of<E>) -> Result<Tensor<D, E>> {
        let bias = self.bias.as_ref().map(|bias| bias.raw());
        let (x, weight) = (&*Tensor::<D, E>::raw_operand(&x).at_caller()?, &*self.weight.raw());
        Call::start("linear").computes(&args![x, weight, bias.as_deref()], linear(x, weight, bias.as_deref()))
    }
}

impl<D: Device, E: Float> Forward<D, E, E> for Linear<D, E> {
    #[track_caller]
    fn forward(&self, x: &Tensor<D, E>) -> Result<Tensor<D, E>> {
        self.forward(x)
    }
}

fn check_parts(weight: &[usize], bias: Option<&[usize]>) -> Result<()> {
    ensure!(
        weight.len() == 2,
        Shape,
        "a linear layer needs a weight of [outputs, inputs], but got {weight:?}"
    );
    let (expected, bias) = (&weight[..1], bias.unwrap_or(&weight[..1]));
    ensure!(
        bias == expected,
        Shape,
        "a linear layer with a weight of {weight:?} needs a bias of {expected:?}, but got {bias:?}"
    );
    Ok(())
}

pub(super) fn linear(x: &Raw, weight: &Raw, bias: Option<&Raw>) -> Result<Raw> {
    // The fields are public, so they may have been replaced.
    check_parts(weight.shape(), bias.map(Raw::shape))?;
    let (shape, inputs) = (x.shape(), weight.shape()[1]);
    ensure!(
        shape.last() == Some(&inputs),
        Shape,
        "a linear layer with a weight of {:?} needs [.., {inputs}], but got {shape:?}",
        weight.shape()
    );
    if x.rank() == 1 {
        return linear(&x.unsqueeze(0)?, weight, bias)?.squeeze(0);
    }
    x.multiply(&weight.transposed(), bias, x.rounding(), x.activation_type())
}
