//! Transcendental functions of `f64` vectors, within 4 units in the last place.
//!
//! The polynomials are weighted least-squares fits on the stated ranges, with the highest power first. Nothing here branches,
//! so the compiler drops what a pass does not need, and lifts out of a loop what does not change in it.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E, PI};

use bytemuck::cast;

use super::polynomial;
use crate::cpu::machine::simd::{Flags, MAX_LANES, Numbers, Reals, Simd};

/// (eʳ - 1 - r) / r² for |r| ≤ ln 2 / 2.
const EXP: [f64; 11] = [
    2.092_167_017_912_071e-9,
    2.510_927_417_366_504_6e-8,
    2.755_725_163_287_762_6e-7,
    2.755_724_351_568_636e-6,
    2.480_158_735_040_453_8e-5,
    0.000_198_412_698_868_368_3,
    0.001_388_888_888_887_175,
    0.008_333_333_333_321_336,
    0.041_666_666_666_666_69,
    0.166_666_666_666_666_77,
    0.5,
];
/// (2 atanh s - 2s) / s³ as a polynomial in s², for |s| ≤ 0.1716.
const LN: [f64; 7] = [
    0.147_979_281_267_202_1,
    0.153_138_413_858_043_05,
    0.181_835_731_012_689_77,
    0.222_221_983_882_983_6,
    0.285_714_287_444_179_65,
    0.399_999_999_994_039_23,
    0.666_666_666_666_673_6,
];
/// (sin r - r) / r³ and (cos r - 1) / r² as polynomials in r², for |r| ≤ π / 4.
const SIN: [f64; 6] = [
    1.589_638_048_905_812_5e-10,
    -2.505_075_045_792_203_2e-8,
    2.755_731_363_864_697_5e-6,
    -0.000_198_412_698_296_358_86,
    0.008_333_333_333_322_163,
    -0.166_666_666_666_666_3,
];
const COS: [f64; 7] = [
    -1.135_424_184_734_202_7e-11,
    2.087_560_270_112_614e-9,
    -2.755_731_328_928_359_4e-7,
    2.480_158_728_479_981e-5,
    -0.001_388_888_888_886_345_4,
    0.041_666_666_666_666_484,
    -0.5,
];
/// (atan t - t) / t³ for |t| ≤ 1, and (asin t - t) / t³ for |t| ≤ ½, as polynomials in t².
const ATAN: [f64; 20] = [
    1.310_353_751_251_068_7e-5,
    -0.000_150_939_775_619_753_6,
    0.000_825_645_742_348_952_7,
    -0.002_868_722_585_901_001_5,
    0.007_164_768_162_807_663,
    -0.013_855_297_264_953_66,
    0.021_936_255_457_721_772,
    -0.029_863_789_286_330_586,
    0.036_616_259_433_876_204,
    -0.042_178_981_615_244_99,
    0.047_218_238_968_860_91,
    -0.052_533_683_855_988_84,
    0.058_804_931_641_561_475,
    -0.066_663_980_433_654_75,
    0.076_922_790_742_453_08,
    -0.090_909_069_342_999_49,
    0.111_111_110_029_084_44,
    -0.142_857_142_824_240_64,
    0.199_999_999_999_485_5,
    -0.333_333_333_333_330_5,
];
const ASIN: [f64; 12] = [
    0.031_857_655_432_785_674,
    -0.016_144_303_807_402_175,
    0.019_477_305_521_095_438,
    0.006_546_516_617_912_14,
    0.012_164_970_640_893_122,
    0.013_885_868_265_586_491,
    0.017_359_642_941_642_98,
    0.022_371_761_908_616_495,
    0.030_381_958_992_268_913,
    0.044_642_856_831_191_54,
    0.075_000_000_003_349_01,
    0.166_666_666_666_654_06,
];
/// erf(x) / x - 1 as a polynomial in x², for |x| ≤ 1.
const ERF: [f64; 12] = [
    -7.798_543_850_549_947e-10,
    1.372_152_040_635_109_4e-8,
    -1.620_882_985_681_020_2e-7,
    1.644_747_119_059_461_8e-6,
    -1.492_474_078_537_757_6e-5,
    0.000_120_552_951_126_670_01,
    -0.000_854_832_598_254_322_5,
    0.005_223_977_607_269_946,
    -0.026_866_170_643_256_995,
    0.112_837_916_709_451_3,
    -0.376_126_389_031_835_43,
    0.128_379_167_095_512_56,
];
/// ln(1 - erf(1 + t)) for 0 ≤ t ≤ 5, weighted for the error of erf(1 + t).
const LN_ERFC: [f64; 16] = [
    -3.098_398_760_610_418_6e-11,
    3.873_621_862_342_184_7e-10,
    1.803_689_714_905_749_5e-10,
    -3.791_217_492_492_897_4e-8,
    4.003_868_212_032_925e-7,
    -2.420_894_830_776_657_3e-6,
    9.982_238_855_836_797e-6,
    -2.744_152_230_025_871_8e-5,
    2.643_187_231_674_339_7e-5,
    0.000_237_263_376_874_561_43,
    -0.001_977_887_166_960_874_6,
    0.010_033_822_793_709_72,
    -0.041_561_097_786_288_46,
    -0.843_107_256_371_628_1,
    -2.638_967_514_234_536,
    -1.849_605_509_933_249_1,
];

