//! The operations on vector registers that the kernels are written in.
//!
//! `fearless_simd` supplies them for every instruction set but AVX-512, which it offers only from Ice Lake on.
//! Skylake and Cascade Lake, which many servers have, would be left with half of their arithmetic.

#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod bf16_dots;
mod portable;

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use bytemuck::{Pod, Zeroable};
use half::f16;

#[cfg(target_arch = "x86_64")]
pub(crate) use self::avx512::Avx512;
#[cfg(target_arch = "x86_64")]
pub(crate) use self::bf16_dots::Bf16Dots;

/// The most lanes that any vector has. Loops are given multiples of this.
pub(crate) const MAX_LANES: usize = 16;

/// An instruction set. Only a processor that has it can make a value.
pub trait Simd: Copy {
    type Mask32s: Flags<Self>;
    type Mask64s: Flags<Self>;
    type F32s: Reals<Self, Element = f32, Mask = Self::Mask32s>;
    type F64s: Reals<Self, Element = f64, Mask = Self::Mask64s>;
    type I32s: Integers<Self, Element = i32, Mask = Self::Mask32s>;
    type I64s: Integers<Self, Element = i64, Mask = Self::Mask64s>;

    /// Runs `code`, which must be an `#[inline(always)]` closure, in a function that may use the instructions.
    fn enable(self, code: impl FnOnce());

    fn to_bits(x: Self::F32s) -> Self::I32s;
    fn from_bits(bits: Self::I32s) -> Self::F32s;
    fn i32s_to_f32s(x: Self::I32s) -> Self::F32s;
    fn widen(x: Self::F32s) -> [Self::F64s; 2];
    fn narrow(x: [Self::F64s; 2]) -> Self::F32s;
    fn widen_mask(mask: Self::Mask32s) -> [Self::Mask64s; 2];
    fn narrow_mask(mask: [Self::Mask64s; 2]) -> Self::Mask32s;

    /// These two panic unless the slice is as long as the vector.
    fn load_f16s(self, from: &[f16]) -> Self::F32s;
    fn store_f16s(self, x: Self::F32s, to: &mut [f16]);

    // Unless they are `signed`, these take the integers for `u64`.

    fn i64s_to_f64s(x: Self::I64s, signed: bool) -> Self::F64s;
    /// As `as` does it: to the nearest integer that there is, and NaN to zero.
    fn f64s_to_i64s(x: Self::F64s, signed: bool) -> Self::I64s;
    fn is_less(a: Self::I64s, b: Self::I64s, signed: bool) -> Self::Mask64s;
    fn shift_left(x: Self::I64s, bits: Self::I64s) -> Self::I64s;
    fn shift_right(x: Self::I64s, bits: Self::I64s, signed: bool) -> Self::I64s;
}

/// A `bool` in each lane.
pub trait Flags<S: Simd>:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
    fn splat(simd: S, value: bool) -> Self;
    fn any(self) -> bool;
    fn all(self) -> bool;

    #[inline(always)]
    fn select<V: Numbers<S, Mask = Self>>(self, if_set: V, otherwise: V) -> V {
        if_set.masked(self, otherwise)
    }
}

/// A number in each lane. Integers wrap.
pub trait Numbers<S: Simd>:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Add<Self::Element, Output = Self>
    + Sub<Self::Element, Output = Self>
    + Mul<Self::Element, Output = Self>
{
    type Element: Pod;
    type Mask: Flags<S>;
    const LEN: usize;

    fn splat(simd: S, value: Self::Element) -> Self;
    /// # Panics
    /// Unless there are `LEN` elements.
    fn load(simd: S, from: &[Self::Element]) -> Self;
    /// # Panics
    /// Unless there are `LEN` elements.
    fn store(self, to: &mut [Self::Element]);
    fn equals(self, other: Self) -> Self::Mask;
    /// Itself in the lanes that are `kept`, and `otherwise` in the rest.
    fn masked(self, kept: Self::Mask, otherwise: Self) -> Self;

    /// The lanes, followed by zeros.
    #[inline(always)]
    fn to_array(self) -> [Self::Element; MAX_LANES] {
        let mut lanes = [Self::Element::zeroed(); MAX_LANES];
        self.store(&mut lanes[..Self::LEN]);
        lanes
    }
}

pub trait Integers<S: Simd>:
    Numbers<S>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
}

/// The methods do what those of `f32` do, except that `mul_add` rounds twice without FMA, and that `min` and `max` treat
/// NaN as their instruction does. On x86-64 and Arm, that keeps a NaN in `other`.
pub trait Reals<S: Simd>: Numbers<S> + Div<Output = Self> + Neg<Output = Self> {
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn ceil(self) -> Self;
    fn trunc(self) -> Self;
    fn round(self) -> Self;
    fn round_ties_even(self) -> Self;

    fn is_below(self, other: Self) -> Self::Mask;
    fn is_at_most(self, other: Self) -> Self::Mask;
    fn is_nan(self) -> Self::Mask;
    fn is_normal(self) -> Self::Mask;

    fn reduce_sum(self) -> Self::Element;
    fn reduce_min(self) -> Self::Element;
    fn reduce_max(self) -> Self::Element;
}

/// Methods that are one expression.
macro_rules! methods {
    ($(fn $name:ident($($parameters:tt)*) -> $output:ty = $value:expr;)*) => {$(
        #[inline(always)]
        fn $name($($parameters)*) -> $output {
            $value
        }
    )*};
}
use methods;
