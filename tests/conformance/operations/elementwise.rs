//! Operations on each element. A new one is one row of [`unary`] or [`binary`].

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_2_SQRT_PI, LN_2, TAU};

use situ::{Device, Float, Numeric, Tensor, activation, device_fn};

use crate::harness::Values::{Few, Ordinary, Positive, Small, Special};
use crate::harness::{Case, Layout, Sample, case, ids, tables};
use crate::reference::{Array, Real};

tables!(unary: floats, activations: [f32, f64], binary: floats, operators: [f32, situ::f16], comparisons: elements, choices: elements, limits: numbers, classes: elements, logic: [bool]);

/// Not a multiple of any vector's length.
const ODD: &[usize] = &[5, 7];

fn sign(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.signum() }
}

fn logistic(x: f64) -> (f64, f64) {
    let y = 1.0 / (1.0 + (-x).exp());
    (y, y * (1.0 - y))
}

fn normal_distribution(x: f64) -> (f64, f64) {
    (0.5 * libm::erfc(-x * FRAC_1_SQRT_2), (-0.5 * x * x).exp() / TAU.sqrt())
}

fn nearly_normal_distribution(x: f64) -> (f64, f64) {
    let y = (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh();
    (0.5 * (1.0 + y), 0.5 * (1.0 - y * y) * FRAC_2_PI.sqrt() * (1.0 + 3.0 * 0.044715 * x * x))
}

fn softplus(x: f64) -> (f64, f64) {
    (if x > 700.0 { x } else { x.exp().ln_1p() }, logistic(x).0)
}

/// `x` times a gate.
fn gated(x: f64, (gate, slope): (f64, f64)) -> (f64, f64) {
    (x * gate, gate + x * slope)
}

/// Each row is a method, the values for which it is defined, and its value and slope.
fn unary<D: Device, E: Float + Sample>() -> Vec<Case> {
    macro_rules! rows {
        ($($method:ident $(($argument:expr))? on $values:ident: $function:expr;)*) => {
            vec![$(
                case!(|x| x.$method($($argument)?), x.map(&|x| x.apply($function)))
                    .of($values).on_each(&[ODD, &[], &[0, 3], &[131]])
                    .of(Special).on(&[&[131]])
            ),*]
        };
    }
    rows! {
        neg on Ordinary: |x| (-x, -1.0);
        abs on Few: |x| (x.abs(), sign(x));
        sign on Few: |x| (sign(x), 0.0);
        sqrt on Positive: |x| (x.sqrt(), 0.5 / x.sqrt());
        recip on Positive: |x| (1.0 / x, -1.0 / (x * x));
        exp on Ordinary: |x| (x.exp(), x.exp());
        ln on Positive: |x| (x.ln(), 1.0 / x);
        sin on Ordinary: |x| (x.sin(), x.cos());
        cos on Ordinary: |x| (x.cos(), -x.sin());
        tanh on Ordinary: |x| (x.tanh(), x.cosh().powi(-2));
        erf on Ordinary: |x| (libm::erf(x), FRAC_2_SQRT_PI * (-x * x).exp());
        floor on Ordinary: |x| (x.floor(), 0.0);
        ceil on Ordinary: |x| (x.ceil(), 0.0);
        round on Few: |x| (x.round_ties_even(), 0.0);
        relu on Few: |x| if x <= 0.0 { (0.0, 0.0) } else { (x, 1.0) };
        sigmoid on Few: logistic;
        silu on Few: |x| gated(x, logistic(x));
        gelu on Ordinary: |x| gated(x, normal_distribution(x));
        gelu_tanh on Ordinary: |x| gated(x, nearly_normal_distribution(x));
        rsqrt on Positive: |x| (1.0 / x.sqrt(), -0.5 / (x * x.sqrt()));
        exp_m1 on Ordinary: |x| (x.exp_m1(), x.exp());
        ln_1p on Small: |x| (x.ln_1p(), 1.0 / (1.0 + x));
        log2 on Positive: |x| (x.log2(), 1.0 / (x * LN_2));
        tan on Small: |x| (x.tan(), x.cos().powi(-2));
        asin on Small: |x| (x.asin(), 1.0 / (1.0 - x * x).sqrt());
        acos on Small: |x| (x.acos(), -1.0 / (1.0 - x * x).sqrt());
        atan on Ordinary: |x| (x.atan(), 1.0 / (1.0 + x * x));
        sinh on Ordinary: |x| (x.sinh(), x.cosh());
        cosh on Ordinary: |x| (x.cosh(), x.sinh());
        softplus on Few: softplus;
        leaky_relu(0.25) on Few: |x| if x > 0.0 { (x, 1.0) } else { (0.25 * x, 0.25) };
        elu(1.5) on Few: |x| if x > 0.0 { (x, 1.0) } else { (1.5 * x.exp_m1(), 1.5 * x.exp()) };
    }
}

#[device_fn]
fn all_activations(a: f32, b: f32, c: f32, d: f32) -> f32 {
    activation::sigmoid(a) + activation::silu(b) + activation::gelu(c) + activation::softplus(d)
}

fn sum_of_activations([a, b, c, d]: [Real; 4]) -> Real {
    a.apply(logistic)
        + b.apply(|x| gated(x, logistic(x)))
        + c.apply(|x| gated(x, normal_distribution(x)))
        + d.apply(softplus)
}

/// Those of `situ::activation`, called by a user's function.
fn activations<D: Device, E: Float + Sample>() -> Vec<Case> {
    let case =
        case!(|a, b, c, d| all_activations::map(a, b, c, d), Array::zip([a, b, c, d], &sum_of_activations));
    vec![case.of(Few).on(&[ODD; 4])]
}

#[test]
fn activations_are_plain_functions_too() {
    for x in [-90.0, -1.5, 0.0, 0.25, 90.0] {
        let expected = sum_of_activations([Real::constant(x.into()); 4]).value;
        assert_eq!(f32::KIND.compare(&[all_activations(x, x, x, x).into()], &[expected]), Ok(()));
    }
}

fn power(base: Real, exponent: Real) -> Real {
    let (a, b) = (base.value, exponent.value);
    Real::derived(a.powf(b), &[(base, b * a.powf(b - 1.0)), (exponent, a.powf(b) * a.ln())])
}

fn remainder([a, b]: [Real; 2]) -> Real {
    Real::derived(a.value % b.value, &[(a, 1.0), (b, -(a.value / b.value).trunc())])
}

fn angle([y, x]: [Real; 2]) -> Real {
    let square = y.value * y.value + x.value * x.value;
    Real::derived(y.value.atan2(x.value), &[(y, x.value / square), (x, -y.value / square)])
}

/// Adds trials of two inputs that are alike, that broadcast, that are scalar or empty, and that are not finite.
fn on_pairs(case: Case) -> Case {
    case.on(&[ODD, ODD])
        .on(&[&[3, 1, 7], &[5, 1]])
        .on(&[&[], &[]])
        .on(&[&[0, 3], &[3]])
        .of(Special)
        .on(&[&[701], &[701]])
}

fn binary<D: Device, E: Float + Sample>() -> Vec<Case> {
    macro_rules! rows {
        ($($method:ident on $values:ident: $function:expr;)*) => {
            vec![$(on_pairs(case!(|a, b| a.$method(b), Array::zip([a, b], &$function)).of($values))),*]
        };
    }
    rows! {
        add on Ordinary: |[a, b]| a + b;
        sub on Ordinary: |[a, b]| a - b;
        mul on Ordinary: |[a, b]| a * b;
        div on Positive: |[a, b]| a / b;
        pow on Positive: |[a, b]| power(a, b);
        rem on Positive: remainder;
        atan2 on Ordinary: angle;
        maximum on Few: |pair| Real::extreme(&pair, 1.0);
        minimum on Few: |pair| Real::extreme(&pair, -1.0);
    }
}

/// The operators, and the operands that are not plain tensors: numbers on either side, and `Result`s.
fn operators<D: Device, E: Float + Sample>() -> Vec<Case> {
    let of_one = [
        case!(|x| -x, x.map(&|x| x * -1.0)),
        case!(|x| x + 1.5, x.map(&|x| x + 1.5)),
        case!(|x| x.clone() - 2, x.map(&|x| x - 2.0)),
        case!(|x| x * 0.25_f32, x.map(&|x| x * 0.25)),
        case!(|x| x / 3_usize, x.map(&|x| x / 3.0)),
        case!(|x| x % 0.75, x.map(&|x| remainder([x, Real::constant(0.75)]))),
        case!(|x| 2.0 - x, x.map(&|x| Real::constant(2.0) - x)),
        case!(|x| 3 / x, x.map(&|x| Real::constant(3.0) / x)),
        case!(|x| x * x, x.map(&|x| x * x)),
        case!(|x| x.neg()?.pow(3), x.map(&|x| x * x * x * -1.0)),
        case!(|x| x.neg()?.pow(2), x.map(&|x| x * x)),
        case!(|x| x.pow(0.5), x.map(&Real::sqrt)),
        case!(|x| x.maximum(1.0), x.map(&|x| Real::extreme(&[x, Real::constant(1.0)], 1.0))),
    ];
    let of_two = [
        case!(|a, b| a * b + a, Array::zip([a, b], &|[a, b]| a * b + a)),
        case!(|a, b| a / (a + b), Array::zip([a, b], &|[a, b]| a / (a + b))),
        case!(|a, b| -a % b, Array::zip([a, b], &|[a, b]| remainder([a * -1.0, b]))),
        case!(|a, b| a.add(b.exp()), Array::zip([a, b], &|[a, b]| a + b.exp())),
    ];
    let of_one = of_one.into_iter().map(|case| case.of(Positive).on_each(&[&[35], &[]]));
    of_one.chain(of_two.map(|case| case.of(Positive).on(&[ODD, &[7]]))).collect()
}

fn flag(is_set: bool) -> Real {
    Real::constant(is_set.into())
}

fn comparisons<D: Device, E: Sample>() -> Vec<Case> {
    macro_rules! rows {
        ($($method:ident $operator:tt),*) => {
            vec![$(on_pairs(
                case!(|a, b| a.$method(b), Array::zip([a, b], &|[a, b]| flag(a.value $operator b.value))).of(Few)
            )),*]
        };
    }
    let mut cases = rows!(eq ==, ne !=, lt <, le <=, gt >, ge >=);
    cases
        .push(case!(|x| x.ge(Tensor::<D, E>::ones([])), x.map(&|x| flag(x.value >= 1.0))).of(Few).on(&[ODD]));
    cases
}

fn classes<D: Device, E: Sample>() -> Vec<Case> {
    [
        case!(|x| x.is_nan(), x.map(&|x| flag(x.value.is_nan()))),
        case!(|x| x.is_finite(), x.map(&|x| flag(x.value.is_finite()))),
    ]
    .map(|case| case.of(Special).on(&[&[131]]).of(Ordinary).on_each(&[ODD, &[], &[0, 3]]))
    .into()
}

fn choices<D: Device, E: Sample>() -> Vec<Case> {
    let mask = || Layout::Transposed.tensor::<D, bool>(&ids(ODD, 2));
    let choose = |a: &Array, b: &Array| {
        Array::zip([&ids(ODD, 2), a, b], &|[mask, a, b]| if mask.value == 1.0 { a } else { b })
    };
    vec![
        case!(|a, b| mask()?.select(a, b), choose(a, b))
            .on(&[ODD, ODD])
            .on(&[&[2, 1, 7], &[]])
            .on(&[&[0, 1, 1], &[7]])
            .of(Special)
            .on(&[ODD, ODD]),
        case!(|x| mask()?.select(Tensor::<D, E>::ones([]), x), choose(&Array::constant(&[], &[1.0]), x))
            .on(&[ODD]),
    ]
}

fn clamp([x, min, max]: [Real; 3]) -> Real {
    if min.value.is_nan() || max.value.is_nan() {
        return Real::constant(f64::NAN);
    }
    let raised = if x.value < min.value { min } else { x };
    if raised.value > max.value { max } else { raised }
}

fn limits<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    vec![
        case!(|x| x.clamp(0, 1), x.map(&|x| clamp([x, Real::ZERO, Real::constant(1.0)])))
            .of(Few)
            .on_each(&[ODD, &[], &[0]])
            .of(Special)
            .on(&[ODD]),
        case!(|x, min, max| x.clamp(min, max), Array::zip([x, min, max], &clamp))
            .on(&[ODD, ODD, ODD])
            .on(&[ODD, &[7], &[]])
            .of(Special)
            .on(&[ODD, ODD, ODD]),
    ]
}

/// `E` is `bool`, which only a cast can tell the compiler.
fn logic<D: Device, E: Sample>() -> Vec<Case> {
    let mask = Tensor::<D, E>::cast::<bool>;
    vec![
        on_pairs(case!(|a, b| mask(a)?.and(mask(b)), Array::zip([a, b], &|[a, b]| a * b))),
        on_pairs(case!(|a, b| mask(a)?.or(mask(b)), Array::zip([a, b], &|[a, b]| a + b))),
        on_pairs(case!(|a, b| mask(a)?.xor(mask(b)), Array::zip([a, b], &|[a, b]| a - b))),
        case!(|x| mask(x).and_then(|mask| !mask), x.map(&|x| flag(x.value == 0.0))).on_each(&[
            ODD,
            &[],
            &[0],
        ]),
    ]
}
