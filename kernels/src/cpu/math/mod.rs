//! Transcendental functions of `f32` vectors, within 4 units in the last place.
//!
//! The polynomials are minimax fits on the stated ranges, with the highest power first.

pub(super) mod double;

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E, PI};

use super::machine::simd::{Flags, Numbers, Reals, Simd};

/// (eʳ - 1 - r) / r² for |r| ≤ ln 2 / 2.
const EXP: [f32; 5] = [0.001_388_251_8, 0.008_366_538, 0.041_667_2, 0.166_665_43, 0.499_999_97];
/// (ln(1 + f) - f) / f² for √½ ≤ 1 + f ≤ √2.
const LN: [f32; 9] = [
    -0.076_199_12,
    0.129_039_08,
    -0.132_434_3,
    0.141_819_22,
    -0.166_090_46,
    0.200_019_69,
    -0.250_015_85,
    0.333_333_25,
    -0.499_999_88,
];
/// (2ʳ - 1) / r for |r| ≤ ½.
const EXP2_M1: [f32; 6] =
    [0.000_153_983_93, 0.001_338_778_8, 0.009_618_249, 0.055_503_666, 0.240_226_49, LN_2];
/// log₂(1 - erf(x)) / x for 0 ≤ x ≤ 4, weighted for the relative error of erf(x).
const LOG2_ERFC: [f32; 8] = [
    -5.872_916e-5,
    0.000_549_668_04,
    -0.001_805_889_5,
    -0.000_296_784_1,
    0.027_875_343,
    -0.148_329_84,
    -0.918_443_44,
    -1.627_907,
];
/// (sin r - r) / r³ and (cos r - 1) / r² as polynomials in r², for |r| ≤ π / 4.
const SIN: [f32; 3] = [-0.000_195_135_22, 0.008_332_151, -0.166_666_55];
const COS: [f32; 4] = [2.438_565_6e-5, -0.001_388_671_3, 0.041_666_623, -0.5];
/// (atan t - t) / t³ for |t| ≤ 1, and (asin t - t) / t³ for |t| ≤ ½, as polynomials in t².
const ATAN: [f32; 8] = [
    0.002_920_687_7,
    -0.016_367_91,
    0.043_211_833,
    -0.075_522_125,
    0.106_660_04,
    -0.142_110_56,
    0.199_937_73,
    -0.333_331_53,
];
const ASIN: [f32; 5] = [0.042_166_33, 0.024_179_503, 0.045_470_38, 0.074_952_975, 0.166_667_52];

// Constants in pieces so short that their products with small integers are exact, even without FMA.
const LN_2_PIECES: [f32; 2] = [0.693_115_23, 3.194_618_3e-5];
const HALF_PI_PIECES: [f32; 4] = [1.570_312_5, 0.000_483_751_3, 7.549_533_6e-8, 2.563_344e-12];

/// Adding this rounds a small float to an integer, which is then the low bits of the sum.
const ROUNDER: f32 = 12_582_912.0;

/// The largest angle that `sin_in_quadrant` and `tan` reduce accurately.
pub(super) const MAX_ANGLE: f32 = 8192.0;

/// The largest size for `sinh` and `cosh`. They end a little after `exp` does.
pub(super) const MAX_HYPERBOLIC: f32 = 88.0;

#[inline(always)]
fn splat<S: Simd>(simd: S, value: f32) -> S::F32s {
    S::F32s::splat(simd, value)
}

/// Takes two terms in each step, since a long chain of multiply-adds would wait for itself most of the time.
#[inline(always)]
fn polynomial<S: Simd, V: Reals<S>, const N: usize>(simd: S, x: V, coefficients: [V::Element; N]) -> V {
    let (mut sum, square) = (V::splat(simd, coefficients[0]), x * x);
    if const { N.is_multiple_of(2) } {
        sum = sum.mul_add(x, V::splat(simd, coefficients[1]));
    }
    for &[slope, constant] in coefficients.as_rchunks().1.iter().skip(1 - N % 2) {
        sum = sum.mul_add(square, x.mul_add(V::splat(simd, slope), V::splat(simd, constant)));
    }
    sum
}

/// `x` as `n * period + r`: the integer `n`, and `r`.
#[inline(always)]
fn reduce<S: Simd, const N: usize>(
    simd: S,
    x: S::F32s,
    per_period: f32,
    period: [f32; N],
) -> (S::I32s, S::F32s) {
    let shifted = x.mul_add(splat(simd, per_period), splat(simd, ROUNDER));
    let (n, mut r) = (shifted - ROUNDER, x);
    for &piece in &period {
        r = n.mul_add(splat(simd, -piece), r);
    }
    (S::to_bits(shifted) - ROUNDER.to_bits().cast_signed(), r)
}

/// eˣ as `2ⁿ * (1 + p)`: `n` and `p`.
#[inline(always)]
fn exp_parts<S: Simd>(simd: S, x: S::F32s) -> (S::I32s, S::F32s) {
    let (n, r) = reduce(simd, x, LOG2_E, LN_2_PIECES);
    (n, polynomial(simd, r, EXP).mul_add(r * r, r))
}