// Constants in pieces so short that their products with small integers are exact, even without FMA.
const LN_2_PIECES: [f64; 2] = [0.693_147_180_485_539_1, 7.440_617_110_012_397e-11];
const HALF_PI_PIECES: [f64; 4] = [
    1.570_796_326_734_125_6,
    6.077_100_506_303_966e-11,
    2.022_266_248_711_166_5e-21,
    8.478_427_660_368_9e-32,
];

/// Adding this rounds a small float to an integer, which is then the low bits of the sum.
pub(crate) const ROUNDER: f64 = (3_u64 << 51) as f64;
const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const BIAS: f64 = 1023.0;

/// The largest angle that `sin_in_quadrant` and `tan` reduce accurately.
pub(crate) const MAX_ANGLE: f64 = 1e6;

/// The largest size for `sinh` and `cosh`. They end a little after `exp` does.
pub(crate) const MAX_HYPERBOLIC: f64 = 709.0;

#[inline(always)]
fn splat<S: Simd>(simd: S, value: f64) -> S::F64s {
    S::F64s::splat(simd, value)
}

// These two compile to nothing.

#[inline(always)]
fn to_bits<S: Simd>(simd: S, x: S::F64s) -> S::I64s {
    S::I64s::load(simd, &cast::<_, [i64; MAX_LANES]>(x.to_array())[..S::I64s::LEN])
}

#[inline(always)]
fn from_bits<S: Simd>(simd: S, bits: S::I64s) -> S::F64s {
    S::F64s::load(simd, &cast::<_, [f64; MAX_LANES]>(bits.to_array())[..S::F64s::LEN])
}

/// `x`, or the nearer of `low` and `high` if it is beyond them. NaN stays.
#[inline(always)]
fn within<S: Simd>(simd: S, x: S::F64s, [low, high]: [f64; 2]) -> S::F64s {
    let [low, high] = [splat(simd, low), splat(simd, high)];
    x.is_below(low).select(low, high.is_below(x).select(high, x))
}

/// `x` as `n * period + r`: the whole number `n`, and `r`.
#[inline(always)]
fn reduce<S: Simd, const N: usize>(simd: S, x: S::F64s, per_period: f64, period: [f64; N]) -> [S::F64s; 2] {
    let (n, mut r) = (x.mul_add(splat(simd, per_period), splat(simd, ROUNDER)) - ROUNDER, x);
    for &piece in &period {
        r = n.mul_add(splat(simd, -piece), r);
    }
    [n, r]
}

/// 2ⁿ for a whole number from -1022 to 1023.
#[inline(always)]
fn power_of_two<S: Simd>(simd: S, n: S::F64s) -> S::F64s {
    from_bits(simd, to_bits(simd, n + (ROUNDER + BIAS)) << MANTISSA_BITS)
}

/// eˣ as `2ᵃ * 2ᵇ * (1 + p)`: `a`, `b` and `p`. A single power may be out of range where the result is not.
#[inline(always)]
fn exp_parts<S: Simd>(simd: S, x: S::F64s) -> [S::F64s; 3] {
    let [n, r] = reduce(simd, x, LOG2_E, LN_2_PIECES);
    let half = n.mul_add(splat(simd, 0.5), splat(simd, ROUNDER)) - ROUNDER;
    [half, n - half, polynomial(simd, r, EXP).mul_add(r * r, r)]
}

#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: S::F64s) -> S::F64s {
    // Masked logits are common, and computing their underflow is very slow on some processors.
    let (vanishes, zero, limit) = (x.is_below(splat(simd, -746.0)), splat(simd, 0.0), splat(simd, 710.0));
    let [a, b, p] = exp_parts(simd, vanishes.select(zero, limit.is_below(x).select(limit, x)));
    let first = power_of_two(simd, a);
    vanishes.select(zero, p.mul_add(first, first) * power_of_two(simd, b))
}

