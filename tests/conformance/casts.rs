//! Casts between all nine element types.

use situ::{Device, Result, Tensor, bf16, f16};

use crate::harness::{Case, Sample, case, read, tables, vector};
use crate::support::on_every_device;

on_every_device!(every_cast_follows_the_rules, wide_integers_keep_their_low_bits);
tables!(gradients: floats);

const VALUES: [f64; 22] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.1,
    -0.9,
    2.5,
    -2.5,
    255.0,
    256.0,
    257.0,
    2049.0,
    65_519.0,
    65_520.0,
    -70_000.0,
    16_777_217.0,
    3e9,
    -3e9,
    1e-7,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

/// `value` as `To`. A float saturates where an integer wraps, and NaN becomes the minimum.
fn converted<From: Sample, To: Sample>(value: f64) -> f64 {
    let (min, max) = match (From::KIND.is_float(), To::KIND.name) {
        (true, "i64") => (i64::MIN as f64, i64::MAX as f64),
        (true, "i32") => (i32::MIN.into(), i32::MAX.into()),
        (true, "u32") => (0.0, u32::MAX.into()),
        (true, "u8") => (0.0, u8::MAX.into()),
        _ => return (To::KIND.round)(value),
    };
    if value.is_nan() { min } else { value.trunc().clamp(min, max) + 0.0 }
}

fn check<D: Device, From: Sample, To: Sample>() -> Result<()> {
    // The CPU has a quicker way if all are finite.
    for values in [&VALUES[..], &VALUES[..VALUES.len() - 3]] {
        let values = Vec::from_iter(values.iter().copied().map(From::from_f64));
        let found = read(&vector::<D, From>(&values)?.cast::<To>()?)?;
        let expected = Vec::from_iter(values.iter().map(|value| converted::<From, To>(value.to_f64())));
        // As text, so that NaN equals NaN and the zeros differ.
        assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{} to {}", From::KIND.name, To::KIND.name);
    }
    Ok(())
}

fn every_cast_follows_the_rules<D: Device>() -> Result<()> {
    macro_rules! between {

        (@each $all:tt $($from:ty),*) => { $(between!(@from $from, $all);)* };
        (@from $from:ty, [$($to:ty),*]) => { $(check::<D, $from, $to>()?;)* };
        ($($from:ty),*) => { between!(@each [$($from),*] $($from),*) };
    }
    between!(f32, f64, f16, bf16, i64, i32, u32, u8, bool);
    Ok(())
}

fn wide_integers_keep_their_low_bits<D: Device>() -> Result<()> {
    let x = vector::<D, i64>(&[i64::MAX, i64::MIN, (1 << 60) + 3])?;
    assert_eq!(x.cast::<i32>()?.to_vec()?, [-1, 0, 3]);
    assert_eq!(x.cast::<bool>()?.to_vec()?, [true; 3]);
    assert_eq!(x.cast::<f32>()?.to_vec()?, [2_f32.powi(63), -2_f32.powi(63), 2_f32.powi(60)]);
    assert_eq!(Tensor::<D, i64>::full([2], i64::MAX - 1)?.to_vec()?, [i64::MAX - 1; 2]);
    Ok(())
}

fn gradients<D: Device, E: Sample>() -> Vec<Case> {
    [
        case!(|x| x.cast::<f32>(), x.clone()),
        case!(|x| x.cast::<f64>(), x.clone()),
        case!(|x| x.cast::<f16>(), x.clone()),
        case!(|x| x.cast::<bf16>(), x.clone()),
    ]
    .map(|case| case.on_each(&[&[5, 7], &[], &[0]]))
    .into()
}
