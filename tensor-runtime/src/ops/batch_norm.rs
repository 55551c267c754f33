//! Normalisation of each channel over a batch of images.
//!
//! Training reads the images twice each way: once for two sums over each channel, and once for the result.

use situ_kernels::builtin::{batch_norm, float};
use situ_kernels::program::RowKernel;
use situ_kernels::{DType, Precision, Reducer};

use super::Binary;
use crate::autograd::{Derivation, Step};
use crate::dispatch::{compute_as, map_rows};
use crate::error::{Result, ensure};
use crate::raw::{Arg, Raw, args};
use crate::scope::without_narrowing;

pub(crate) struct BatchNorm<'a> {
    pub weight: &'a Raw,
    pub bias: Option<&'a Raw>,
    /// The mean and the variance.
    pub running: [&'a Raw; 2],
    pub eps: f64,
    pub momentum: f64,
}

impl BatchNorm<'_> {
    pub(crate) fn evaluate(&self, x: &Raw) -> Result<Raw> {
        self.check(x.shape())?;
        let [mean, variance] = self.running.map(across_pixels);
        normalized(x, [&mean?, &variance?, self.weight], self.bias, self.eps, x.activation_type())
    }

    /// The result, and the next running mean and variance.
    pub(crate) fn train(&self, x: &Raw) -> Result<(Raw, [Raw; 2])> {
        let shape = x.shape();
        self.check(shape)?;
        let count = shape[0] * shape[2] * shape[3];
        if x.is_empty() {
            return Ok((self.evaluate(x)?, self.running.map(Raw::clone)));
        }
        ensure!(
            count > 1,
            Shape,
            "batch norm needs at least 2 values in each channel to train, but {shape:?} has {count}"
        );
        // Any element is near enough to the mean for the sum of squares to keep its digits.
        let centres = x.viewed(x.layout().select_axes([1]));
        let [weight, running_mean, running_variance] =
            [self.weight, self.running[0], self.running[1]].map(Raw::detach);
        let rest =
            args![&centres, count as f64, &weight, self.eps, self.momentum, &running_mean, &running_variance];
        let [mean, inverse, factor, running @ ..] =
            of_channels::<5>(batch_norm::batch_statistics::kernel(), x, &centres, None, &rest)?;
        let running = [running[0].cast(weight.dtype())?, running[1].cast(weight.dtype())?];

        let (mean, factor, bias) = (
            across_pixels(&mean)?,
            across_pixels(&factor)?,
            self.bias.map(|bias| across_pixels(&bias.detach())).transpose()?,
        );
        let result = compute_as(
            batch_norm::batch_norm::kernel(),
            x,
            &args![x, &mean, &factor, bias.as_ref()],
            x.activation_type(),
        )?;
        let (inputs, eps) = (args![x, self.weight, self.bias], self.eps);
        let saved = args![x, self.weight, self.bias, &mean, &inverse, &factor];
        Ok((
            Derivation::new().jointly(&inputs, &saved, move |step| pull_back(step, count, eps)).of(result),
            running,
        ))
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
}

/// One number for each channel, in a shape that broadcasts over images and in the type of the arithmetic.
fn across_pixels(values: &Raw) -> Result<Raw> {
    values.as_wide().reshape(&[values.len(), 1, 1])
}

/// The tracked result for a mean and a variance that are [`across_pixels`].
fn normalized(
    x: &Raw,
    [mean, variance, weight]: [&Raw; 3],
    bias: Option<&Raw>,
    eps: f64,
    stored: DType,
) -> Result<Raw> {
    let factor = without_narrowing(|| {
        let deviation = variance.binary(Binary::Add, eps)?.unary(float::sqrt::kernel())?;
        across_pixels(weight)?.binary(Binary::Div, &deviation)
    })?;
    let bias = bias.map(across_pixels).transpose()?;
    x.apply_as(batch_norm::batch_norm::kernel(), &args![x, mean, &factor, bias.as_ref()], stored)
}

/// The results of `kernel` for each channel. It takes the two rows of `Backend::channel_sums`, and then `rest`.
pub(super) fn of_channels<const N: usize>(
    kernel: &'static RowKernel,
    x: &Raw,
    centres: &Raw,
    upstream: Option<&Raw>,
    rest: &[Arg<'_>],
) -> Result<[Raw; N]> {
    let sums =
        Raw::owning(x.place(), x.backend().channel_sums(x.view(), centres.view(), upstream.map(Raw::view))?);
    let rows = [0, 1].map(|which| sums.viewed(sums.layout().narrow(2, which, 1).select_axes(0..2)));
    let args: Vec<_> = rows.iter().map(Arg::Tensor).chain(rest.iter().copied()).collect();
    let results = map_rows(kernel, x.place(), Precision::Double, &args, x.wide_type())?;
    Ok(results.try_into().expect("the caller knows the function"))
}

/// The rule of training on `count` values in each channel.
fn pull_back(step: &mut Step<'_>, count: usize, eps: f64) -> Result<()> {
    let Some(upstream) = &step.upstream[0] else { return Ok(()) };
    let [x, weight, mean, inverse, factor] = [0, 1, 3, 4, 5].map(|number| step.saved[number].tensor());
    if step.is_tracked() {
        // The statistics are functions of the images too, which only plain operations record.
        let (bias, wide) = (step.saved[2].arg().tensor(), x.as_wide());
        let mean = channel_means(&wide)?;
        let variance = channel_means(&wide.binary(Binary::Sub, &mean)?.binary(Binary::Pow, 2.0)?)?;
        return normalized(x, [&mean, &variance, weight], bias, eps, x.dtype())
            .map(|result| step.replay(&[result]));
    }
    let (centres, rest) = (mean.flatten(0, -1)?, args![inverse, count as f64]);
    let [of_weight, of_bias, shift, tilt] =
        of_channels(batch_norm::batch_slopes::kernel(), x, &centres, Some(upstream), &rest)?;
    if let Some(images) = step.wanted(0) {
        let (shift, tilt) = (across_pixels(&shift)?, across_pixels(&tilt)?);
        let args = args![x, upstream, mean, factor, &shift, &tilt];
        step.give(
            0,
            compute_as(batch_norm::batch_norm_backward::kernel(), x, &args, step.stored_type(images))?,
        );
    }
    step.give(1, of_weight);
    step.give(2, of_bias);
    Ok(())
}

fn channel_means(images: &Raw) -> Result<Raw> {
    across_pixels(&images.flatten(2, 3)?.reduce("batch norm", Reducer::Mean, 2)?.reduce(
        "batch norm",
        Reducer::Mean,
        0,
    )?)
}