#[inline(always)]
pub(crate) fn exp_m1<S: Simd>(simd: S, x: S::F64s) -> S::F64s {
    let [a, b, p] = exp_parts(simd, within(simd, x, [-40.0, 710.0]));
    let first = power_of_two(simd, a);
    (p.mul_add(first, first - power_of_two(simd, -b)) * power_of_two(simd, b)).copysign(x)
}

#[inline(always)]
pub(crate) fn tanh<S: Simd>(simd: S, x: S::F64s) -> S::F64s {
    let t = exp_m1(simd, x.abs() * -2.0);
    (t / (t + 2.0)).copysign(x)
}

/// For |x| ≤ `MAX_HYPERBOLIC`.
#[inline(always)]
pub(crate) fn sinh<S: Simd>(simd: S, x: S::F64s) -> S::F64s {
    let t = exp_m1(simd, x.abs());
    ((t + t / (t + 1.0)) * 0.5).copysign(x)
}

/// For |x| ≤ `MAX_HYPERBOLIC`.
#[inline(always)]
pub(crate) fn cosh<S: Simd>(simd: S, x: S::F64s) -> S::F64s {
    let half = exp(simd, x.abs()) * 0.5;
    half + splat(simd, 0.25) / half
}

#[inline(always)]
pub(crate) fn erf<S: Simd>(simd: S, x: S::F64s) -> S::F64s {
    let (size, one) = (within(simd, x.abs(), [0.0, 6.0]), splat(simd, 1.0));
    let [n, r] = reduce(simd, polynomial(simd, size - 1.0, LN_ERFC), LOG2_E, LN_2_PIECES);
    let rest = (polynomial(simd, r, EXP).mul_add(r * r, r) + 1.0) * power_of_two(simd, n);
    size.is_below(one).select(polynomial(simd, size * size, ERF).mul_add(size, size), one - rest).copysign(x)
}

/// A positive `x` as `2ⁿ * m`, with `m` from √½ to √2: `n`, and the logarithm of `m` as a large and a small term.
#[inline(always)]
fn log_parts<S: Simd>(simd: S, x: S::F64s) -> [S::F64s; 3] {
    let is_tiny = x.is_below(splat(simd, f64::MIN_POSITIVE));
    let [n, large, small] =
        normal_log_parts(simd, is_tiny.select(x * (1_u64 << MANTISSA_BITS) as f64, x), LN);
    [is_tiny.select(n - f64::from(MANTISSA_BITS), n), large, small]
}

/// The same for a normal `x`, with these `terms` of `LN`.
#[inline(always)]
fn normal_log_parts<S: Simd, const N: usize>(simd: S, x: S::F64s, terms: [f64; N]) -> [S::F64s; 3] {
    let bits = to_bits(simd, x);
    let exponent = (bits - FRAC_1_SQRT_2.to_bits().cast_signed()) >> MANTISSA_BITS;
    let f = from_bits(simd, bits - (exponent << MANTISSA_BITS)) - 1.0;
    let n = from_bits(simd, exponent + ROUNDER.to_bits().cast_signed()) - ROUNDER;
    // ln(1 + f) = 2 atanh s, and 2s = f - sf.
    let s = f / (f + 2.0);
    let square = s * s;
    [n, f, polynomial(simd, square, terms).mul_add(square, -f) * s]
}

/// A logarithm of `x`, given what it is where `x` is positive and finite.
#[inline(always)]
fn logarithm<S: Simd>(simd: S, x: S::F64s, regular: S::F64s) -> S::F64s {
    let zero = splat(simd, 0.0);
    let not_positive = x.equals(zero).select(splat(simd, f64::NEG_INFINITY), splat(simd, f64::NAN));
    zero.is_below(x).select(x.is_below(splat(simd, f64::INFINITY)).select(regular, x), not_positive)
}

#[inline(always)]
pub(crate) fn ln<S: Simd>(simd: S, x: S::F64s) -> S::F64s {
    let [n, large, small] = log_parts(simd, x);
    let small = n.mul_add(splat(simd, LN_2_PIECES[1]), small);
    logarithm(simd, x, n.mul_add(splat(simd, LN_2_PIECES[0]), small + large))
}

/// It is exact at the powers of two.
#[inline(always)]
pub(crate) fn log2<S: Simd>(simd: S, x: S::F64s) -> S::F64s {
    let [n, large, small] = log_parts(simd, x);
    logarithm(simd, x, (large + small).mul_add(splat(simd, LOG2_E), n))
}

