//! The instruction sets of `fearless_simd`.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, SimdBase, SimdFloat, SimdInt, SimdMask};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::methods;

impl<S: Simd> super::Simd for S {
    type Mask32s = S::mask32s;
    type Mask64s = S::mask64s;
    type F32s = S::f32s;
    type F64s = S::f64s;
    type I32s = S::i32s;
    type I64s = S::i64s;

    #[inline(always)]
    fn enable(self, code: impl FnOnce()) {
        self.vectorize(code);
    }

    #[inline(always)]
    fn load_f16s(self, from: &[f16]) -> S::f32s {
        let mut x = S::f32s::splat(self, 0.0);
        #[cfg(target_arch = "x86_64")]
        if let (Some(avx2), Ok(&from)) = (self.level().as_avx2(), from.try_into()) {
            x.as_mut_slice().copy_from_slice(&f16c::widen(avx2, from));
            return x;
        }
        from.convert_to_f32_slice(x.as_mut_slice());
        x
    }

    #[inline(always)]
    fn store_f16s(self, x: S::f32s, to: &mut [f16]) {
        #[cfg(target_arch = "x86_64")]
        if let (Some(avx2), Ok(&x)) = (self.level().as_avx2(), x.as_slice().try_into()) {
            return to.copy_from_slice(&f16c::narrow(avx2, x));
        }
        to.convert_from_f32_slice(x.as_slice());
    }

    methods! {
        fn to_bits(x: S::f32s) -> S::i32s = x.bitcast();
        fn from_bits(bits: S::i32s) -> S::f32s = bits.bitcast();
        fn i32s_to_f32s(x: S::i32s) -> S::f32s = x.to_float();
        fn widen(x: S::f32s) -> [S::f64s; 2] = x.widen().into();
        fn narrow(x: [S::f64s; 2]) -> S::f32s = x[0].narrow(x[1]);
        fn widen_mask(mask: S::mask32s) -> [S::mask64s; 2] = mask.widen().into();
        fn narrow_mask(mask: [S::mask64s; 2]) -> S::mask32s = mask[0].narrow(mask[1]);
        fn i64s_to_f64s(x: S::i64s, signed: bool) -> S::f64s =
            if signed { x.to_float() } else { x.cast_unsigned().to_float() };
        fn f64s_to_i64s(x: S::f64s, signed: bool) -> S::i64s =
            if signed { x.to_int_precise() } else { x.to_int_precise::<S::u64s>().cast_signed() };
        fn is_less(a: S::i64s, b: S::i64s, signed: bool) -> S::mask64s =
            if signed { a.simd_lt(b) } else { a.cast_unsigned().simd_lt(b.cast_unsigned()) };
        fn shift_left(x: S::i64s, bits: S::i64s) -> S::i64s = x << bits;
        fn shift_right(x: S::i64s, bits: S::i64s, signed: bool) -> S::i64s =
            if signed { x >> bits } else { (x.cast_unsigned() >> bits.cast_unsigned()).cast_signed() };
    }
}

impl<S: Simd, M: SimdMask<S>> super::Flags<S> for M {
    methods! {
        fn splat(simd: S, value: bool) -> M = M::splat(simd, value);
        fn any(self) -> bool = self.any_true();
        fn all(self) -> bool = self.all_true();
    }
}

impl<S: Simd, V: SimdBase<S, Element: bytemuck::Pod>> super::Numbers<S> for V {
    type Element = V::Element;
    type Mask = V::Mask;
    const LEN: usize = V::LEN;

    methods! {
        fn splat(simd: S, value: V::Element) -> V = V::splat(simd, value);
        fn load(simd: S, from: &[V::Element]) -> V = V::from_slice(simd, from);
        fn store(self, to: &mut [V::Element]) -> () = self.store_slice(to);
        fn equals(self, other: V) -> V::Mask = self.simd_eq(other);
        fn masked(self, kept: V::Mask, otherwise: V) -> V = kept.select(self, otherwise);
    }
}

impl<S: Simd, V: SimdInt<S, Element: bytemuck::Pod>> super::Integers<S> for V {}

impl<S: Simd, V: SimdFloat<S, Element: bytemuck::Pod>> super::Reals<S> for V {
    methods! {
        fn mul_add(self, factor: V, term: V) -> V = self.mul_add(factor, term);
        fn copysign(self, sign: V) -> V = self.copysign(sign);
        fn min(self, other: V) -> V = self.min(other);
        fn max(self, other: V) -> V = self.max(other);
        fn abs(self) -> V = self.abs();
        fn sqrt(self) -> V = self.sqrt();
        fn floor(self) -> V = self.floor();
        fn ceil(self) -> V = self.ceil();
        fn trunc(self) -> V = self.trunc();
        fn round(self) -> V = self.round();
        fn round_ties_even(self) -> V = self.round_ties_even();
        fn is_below(self, other: V) -> V::Mask = self.simd_lt(other);
        fn is_at_most(self, other: V) -> V::Mask = self.simd_le(other);
        fn is_nan(self) -> V::Mask = self.is_nan();
        fn is_normal(self) -> V::Mask = self.is_normal();
        fn reduce_sum(self) -> V::Element = self.reduce_sum();
        fn reduce_min(self) -> V::Element = self.reduce_min();
        fn reduce_max(self) -> V::Element = self.reduce_max();
    }
}

/// `half` uses the same instructions, but asks whether they exist again for every vector.
#[cfg(target_arch = "x86_64")]
mod f16c {
    use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};

    use bytemuck::cast;
    use half::f16;

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn widen(avx2: Avx2, x: [f16; 8]) -> [f32; 8] {
            cast(_mm256_cvtph_ps(cast(x)))
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn narrow(avx2: Avx2, x: [f32; 8]) -> [f16; 8] {
            cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(x)))
        }
    );
}
