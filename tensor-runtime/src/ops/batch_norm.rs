//! Normalisation of each channel over a batch of images.
//!
//! Training reads the images twice each way: once for two sums over each channel, and once for the result.

use situ_kernels::builtin::{batch_norm, float};
use situ_kernels::program::{ElementKernel, Kind, RowKernel};
use situ_kernels::{DType, Layout, Precision, Reducer};

use super::Binary;
use crate::autograd::{Derivation, Saved, Step};
use crate::backend::{Few, IMAGES_BY_PIXEL, has_channels_innermost};
use crate::dispatch::{compute_as, map_elements, map_rows, map_rows_as};
use crate::error::{Result, ensure};
use crate::raw::{Arg, Raw, args, spliced};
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
        let (mean, variance, eps) = (mean?, variance?, self.eps);
        if x.is_empty() || mean.is_tracked() || variance.is_tracked() {
            return normalized(x, [&mean, &variance, self.weight], self.bias, eps, x.activation_type());
        }
        let factor = factor(&variance, &self.weight.detach(), eps)?;
        let result = self.scaled(x, &mean, &factor)?;
        let saved = args![x, self.weight, self.bias, &mean, &variance, &factor];
        Ok(Derivation::new().jointly(&saved[..3], &saved, move |step| pull_back_frozen(step, eps)).of(result))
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
        let [mean, inverse, factor, running @ ..] = of_channels::<5>(statistics(), x, &centres, None, &rest)?;
        let running = [running[0].cast(weight.dtype())?, running[1].cast(weight.dtype())?];

        let (mean, factor) = (across_pixels(&mean)?, across_pixels(&factor)?);
        let result = self.scaled(x, &mean, &factor)?;
        let (inputs, eps) = (args![x, self.weight, self.bias], self.eps);
        let saved = args![x, self.weight, self.bias, &mean, &inverse, &factor];
        Ok((
            Derivation::new().jointly(&inputs, &saved, move |step| pull_back(step, count, eps)).of(result),
            running,
        ))
    }

    /// The untracked result, for a `mean` and a `factor` that are [`across_pixels`].
    fn scaled(&self, x: &Raw, mean: &Raw, factor: &Raw) -> Result<Raw> {
        let bias = self.bias.map(|bias| across_pixels(&bias.detach())).transpose()?;
        of_planes(scaling(), 2, x, &args![x, mean, factor, bias.as_ref()], x.activation_type())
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
    let factor = factor(variance, weight, eps)?;
    let bias = bias.map(across_pixels).transpose()?;
    x.apply_as(batch_norm::batch_norm::kernel(), &args![x, mean, &factor, bias.as_ref()], stored)
}

fn deviation(variance: &Raw, eps: f64) -> Result<Raw> {
    without_narrowing(|| variance.binary(Binary::Add, eps)?.unary(float::sqrt::kernel()))
}

/// What the distances from the mean are multiplied by.
fn factor(variance: &Raw, weight: &Raw, eps: f64) -> Result<Raw> {
    without_narrowing(|| across_pixels(weight)?.binary(Binary::Div, &deviation(variance, eps)?))
}

/// The untracked result of `kernel`, whose channels are innermost if those of the `images` among its `args` are.
fn of_pixels(kernel: &'static ElementKernel, images: &Raw, args: &[Arg<'_>], stored: DType) -> Result<Raw> {
    // A GPU keeps an order that it has chosen by itself.
    if images.is_rearranged() && !images.place().is_host() || !has_channels_innermost(images.layout()) {
        return compute_as(kernel, images, args, stored);
    }
    let turn = |tensor: &Raw| {
        tensor.viewed(tensor.layout().broadcast_to(images.shape()).select_axes(IMAGES_BY_PIXEL))
    };
    let turned: Few<_> =
        args.iter().map(|&arg| arg.tensor().map_or(Saved::new(arg), |x| Saved::Tensor(turn(x)))).collect();
    // Another operand may have given it an order of its own.
    let result = compute_as(kernel, images, &turned.iter().map(Saved::arg).collect::<Few<_>>(), stored)?
        .contiguous()?;
    Ok(result.rearranged(Layout::in_order(images.shape(), IMAGES_BY_PIXEL.into_iter(), 1)))
}