#[inline(always)]
pub(crate) fn ln_1p<S: Simd>(simd: S, x: S::F64s) -> S::F64s {
    let sum = x + 1.0;
    let (rough, lost) = (ln(simd, sum), x - (sum - 1.0));
    rough.abs().is_below(splat(simd, f64::INFINITY)).select(rough + lost / sum, rough).copysign(x)
}

/// `x` as `n * π / 2 + r`: the lowest bits of `n`, and the sine and cosine of `r`.
#[inline(always)]
fn angle_parts<S: Simd>(simd: S, x: S::F64s) -> (S::I64s, S::F64s, S::F64s) {
    let [n, r] = reduce(simd, x, FRAC_2_PI, HALF_PI_PIECES);
    let square = r * r;
    let sin = (polynomial(simd, square, SIN) * square).mul_add(r, r);
    (to_bits(simd, n + ROUNDER), sin, polynomial(simd, square, COS).mul_add(square, splat(simd, 1.0)))
}

#[inline(always)]
fn lacks<S: Simd>(simd: S, n: S::I64s, bit: i64) -> S::Mask64s {
    (n & S::I64s::splat(simd, bit)).equals(S::I64s::splat(simd, 0))
}

/// sin(x + quadrant * π / 2) for |x| ≤ `MAX_ANGLE`.
#[inline(always)]
pub(crate) fn sin_in_quadrant<S: Simd>(simd: S, x: S::F64s, quadrant: i64) -> S::F64s {
    let (n, sin, cos) = angle_parts(simd, x);
    // The reduction loses the sign of a zero.
    let value = lacks(simd, n + quadrant, 1).select(x.equals(splat(simd, 0.0)).select(x, sin), cos);
    lacks(simd, n + quadrant, 2).select(value, -value)
}

/// For |x| ≤ `MAX_ANGLE`.
#[inline(always)]
pub(crate) fn tan<S: Simd>(simd: S, x: S::F64s) -> S::F64s {
    let (n, sin, cos) = angle_parts(simd, x);
    let is_even = lacks(simd, n, 1);
    x.equals(splat(simd, 0.0)).select(x, is_even.select(sin, -cos) / is_even.select(cos, sin))
}

/// Whether |x| is at most ½. If so, its inverse sine, and otherwise half its inverse cosine.
#[inline(always)]
fn arc<S: Simd>(simd: S, x: S::F64s) -> (S::Mask64s, S::F64s) {
    let (size, half) = (x.abs(), splat(simd, 0.5));
    let (is_small, rest) = (size.is_at_most(half), half - size * half);
    let (t, square) = (is_small.select(size, rest.sqrt()), is_small.select(size * size, rest));
    (is_small, (polynomial(simd, square, ASIN) * square).mul_add(t, t))
}

#[inline(always)]
pub(crate) fn asin<S: Simd>(simd: S, x: S::F64s) -> S::F64s {
    let (is_small, arc) = arc(simd, x);
    is_small.select(arc, splat(simd, FRAC_PI_2) - (arc + arc)).copysign(x)
}

#[inline(always)]
pub(crate) fn acos<S: Simd>(simd: S, x: S::F64s) -> S::F64s {
    let (is_small, arc) = arc(simd, x);
    let near_an_end = x.is_below(splat(simd, 0.0)).select(splat(simd, PI) - (arc + arc), arc + arc);
    is_small.select(splat(simd, FRAC_PI_2) - arc.copysign(x), near_an_end)
}

/// It is NaN where both are zero or both infinite, too.
#[inline(always)]
pub(crate) fn atan2<S: Simd>(simd: S, y: S::F64s, x: S::F64s) -> S::F64s {
    let (height, width) = (y.abs(), x.abs());
    let is_steep = width.is_below(height);
    let t = is_steep.select(width, height) / is_steep.select(height, width);
    let arc = (polynomial(simd, t * t, ATAN) * (t * t)).mul_add(t, t);
    let acute = is_steep.select(splat(simd, FRAC_PI_2) - arc, arc);
    x.is_below(splat(simd, 0.0)).select(splat(simd, PI) - acute, acute).copysign(y)
}

/// Whether `mul_add` rounds once.
#[inline(always)]
fn is_fused<S: Simd>(simd: S) -> S::Mask64s {
    Flags::splat(simd, const { S::F64s::LEN > 2 || cfg!(target_arch = "aarch64") })
}

