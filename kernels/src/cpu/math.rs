//! Transcendental functions of `f32` vectors, within 4 units in the last place.
//!
//! The polynomials are minimax fits on the stated ranges, with the highest power first.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LN_2, LOG2_E};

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

// Constants in pieces so short that their products with small integers are exact, even without FMA.
const LN_2_PIECES: [f32; 2] = [0.693_115_23, 3.194_618_3e-5];
const HALF_PI_PIECES: [f32; 4] = [1.570_312_5, 0.000_483_751_3, 7.549_533_6e-8, 2.563_344e-12];

/// Adding this rounds a small float to an integer, which is then the low bits of the sum.
const ROUNDER: f32 = 12_582_912.0;

/// The largest angle that `sin_in_quadrant` reduces accurately.
pub(super) const MAX_ANGLE: f32 = 8192.0;

#[inline(always)]
fn splat<S: Simd>(simd: S, value: f32) -> S::F32s {
    S::F32s::splat(simd, value)
}

/// Takes two terms in each step, since a long chain of multiply-adds would wait for itself most of the time.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: S::F32s, coefficients: [f32; N]) -> S::F32s {
    let (mut sum, square) = (splat(simd, coefficients[0]), x * x);
    if const { N.is_multiple_of(2) } {
        sum = sum.mul_add(x, splat(simd, coefficients[1]));
    }
    for &[slope, constant] in coefficients.as_rchunks().1.iter().skip(1 - N % 2) {
        sum = sum.mul_add(square, x.mul_add(splat(simd, slope), splat(simd, constant)));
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

#[inline(always)]
pub(super) fn ln<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    let (zero, is_tiny) = (splat(simd, 0.0), x.is_below(splat(simd, f32::MIN_POSITIVE)));
    let bits = S::to_bits(is_tiny.select(x * 8_388_608.0, x));
    let exponent = (bits - FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
    let f = S::from_bits(bits - (exponent << 23)) - 1.0;
    let exponent = S::i32s_to_f32s(exponent);
    let exponent = is_tiny.select(exponent - 23.0, exponent);
    let small_terms = polynomial(simd, f, LN).mul_add(f * f, exponent * LN_2_PIECES[1]);
    let regular = exponent.mul_add(splat(simd, LN_2_PIECES[0]), small_terms + f);
    let not_positive = x.equals(zero).select(splat(simd, f32::NEG_INFINITY), splat(simd, f32::NAN));
    zero.is_below(x).select(x.is_below(splat(simd, f32::INFINITY)).select(regular, x), not_positive)
}

#[inline(always)]
pub(super) fn ln_1p<S: Simd>(simd: S, x: S::F32s) -> S::F32s {
    let sum = x + 1.0;
    let (rough, lost) = (ln(simd, sum), x - (sum - 1.0));
    rough.abs().is_below(splat(simd, f32::INFINITY)).select(rough + lost / sum, rough).copysign(x)
}

/// sin(x + quadrant * π / 2) for |x| ≤ `MAX_ANGLE`.
#[inline(always)]
pub(super) fn sin_in_quadrant<S: Simd>(simd: S, x: S::F32s, quadrant: i32) -> S::F32s {
    let (n, r) = reduce(simd, x, FRAC_2_PI, HALF_PI_PIECES);
    let (n, square) = (n + quadrant, r * r);
    let sin = (polynomial(simd, square, SIN) * square).mul_add(r, r);
    let cos = polynomial(simd, square, COS).mul_add(square, splat(simd, 1.0));
    let [zero, one, two] = [S::I32s::splat(simd, 0), S::I32s::splat(simd, 1), S::I32s::splat(simd, 2)];
    let value = (n & one).equals(zero).select(sin, cos);
    (n & two).equals(zero).select(value, -value)
}