/// 2ⁿ for -126 ≤ n ≤ 127.
#[inline(always)]
fn power_of_two<S: Simd>(n: S::I32s) -> S::F32s {
    S::from_bits((n + 127) << 23)
}

/// `x`, or `limit` if it is larger. NaN stays.
#[inline(always)]
fn at_most<S: Simd>(simd: S, x: S::F32s, limit: f32) -> S::F32s {
    // With the operands in this order, that is what the one instruction does.
    if cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
        splat(simd, limit).min(x)
    } else {
        splat(simd, limit).is_below(x).select(splat(simd, limit), x)
    }
}

#[inline(always)]
pub(super) fn exp<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    // Nearly always the result is a normal number, and then 2ⁿ is just added to its exponent.
    if x.abs().is_at_most(splat(simd, 86.0)).all() {
        let (n, p) = exp_parts(simd, x);
        return S::from_bits(S::to_bits(p + 1.0) + (n << 23));
    }
    // Masked logits are common, and computing their underflow is very slow on some processors.
    let (vanishes, zero) = (x.is_below(splat(simd, -104.0)), splat(simd, 0.0));
    let (n, p) = exp_parts(simd, vanishes.select(zero, at_most(simd, x, 89.0)));
    // Two factors, since 2ⁿ itself may be out of range where the result is not.
    let (first, second) = (power_of_two::<S>(n >> 1), power_of_two::<S>(n - (n >> 1)));
    vanishes.select(zero, p.mul_add(first, first) * second)
}

#[inline(always)]
pub(super) fn exp_m1<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    let (n, p) = exp_parts(simd, at_most(simd, x.abs(), 20.0).copysign(x));
    let scale = power_of_two::<S>(n);
    splat(simd, 20.0).is_below(x).select(exp(simd, x), p.mul_add(scale, scale - 1.0).copysign(x))
}

/// 2ᵃᵇ - 1 for -126 ≤ ab ≤ 0. There, the rounding of a factor is not magnified, so it takes fewer steps than `exp_m1`.
#[inline(always)]
fn exp2_m1_of_product<S: Simd>(simd: S, a: S::F32s, b: S::F32s) -> S::F32s {
    // With the bias of an exponent in it, the low bits of the sum need only be moved into place.
    let rounder = splat(simd, ROUNDER + 127.0);
    let shifted = a.mul_add(b, rounder);
    let (r, scale) = (a.mul_add(b, rounder - shifted), S::from_bits(S::to_bits(shifted) << 23));
    polynomial(simd, r, EXP2_M1).mul_add(r * scale, scale - 1.0)
}

#[inline(always)]
pub(super) fn tanh<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    let t = exp2_m1_of_product(simd, at_most(simd, x.abs(), 10.0), splat(simd, -2.0 * LOG2_E));
    (t / (t + 2.0)).copysign(x)
}

#[inline(always)]
pub(super) fn erf<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    let size = at_most(simd, x.abs(), 4.0);
    exp2_m1_of_product(simd, size, polynomial(simd, size, LOG2_ERFC)).copysign(x)
}

/// A positive `x` as `2ⁿ * (1 + f)`, with `1 + f` from √½ to √2: `n` and `f`.
#[inline(always)]
fn log_parts<S: Simd>(simd: S, x: S::F32s) -> (S::F32s, S::F32s) {
    let is_tiny = x.is_below(splat(simd, f32::MIN_POSITIVE));
    let bits = S::to_bits(is_tiny.select(x * 8_388_608.0, x));
    let exponent = (bits - FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
    let f = S::from_bits(bits - (exponent << 23)) - 1.0;
    let exponent = S::i32s_to_f32s(exponent);
    (is_tiny.select(exponent - 23.0, exponent), f)
}

/// A logarithm of `x`, given what it is where `x` is positive and finite.
#[inline(always)]
fn logarithm<S: Simd>(simd: S, x: S::F32s, regular: S::F32s) -> S::F32s {
    let zero = splat(simd, 0.0);
    let not_positive = x.equals(zero).select(splat(simd, f32::NEG_INFINITY), splat(simd, f32::NAN));
    zero.is_below(x).select(x.is_below(splat(simd, f32::INFINITY)).select(regular, x), not_positive)
}

#[inline(always)]
pub(super) fn ln<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    let (exponent, f) = log_parts(simd, x);
    let small_terms = polynomial(simd, f, LN).mul_add(f * f, exponent * LN_2_PIECES[1]);
    logarithm(simd, x, exponent.mul_add(splat(simd, LN_2_PIECES[0]), small_terms + f))
}

/// It is exact at the powers of two.
#[inline(always)]
pub(super) fn log2<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    let (exponent, f) = log_parts(simd, x);
    logarithm(simd, x, polynomial(simd, f, LN).mul_add(f * f, f).mul_add(splat(simd, LOG2_E), exponent))
}

#[inline(always)]
pub(super) fn ln_1p<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    let sum = x + 1.0;
    let (rough, lost) = (ln(simd, sum), x - (sum - 1.0));
    rough.abs().is_below(splat(simd, f32::INFINITY)).select(rough + lost / sum, rough).copysign(x)
}

