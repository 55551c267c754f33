//! Normalisation of each group of an example's channels.
//!
//! It borrows batch norm's sums, by seeing all groups of a batch as the channels of one image. So it too reads its input
//! twice each way.

use situ_kernels::builtin::{batch_norm, group_norm};

use super::Binary;
use super::batch_norm::{Forms, of_channels, of_planes, scaling, slopes, statistics};
use crate::autograd::{Derivation, Step};
use crate::dispatch::map_rows;
use crate::error::{Result, ensure};
use crate::raw::{Raw, args};
use crate::scope::without_narrowing;

impl Raw {
    pub(crate) fn group_norm(
        &self,
        groups: usize,
        weight: &Self,
        bias: Option<&Self>,
        eps: f64,
    ) -> Result<Self> {
        let (shape, channels) = (self.shape(), weight.len());
        ensure!(
            shape.get(1) == Some(&channels),
            Shape,
            "group norm needs [batch, {channels}, ..], but got {shape:?}"
        );
        // A layer's fields are public, so they may have been replaced.
        let grouped = |part: &Self| {
            let given = part.shape();
            ensure!(
                given == [channels] && channels.is_multiple_of(groups),
                Shape,
                "group norm over {channels} channels in {groups} groups has a part of {given:?}"
            );
            part.as_wide().reshape(&[groups, channels / groups, 1])
        };
        let (weight, bias) = (grouped(weight)?, bias.map(grouped).transpose()?);
        let x = self.contiguous()?.reshape(&[
            shape[0],
            groups,
            channels / groups,
            shape[2..].iter().product(),
        ])?;
        let result = if x.is_empty() { composed } else { fused };
        result(&x, &weight, bias.as_ref(), eps)?.reshape(shape)
    }
}

// Below, `x` is `[batch, groups, channels of a group, positions]`, and all else broadcasts to that.

/// By plain operations, which have derivatives of every order.
fn composed(x: &Raw, weight: &Raw, bias: Option<&Raw>, eps: f64) -> Result<Raw> {
    let normal = without_narrowing(|| x.as_wide().flatten(2, 3)?.layer_norm(1.0.into(), 0.0.into(), eps))?;
    x.apply(batch_norm::batch_norm::kernel(), args![&normal.reshape(x.shape())?, 0.0, weight, bias])
}

fn fused(x: &Raw, weight: &Raw, bias: Option<&Raw>, eps: f64) -> Result<Raw> {
    let groups = as_one_image(x, 2)?;
    // Any element is near enough to the mean for the sum of squares to keep its digits.
    let centres = groups.viewed(groups.layout().select_axes([1]));
    // There are no running statistics.
    let rest = args![&centres, groups.shape()[3] as f64, 1.0, eps, 0.0, 0.0, 0.0];
    let [mean, inverse, ..] = of_channels::<5>(statistics(), &groups, &centres, None, &rest)?;
    let (mean, inverse) = (for_each(&mean, x, 2)?, for_each(&inverse, x, 2)?);
    let factor = without_narrowing(|| inverse.binary(Binary::Mul, &weight.detach()))?;

    let result = of_planes(scaling(), 1, x, &args![x, &mean, &factor, bias], x.activation_type())?;
    let saved = args![x, weight, bias, &mean, &inverse, &factor];
    Ok(Derivation::new().jointly(&saved[..3], &saved, move |step| pull_back(step, eps)).of(result))
}

fn pull_back(step: &mut Step<'_>, eps: f64) -> Result<()> {
    let Some(upstream) = &step.upstream[0] else { return Ok(()) };
    let [x, weight, mean, inverse, factor] = [0, 1, 3, 4, 5].map(|number| step.saved[number].tensor());
    if step.is_tracked() {
        return composed(x, weight, step.saved[2].arg().tensor(), eps).map(|result| step.replay(&[result]));
    }
    let [centres, inverses] =
        [mean, inverse].map(|of_groups| of_groups.broadcast_to(factor.shape())?.flatten(0, -1));
    let (inverses, upstream) = (inverses?, upstream.contiguous()?);
    let [of_weight, of_bias, ..] = of_channels::<4>(
        slopes(),
        &as_one_image(x, 3)?,
        &centres?,
        Some(&as_one_image(&upstream, 3)?),
        &args![&inverses, 1.0],
    )?;
    if let Some(input) = step.wanted(0) {
        let by_groups = |of_channels: &Raw| of_channels.reshape(&[mean.len(), x.shape()[2]]);
        let (rows, inverse) =
            ([by_groups(&of_weight)?, by_groups(&of_bias)?, by_groups(factor)?], inverse.flatten(0, -1)?);
        let args = args![&rows[0], &rows[1], &rows[2], &inverse, (x.len() / mean.len()) as f64];
        let slopes = map_rows(
            group_norm::group_slopes::kernel(),
            x.place(),
            x.dtype().precision(),
            &args,
            x.wide_type(),
        )?;
        let (shift, tilt) = (for_each(&slopes[0], x, 2)?, for_each(&slopes[1], x, 2)?);
        let args = args![x, &upstream, mean, factor, &shift, &tilt];
        step.give(
            0,
            of_planes(
                Forms(
                    group_norm::group_norm_backward::kernel(),
                    group_norm::group_norm_backward_of_plane::kernel(),
                ),
                1,
                x,
                &args,
                step.stored_type(input),
            )?,
        );
    }
    step.give(1, for_each(&of_weight, x, 3)?);
    step.give(2, for_each(&of_bias, x, 3)?);
    Ok(())
}

/// The untracked image whose channels are the first `axes` of `x`.
fn as_one_image(x: &Raw, axes: usize) -> Result<Raw> {
    let channels = x.shape()[..axes].iter().product();
    x.detach().reshape(&[1, channels, 1, x.len() / channels])
}

/// One number for each channel of that image, in a shape that broadcasts to `x`.
fn for_each(values: &Raw, x: &Raw, axes: usize) -> Result<Raw> {
    values.reshape(&[0, 1, 2, 3].map(|axis| if axis < axes { x.shape()[axis] } else { 1 }))
}
