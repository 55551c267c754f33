//! The values that layers start from. They are drawn as `f32`, so that one seed gives the same model in every float type.

use situ_kernels::DType;

use crate::device::Place;
use crate::ops::Binary;
use crate::raw::Raw;
use crate::{Device, Float, Param, Result, Tensor};

/// A parameter that is uniform within ±1/√`fan_in`.
#[track_caller]
pub(super) fn uniform<D: Device, E: Float>(shape: &[usize], fan_in: usize) -> Result<Param<D, E>> {
    Tensor::wrap(D::place().and_then(|place| draw_uniform(place, shape, E::DTYPE, fan_in))).map(Param::new)
}

/// A standard normal matrix, perhaps with one row of zeros.
#[track_caller]
pub(super) fn normal<D: Device, E: Float>(shape: [usize; 2], zero_row: Option<usize>) -> Result<Param<D, E>> {
    Tensor::wrap(D::place().and_then(|place| draw_normal(place, &shape, E::DTYPE, zero_row))).map(Param::new)
}

// These two are not generic, so that users' crates do not compile them.

fn draw_uniform(place: Place, shape: &[usize], dtype: DType, fan_in: usize) -> Result<Raw> {
    let bound = if fan_in == 0 { 0.0 } else { (fan_in as f64).sqrt().recip() };
    Raw::drawn(place, shape, dtype, |place, shape, dtype| {
        let centred = Raw::rand(place, shape, DType::F32)?.into_binary(Binary::Sub, 0.5)?;
        centred.into_binary(Binary::Mul, 2.0 * bound)?.cast(dtype)
    })
}

fn draw_normal(place: Place, shape: &[usize], dtype: DType, zero_row: Option<usize>) -> Result<Raw> {
    Raw::drawn(place, shape, dtype, |place, shape, dtype| {
        let mut matrix = Raw::randn(place, shape, DType::F32)?;
        if let Some(row) = zero_row {
            matrix.assign(0, row, &Raw::zeros(place, &[1, shape[1]], DType::F32)?)?;
        }
        matrix.cast(dtype)
    })
}
