//! Noise that is only there in training.

use std::marker::PhantomData;

use super::Mode;
use crate::error::{AtCaller, Result};
use crate::ops::check_dropout;
use crate::options::DropoutOptions;
use crate::{Device, Float, Forward, Module, Of, On, Tensor};

/// [`Tensor::dropout`] while its model is training. In evaluation it changes nothing.
#[derive(Debug, Module)]
pub struct Dropout<D: Device, E: Float = f32> {
    p: f64,
    options: DropoutOptions,
    mode: Mode<D>,
    element: PhantomData<E>,
}

impl<D: Device, E: Float> Dropout<D, E> {
    /// A layer that zeroes each element with probability `p`.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless `p` is from 0 to 1.
    #[track_caller]
    pub fn new(p: impl Into<f64>) -> Result<Self> {
        Self::with(p, DropoutOptions::new())
    }

    /// [`new`](Self::new) with options.
    #[track_caller]
    pub fn with(p: impl Into<f64>, options: DropoutOptions) -> Result<Self> {
        let p = p.into();
        check_dropout(p).at_caller()?;
        Ok(Self { p, options, mode: Mode::new(), element: PhantomData })
    }

    /// Applies the layer to `x`.
    #[track_caller]
    pub fn forward(&self, x: impl On<D> + Of<E>) -> Result<Tensor<D, E>> {
        let x = Tensor::<D, E>::from_operand(x)?;
        if !self.mode.is_training() {
            return Ok(x);
        }
        if !self.options.whole_channels {
            return x.dropout(self.p);
        }
        let mut channels = x.shape().to_vec();
        channels.iter_mut().skip(2).for_each(|size| *size = 1);
        x.mul(Tensor::<D, E>::ones(channels)?.dropout(self.p)?)
    }
}

impl<D: Device, E: Float> Forward<D, E, E> for Dropout<D, E> {
    #[track_caller]
    fn forward(&self, x: &Tensor<D, E>) -> Result<Tensor<D, E>> {
        self.forward(x)
    }
}
