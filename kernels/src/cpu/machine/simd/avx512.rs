//! The parts of AVX-512 that every processor with it has: F, BW, DQ and VL.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use bytemuck::{bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};
use half::f16;

use super::{Flags, Integers, Numbers, Reals, Simd, methods};

#[derive(Clone, Copy)]
pub struct Avx512(());

impl Avx512 {
    pub(crate) fn detect() -> Option<Self> {
        let is_present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        is_present.then_some(Self(()))
    }

    /// The four columns of 16 rows. Loads put the quarters in their places, which leaves only shuffles within those.
    #[inline(always)]
    pub(crate) fn columns_of(self, rows: [&[f32; 4]; 16]) -> [F32x16; 4] {
        // SAFETY: The token comes only from `detect`, and each load reads one of the arrays.
        unsafe {
            macro_rules! every_fourth {
                ($($first:literal)*) => {[$({
                    let vector = _mm512_castps128_ps512(_mm_loadu_ps(rows[$first].as_ptr()));
                    let vector = _mm512_insertf32x4::<1>(vector, _mm_loadu_ps(rows[$first + 4].as_ptr()));
                    let vector = _mm512_insertf32x4::<2>(vector, _mm_loadu_ps(rows[$first + 8].as_ptr()));
                    _mm512_insertf32x4::<3>(vector, _mm_loadu_ps(rows[$first + 12].as_ptr()))
                }),*]};
            }
            let [a, b, c, d] = every_fourth!(0 1 2 3);
            let (low, high) = (_mm512_unpacklo_ps(a, c), _mm512_unpackhi_ps(a, c));
            let (other_low, other_high) = (_mm512_unpacklo_ps(b, d), _mm512_unpackhi_ps(b, d));
            [
                F32x16(_mm512_unpacklo_ps(low, other_low)),
                F32x16(_mm512_unpackhi_ps(low, other_low)),
                F32x16(_mm512_unpacklo_ps(high, other_high)),
                F32x16(_mm512_unpackhi_ps(high, other_high)),
            ]
        }
    }
}

/// `methods!` whose expressions use the instructions. Each must take the token, a vector or a mask.
macro_rules! instructions {
    ($(fn $name:ident($($parameters:tt)*) -> $output:ty = $value:expr;)*) => {
        methods! {$(
            // SAFETY: Vectors and masks come only from the token, and that only from `detect`.
            fn $name($($parameters)*) -> $output = unsafe { $value };
        )*}
    };
}

impl Simd for Avx512 {
    type Mask32s = Mask16;
    type Mask64s = Mask8;
    type F32s = F32x16;
    type F64s = F64x8;
    type I32s = I32x16;
    type I64s = I64x8;

    #[inline(always)]
    fn enable(self, code: impl FnOnce()) {
        #[inline]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        fn enabled(code: impl FnOnce()) {
            code();
        }
        // SAFETY: `detect` found these.
        unsafe { enabled(code) }
    }

    methods! {
        fn widen_mask(mask: Mask16) -> [Mask8; 2] = mask.0.to_le_bytes().map(Mask8);
        fn narrow_mask(mask: [Mask8; 2]) -> Mask16 = Mask16(u16::from_le_bytes([mask[0].0, mask[1].0]));
    }

    instructions! {
        fn to_bits(x: F32x16) -> I32x16 = I32x16(_mm512_castps_si512(x.0));
        fn from_bits(bits: I32x16) -> F32x16 = F32x16(_mm512_castsi512_ps(bits.0));
        fn i32s_to_f32s(x: I32x16) -> F32x16 = F32x16(_mm512_cvtepi32_ps(x.0));
        fn widen(x: F32x16) -> [F64x8; 2] = [
            F64x8(_mm512_cvtps_pd(_mm512_castps512_ps256(x.0))),
            F64x8(_mm512_cvtps_pd(_mm512_extractf32x8_ps::<1>(x.0))),
        ];
        fn narrow(x: [F64x8; 2]) -> F32x16 =
            F32x16(_mm512_insertf32x8::<1>(_mm512_castps256_ps512(_mm512_cvtpd_ps(x[0].0)), _mm512_cvtpd_ps(x[1].0)));
        fn load_f16s(self, from: &[f16]) -> F32x16 = F32x16(_mm512_cvtph_ps(pod_read_unaligned(cast_slice(from))));
        fn store_f16s(self, x: F32x16, to: &mut [f16]) -> () =
            cast_slice_mut(to).copy_from_slice(bytes_of(&_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(x.0)));
        fn i64s_to_f64s(x: I64x8, signed: bool) -> F64x8 =
            F64x8(if signed { _mm512_cvtepi64_pd(x.0) } else { _mm512_cvtepu64_pd(x.0) });
        // Out of range, the signed instruction gives the least integer, and the unsigned one the greatest.
        fn f64s_to_i64s(x: F64x8, signed: bool) -> I64x8 = if signed {
            let is_huge = x.filled_with(-(i64::MIN as f64)).is_at_most(x);
            is_huge.select(I64x8(_mm512_set1_epi64(i64::MAX)), I64x8(_mm512_maskz_cvttpd_epi64(!x.is_nan().0, x.0)))
        } else {
            I64x8(_mm512_maskz_cvttpd_epu64(x.filled_with(0.0).is_below(x).0, x.0))
        };
        fn is_less(a: I64x8, b: I64x8, signed: bool) -> Mask8 =
            Mask8(if signed { _mm512_cmplt_epi64_mask(a.0, b.0) } else { _mm512_cmplt_epu64_mask(a.0, b.0) });
        fn shift_left(x: I64x8, bits: I64x8) -> I64x8 = I64x8(_mm512_sllv_epi64(x.0, bits.0));
        fn shift_right(x: I64x8, bits: I64x8, signed: bool) -> I64x8 =
            I64x8(if signed { _mm512_srav_epi64(x.0, bits.0) } else { _mm512_srlv_epi64(x.0, bits.0) });
    }
}

