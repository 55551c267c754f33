//! A finite number that an operation stores, and that does not fit, becomes the nearest value that does.

use situ::prelude::*;
use situ::{Buffer, bf16, f16};

use crate::harness::{assert_close, read, vector};
use crate::support::on_every_device;

on_every_device!(
    a_row_that_is_wholly_hidden_gets_equal_shares_in_f16,
    floats_stay_finite,
    integers_do_not_wrap,
    arithmetic_and_casts_overflow_as_ever,
);

fn a_row_that_is_wholly_hidden_gets_equal_shares_in_f16<D: Device>() -> Result<()> {
    let (x, mask) = (Tensor::<D, f16>::ones([2, 2])?, vector::<D, bool>(&[true, false, false, false])?);
    assert_close(&mask.reshape([2, 2])?.select(&x, -1e9)?.softmax(-1)?, &[1., 0., 0.5, 0.5]);
    Ok(())
}

fn floats_stay_finite<D: Device>() -> Result<()> {
    let (x, no) = (vector::<D, f16>(&[f16::NEG_INFINITY, f16::INFINITY])?, Tensor::<D, bool>::scalar(false)?);
    assert_eq!(read(&x.clamp(-1e9, 100_000)?)?, [-65_504., 65_504.]);
    assert_eq!(read(&x.maximum(-1e9)?.minimum(1e9)?)?, [-65_504., 65_504.]);
    assert_eq!(read(&x.maximum(f32::NEG_INFINITY)?)?, [f64::NEG_INFINITY, f64::INFINITY]);
    assert_eq!(no.select::<bf16>(0., f32::MIN)?.item()?, bf16::MIN);
    assert_eq!(no.select::<f32>(0., f64::MAX)?.item()?, f32::MAX);
    assert_eq!(no.select::<f32>(0., u64::MAX)?.item()?, u64::MAX as f32);

    let buffer = Buffer::new(Tensor::<D, f16>::scalar(f16::ZERO)?);
    buffer.set(-1e9)?;
    assert_eq!((buffer.get().item()?, Tensor::<D, f16>::from_operand(1e9)?.item()?), (f16::MIN, f16::MAX));
    Ok(())
}

fn integers_do_not_wrap<D: Device>() -> Result<()> {
    let bytes = vector::<D, u8>(&[0, 200])?;
    assert_eq!(bytes.gt(0)?.select::<u8>(300, -1)?.to_vec()?, [0, 255]);
    assert_eq!((bytes.maximum(300)?.to_vec()?, bytes.minimum(-1)?.to_vec()?), (vec![255; 2], vec![0; 2]));
    assert_eq!(bytes.cast::<i64>()?.clamp(0, usize::MAX)?.to_vec()?, [0, 200]);
    Ok(())
}

fn arithmetic_and_casts_overflow_as_ever<D: Device>() -> Result<()> {
    assert_eq!(Tensor::<D, f16>::ones([])?.mul(1e9)?.item()?, f16::INFINITY);
    assert_eq!(Tensor::<D>::scalar(1e9)?.cast::<f16>()?.item()?, f16::INFINITY);
    assert_eq!(Tensor::<D, u8>::ones([])?.add(300)?.item()?, 45);
    assert_eq!(Tensor::<D, i64>::ones([])?.mul(u64::MAX)?.item()?, -1);
    Ok(())
}
