//! Normalisation of each channel over a batch of images.

use situ_kernels::Reducer;
use situ_kernels::builtin::float;

use super::Binary;
use crate::error::{Result, ensure};
use crate::raw::Raw;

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
        let [mean, variance] = self.running;
        let centred = x.cast(x.wide_type())?.binary(Binary::Sub, &across_pixels(mean)?)?;
        self.scale_and_shift(&centred, variance)
    }

    /// The result, and the next running mean and variance.
    pub(crate) fn train(&self, x: &Raw) -> Result<(Raw, [Raw; 2])> {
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
        let deviation =
            across_pixels(variance)?.binary(Binary::Add, self.eps)?.unary(float::sqrt::kernel())?;
        let mut result =
            centred.binary(Binary::Mul, &across_pixels(self.weight)?.binary(Binary::Div, &deviation)?)?;
        if let Some(bias) = self.bias {
            result = result.binary(Binary::Add, &across_pixels(bias)?)?;
        }
        result.cast(self.weight.dtype())
    }

    fn blend(&self, running: &Raw, latest: &Raw) -> Result<Raw> {
        let kept = running.cast(latest.dtype())?.binary(Binary::Mul, 1.0 - self.momentum)?;
        kept.binary(Binary::Add, &latest.binary(Binary::Mul, self.momentum)?)?.cast(running.dtype())
    }
}

/// One number for each channel, in a shape that broadcasts over images and in the type of the arithmetic.
fn across_pixels(values: &Raw) -> Result<Raw> {
    values.cast(values.wide_type())?.reshape(&[values.len(), 1, 1])
}

fn channel_means(images: &Raw) -> Result<Raw> {
    images.flatten(2, 3)?.reduce("batch norm", Reducer::Mean, 2)?.reduce("batch norm", Reducer::Mean, 0)
}