macro_rules! masks {
    ($($mask:ident($bits:ty)),*) => {$(
        #[derive(Clone, Copy)]
        pub struct $mask($bits);

        impl Flags<Avx512> for $mask {
            methods! {
                fn splat(_: Avx512, value: bool) -> Self = Self(if value { !0 } else { 0 });
                fn any(self) -> bool = self.0 != 0;
                fn all(self) -> bool = self.0 == !0;
            }
        }

        impl Not for $mask {
            type Output = Self;
            methods! { fn not(self) -> Self = Self(!self.0); }
        }

        masks!($mask: BitAnd bitand, BitOr bitor, BitXor bitxor);
    )*};
    ($mask:ident: $($operator:ident $method:ident),*) => {$(
        impl $operator for $mask {
            type Output = Self;
            methods! { fn $method(self, other: Self) -> Self = Self(self.0.$method(other.0)); }
        }
    )*};
}

masks!(Mask16(u16), Mask8(u8));

/// A vector type, with its `operators` on two vectors, and on a vector and a number.
macro_rules! numbers {
    (
        $vector:ident($register:ty) = [$element:ty; $len:literal], $mask:ident,
        splat: $splat:ident, equals: $equals:expr, blend: $blend:ident,
        operators: $($operator:ident $method:ident $instruction:ident),*
    ) => {
        #[derive(Clone, Copy)]
        pub struct $vector(pub(super) $register);

        impl $vector {
            instructions! { fn filled_with(self, value: $element) -> Self = Self($splat(value)); }
        }

        impl Numbers<Avx512> for $vector {
            type Element = $element;
            type Mask = $mask;
            const LEN: usize = $len;

            #[inline(always)]
            fn load(_: Avx512, from: &[$element]) -> Self {
                assert!(from.len() == $len);
                // SAFETY: The slice is as large as the register, for which any bits will do.
                Self(unsafe { from.as_ptr().cast::<$register>().read_unaligned() })
            }

            #[inline(always)]
            fn store(self, to: &mut [$element]) {
                assert!(to.len() == $len);
                // SAFETY: The slice is as large as the register, and any bits are numbers.
                unsafe { to.as_mut_ptr().cast::<$register>().write_unaligned(self.0) }
            }

            instructions! {
                fn splat(_: Avx512, value: $element) -> Self = Self($splat(value));
                fn equals(self, other: Self) -> $mask = $mask($equals(self.0, other.0));
                fn masked(self, kept: $mask, otherwise: Self) -> Self = Self($blend(kept.0, otherwise.0, self.0));
            }
        }

        $(
            impl $operator for $vector {
                type Output = Self;
                instructions! { fn $method(self, other: Self) -> Self = Self($instruction(self.0, other.0)); }
            }

            impl $operator<$element> for $vector {
                type Output = Self;
                methods! { fn $method(self, other: $element) -> Self = self.$method(self.filled_with(other)); }
            }
        )*
    };
}

numbers! {
    F32x16(__m512) = [f32; 16], Mask16,
    splat: _mm512_set1_ps, equals: _mm512_cmp_ps_mask::<_CMP_EQ_OQ>, blend: _mm512_mask_blend_ps,
    operators: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps,
        BitAnd bitand _mm512_and_ps, BitXor bitxor _mm512_xor_ps
}
numbers! {
    F64x8(__m512d) = [f64; 8], Mask8,
    splat: _mm512_set1_pd, equals: _mm512_cmp_pd_mask::<_CMP_EQ_OQ>, blend: _mm512_mask_blend_pd,
    operators: Add add _mm512_add_pd, Sub sub _mm512_sub_pd, Mul mul _mm512_mul_pd, Div div _mm512_div_pd,
        BitAnd bitand _mm512_and_pd, BitXor bitxor _mm512_xor_pd
}
numbers! {
    I32x16(__m512i) = [i32; 16], Mask16,
    splat: _mm512_set1_epi32, equals: _mm512_cmpeq_epi32_mask, blend: _mm512_mask_blend_epi32,
    operators: Add add _mm512_add_epi32, Sub sub _mm512_sub_epi32, Mul mul _mm512_mullo_epi32,
        BitAnd bitand _mm512_and_epi32, BitOr bitor _mm512_or_epi32, BitXor bitxor _mm512_xor_epi32
}
numbers! {
    I64x8(__m512i) = [i64; 8], Mask8,
    splat: _mm512_set1_epi64, equals: _mm512_cmpeq_epi64_mask, blend: _mm512_mask_blend_epi64,
    operators: Add add _mm512_add_epi64, Sub sub _mm512_sub_epi64, Mul mul _mm512_mullo_epi64,
        BitAnd bitand _mm512_and_epi64, BitOr bitor _mm512_or_epi64, BitXor bitxor _mm512_xor_epi64
}

