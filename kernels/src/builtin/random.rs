//! Random numbers as a function of a key and a position, and so the same on every device and thread count.

use std::f32::consts::{FRAC_2_SQRT_PI, PI, SQRT_2, TAU};

use situ_macros::device_fn;

use crate::Dropout;

/// Output number `position` of the SplitMix64 generator that starts from `key`.
#[device_fn(builtin, callee, plain)]
pub fn bits(key: u64, position: u64) -> u64 {
    let state = key.wrapping_add(position.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ (state >> 31)
}

/// A multiple of `2^-digits` in [0, 1). With the digits of the result's type, rounding cannot give 1.
#[device_fn(builtin)]
pub fn uniform(key: u64, position: u64, digits: u32) -> f32 {
    ((bits(key, position) >> (64 - digits)) as i64 as f32) / ((1_i64 << digits) as f32)
}

/// The Box-Muller transform.
#[device_fn(builtin)]
pub fn normal(key: u64, position: u64, digits: u32) -> f32 {
    let radius = (-2.0 * (1.0 - uniform(key, 2 * position, digits)).ln()).sqrt();
    radius * (TAU * uniform(key, 2 * position + 1, digits)).cos()
}

/// A normal number from `low` to `high`, by inverting the distribution. In single precision the tails would be coarse.
#[device_fn(builtin, no_gradient, interpreted)]
pub fn truncated_normal(key: u64, position: u64, mean: f32, deviation: f32, low: f32, high: f32) -> f32 {
    const DIGITS: u32 = 24;
    // The middle of its interval: an end would give the bound itself, however many deviations away that is.
    let share = uniform(key, position, DIGITS) + 0.5 / (1 << DIGITS) as f32;
    let scale = SQRT_2 * deviation;
    let (first, last) = (((low - mean) / scale).erf(), ((high - mean) / scale).erf());
    (mean + scale * inverse_erf(first + share * (last - first))).clamp(low, high)
}

/// Winitzki's approximation, which is within 0.2%, and two steps of Newton's method.
#[device_fn(builtin, callee)]
fn inverse_erf(y: f32) -> f32 {
    const A: f32 = 0.147;
    let log = ((1.0 - y) * (1.0 + y)).max(f32::EPSILON * f32::EPSILON).ln();
    let middle = 2.0 / (PI * A) + 0.5 * log;
    let x = ((middle * middle - log / A).sqrt() - middle).max(0.0).sqrt() * y.signum();
    let x = x - (x.erf() - y) * (x * x).exp() / FRAC_2_SQRT_PI;
    x - (x.erf() - y) * (x * x).exp() / FRAC_2_SQRT_PI
}

/// `low + ⌊u * count⌋` for a `u` of 64 bits. No value is likelier than another by more than `count / 2⁶⁴`.
#[device_fn(builtin)]
pub fn integer(key: u64, position: u64, low: i64, count: u64) -> i64 {
    const HALF: u64 = 0xffff_ffff;
    let u = bits(key, position);
    let middle = (u >> 32) * (count & HALF) + (((u & HALF) * (count & HALF)) >> 32);
    let carry = ((u & HALF) * (count >> 32) + (middle & HALF)) >> 32;
    low + ((u >> 32) * (count >> 32) + (middle >> 32) + carry) as i64
}

/// Zeroes `x` if 24 random bits fall below `threshold`, and scales it otherwise. The gradient is the same
/// function of the upstream gradient, so no mask is kept.
#[device_fn(builtin, no_gradient)]
pub fn dropout(x: f32, key: u64, position: u64, threshold: u64, scale: f32) -> f32 {
    x * if bits(key, position) >> 40 < threshold { 0.0 } else { scale }
}

impl Dropout {
    /// With the probability `p` for each element.
    pub fn new(key: u64, p: f64) -> Self {
        Self {
            generator: bits,
            key,
            threshold: (p * f64::from(1 << 24)).round() as u64,
            scale: (1.0 - p).recip(),
        }
    }
}
