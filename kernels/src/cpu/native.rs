//! The stored element types, the three types that kernels work in, and conversion between them.

use bytemuck::{Pod, TransparentWrapper};
use half::{bf16, f16};

use super::halves;
use super::machine::isa::autovectorize;
use super::math::double::ROUNDER;
use crate::{DType, Scalar};

/// A stored `bool`: the byte 0 or 1.
pub(super) type Flag = std::num::Wrapping<u8>;

/// A type that elements are stored as.
pub trait Native: Pod + Send + Sync {
    const DTYPE: DType;
    /// The narrowest working type that holds every value.
    type Exact: Working;
    /// The working type for long sums.
    type Wide: Working;

    fn to_f32(self) -> f32;
    fn to_f64(self) -> f64;
    fn to_i64(self) -> i64;
    fn from_f32(value: f32) -> Self;
    fn from_f64(value: f64) -> Self;
    fn from_i64(value: i64) -> Self;

    fn to_f32s(from: &[Self], to: &mut [f32]) {
        convert(from, to, Self::to_f32);
    }

    fn from_f32s(from: &[f32], to: &mut [Self]) {
        convert(from, to, Self::from_f32);
    }
}

#[inline(always)]
fn convert<A: Copy, B>(from: &[A], to: &mut [B], each: impl Fn(A) -> B) {
    /// Below this, choosing the instructions would take longer than they save.
    const LONG: usize = 64;
    if to.len() < LONG || size_of::<A>() == size_of::<B>() {
        return to.iter_mut().zip(from).for_each(|(to, &from)| *to = each(from));
    }
    autovectorize(
        #[inline(always)]
        move || {
            for (to, &from) in to.iter_mut().zip(from) {
                *to = each(from);
            }
        },
    );
}

/// `from_f32` of each, for integers within `range`. The compiler makes no vectors of `as`, which must saturate.
#[inline(always)]
fn truncate<T: Native>(from: &[f32], to: &mut [T], [least, most]: [f64; 2]) {
    const BLOCK: usize = 1024;
    for (from, to) in from.chunks(BLOCK).zip(to.chunks_mut(BLOCK)) {
        autovectorize(
            #[inline(always)]
            move || {
                let are_small = from.iter().fold(true, |all, x| all & (x.abs() < (ROUNDER / 3.0) as f32));
                if !are_small {
                    return to.iter_mut().zip(from).for_each(|(to, &x)| *to = T::from_f32(x));
                }
                for (to, &x) in to.iter_mut().zip(from) {
                    let within = f64::from(x.trunc()).clamp(least, most);
                    *to = T::from_i64(
                        (within + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()).cast_signed(),
                    );
                }
            },
        );
    }
}

macro_rules! native {
    ($type:ty, $dtype:ident, $exact:ty, $wide:ty, |$x:ident| $to:expr, $from_float:expr, $from_int:expr $(, $extra:item)*) => {
        impl Native for $type {
            const DTYPE: DType = DType::$dtype;
            type Exact = $exact;
            type Wide = $wide;

            #[inline(always)]
            fn to_f32(self) -> f32 {
                let $x = self;
                $to as f32
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                let $x = self;
                $to as f64
            }
            #[inline(always)]
            fn to_i64(self) -> i64 {
                let $x = self;
                $to as i64
            }
            #[inline(always)]
            fn from_f32($x: f32) -> Self {
                $from_float
            }
            #[inline(always)]
            fn from_f64($x: f64) -> Self {
                $from_float
            }
            #[inline(always)]
            fn from_i64($x: i64) -> Self {
                $from_int
            }
            $($extra)*
        }
    };
}

macro_rules! integers {
    ($($type:ty: $dtype:ident),*) => {$(
        native! {
            $type, $dtype, i64, i64, |x| x, if x.is_nan() { Self::MIN } else { x as Self }, x as Self,
            fn from_f32s(from: &[f32], to: &mut [Self]) {
                truncate(from, to, [Self::MIN as f64, Self::MAX as f64]);
            }
        }
    )*};
}

