//! Gradients that a float can hold, although a step on the way to them overflows or underflows.

use situ::math::erf;
use situ::prelude::*;

use crate::harness::{vector, widen};
use crate::support::on_every_device;

#[track_caller]
fn assert_slopes(what: &str, at: &[f32], got: &[f32], expected: &[f64]) {
    for ((x, &got), expected) in at.iter().zip(got).zip(expected) {
        let is_near = (f64::from(got) - expected).abs() <= (1e-4 * expected.abs()).max(1e-30);
        assert!(is_near, "{what} at {x:e}: got {got:e}, expected {expected:e}");
    }
}

/// The slope of the logistic function.
fn bell(x: f64) -> f64 {
    (2.0 * (x / 2.0).cosh()).powi(-2)
}

/// A test for each `name: body, slope in f64, places;`. A debug build has no hasty lanes without `inline`, and
/// each place has a call of its own so that no other's NaN brings in the careful ones.
macro_rules! slopes {
    (|$x:ident| $($name:ident: $body:expr, $slope:expr, $places:expr;)*) => {
        $(fn $name<D: Device>() -> Result<()> {
            #[device_fn(inline)]
            fn function($x: f32) -> f32 {
                $body
            }
            check::<D>(stringify!($body), |x| function::map(x), |$x| $slope, &$places)
        })*
        on_every_device!($($name),*);
    };
}

fn check<D: Device>(
    text: &str,
    map: fn(&Tensor<D>) -> Result<Tensor<D>>,
    slope: fn(f64) -> f64,
    places: &[f32],
) -> Result<()> {
    for &place in places {
        let x = Tensor::<D>::scalar(place)?.requires_grad();
        assert_slopes(text, &[place], &map(&x)?.backward()?.get(&x)?.to_vec()?, &[slope(place.into())]);
    }
    Ok(())
}

const FAR: [f32; 8] = [-200.0, -89.0, -88.0, -60.0, -50.0, -1.0, 50.0, 89.0];

slopes! { |x|
    division: 1.0 / (1.0 + (-x).exp()), bell(x), FAR;
    division_whose_divisor_fits_but_not_its_slope: 1.0 / (1.0 + (-10.0 * x).exp()), 10.0 * bell(10.0 * x), [-8.8, -5.0];
    reciprocal: (1.0 + (-x).exp()).recip(), bell(x), FAR;
    whole_power: (1.0 + (-x).exp()).powi(-1), bell(x), FAR;
    real_power: (1.0 + (-x).exp()).powf(-0.75), 0.75 * (1.0 + (-x).exp()).powf(0.25) * bell(x), [-200.0, -60.0, -1.0];
    logarithm_of_a_subnormal: (x * 1e-30).ln(), x.recip(), [1e-9, 1.0];
    double_exponential: (-x.exp()).exp(), -(x - x.exp()).exp(), FAR;
    hyperbolic_tangent: x.exp().ln_1p().tanh(), x.exp().ln_1p().cosh().powi(-2) / (1.0 + (-x).exp()), FAR;
    error_function: erf(x.exp()), std::f64::consts::FRAC_2_SQRT_PI * (x - (2.0 * x).exp()).exp(), FAR;
    arc_tangent: x.exp().atan(), 0.5 / x.cosh(), FAR;
    angle: x.atan2(1e-25), 1e-25 / (x * x + 1e-50), [0.0, 1e-25, 1e-20, 1.0];
    area_cosine: x.acosh(), (x * x - 1.0).sqrt().recip(), [1.000_01, 1e25];
}

fn an_infinite_slope_is_not_taken_for_an_overflow<D: Device>() -> Result<()> {
    #[device_fn]
    fn square_of_root(x: f32) -> f32 {
        x.sqrt().powf(2.0)
    }
    let x = Tensor::<D>::scalar(0.0)?.requires_grad();
    let slope = square_of_root::map(&x)?.backward()?.get(&x)?.item()?;
    assert!(slope.is_nan(), "the slope is 1, which the chain rule cannot know, and not {slope}");
    Ok(())
}

fn a_vast_reduction_passes_its_gradient_on<D: Device>() -> Result<()> {
    #[device_fn(inline)]
    fn share(x: Row) -> f32 {
        1.0 / (1.0 + x.exp().sum())
    }
    for at in [[50.0, 49.0], [60.0, 61.0], [89.0, 88.0], [1.0, 2.0]] {
        let (x, powers) = (vector::<D, f32>(&at)?.requires_grad(), at.map(|x| f64::from(x).exp()));
        let expected = powers.map(|power| -power / (1.0 + powers[0] + powers[1]).powi(2));
        assert_slopes("share", &at, &share::map(&x)?.backward()?.get(&x)?.to_vec()?, &expected);
    }
    Ok(())
}

fn layer_norm_has_its_gradient_at_any_scale<D: Device>() -> Result<()> {
    for scale in [1e-9, 1.0, 1e16] {
        let at = [-2.0, -1.0, 3.0].map(|x| x * scale);
        let (x, wide) = (vector::<D, f32>(&at)?.requires_grad(), widen(&at));
        let variance = wide.iter().map(|x| x * x).sum::<f64>() / 3.0;
        let slope =
            |i: usize| (f64::from(i == 0) - (1.0 + wide[0] * wide[i] / variance) / 3.0) / variance.sqrt();
        let gradients = x.layer_norm(1.0, 0.0, 0.0)?.narrow(0, 0, 1)?.sum_all()?.backward()?;
        assert_slopes("layer_norm", &at, &gradients.get(&x)?.to_vec()?, &[0, 1, 2].map(slope));
    }
    Ok(())
}

on_every_device!(
    an_infinite_slope_is_not_taken_for_an_overflow,
    a_vast_reduction_passes_its_gradient_on,
    layer_norm_has_its_gradient_at_any_scale,
);