macro_rules! integers {
    ($($vector:ident: $left:ident, $right:ident;)*) => {$(
        impl Integers<Avx512> for $vector {}

        impl Shl<u32> for $vector {
            type Output = Self;
            instructions! { fn shl(self, bits: u32) -> Self = Self($left(self.0, _mm_cvtsi64_si128(bits.into()))); }
        }

        impl Shr<u32> for $vector {
            type Output = Self;
            instructions! { fn shr(self, bits: u32) -> Self = Self($right(self.0, _mm_cvtsi64_si128(bits.into()))); }
        }
    )*};
}

integers! {
    I32x16: _mm512_sll_epi32, _mm512_sra_epi32;
    I64x8: _mm512_sll_epi64, _mm512_sra_epi64;
}

/// The classes of `vfpclass` other than that of finite negative numbers: NaNs, zeros, infinities and subnormals.
const NOT_NORMAL: i32 = 0b1011_1111;

macro_rules! reals {
    ($(
        $vector:ident, $mask:ident: $mul_add:ident, $min:ident, $max:ident, $abs:ident, $sqrt:ident, $round:ident,
        $compare:ident, $classify:ident, $reduce_sum:ident, $reduce_min:ident, $reduce_max:ident;
    )*) => {$(
        impl Neg for $vector {
            type Output = Self;
            methods! { fn neg(self) -> Self = self ^ -0.0; }
        }

        impl Reals<Avx512> for $vector {
            methods! {
                fn copysign(self, sign: Self) -> Self = self.abs() ^ (sign & -0.0);
                // With exactly a half, the sum would be rounded up for the float just below it.
                fn round(self) -> Self = (self + self.filled_with(Self::Element::next_down(0.5)).copysign(self)).trunc();
            }

            instructions! {
                fn mul_add(self, factor: Self, term: Self) -> Self = Self($mul_add(self.0, factor.0, term.0));
                fn min(self, other: Self) -> Self = Self($min(self.0, other.0));
                fn max(self, other: Self) -> Self = Self($max(self.0, other.0));
                fn abs(self) -> Self = Self($abs(self.0));
                fn sqrt(self) -> Self = Self($sqrt(self.0));
                fn floor(self) -> Self = Self($round::<_MM_FROUND_FLOOR>(self.0));
                fn ceil(self) -> Self = Self($round::<_MM_FROUND_CEIL>(self.0));
                fn trunc(self) -> Self = Self($round::<_MM_FROUND_TRUNC>(self.0));
                fn round_ties_even(self) -> Self = Self($round::<_MM_FROUND_NINT>(self.0));
                fn is_below(self, other: Self) -> $mask = $mask($compare::<_CMP_LT_OQ>(self.0, other.0));
                fn is_at_most(self, other: Self) -> $mask = $mask($compare::<_CMP_LE_OQ>(self.0, other.0));
                fn is_nan(self) -> $mask = $mask($compare::<_CMP_UNORD_Q>(self.0, self.0));
                fn is_normal(self) -> $mask = $mask(!$classify::<NOT_NORMAL>(self.0));
                fn reduce_sum(self) -> Self::Element = $reduce_sum(self.0);
                fn reduce_min(self) -> Self::Element = $reduce_min(self.0);
                fn reduce_max(self) -> Self::Element = $reduce_max(self.0);
            }
        }
    )*};
}

reals! {
    F32x16, Mask16: _mm512_fmadd_ps, _mm512_min_ps, _mm512_max_ps, _mm512_abs_ps, _mm512_sqrt_ps, _mm512_roundscale_ps,
    _mm512_cmp_ps_mask, _mm512_fpclass_ps_mask, _mm512_reduce_add_ps, _mm512_reduce_min_ps, _mm512_reduce_max_ps;

    F64x8, Mask8: _mm512_fmadd_pd, _mm512_min_pd, _mm512_max_pd, _mm512_abs_pd, _mm512_sqrt_pd, _mm512_roundscale_pd,
    _mm512_cmp_pd_mask, _mm512_fpclass_pd_mask, _mm512_reduce_add_pd, _mm512_reduce_min_pd, _mm512_reduce_max_pd;
}
