//! Normalisation of each channel over a batch.

use situ_kernels::Fold;

use super::{Mode, check_eps};
use crate::error::{AtCaller, Result, ensure};
use crate::options::BatchNorm2dOptions;
use crate::raw::{Binary, Raw, Unary};
use crate::{Buffer, Device, Float, Forward, Module, Of, On, Param, Tensor};

/// Brings each channel of `[batch, channels, height, width]` to mean 0 and variance 1, then scales and shifts it.
///
/// In training it uses the batch's own mean and variance, and keeps running averages of them. In evaluation it
/// uses those averages.
#[derive(Debug, Module)]
pub struct BatchNorm2d<D: Device, E: Float = f32> {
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

impl<D: Device, E: Float> BatchNorm2d<D, E> {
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

    /// Applies the layer to a batch of images. Halves compute in `f32`.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) for another shape, and in training for a single value in a channel.
    /// After an error, and after an empty batch, the running averages are as they were.
    #[track_caller]
    pub fn forward(&self, x: impl On<D> + Of<E>) -> Result<Tensor<D, E>> {
        let x = Tensor::<D, E>::from_operand(x)?;
        let (mean, variance) = (self.running_mean.get(), self.running_var.get());
        let (weight, bias) = (self.weight.raw(), self.bias.as_ref().map(|bias| bias.raw()));
        let norm = Norm {
            weight: &weight,
            bias: bias.as_deref(),
            running: [&mean.raw(), &variance.raw()],
            options: self.options,
        };
        if !self.mode.is_training() {
            return Tensor::wrap(norm.evaluate(&x.raw()));
        }
        let (result, [mean, variance]) = norm.train(&x.raw()).at_caller()?;
        self.num_batches_tracked.set(self.num_batches_tracked.get().add(1)?)?;
        self.running_mean.set(Tensor::<D, E>::new(mean))?;
        self.running_var.set(Tensor::<D, E>::new(variance))?;
        Ok(Tensor::new(result))
    }
}

impl<D: Device, E: Float> Forward<D, E, E> for BatchNorm2d<D, E> {
    #[track_caller]
    fn forward(&self, x: &Tensor<D, E>) -> Result<Tensor<D, E>> {
        self.forward(x)
    }
}

fn check_options(BatchNorm2dOptions { eps, momentum }: BatchNorm2dOptions) -> Result<()> {
    ensure!(
        (0.0..=1.0).contains(&momentum),
        InvalidArgument,
        "batch norm: the momentum must be in 0..=1, but is {momentum}"
    );
    check_eps("batch norm", eps)
}

/// The layer without its types.
struct Norm<'a> {
    weight: &'a Raw,
    bias: Option<&'a Raw>,
    /// The mean and the variance.
    running: [&'a Raw; 2],
    options: BatchNorm2dOptions,
}

impl Norm<'_> {
    fn evaluate(&self, x: &Raw) -> Result<Raw> {
        self.check(x.shape())?;
        let [mean, variance] = self.running;
        let centred = x.cast(x.wide_type())?.binary(Binary::Sub, &across_pixels(mean)?)?;
        self.scale_and_shift(&centred, variance)
    }

    /// The result, and the next running mean and variance.
    fn train(&self, x: &Raw) -> Result<(Raw, [Raw; 2])> {
        let shape = x.shape();
        self.check(shape)?;
        let count = shape[0] * shape[2] * shape[3];
        if count == 0 {
            return Ok((self.evaluate(x)?, self.running.map(Raw::clone)));
        }
        ensure!(
            count > 1,
            Shape,
            "batch norm needs at least 2 values in each channel to train, but {shape:?} has {count}"
        );
        let x = x.cast(x.wide_type())?;
        let mean = channel_means(&x)?;
        let centred = x.binary(Binary::Sub, &across_pixels(&mean)?)?;
        let variance = channel_means(&centred.binary(Binary::Mul, &centred)?)?;
        let unbiased = variance.detach().binary(Binary::Mul, count as f64 / (count - 1) as f64)?;
        let running = [self.blend(self.running[0], &mean.detach())?, self.blend(self.running[1], &unbiased)?];
        Ok((self.scale_and_shift(&centred, &variance)?, running))
    }

    fn check(&self, shape: &[usize]) -> Result<()> {
        let channels = self.weight.len();
        ensure!(
            shape.len() == 4 && shape[1] == channels,
            Shape,
            "batch norm needs [batch, {channels}, height, width], but got {shape:?}"
        );
        // The fields are public, so they may have been replaced.
        for part in self.running.into_iter().chain([self.weight]).chain(self.bias) {
            let given = part.shape();
            ensure!(
                given == [channels],
                Shape,
                "batch norm over {channels} channels has a part of {given:?}"
            );
        }
        Ok(())
    }

    fn scale_and_shift(&self, centred: &Raw, variance: &Raw) -> Result<Raw> {
        let deviation = across_pixels(variance)?.binary(Binary::Add, self.options.eps)?.unary(Unary::Sqrt)?;
        let mut result =
            centred.binary(Binary::Mul, &across_pixels(self.weight)?.binary(Binary::Div, &deviation)?)?;
        if let Some(bias) = self.bias {
            result = result.binary(Binary::Add, &across_pixels(bias)?)?;
        }
        result.cast(self.weight.dtype())
    }

    fn blend(&self, running: &Raw, latest: &Raw) -> Result<Raw> {
        let kept = running.cast(latest.dtype())?.binary(Binary::Mul, 1.0 - self.options.momentum)?;
        kept.binary(Binary::Add, &latest.binary(Binary::Mul, self.options.momentum)?)?.cast(running.dtype())
    }
}

/// One number for each channel, in a shape that broadcasts over images and in the type of the arithmetic.
fn across_pixels(values: &Raw) -> Result<Raw> {
    values.cast(values.wide_type())?.reshape(&[values.len(), 1, 1])
}

fn channel_means(images: &Raw) -> Result<Raw> {
    images.flatten(2, 3)?.reduce("batch norm", Fold::Mean, 2)?.reduce("batch norm", Fold::Mean, 0)
}
