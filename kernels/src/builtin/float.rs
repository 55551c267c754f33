//! Arithmetic, comparisons and math on floats.

use situ_macros::device_fn;

// The runtime passes the gradient of a sum or difference on without running anything.
#[device_fn(builtin, no_gradient, cheap)]
pub fn add(a: f32, b: f32) -> f32 {
    a + b
}

#[device_fn(builtin, no_gradient, cheap)]
pub fn sub(a: f32, b: f32) -> f32 {
    a - b
}

#[device_fn(builtin, no_gradient, cheap)]
pub fn neg(x: f32) -> f32 {
    -x
}

#[device_fn(builtin, no_gradient, cheap)]
pub fn mul(a: f32, b: f32) -> f32 {
    a * b
}

#[device_fn(builtin, cheap)]
pub fn div(a: f32, b: f32) -> f32 {
    a / b
}

#[device_fn(builtin, costly)]
pub fn pow(base: f32, exponent: f32) -> f32 {
    base.powf(exponent)
}

#[device_fn(builtin, cheap)]
pub fn maximum(a: f32, b: f32) -> f32 {
    a.maximum(b)
}

#[device_fn(builtin, cheap)]
pub fn minimum(a: f32, b: f32) -> f32 {
    a.minimum(b)
}

#[device_fn(builtin)]
pub fn clamp(x: f32, min: f32, max: f32) -> f32 {
    if min.is_nan() || max.is_nan() { f32::NAN } else { x.clamp(min, max) }
}

#[device_fn(builtin, no_gradient)]
pub fn select(condition: bool, a: f32, b: f32) -> f32 {
    if condition { a } else { b }
}

#[device_fn(builtin)]
pub fn eq(a: f32, b: f32) -> bool {
    a == b
}

#[device_fn(builtin)]
pub fn ne(a: f32, b: f32) -> bool {
    a != b
}

#[device_fn(builtin)]
pub fn lt(a: f32, b: f32) -> bool {
    a < b
}

#[device_fn(builtin)]
pub fn le(a: f32, b: f32) -> bool {
    a <= b
}

#[device_fn(builtin)]
pub fn is_finite(x: f32) -> bool {
    x.is_finite()
}

/// 1 for an element that its axis's `max` or `min` could have come from, and 0 for the others.
#[device_fn(builtin, no_gradient)]
pub fn tie(x: f32, extreme: f32) -> f32 {
    if x == extreme || x.is_nan() { 1.0 } else { 0.0 }
}

#[device_fn(builtin)]
pub fn sign(x: f32) -> f32 {
    if x == 0.0 { 0.0 } else { x.signum() }
}

/// Halves go to the even neighbour, as in NumPy and PyTorch.
#[device_fn(builtin)]
pub fn round(x: f32) -> f32 {
    x.round_ties_even()
}

macro_rules! methods {
    (#$attribute:tt $($name:ident),*) => {$(
        #$attribute
        pub fn $name(x: f32) -> f32 {
            x.$name()
        }
    )*};
}
methods!(
    #[device_fn(builtin)]
    abs,
    sqrt,
    recip,
    floor,
    ceil
);
methods!(
    #[device_fn(builtin, costly)]
    exp,
    ln,
    sin,
    cos,
    tanh,
    erf
);
methods!(
    #[device_fn(builtin, interpreted)]
    tan,
    asin,
    acos,
    atan,
    sinh,
    cosh,
    exp_m1,
    ln_1p,
    log2
);

#[device_fn(builtin)]
pub fn rsqrt(x: f32) -> f32 {
    x.sqrt().recip()
}

/// The square root of a sum of squares. Where that is 0 it has a corner, and takes the slope 0 there.
#[device_fn(builtin, interpreted)]
pub fn root_of_squares(sum: f32) -> f32 {
    if sum == 0.0 { 0.0 } else { sum.sqrt() }
}

#[device_fn(builtin, interpreted)]
pub fn atan2(y: f32, x: f32) -> f32 {
    y.atan2(x)
}

#[device_fn(builtin, interpreted)]
pub fn rem(a: f32, b: f32) -> f32 {
    a % b
}

#[device_fn(builtin, no_gradient)]
pub fn weighted_sum(a: f32, weight_of_a: f32, b: f32, weight_of_b: f32) -> f32 {
    a * weight_of_a + b * weight_of_b
}

/// `x` on and to one side of a diagonal, which is where `column - row` is `diagonal`, and 0 elsewhere.
#[device_fn(builtin, no_gradient)]
pub fn triangle(x: f32, row: i64, column: i64, diagonal: i64, lower: bool) -> f32 {
    if super::integer::in_triangle(row, column, diagonal, lower) { x } else { 0.0 }
}

#[device_fn(builtin, cheap)]
pub fn square(x: f32) -> f32 {
    x.powi(2)
}

#[device_fn(builtin)]
pub fn cube(x: f32) -> f32 {
    x.powi(3)
}

/// `tanh` as seen from its result `y`. Only its gradient is used.
#[device_fn(builtin, gradient = tanh_slope)]
pub fn tanh_at_result(y: f32) -> f32 {
    y
}

#[device_fn(builtin, callee)]
fn tanh_slope(y: f32) -> f32 {
    1.0 - y * y
}
