//! The instruction of AVX-512 that multiplies two pairs of `bf16` in each lane.
#![allow(unsafe_code)]

use std::arch::x86_64::{__cpuid, __m512, __m512bh, _mm512_dpbf16_ps};
use std::mem::transmute;

use super::Avx512;
use super::avx512::F32x16;

/// Only a processor that has the instruction can make a value.
#[derive(Clone, Copy)]
pub(crate) struct Bf16Dots(pub Avx512, ());

impl Bf16Dots {
    /// On AMD's processors it does twice the work of a multiply-add in the same time. On Intel's it gains nothing.
    pub(crate) fn detect(simd: Avx512) -> Option<Self> {
        #[allow(unused_unsafe, reason = "it is safe in newer Rust")]
        // SAFETY: Every x86-64 processor has this instruction.
        let vendor = unsafe { __cpuid(0) };
        let is_amd =
            [vendor.ebx, vendor.edx, vendor.ecx].map(u32::to_le_bytes).as_flattened() == b"AuthenticAMD";
        (is_amd && is_x86_feature_detected!("avx512bf16")).then_some(Self(simd, ()))
    }

    /// As `Simd::enable`.
    #[inline(always)]
    pub(crate) fn enable(self, code: impl FnOnce()) {
        #[inline]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512bf16")]
        fn enabled(code: impl FnOnce()) {
            code();
        }
        // SAFETY: The two `detect` found these.
        unsafe { enabled(code) }
    }

    /// `sum` plus both products of the halves in each lane of `a` and `b`. Subnormal numbers count as zero.
    #[inline(always)]
    pub(crate) fn mul_add(self, a: F32x16, b: F32x16, sum: F32x16) -> F32x16 {
        // SAFETY: `detect` found the instruction, and any bits are a value of either type of register.
        unsafe {
            let (a, b) = (transmute::<__m512, __m512bh>(a.0), transmute::<__m512, __m512bh>(b.0));
            F32x16(_mm512_dpbf16_ps(sum.0, a, b))
        }
    }
}