integers!(i64: I64, i32: I32, u32: U32, u8: U8);
native!(Flag, Bool, i64, i64, |x| x.0, Self::wrap(u8::from(x != 0.0)), Self::wrap(u8::from(x != 0)));
native!(f32, F32, f32, f64, |x| x, x as f32, x as f32);
native!(f64, F64, f64, f64, |x| x, x as f64, x as f64);

macro_rules! halves {
    ($($type:ident: $dtype:ident),*) => {$(
        native! {
            $type, $dtype, f32, f64, |x| $type::to_f32(x), $type::from_f32(x as f32), $type::from_f32(x as f32),
            fn to_f32s(from: &[Self], to: &mut [f32]) {
                halves::widen(from, to);
            },
            fn from_f32s(from: &[f32], to: &mut [Self]) {
                halves::narrow(from, to);
            }
        }
    )*};
}

halves!(f16: F16, bf16: BF16);

/// `f32`, `f64` or `i64`.
pub trait Working: Native + PartialOrd {
    const ZERO: Self;
    const LOWEST: Self;
    const HIGHEST: Self;

    fn load<T: Native>(value: T) -> Self;
    fn store<T: Native>(self) -> T;
    /// The sum, which wraps for integers.
    fn plus(self, other: Self) -> Self;

    fn load_run<T: Native>(from: &[T], to: &mut [Self]) {
        convert(from, to, Self::load);
    }

    fn store_run<T: Native>(from: &[Self], to: &mut [T]) {
        convert(from, to, Self::store);
    }

    fn from_scalar(value: Scalar) -> Self {
        match value {
            Scalar::Real(value) => Self::from_f64(value),
            Scalar::Int(value) => Self::from_i64(value),
        }
    }

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// Whether it replaces `best` in a search for the largest or the smallest. The first NaN wins.
    #[inline(always)]
    fn beats<const LARGEST: bool>(self, best: Self) -> bool {
        (if LARGEST { self > best } else { self < best }) | (self.is_nan() & !best.is_nan())
    }
}

macro_rules! working {
    ($type:ty, $lowest:ident, $highest:ident, $to:ident, $from:ident, $plus:path $(, $extra:item)*) => {
        impl Working for $type {
            const ZERO: Self = 0 as Self;
            const LOWEST: Self = Self::$lowest;
            const HIGHEST: Self = Self::$highest;

            #[inline(always)]
            fn load<T: Native>(value: T) -> Self {
                value.$to()
            }
            #[inline(always)]
            fn store<T: Native>(self) -> T {
                T::$from(self)
            }
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
            $($extra)*
        }
    };
}

working!(i64, MIN, MAX, to_i64, from_i64, i64::wrapping_add);
working!(f64, NEG_INFINITY, INFINITY, to_f64, from_f64, std::ops::Add::add);
working! {
    f32, NEG_INFINITY, INFINITY, to_f32, from_f32, std::ops::Add::add,
    fn load_run<T: Native>(from: &[T], to: &mut [Self]) {
        T::to_f32s(from, to);
    },
    fn store_run<T: Native>(from: &[Self], to: &mut [T]) {
        T::from_f32s(from, to);
    }
}

/// Evaluates `$body` with `$T` as the stored type of `$dtype`.
macro_rules! with_native {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_native!(@arms $dtype, $T, $body, F32 f32, F64 f64, F16 half::f16, BF16 half::bf16, I64 i64, I32 i32,
            U32 u32, U8 u8, Bool $crate::cpu::native::Flag)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}
pub(super) use with_native;

/// Evaluates `$body` with `$T` as an integer of the size of `$dtype`, for code that only moves elements.
macro_rules! with_bits {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_bits!(@arms $dtype, $T, $body, 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($size:pat => $type:ty),*) => {
        match $dtype.size() {
            $($size => {
                type $T = $type;
                $body
            })*
        }
    };
}
pub(super) use with_bits;

/// Adds `term` to a stored `sum`.
#[inline(always)]
pub(super) fn add<T: Native>(sum: &mut T, term: T) {
    *sum = T::Exact::load(*sum).plus(T::Exact::load(term)).store();
}

/// Converts `values` into the start of `to`.
pub(super) fn store<W: Working>(values: &[W], to: super::Dense<'_>) {
    with_native!(to.dtype, T => W::store_run::<T>(values, &mut to.elements()[..values.len()]));
}
