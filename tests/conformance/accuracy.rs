//! The error of the math functions, over all magnitudes.

use std::f64::consts::FRAC_PI_2;

use situ::{Cpu, Device, Result, Tensor};

use crate::harness::vector;
use crate::support::on_every_device;

on_every_device!(
    math_functions_are_within_four_units_in_the_last_place,
    remainders_and_logarithms_of_powers_are_exact,
    integers_of_any_size_are_divided_exactly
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
    check("cube", x.pow(3), |x| x.powi(3))?;
    check("seventh power", x.pow(7), |x| x.powi(7))?;
    check("inverse square", x.pow(-2), |x| x.powi(-2))?;
    check("inverse", x.pow(-1), f64::recip)?;
    check("root", x.pow(0.5), |x| if x == f64::NEG_INFINITY { -x } else { x.sqrt() })?;
    check("inverse root", x.pow(-0.5), |x| x.powf(-0.5))?;
    check("fractional power", x.pow(1.625), |x| x.powf(1.625))?;
    check("power of a base", x.ones_like()?.mul(1.25)?.pow(&x), |x| 1.25_f64.powf(x))?;
    check("power of a negative base", x.ones_like()?.neg()?.pow(&x), |x| (-1_f64).powf(x))?;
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

/// The same kinds of arguments in `f64`.
fn wide_arguments() -> Vec<f64> {
    let everywhere = (0..u64::MAX).step_by(922_337_203_685_477).map(f64::from_bits);
    let ordinary = (-30_000..30_000).map(|i| f64::from(i) * 0.000_213_7);
    let until_exp_ends = (-7500..7200).map(|i| f64::from(i) * 0.100_03);
    let near_roots_of_sin_and_cos = (1..6000).flat_map(|i| [i, i * 113]).map(|i| f64::from(i) * FRAC_PI_2);
    let near_root_of_ln = (-100..100).map(|i| f64::from_bits(1_f64.to_bits().wrapping_add_signed(i)));
    let special =
        [0.0, -0.0, -1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, f64::MAX, 5e-324, 709.782_712_893];
    let all = everywhere.chain(ordinary).chain(until_exp_ends).chain(near_roots_of_sin_and_cos);
    all.chain(near_root_of_ln).chain(special).collect()
}

/// A GPU has NVIDIA's library for these.
#[test]
fn f64_functions_are_within_four_units_of_the_standard_library() -> Result<()> {
    let (arguments, mut failures) = (wide_arguments(), Vec::new());
    let x = vector::<Cpu, f64>(&arguments)?;
    let mut check = |name: &str, result: Result<Tensor<Cpu, f64>>, most: u64, exact: fn(f64) -> f64| {
        // Neighbouring floats of one sign have neighbouring bits.
        let units_off = |y: f64, exact: f64| {
            if y.is_nan() && exact.is_nan() { 0 } else { y.to_bits().abs_diff(exact.to_bits()) }
        };
        let errors = result?.to_vec()?.into_iter().zip(&arguments).map(|(y, &x)| (units_off(y, exact(x)), x));
        let worst = errors.filter(|&(error, _)| error > most).max_by_key(|&(error, _)| error);
        failures.extend(worst.map(|(error, x)| format!("{name}({x:e}) is off by {error}")));
        Result::<()>::Ok(())
    };
    check("exp", x.exp(), 4, f64::exp)?;
    check("exp_m1", x.exp_m1(), 4, f64::exp_m1)?;
    check("ln", x.ln(), 4, f64::ln)?;
    check("ln_1p", x.ln_1p(), 4, f64::ln_1p)?;
    check("log2", x.log2(), 4, f64::log2)?;
    check("tanh", x.tanh(), 4, f64::tanh)?;
    check("erf", x.erf(), 4, libm::erf)?;
    check("sin", x.sin(), 4, f64::sin)?;
    check("cos", x.cos(), 4, f64::cos)?;
    check("tan", x.tan(), 4, f64::tan)?;
    check("asin", x.asin(), 4, f64::asin)?;
    check("acos", x.acos(), 4, f64::acos)?;
    check("atan", x.atan(), 4, f64::atan)?;
    check("atan2 of the height", x.atan2(-0.75), 4, |y| y.atan2(-0.75))?;
    check("atan2 of the width", x.ones_like()?.mul(3)?.atan2(&x), 4, |x| 3_f64.atan2(x))?;
    check("sinh", x.sinh(), 4, f64::sinh)?;
    check("cosh", x.cosh(), 4, f64::cosh)?;
    check("cube", x.pow(3), 4, |x| x.powf(3.0))?;
    check("inverse root", x.pow(-0.5), 4, |x| x.powf(-0.5))?;
    check("fractional power", x.pow(1.625), 4, |x| x.powf(1.625))?;
    check("high power", x.pow(-31.9), 4, |x| x.powf(-31.9))?;
    check("power of a base", x.ones_like()?.mul(1.414)?.pow(&x), 4, |x| 1.414_f64.powf(x))?;
    check("power of a whole number", x.floor()?.pow(5), 0, |x| x.floor().powf(5.0))?;
    check("remainder", x.rem(-0.1), 0, |x| x % -0.1)?;
    check("remainder of a number", x.ones_like()?.mul(7.3)?.rem(&x), 0, |x| 7.3 % x)?;
    assert!(failures.is_empty(), "{failures:#?}");
    Ok(())
}

/// The CPU divides small ones as floats.
fn integers_of_any_size_are_divided_exactly<D: Device>() -> Result<()> {
    let near_powers = (0..63).flat_map(|bits| (-4..4).map(move |step| (1_i64 << bits) + step));
    let dividends: Vec<_> = near_powers.clone().chain(near_powers.map(|x| -x)).collect();
    let x = vector::<D, i64>(&dividends)?;
    for divisor in [1, -1, 3, -7, (1 << 25) + 1, (1 << 50) - 1, -(1 << 50), (1 << 53) + 1] {
        assert!(x.div(divisor)?.to_vec()?.into_iter().eq(dividends.iter().map(|x| x / divisor)), "{divisor}");
        assert!(x.rem(divisor)?.to_vec()?.into_iter().eq(dividends.iter().map(|x| x % divisor)), "{divisor}");
    }
    Ok(())
}
