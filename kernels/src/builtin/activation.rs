//! Activation functions.
#![allow(missing_docs, reason = "the methods of tensors describe them")]

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use situ_macros::device_fn;

#[device_fn(builtin, cheap)]
pub fn relu(x: f32) -> f32 {
    if x <= 0.0 { 0.0 } else { x }
}

#[device_fn(builtin, costly, plain, gradient = sigmoid_slope)]
pub fn sigmoid(x: f32) -> f32 {
    let small = (-x.abs()).exp();
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

/// The formula's own derivative would be 0 at `x = 0`, where `abs` has its corner. Each side of this branch is right there.
#[device_fn(builtin, callee)]
fn sigmoid_slope(x: f32) -> f32 {
    let small = (if x < 0.0 { x } else { -x }).exp();
    small / ((1.0 + small) * (1.0 + small))
}

#[device_fn(builtin, costly, plain)]
pub fn silu(x: f32) -> f32 {
    x * sigmoid(x)
}

#[device_fn(builtin, costly)]
pub fn gelu(x: f32) -> f32 {
    let half = 0.5 * x;
    half.mul_add((x * FRAC_1_SQRT_2).erf(), half)
}

#[device_fn(builtin, costly)]
pub fn gelu_tanh(x: f32) -> f32 {
    0.5 * x * (1.0 + (FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x)).tanh())
}

/// `ln(1 + exp(x))`, in a form that cannot overflow.
#[device_fn(builtin, plain, interpreted, gradient = sigmoid)]
pub fn softplus(x: f32) -> f32 {
    (if x > 0.0 { x } else { 0.0 }) + (-x.abs()).exp().ln_1p()
}

#[device_fn(builtin)]
pub fn leaky_relu(x: f32, slope: f32) -> f32 {
    if x > 0.0 { x } else { slope.detach() * x }
}

#[device_fn(builtin, interpreted)]
pub fn elu(x: f32, alpha: f32) -> f32 {
    if x > 0.0 { x } else { alpha.detach() * x.exp_m1() }
}