/// `a % b`, or NaN where one rounded quotient and one fused step do not give it.
#[inline(always)]
pub(crate) fn rem<S: Simd>(simd: S, a: S::F64s, b: S::F64s) -> S::F64s {
    let (size, divisor) = (a.abs(), b.abs());
    let remainder = (size / divisor).trunc().mul_add(-divisor, size);
    // Rounding cannot carry a remainder that is out of this range into it.
    let is_right = splat(simd, 0.0).is_at_most(remainder) & remainder.is_below(divisor) & is_fused(simd);
    is_right.select(remainder.copysign(a), splat(simd, f64::NAN))
}

/// `a.powf(b)` for numbers that came from `f32`, with enough digits for that. It is NaN unless both are finite and `a`
/// is not zero, too.
#[inline(always)]
pub(crate) fn narrow_power<S: Simd>(simd: S, a: S::F64s, b: S::F64s) -> S::F64s {
    // The lowest terms of the polynomials give nine digits.
    const SHORT_LN: [f64; 5] = *LN.last_chunk().unwrap();
    const SHORT_EXP: [f64; 6] = *EXP.last_chunk().unwrap();
    let [n, large, small] = normal_log_parts(simd, a.abs(), SHORT_LN);
    let exponent = b * n.mul_add(splat(simd, LN_2), large + small);
    let [n, r] = reduce(simd, within(simd, exponent, [-200.0, 200.0]), LOG2_E, [LN_2]);
    let size = (polynomial(simd, r, SHORT_EXP).mul_add(r * r, r) + 1.0) * power_of_two(simd, n);
    let (zero, nan, half) = (splat(simd, 0.0), splat(simd, f64::NAN), b * 0.5);
    let of_negative = b.trunc().equals(b).select(half.trunc().equals(half).select(size, -size), nan);
    let is_finite = (a.abs() + b.abs()).is_below(splat(simd, f64::INFINITY));
    (is_finite & !a.equals(zero)).select(a.is_below(zero).select(of_negative, size), nan)
}

/// `a.powf(b)`. It is NaN unless `a` is positive, the result is far from the ends of the range, and `b` is modest, since that
/// magnifies the error of the logarithm. It is NaN for two whole numbers too, whose power should be exact.
#[inline(always)]
pub(crate) fn power<S: Simd>(simd: S, a: S::F64s, b: S::F64s) -> S::F64s {
    const MAX_EXPONENT: f64 = 32.0;
    // As in `normal_log_parts`, but with what each rounding of the large terms loses.
    let [n, f, _] = normal_log_parts(simd, a, LN);
    let (divisor, inverse) = (f + 2.0, splat(simd, 1.0) / (f + 2.0));
    let (s, square) = (f * inverse, (f * inverse) * (f * inverse));
    let lost = (s.mul_add(-divisor, f) - s * (f - (divisor - 2.0))) * inverse;
    let tail = (polynomial(simd, square, LN) * square).mul_add(s, (lost + lost) * (square + 1.0));
    let [whole, rest] = [n * LN_2_PIECES[0], n.mul_add(splat(simd, LN_2_PIECES[1]), tail)];
    let high = whole + (s + s);
    let (low, product) = (((whole - high) + (s + s)) + rest, b * high);
    let error = b.mul_add(low, b.mul_add(high, -product));
    let [k, _] = reduce(simd, product + error, LOG2_E, LN_2_PIECES);
    let r = k.mul_add(splat(simd, -LN_2_PIECES[0]), product) + k.mul_add(splat(simd, -LN_2_PIECES[1]), error);
    let power = (polynomial(simd, r, EXP).mul_add(r * r, r) + 1.0) * power_of_two(simd, k);
    let is_in_range = (a.is_normal() & splat(simd, 0.0).is_below(a))
        & (b.abs().is_at_most(splat(simd, MAX_EXPONENT)) & product.abs().is_below(splat(simd, 700.0)));
    let are_whole = a.trunc().equals(a) & b.trunc().equals(b);
    (is_in_range & is_fused(simd) & !are_whole).select(power, splat(simd, f64::NAN))
}

/// The truncated quotients, if the integers are so small that floats give them exactly and no divisor is 0.
#[inline(always)]
pub(crate) fn quotient<S: Simd>(simd: S, a: S::I64s, b: S::I64s) -> Option<S::I64s> {
    const LIMIT: i64 = 1 << 50;
    let (offset, zero) = (ROUNDER.to_bits().cast_signed(), S::I64s::splat(simd, 0));
    let are_small = (((a + LIMIT) | (b + LIMIT)) & S::I64s::splat(simd, -2 * LIMIT)).equals(zero);
    let quotient = (from_bits(simd, a + offset) - ROUNDER) / (from_bits(simd, b + offset) - ROUNDER);
    (are_small & !b.equals(zero)).all().then_some(to_bits(simd, quotient.trunc() + ROUNDER) - offset)
}