/// [`of_pixels`], where the numbers are the same over the last `axes` axes.
pub(super) fn of_planes(
    Forms(of_each, of_plane): Forms,
    axes: usize,
    images: &Raw,
    args: &[Arg<'_>],
    stored: DType,
) -> Result<Raw> {
    /// With fewer pixels, most of the lanes of a row would be idle.
    const LEAST: usize = 8;
    let (place, shape, leading) = (images.place(), images.shape(), images.rank() - axes);
    let pixels = shape[leading..].iter().product();
    if !place.is_host() || !images.layout().is_contiguous() || pixels < LEAST {
        return of_pixels(of_each, images, args, stored);
    }
    let flat = |(&arg, &kind): (&Arg<'_>, _)| match arg.tensor().map(Raw::detach) {
        Some(x) if kind == Kind::Row => {
            x.reshape(&spliced(shape, leading..shape.len(), &[pixels])).map(Saved::Tensor)
        }
        Some(x) => Ok(Saved::Tensor(x.viewed(x.layout().select_axes(0..x.rank() - axes)))),
        None => Ok(Saved::new(arg)),
    };
    let flat = args.iter().zip(of_plane.forward.inputs).map(flat).collect::<Result<Few<_>>>()?;
    let (flat, dtype): (Few<_>, _) = (flat.iter().map(Saved::arg).collect(), images.dtype());
    map_rows_as(of_plane, place, dtype.precision(), &flat, dtype, Some(stored))?[0].reshape(shape)
}

/// One function as an element function and as a row function.
pub(super) struct Forms(pub &'static ElementKernel, pub &'static RowKernel);

pub(super) fn scaling() -> Forms {
    Forms(batch_norm::batch_norm::kernel(), batch_norm::batch_norm_of_plane::kernel())
}

pub(super) fn statistics() -> Forms {
    Forms(batch_norm::statistics::kernel(), batch_norm::batch_statistics::kernel())
}

pub(super) fn slopes() -> Forms {
    Forms(batch_norm::slopes::kernel(), batch_norm::batch_slopes::kernel())
}

/// The results of a function for each channel. It takes the sums of `Backend::channel_sums`, and then `rest`.
pub(super) fn of_channels<const N: usize>(
    Forms(of_wholes, of_parts): Forms,
    x: &Raw,
    centres: &Raw,
    upstream: Option<&Raw>,
    rest: &[Arg<'_>],
) -> Result<[Raw; N]> {
    let (place, wide) = (x.place(), x.wide_type());
    let sums =
        Raw::owning(place, x.backend().channel_sums(x.view(), centres.view(), upstream.map(Raw::view))?);
    // The processor gives one part, and would spend a whole vector on each row of one element.
    let axes = if place.is_host() { 1 } else { 2 };
    let sums = [0, 1].map(|which| sums.viewed(sums.layout().narrow(2, which, 1).select_axes(0..axes)));
    let args: Vec<_> = sums.iter().map(Arg::Tensor).chain(rest.iter().copied()).collect();
    let results = match axes {
        1 => without_narrowing(|| map_elements(of_wholes, place, Precision::Double, &args, &[wide; N]))?,
        _ => map_rows(of_parts, place, Precision::Double, &args, wide)?,
    };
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
    let [of_weight, of_bias, shift, tilt] = of_channels(slopes(), x, &centres, Some(upstream), &rest)?;
    if let Some(images) = step.wanted(0) {
        let (shift, tilt) = (across_pixels(&shift)?, across_pixels(&tilt)?);
        let args = args![x, upstream, mean, factor, &shift, &tilt];
        step.give(
            0,
            of_planes(
                Forms(
                    batch_norm::batch_norm_backward::kernel(),
                    batch_norm::batch_norm_backward_of_plane::kernel(),
                ),
                2,
                x,
                &args,
                step.stored_type(images),
            )?,
        );
    }
    step.give(1, of_weight);
    step.give(2, of_bias);
    Ok(())
}

/// The rule of evaluation, whose mean and variance are constants.
fn pull_back_frozen(step: &mut Step<'_>, eps: f64) -> Result<()> {
    let Some(upstream) = &step.upstream[0] else { return Ok(()) };
    let [x, weight, mean, variance, factor] = [0, 1, 3, 4, 5].map(|number| step.saved[number].tensor());
    if step.is_tracked() {
        return normalized(x, [mean, variance, weight], step.saved[2].arg().tensor(), eps, x.dtype())
            .map(|result| step.replay(&[result]));
    }
    if let Some(images) = step.wanted(0) {
        step.give(
            0,
            of_pixels(float::mul::kernel(), upstream, &args![upstream, factor], step.stored_type(images))?,
        );
    }
    if step.wanted(1).is_some() || step.wanted(2).is_some() {
        let inverse = deviation(variance, eps)?.unary_in_full(float::recip::kernel())?.flatten(0, -1)?;
        let [of_weight, of_bias, ..] =
            of_channels::<4>(slopes(), x, &mean.flatten(0, -1)?, Some(upstream), &args![&inverse, 1.0])?;
        step.give(1, of_weight);
        step.give(2, of_bias);
    }
    Ok(())
}

fn channel_means(images: &Raw) -> Result<Raw> {
    across_pixels(&images.flatten(2, 3)?.reduce("batch norm", Reducer::Mean, 2)?.reduce(
        "batch norm",
        Reducer::Mean,
        0,
    )?)
}
