//! Normalisation of each channel over a batch.

use super::{Mode, check_eps};
use crate::error::{AtCaller, Result, ensure};
use crate::ops::BatchNorm;
use crate::options::BatchNorm2dOptions;
use crate::raw::{Raw, args};
use crate::tensor::Call;
use crate::{Buffer, Device, Float, Forward, Module, Of, On, Param, Tensor};

macro_rules! batch_norms {
    ($($(#[$doc:meta])* $type:ident: $as_images:expr;)*) => {$(
        $(#[$doc])*
        ///
        /// In training it uses the batch's own mean and variance, and keeps running averages of them. In evaluation it
        /// uses those averages.
        #[derive(Debug, Module)]
        pub struct $type<D: Device, E: Float = f32> {
            /// `[channels]`.
            pub weight: Param<D, E>,
            /// `[channels]`.
            pub bias: Option<Param<D, E>>,
            /// `[channels]`.
            pub running_mean: Buffer<D, E>,
            /// `[channels]`. It averages the unbiased variance.
            pub running_var: Buffer<D, E>,
            /// The number of batches seen in training, as a scalar.
            pub num_batches_tracked: Buffer<D, i64>,
            options: BatchNorm2dOptions,
            mode: Mode<D>,
        }

        impl<D: Device, E: Float> $type<D, E> {
            /// A layer whose weight and running variance start at 1, and whose bias and running mean start at 0.
            #[track_caller]
            pub fn new(channels: usize) -> Result<Self> {
                Self::with(channels, BatchNorm2dOptions::new())
            }

            /// [`new`](Self::new) with options.
            ///
            /// # Errors
            /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `eps` is negative, or the momentum not from 0 to 1.
            #[track_caller]
            pub fn with(channels: usize, options: BatchNorm2dOptions) -> Result<Self> {
                check_options(options).at_caller()?;
                Ok(Self {
                    weight: Param::new(Tensor::ones([channels])?),
                    bias: Some(Param::new(Tensor::zeros([channels])?)),
                    running_mean: Buffer::new(Tensor::zeros([channels])?),
                    running_var: Buffer::new(Tensor::ones([channels])?),
                    num_batches_tracked: Buffer::new(Tensor::scalar(0)?),
                    options,
                    mode: Mode::new(),
                })
            }

            /// Applies the layer to a batch. Halves compute in `f32`.
            ///
            /// # Errors
            /// [`Shape`](crate::ErrorKind::Shape) for another shape, and in training for a single value in a channel.
            /// After an error, and after an empty batch, the running averages are as they were.
            #[track_caller]
            pub fn forward(&self, x: impl On<D> + Of<E>) -> Result<Tensor<D, E>> {
                let x = Tensor::<D, E>::from_operand(x)?;
                let (mean, variance) = (self.running_mean.get(), self.running_var.get());
                let (weight, bias) = (self.weight.raw(), self.bias.as_ref().map(|bias| bias.raw()));
                let BatchNorm2dOptions { eps, momentum } = self.options;
                let running = [&*mean.raw(), &variance.raw()];
                let (norm, x) =
                    (BatchNorm { weight: &weight, bias: bias.as_deref(), running, eps, momentum }, x.raw());
                let (call, inputs) =
                    (Call::start("batch_norm"), args![&*x, &*weight, bias.as_deref(), running[0], running[1]]);
                let images = $as_images(&x, weight.len()).at_caller()?;
                if !self.mode.is_training() {
                    return call.computes(&inputs, norm.evaluate(&images).and_then(|y| y.reshape(x.shape())));
                }
                let (result, [mean, variance]) = norm.train(&images).at_caller()?;
                let result = call.computes(&inputs, result.reshape(x.shape()))?;
                self.num_batches_tracked.set(self.num_batches_tracked.get().add(1)?)?;
                self.running_mean.set(Tensor::<D, E>::new(mean))?;
                self.running_var.set(Tensor::<D, E>::new(variance))?;
                Ok(result)
            }
        }

        impl<D: Device, E: Float> Forward<D, E, E> for $type<D, E> {
            #[track_caller]
            fn forward(&self, x: &Tensor<D, E>) -> Result<Tensor<D, E>> {
                self.forward(x)
            }
        }
    )*};
}

batch_norms! {
    /// Brings each channel of `[batch, channels]` or `[batch, channels, length]` to mean 0 and variance 1, then scales
    /// and shifts it.
    BatchNorm1d: signals_as_images;
    /// Brings each channel of `[batch, channels, height, width]` to mean 0 and variance 1, then scales and shifts it.
    BatchNorm2d: |images: &Raw, _| Ok(images.clone());
}

fn signals_as_images(signals: &Raw, channels: usize) -> Result<Raw> {
    let shape = signals.shape();
    ensure!(
        matches!(shape.len(), 2 | 3) && shape[1] == channels,
        Shape,
        "batch norm needs [batch, {channels}] or [batch, {channels}, length], but got {shape:?}"
    );
    signals.reshape(&[shape[0], channels, 1, shape.get(2).copied().unwrap_or(1)])
}

fn check_options(BatchNorm2dOptions { eps, momentum }: BatchNorm2dOptions) -> Result<()> {
    ensure!(
        (0.0..=1.0).contains(&momentum),
        InvalidArgument,
        "batch norm: the momentum must be in 0..=1, but is {momentum}"
    );
    check_eps("batch norm", eps)
}
