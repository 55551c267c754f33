//! Seeded inputs, and the comparison of an element function with its plain self and with finite differences.

use std::ops::Range;

use situ::prelude::*;

/// Several vectors of any width, and a part of one.
pub const SAMPLES: usize = 67;

/// The step of finite differences in `f64`.
pub const STEP: f64 = 1e-6;

/// SplitMix64. It is written out so that no dependency's release can change what a seed gives.
pub struct Random(pub u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, count: usize) -> usize {
        (self.bits() % count as u64) as usize
    }

    pub fn floats(&mut self, count: usize, range: Range<f32>) -> Vec<f32> {
        let unit = |bits: u64| (bits >> 40) as f32 / (1 << 24) as f32;
        (0..count).map(|_| range.start + unit(self.bits()) * (range.end - range.start)).collect()
    }
}

#[track_caller]
pub fn vector<D: Device, E: situ::Element>(values: &[E]) -> Result<Tensor<D, E>> {
    Tensor::from_slice(values, [values.len()])
}

pub fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}

/// `tolerance` is absolute below 1 and relative above. NaN matches NaN.
#[track_caller]
pub fn assert_close<A: Copy + Into<f64>, B: Copy + Into<f64>>(
    what: &str,
    got: &[A],
    expected: &[B],
    tolerance: f64,
) {
    assert_eq!(got.len(), expected.len(), "{what}");
    for (i, (&got, &expected)) in got.iter().zip(expected).enumerate() {
        let (got, expected): (f64, f64) = (got.into(), expected.into());
        let is_same = got == expected || (got.is_nan() && expected.is_nan());
        let is_near = expected.is_finite() && (got - expected).abs() <= tolerance * expected.abs().max(1.0);
        assert!(is_same || is_near, "{what}, element {i}: got {got}, expected {expected}");
    }
}

pub type Map<'a, D, E> = &'a dyn Fn(&[Tensor<D, E>]) -> Result<Tensor<D, E>>;

/// `map` of `columns`, with `step` added to column number `moved`.
pub fn shifted<D: Device>(
    map: Map<'_, D, f64>,
    columns: &[Vec<f32>],
    moved: usize,
    step: f64,
) -> Result<Vec<f64>> {
    let mut columns: Vec<_> = columns.iter().map(|column| widen(column)).collect();
    columns[moved].iter_mut().for_each(|value| *value += step);
    map(&columns.iter().map(|column| vector(column)).collect::<Result<Vec<_>>>()?)?.to_vec()
}

/// Checks the `f32` and `f64` values against `plain`, and the `f32` gradients against differences of the latter.
pub fn check_element<D: Device>(
    ranges: &[Range<f32>],
    plain: fn(&[f32]) -> f32,
    single: Map<'_, D, f32>,
    double: Map<'_, D, f64>,
) -> Result<()> {
    let mut random = Random(1);
    let columns: Vec<_> = ranges.iter().map(|range| random.floats(SAMPLES, range.clone())).collect();
    let at = |i: usize| plain(&columns.iter().map(|column| column[i]).collect::<Vec<_>>());
    let expected: Vec<_> = (0..SAMPLES).map(at).collect();
    assert!(expected.iter().all(|value| value.is_finite()), "the ranges leave the function's domain");

    let inputs =
        columns.iter().map(|column| Ok(vector(column)?.requires_grad())).collect::<Result<Vec<_>>>()?;
    let output = single(&inputs)?;
    assert_close("f32 values", &output.to_vec()?, &expected, 1e-5);
    assert_close("f64 values", &shifted(double, &columns, 0, 0.0)?, &expected, 1e-5);

    let upstream = random.floats(SAMPLES, -2.0..2.0);
    let grads = output.backward_with(vector(&upstream)?)?;
    for (i, input) in inputs.iter().enumerate() {
        let (above, below) = (shifted(double, &columns, i, STEP)?, shifted(double, &columns, i, -STEP)?);
        let estimate = |k: usize| f64::from(upstream[k]) * (above[k] - below[k]) / (2.0 * STEP);
        let estimates: Vec<_> = (0..SAMPLES).map(estimate).collect();
        assert_close(&format!("gradient of parameter {i}"), &grads.get(input)?.to_vec()?, &estimates, 1e-4);
    }
    check_second_derivatives(double, &columns, &|_| true)
}

/// Checks the derivatives of the sum of all gradients against differences of that sum, at the samples that `is_smooth`.
pub fn check_second_derivatives<D: Device>(
    map: Map<'_, D, f64>,
    columns: &[Vec<f32>],
    is_smooth: &dyn Fn(usize) -> bool,
) -> Result<()> {
    let sum_of_slopes = |inputs: &[Tensor<D, f64>]| {
        let inputs: Vec<_> = inputs.iter().map(Tensor::requires_grad).collect();
        let gradients = map(&inputs)?.sum_all()?.backward_tracked()?;
        inputs[1..].iter().try_fold(gradients.get(&inputs[0])?, |sum, input| sum + gradients.get(input))
    };
    let inputs = columns
        .iter()
        .map(|column| Ok(vector(&widen(column))?.requires_grad()))
        .collect::<Result<Vec<_>>>()?;
    let second = sum_of_slopes(&inputs)?.sum_all()?.backward()?;
    for (moved, input) in inputs.iter().enumerate() {
        let at = |step| shifted(&sum_of_slopes, columns, moved, step);
        let (below, above, found) = (at(-STEP)?, at(STEP)?, second.get(input)?.to_vec()?);
        let pair = |i: usize| (found[i], (above[i] - below[i]) / (2.0 * STEP));
        let (found, estimates): (Vec<_>, Vec<_>) = (0..SAMPLES).filter(|&i| is_smooth(i)).map(pair).unzip();
        assert_close(&format!("second derivative by parameter {moved}"), &found, &estimates, 1e-4);
    }
    Ok(())
}

/// For each `function(parameter in range, ..);`, tests that run [`check_element`] on every device.
macro_rules! check_elements {
    ($($name:ident($($parameter:ident in $range:expr),+);)*) => {
        mod matches_its_plain_function_and_finite_differences {
            $(fn $name<D: situ::Device>() -> situ::Result<()> {
                crate::harness::check_element::<D>(
                    &[$($range),+],
                    |values| {
                        let [$($parameter),+] = *values else { unreachable!("one for each range") };
                        super::$name($($parameter),+)
                    },
                    &crate::harness::check_elements!(@map $name $($parameter)+),
                    &crate::harness::check_elements!(@map $name $($parameter)+),
                )
            })*
            crate::support::on_every_device!($($name),*);
        }
    };
    (@map $name:ident $($parameter:ident)+) => {
        |tensors| {
            let [$($parameter),+] = tensors else { unreachable!("one for each range") };
            super::$name::map($($parameter),+)
        }
    };
}
pub(crate) use check_elements;
