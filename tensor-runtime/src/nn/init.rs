//! The values that parameters start from.
//!
//! Each function replaces the values of a parameter, as those of `torch.nn.init` do. They are drawn as `f32`, so that
//! one seed gives the same model in every float type. Inside [`without_init`](crate::without_init) they are zeros.
//!
//! A weight is `[outputs, inputs, ..]`. Its fan-in is the number of inputs times the size of the further axes, and its
//! fan-out is the same for the outputs.
//!
//! ```
//! use situ::prelude::*;
//!
//! let mut layer = nn::Linear::<Auto>::new(64, 32)?;
//! nn::init::truncated_normal(&mut layer.weight, 0.0, 0.02, -0.04..=0.04)?;
//! assert!(layer.weight.abs()?.max_all()?.item()? <= 0.04);
//! # Ok::<(), situ::Error>(())
//! ```
//!
//! # Errors
//! [`Shape`](crate::ErrorKind::Shape) if a weight needs its fans and has fewer than two axes, and
//! [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a gain that is negative or not finite, or a slope that is NaN.

use std::ops::RangeInclusive;

use situ_kernels::DType;

use crate::device::Place;
use crate::error::{AtCaller, ensure, error};
use crate::ops::Binary;
use crate::options::KaimingOptions;
use crate::raw::Raw;
use crate::tensor::Slot;
use crate::{Device, Float, Param, Result, Tensor};

/// Uniform, with a standard deviation of `gain` · √(2 / (fan-in + fan-out)). PyTorch's default gain is 1.
#[track_caller]
pub fn xavier_uniform<D: Device, E: Float>(weight: &mut Param<D, E>, gain: f64) -> Result<()> {
    by_fans(&weight.slot, gain, [0.5, 0.5], draw_with_deviation).at_caller()
}

/// Normal, with the standard deviation of [`xavier_uniform`].
#[track_caller]
pub fn xavier_normal<D: Device, E: Float>(weight: &mut Param<D, E>, gain: f64) -> Result<()> {
    by_fans(&weight.slot, gain, [0.5, 0.5], draw_normal).at_caller()
}

/// Uniform, with a standard deviation of √(2 / fan-in), which suits a ReLU.
#[track_caller]
pub fn kaiming_uniform<D: Device, E: Float>(weight: &mut Param<D, E>) -> Result<()> {
    kaiming_uniform_with(weight, KaimingOptions::new())
}

/// [`kaiming_uniform`] with options.
#[track_caller]
pub fn kaiming_uniform_with<D: Device, E: Float>(
    weight: &mut Param<D, E>,
    options: KaimingOptions,
) -> Result<()> {
    kaiming(&weight.slot, options, draw_with_deviation).at_caller()
}

/// Normal, with the standard deviation of [`kaiming_uniform`].
#[track_caller]
pub fn kaiming_normal<D: Device, E: Float>(weight: &mut Param<D, E>) -> Result<()> {
    kaiming_normal_with(weight, KaimingOptions::new())
}

/// [`kaiming_normal`] with options.
#[track_caller]
pub fn kaiming_normal_with<D: Device, E: Float>(
    weight: &mut Param<D, E>,
    options: KaimingOptions,
) -> Result<()> {
    kaiming(&weight.slot, options, draw_normal).at_caller()
}

/// Normal, without the values outside `range`. As in PyTorch, that is a range of values and not of deviations.
///
/// # Errors
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless `deviation` is positive, and `range` comes within six
/// of them of `mean`.
#[track_caller]
pub fn truncated_normal<D: Device, E: Float>(
    parameter: &mut Param<D, E>,
    mean: f64,
    deviation: f64,
    range: RangeInclusive<f64>,
) -> Result<()> {
    truncate(&parameter.slot, mean, deviation, range).at_caller()
}

/// A new parameter that is uniform within ±1/√`fan_in`.
#[track_caller]
pub(super) fn uniform<D: Device, E: Float>(shape: &[usize], fan_in: usize) -> Result<Param<D, E>> {
    within(shape, if fan_in == 0 { 0.0 } else { (fan_in as f64).sqrt().recip() })
}

/// A new parameter that is uniform within ±`bound`.
#[track_caller]
pub(super) fn within<D: Device, E: Float>(shape: &[usize], bound: f64) -> Result<Param<D, E>> {
    Tensor::wrap(D::place().and_then(|place| draw_uniform(place, shape, E::DTYPE, bound))).map(Param::new)
}

