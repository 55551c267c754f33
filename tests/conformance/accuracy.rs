//! The error of the `f32` math functions, over all magnitudes.

use std::f64::consts::FRAC_PI_2;

use situ::{Device, Result, Tensor};

use crate::harness::vector;
use crate::support::on_every_device;

on_every_device!(
    math_functions_are_within_four_units_in_the_last_place,
    remainders_and_logarithms_of_powers_are_exact
);

/// Floats of every exponent and both signs, many of ordinary size, and those where digits cancel or results end.
fn arguments() -> Vec<f32> {
    let everywhere = (0..u32::MAX).step_by(214_749).map(f32::from_bits);
    let ordinary = (-5000..5000).map(|i| i as f32 * 0.001_003);
    let until_exp_ends = (-5250..4500).map(|i| i as f32 * 0.020_03);
    let near_roots_of_sin_and_cos = (1..6000).map(|i| (f64::from(i) * FRAC_PI_2) as f32);
    let near_root_of_ln = (-100..100).map(|i| f32::from_bits(1_f32.to_bits().wrapping_add_signed(i)));
    everywhere
        .chain(ordinary)
        .chain(until_exp_ends)
        .chain(near_roots_of_sin_and_cos)
        .chain(near_root_of_ln)
        .collect()
}

/// The error in units in the last place of `exact`. Infinity counts as the float after the largest.
fn units_off(found: f32, exact: f64) -> f64 {
    if found.is_nan() || exact.is_nan() {
        return if found.is_nan() == exact.is_nan() { 0.0 } else { f64::INFINITY };
    }
    let end = 2_f64.powi(f32::MAX_EXP);
    let [found, exact] = [found.into(), exact].map(|value| value.clamp(-end, end));
    let exponent = exact.abs().clamp(f32::MIN_POSITIVE.into(), f32::MAX.into()).log2().floor();
    (found - exact).abs() / (exponent.exp2() * f64::from(f32::EPSILON))
}

fn math_functions_are_within_four_units_in_the_last_place<D: Device>() -> Result<()> {
    let (arguments, mut failures) = (arguments(), Vec::new());
    let x = vector::<D, f32>(&arguments)?;
    let mut check = |name: &str, result: Result<Tensor<D>>, exact: fn(f64) -> f64| {
        let errors =
            result?.to_vec()?.into_iter().zip(&arguments).map(|(y, &x)| (units_off(y, exact(x.into())), x));
        let worst = errors.filter(|(error, _)| *error > 4.0).max_by(|a, b| a.0.total_cmp(&b.0));
        failures.extend(worst.map(|(error, x)| format!("{name}({x:e}) is off by {error:.1}")));
        Result::<()>::Ok(())
    };
    check("exp", x.exp(), f64::exp)?;
    check("ln", x.ln(), f64::ln)?;
    check("tanh", x.tanh(), f64::tanh)?;
    check("erf", x.erf(), libm::erf)?;
    check("sin", x.sin(), f64::sin)?;
    check("cos", x.cos(), f64::cos)?;
    check("tan", x.tan(), f64::tan)?;
    check("asin", x.asin(), f64::asin)?;
    check("acos", x.acos(), f64::acos)?;
    check("atan", x.atan(), f64::atan)?;
    check("atan2 of the height", x.atan2(-0.75), |y| y.atan2(-0.75))?;
    check("atan2 of the width", x.ones_like()?.mul(3)?.atan2(&x), |x| 3_f64.atan2(x))?;
    check("sinh", x.sinh(), f64::sinh)?;
    check("cosh", x.cosh(), f64::cosh)?;
    check("log2", x.log2(), f64::log2)?;
    check("exp_m1", x.exp_m1(), f64::exp_m1)?;
    check("ln_1p", x.ln_1p(), f64::ln_1p)?;
    check("softplus", x.softplus(), |x| x.max(0.0) + (-x.abs()).exp().ln_1p())?;
    assert!(failures.is_empty(), "{failures:#?}");
    Ok(())
}

fn remainders_and_logarithms_of_powers_are_exact<D: Device>() -> Result<()> {
    let arguments: Vec<_> = arguments().into_iter().step_by(7).chain([-0.0, -1.5, 3.0]).collect();
    for divisor in [0.75, -0.1, 1e-42, 3e38, 0.0, f32::INFINITY] {
        for (found, x) in vector::<D, f32>(&arguments)?.rem(divisor)?.to_vec()?.into_iter().zip(&arguments) {
            let exact = x % divisor;
            assert!(
                found.to_bits() == exact.to_bits() || found.is_nan() && exact.is_nan(),
                "{x:e} % {divisor:e} is not {found:e}"
            );
        }
    }
    let (exponents, powers): (Vec<_>, Vec<_>) = (-149..128).map(|n| (n as f32, 2_f64.powi(n) as f32)).unzip();
    assert_eq!(vector::<D, f32>(&powers)?.log2()?.to_vec()?, exponents);
    Ok(())
}
