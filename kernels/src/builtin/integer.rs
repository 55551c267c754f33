//! Arithmetic and comparisons on integers and `bool`s.
//!
//! Every such type fits an `i64`, and cutting a result back to it is the same as wrapping in it.

use situ_macros::device_fn;

macro_rules! cheap {
    ($($name:ident: |$($parameter:ident),*| -> $result:ident $body:block)*) => {$(
        #[device_fn(builtin, cheap)]
        pub fn $name($($parameter: i64),*) -> $result $body
    )*};
}
cheap! {
    add: |a, b| -> i64 { a.wrapping_add(b) }
    sub: |a, b| -> i64 { a.wrapping_sub(b) }
    mul: |a, b| -> i64 { a.wrapping_mul(b) }
    maximum: |a, b| -> i64 { a.max(b) }
    minimum: |a, b| -> i64 { a.min(b) }
    eq: |a, b| -> bool { a == b }
    ne: |a, b| -> bool { a != b }
    lt: |a, b| -> bool { a < b }
    le: |a, b| -> bool { a <= b }
    neg: |x| -> i64 { x.wrapping_neg() }
    abs: |x| -> i64 { x.wrapping_abs() }
    sign: |x| -> i64 { x.clamp(-1, 1) }
    relu: |x| -> i64 { x.max(0) }
}

#[device_fn(builtin)]
pub fn div(a: i64, b: i64) -> i64 {
    a / b
}

/// A negative exponent gives the truncated reciprocal: 0, unless the base is 1 or -1.
#[device_fn(builtin)]
pub fn pow(base: i64, exponent: i64) -> i64 {
    if exponent < 0 && base != 1 && base != -1 {
        return 0;
    }
    let (mut power, mut square, mut bits) = (1, base, exponent.unsigned_abs());
    while bits != 0 {
        if bits & 1 == 1 {
            power *= square;
        }
        square *= square;
        bits >>= 1;
    }
    power
}

#[device_fn(builtin)]
pub fn clamp(x: i64, min: i64, max: i64) -> i64 {
    x.clamp(min, max)
}

#[device_fn(builtin)]
pub fn select(condition: bool, a: i64, b: i64) -> i64 {
    if condition { a } else { b }
}

#[device_fn(builtin, callee)]
pub fn in_triangle(row: i64, column: i64, diagonal: i64, lower: bool) -> bool {
    if lower { column - row <= diagonal } else { column - row >= diagonal }
}

#[device_fn(builtin)]
pub fn triangle(x: i64, row: i64, column: i64, diagonal: i64, lower: bool) -> i64 {
    if in_triangle(row, column, diagonal, lower) { x } else { 0 }
}

#[device_fn(builtin, interpreted)]
pub fn rem(a: i64, b: i64) -> i64 {
    a % b
}