/// `x` as `n * π / 2 + r`: the integer `n`, and the sine and cosine of `r`.
#[inline(always)]
fn angle_parts<S: Simd>(simd: S, x: S::F32s) -> (S::I32s, S::F32s, S::F32s) {
    let (n, r) = reduce(simd, x, FRAC_2_PI, HALF_PI_PIECES);
    let square = r * r;
    let sin = (polynomial(simd, square, SIN) * square).mul_add(r, r);
    (n, sin, polynomial(simd, square, COS).mul_add(square, splat(simd, 1.0)))
}

/// sin(x + quadrant * π / 2) for |x| ≤ `MAX_ANGLE`.
#[inline(always)]
pub(super) fn sin_in_quadrant<S: Simd>(simd: S, x: S::F32s, quadrant: i32) -> S::F32s {
    let (n, sin, cos) = angle_parts(simd, x);
    let n = n + quadrant;
    let [zero, one, two] = [S::I32s::splat(simd, 0), S::I32s::splat(simd, 1), S::I32s::splat(simd, 2)];
    let value = (n & one).equals(zero).select(sin, cos);
    (n & two).equals(zero).select(value, -value)
}

/// For |x| ≤ `MAX_ANGLE`.
#[inline(always)]
pub(super) fn tan<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    let (n, sin, cos) = angle_parts(simd, x);
    let is_even = (n & S::I32s::splat(simd, 1)).equals(S::I32s::splat(simd, 0));
    // The reduction loses the sign of a zero.
    x.equals(splat(simd, 0.0)).select(x, is_even.select(sin, -cos) / is_even.select(cos, sin))
}

/// Whether |x| is at most ½. If so, its inverse sine, and otherwise half its inverse cosine.
#[inline(always)]
fn arc<S: Simd>(simd: S, x: S::F32s) -> (S::Mask32s, S::F32s) {
    let (size, half) = (x.abs(), splat(simd, 0.5));
    let (is_small, rest) = (size.is_at_most(half), half - size * half);
    let (t, square) = (is_small.select(size, rest.sqrt()), is_small.select(size * size, rest));
    (is_small, (polynomial(simd, square, ASIN) * square).mul_add(t, t))
}

#[inline(always)]
pub(super) fn asin<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    let (is_small, arc) = arc(simd, x);
    is_small.select(arc, splat(simd, FRAC_PI_2) - (arc + arc)).copysign(x)
}

#[inline(always)]
pub(super) fn acos<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    let (is_small, arc) = arc(simd, x);
    let near_an_end = x.is_below(splat(simd, 0.0)).select(splat(simd, PI) - (arc + arc), arc + arc);
    is_small.select(splat(simd, FRAC_PI_2) - arc.copysign(x), near_an_end)
}

/// It is NaN where both are zero or both infinite, too.
#[inline(always)]
pub(super) fn atan2<S: Simd>(simd: S, y: S::F32s, x: S::F32s) -> S::F32s {
    let (height, width) = (y.abs(), x.abs());
    let is_steep = width.is_below(height);
    let t = is_steep.select(width, height) / is_steep.select(height, width);
    let arc = (polynomial(simd, t * t, ATAN) * (t * t)).mul_add(t, t);
    let acute = is_steep.select(splat(simd, FRAC_PI_2) - arc, arc);
    x.is_below(splat(simd, 0.0)).select(splat(simd, PI) - acute, acute).copysign(y)
}

/// For |x| ≤ `MAX_HYPERBOLIC`.
#[inline(always)]
pub(super) fn sinh<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    let (n, p) = exp_parts(simd, x.abs());
    let scale = power_of_two::<S>(n);
    let t = p.mul_add(scale, scale - 1.0);
    ((t + t / (t + 1.0)) * 0.5).copysign(x)
}

/// For |x| ≤ `MAX_HYPERBOLIC`.
#[inline(always)]
pub(super) fn cosh<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    let (n, p) = exp_parts(simd, x.abs());
    let half = (p + 1.0) * power_of_two::<S>(n - 1);
    half + splat(simd, 0.25) / half
}

/// `a % b`, or NaN where the quotient has more digits than an `f32`. Otherwise each step is exact in `f64`.
#[inline(always)]
pub(super) fn rem<S: Simd>(simd: S, a: S::F32s, b: S::F32s) -> S::F32s {
    let ([a0, a1], [b0, b1]) = (S::widen(a), S::widen(b));
    let remainder = S::narrow([a0 - (a0 / b0).trunc() * b0, a1 - (a1 / b1).trunc() * b1]).copysign(a);
    a.abs().is_below(b.abs() * 16_777_216.0).select(remainder, splat(simd, f32::NAN))
}

/// It is NaN where one is NaN and the other infinite, too.
#[inline(always)]
pub(super) fn hypot<S: Simd>(a: S::F32s, b: S::F32s) -> S::F32s {
    let ([a0, a1], [b0, b1]) = (S::widen(a), S::widen(b));
    S::narrow([(a0 * a0 + b0 * b0).sqrt(), (a1 * a1 + b1 * b1).sqrt()])
}