/// A new standard normal matrix, perhaps with one row of zeros.
#[track_caller]
pub(super) fn normal<D: Device, E: Float>(shape: [usize; 2], zero_row: Option<usize>) -> Result<Param<D, E>> {
    Tensor::wrap(D::place().and_then(|place| draw_table(place, &shape, E::DTYPE, zero_row))).map(Param::new)
}

// The rest is not generic, so that users' crates do not compile it.

/// Draws values of mean 0 and the given standard deviation.
type Draw = fn(Place, &[usize], DType, f64) -> Result<Raw>;

fn kaiming(slot: &Slot, KaimingOptions { slope, fan_out }: KaimingOptions, draw: Draw) -> Result<()> {
    by_fans(slot, (2.0 / (1.0 + slope * slope)).sqrt(), if fan_out { [0.0, 1.0] } else { [1.0, 0.0] }, draw)
}

/// The variance is the square of `gain`, over the fan-in and the fan-out in these `shares`.
fn by_fans(slot: &Slot, gain: f64, shares: [f64; 2], draw: Draw) -> Result<()> {
    let (shape, old) = (slot.shape(), slot.get());
    let [outputs, inputs, taps @ ..] = shape else {
        return Err(error!(
            Shape,
            "a weight needs the axes [outputs, inputs, ..] to have fans, but is {shape:?}"
        ));
    };
    ensure!(
        (0.0..f64::INFINITY).contains(&gain),
        InvalidArgument,
        "the gain must be finite and not negative, but is {gain}"
    );
    let fan =
        (shares[0] * *inputs as f64 + shares[1] * *outputs as f64) * taps.iter().product::<usize>() as f64;
    slot.set(&draw(old.place(), shape, old.dtype(), gain / fan.sqrt())?)
}

fn truncate(slot: &Slot, mean: f64, deviation: f64, range: RangeInclusive<f64>) -> Result<()> {
    // Further out, `erf` is 1 to nearly all its digits.
    const REACH: f64 = 6.0;
    ensure!(
        mean.is_finite() && deviation.is_finite() && deviation > 0.0,
        InvalidArgument,
        "truncated_normal needs a finite mean and a positive deviation, but got {mean} and {deviation}"
    );
    ensure!(
        !range.is_empty() && (range.start() - mean).max(mean - range.end()) <= REACH * deviation,
        InvalidArgument,
        "truncated_normal: the range {range:?} has no value within {REACH} deviations of {deviation} from the mean {mean}"
    );
    let old = slot.get();
    slot.set(&Raw::drawn(old.place(), slot.shape(), old.dtype(), |place, shape, dtype| {
        Raw::truncated_normal(place, shape, [mean, deviation], range)?.cast(dtype)
    })?)
}

fn draw_with_deviation(place: Place, shape: &[usize], dtype: DType, deviation: f64) -> Result<Raw> {
    draw_uniform(place, shape, dtype, 3.0_f64.sqrt() * deviation)
}

fn draw_uniform(place: Place, shape: &[usize], dtype: DType, bound: f64) -> Result<Raw> {
    Raw::drawn(place, shape, dtype, |place, shape, dtype| {
        let centred = Raw::rand(place, shape, DType::F32)?.into_binary(Binary::Sub, 0.5)?;
        centred.into_binary(Binary::Mul, 2.0 * bound)?.cast(dtype)
    })
}

fn draw_normal(place: Place, shape: &[usize], dtype: DType, deviation: f64) -> Result<Raw> {
    Raw::drawn(place, shape, dtype, |place, shape, dtype| {
        Raw::randn(place, shape, DType::F32)?.into_binary(Binary::Mul, deviation)?.cast(dtype)
    })
}

fn draw_table(place: Place, shape: &[usize], dtype: DType, zero_row: Option<usize>) -> Result<Raw> {
    Raw::drawn(place, shape, dtype, |place, shape, dtype| {
        let mut matrix = Raw::randn(place, shape, DType::F32)?;
        if let Some(row) = zero_row {
            matrix.assign(0, row, &Raw::zeros(place, &[1, shape[1]], DType::F32)?)?;
        }
        matrix.cast(dtype)
    })
}
