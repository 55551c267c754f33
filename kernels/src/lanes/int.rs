//! Rust's integer types, which here wrap instead of panicking.
#![allow(missing_docs, reason = "a method without docs is the integer method of its name")]

use std::marker::PhantomData;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use super::{Bool, Compare, IntFunction, Lanes, Value};

/// An integer type of at most 64 bits.
pub trait Whole: Copy {
    const BITS: u32;
    const SIGNED: bool;
    const MIN: Self;
    const MAX: Self;
    /// Whether some values do not fit an `i64`, so that its order and division are wrong for them.
    const NEEDS_UNSIGNED: bool = Self::BITS == 64 && !Self::SIGNED;
    /// The unsigned type of the same width.
    type Unsigned: Whole;

    /// `self as i64`.
    fn to_bits(self) -> i64;
}

macro_rules! whole {
    ($($type:ty: $unsigned:ty),*) => {$(
        impl Whole for $type {
            const BITS: u32 = <$type>::BITS;
            const SIGNED: bool = <$type>::MIN != 0;
            const MIN: Self = <$type>::MIN;
            const MAX: Self = <$type>::MAX;
            type Unsigned = $unsigned;

            #[inline(always)]
            fn to_bits(self) -> i64 {
                self as i64
            }
        }
    )*};
}
whole!(i8: u8, i16: u16, i32: u32, i64: u64, isize: usize, u8: u8, u16: u16, u32: u32, u64: u64, usize: usize);

/// An integer of type `T` in each lane.
#[derive(Clone, Copy)]
pub struct Int<L: Lanes, T> {
    lanes: L,
    raw: L::Int,
    whole: PhantomData<T>,
}

macro_rules! wrapping {
    ($($name:ident = $operator:tt),*) => {$(
        #[inline(always)]
        pub fn $name(self, other: Self) -> Self {
            self $operator other
        }
    )*};
}

impl<L: Lanes, T: Whole> Int<L, T> {
    /// Wraps a back end's integer, keeping the bits that `T` has.
    #[inline(always)]
    pub fn new(lanes: L, raw: L::Int) -> Self {
        Self::fitting(lanes, if T::BITS == 64 { raw } else { lanes.int_wrap(raw, T::BITS, T::SIGNED) })
    }

    #[inline(always)]
    fn fitting(lanes: L, raw: L::Int) -> Self {
        Self { lanes, raw, whole: PhantomData }
    }

    /// The same value, which must fit `T`, in every lane.
    #[inline(always)]
    pub fn from_bits(lanes: L, bits: i64) -> Self {
        Self::fitting(lanes, lanes.int(bits))
    }

    /// The nearest value of `T`, which must be narrower than 64 bits.
    #[inline(always)]
    pub(super) fn saturate(wide: Int<L, i64>) -> Self {
        Self::fitting(
            wide.lanes,
            wide.clamp(wide.number(T::MIN.to_bits()), wide.number(T::MAX.to_bits())).raw,
        )
    }

    /// The back end's integer.
    #[inline(always)]
    pub fn raw(self) -> L::Int {
        self.raw
    }

    /// The back end.
    #[inline(always)]
    pub fn lanes(self) -> L {
        self.lanes
    }

    #[inline(always)]
    pub(super) fn number(self, value: i64) -> Self {
        Self::from_bits(self.lanes, value)
    }

    /// `self as U`.
    #[inline(always)]
    pub(super) fn cast<U: Whole>(self) -> Int<L, U> {
        Int::new(self.lanes, self.raw)
    }

    #[inline(always)]
    fn library<U: Whole, V: Whole>(self, function: IntFunction, other: Int<L, U>) -> Int<L, V> {
        Int::new(self.lanes, self.lanes.int_library(function, self.raw, other.raw))
    }

    /// A shift distance, which wraps at the width of `T`.
    #[inline(always)]
    fn distance<U: Whole>(distance: Int<L, U>) -> L::Int {
        (distance & distance.number(i64::from(T::BITS) - 1)).raw
    }

    wrapping!(wrapping_add = +, wrapping_sub = -, wrapping_mul = *, wrapping_div = /, wrapping_rem = %);

    #[inline(always)]
    pub fn wrapping_neg(self) -> Self {
        -self
    }

    #[inline(always)]
    pub fn wrapping_abs(self) -> Self {
        self.abs()
    }

    #[inline(always)]
    pub fn wrapping_shl(self, distance: Int<L, u32>) -> Self {
        self << distance
    }

    #[inline(always)]
    pub fn wrapping_shr(self, distance: Int<L, u32>) -> Self {
        self >> distance
    }

    #[inline(always)]
    pub fn wrapping_pow(self, exponent: Int<L, u32>) -> Self {
        self.pow(exponent)
    }

    #[inline(always)]
    pub fn pow(self, exponent: Int<L, u32>) -> Self {
        self.library(IntFunction::Pow, exponent)
    }

    #[inline(always)]
    pub fn saturating_add(self, other: Self) -> Self {
        let sum = self + other;
        (sum.lt(self) ^ other.is_negative()).select(Self::limit(!other.is_negative()), sum)
    }

    #[inline(always)]
    pub fn saturating_sub(self, other: Self) -> Self {
        let difference = self - other;
        (difference.gt(self) ^ other.is_negative()).select(Self::limit(other.is_negative()), difference)
    }

    #[inline(always)]
    fn limit(upper: Bool<L>) -> Self {
        let lanes = upper.lanes();
        upper.select(Self::from_bits(lanes, T::MAX.to_bits()), Self::from_bits(lanes, T::MIN.to_bits()))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.is_negative().select(-self, self)
    }

    #[inline(always)]
    pub fn unsigned_abs(self) -> Int<L, T::Unsigned> {
        self.abs().cast()
    }

    #[inline(always)]
    pub fn abs_diff(self, other: Self) -> Int<L, T::Unsigned> {
        (self.max(other) - self.min(other)).cast()
    }

    #[inline(always)]
    pub fn signum(self) -> Self {
        self.clamp(self.number(-1), self.number(1))
    }

    #[inline(always)]
    pub fn is_negative(self) -> Bool<L> {
        self.lt(self.number(0))
    }

    #[inline(always)]
    pub fn is_positive(self) -> Bool<L> {
        self.gt(self.number(0))
    }

    #[inline(always)]
    pub fn is_multiple_of(self, divisor: Self) -> Bool<L> {
        (self / divisor * divisor).eq(self)
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.lt(other).select(other, self)
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.lt(other).select(self, other)
    }

    #[inline(always)]
    pub fn clamp(self, min: Self, max: Self) -> Self {
        self.max(min).min(max)
    }

    #[inline(always)]
    pub fn rem_euclid(self, divisor: Self) -> Self {
        let remainder = self % divisor;
        remainder.is_negative().select(remainder + divisor.abs(), remainder)
    }

    #[inline(always)]
    pub fn div_euclid(self, divisor: Self) -> Self {
        let quotient = self / divisor;
        (self % divisor).is_negative().select(quotient - divisor.signum(), quotient)
    }

    #[inline(always)]
    pub fn div_ceil(self, divisor: Self) -> Self {
        let quotient = self / divisor;
        (self % divisor).is_positive().select(quotient + self.number(1), quotient)
    }

    /// Rounds towards zero.
    #[inline(always)]
    pub fn midpoint(self, other: Self) -> Self {
        let (differing, one) = (self ^ other, self.number(1));
        let floor = (self & other) + (differing >> one);
        floor.is_negative().select(floor + (differing & one), floor)
    }

    #[inline(always)]
    pub fn rotate_left(self, distance: Int<L, u32>) -> Self {
        let bits = self.cast::<T::Unsigned>();
        ((bits << distance) | (bits >> -distance)).cast()
    }

    #[inline(always)]
    pub fn rotate_right(self, distance: Int<L, u32>) -> Self {
        self.rotate_left(-distance)
    }

    #[inline(always)]
    pub fn count_ones(self) -> Int<L, u32> {
        self.cast::<T::Unsigned>().library(IntFunction::CountOnes, self)
    }

    #[inline(always)]
    pub fn leading_zeros(self) -> Int<L, u32> {
        let of_64: Int<L, u32> = self.cast::<T::Unsigned>().library(IntFunction::LeadingZeros, self);
        of_64 - of_64.number(i64::from(64 - T::BITS))
    }

    #[inline(always)]
    pub fn trailing_zeros(self) -> Int<L, u32> {
        (!self & (self - self.number(1))).count_ones()
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident: $constructor:ident $primitive:ident),*) => {$(
        impl<L: Lanes, T: Whole> $operator for Int<L, T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::$constructor(self.lanes, self.lanes.$primitive(self.raw, other.raw))
            }
        }
    )*};
}
operators!(Add add: new int_add, Sub sub: new int_sub, Mul mul: new int_mul);
operators!(BitAnd bitand: fitting int_and, BitOr bitor: fitting int_or, BitXor bitxor: fitting int_xor);

/// Division and remainder, which give 0 for a divisor of 0.
macro_rules! division {
    ($($operator:ident $method:ident),*) => {$(
        impl<L: Lanes, T: Whole> $operator for Int<L, T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.library(IntFunction::$operator { signed: T::SIGNED }, other)
            }
        }
    )*};
}
division!(Div div, Rem rem);

impl<L: Lanes, T: Whole, U: Whole> Shl<Int<L, U>> for Int<L, T> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, distance: Int<L, U>) -> Self {
        Self::new(self.lanes, self.lanes.int_shl(self.raw, Self::distance(distance)))
    }
}

impl<L: Lanes, T: Whole, U: Whole> Shr<Int<L, U>> for Int<L, T> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, distance: Int<L, U>) -> Self {
        Self::fitting(self.lanes, self.lanes.int_shr(self.raw, Self::distance(distance), T::SIGNED))
    }
}

impl<L: Lanes, T: Whole> Neg for Int<L, T> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.number(0) - self
    }
}

impl<L: Lanes, T: Whole> Not for Int<L, T> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self::new(self.lanes, self.lanes.int_xor(self.raw, self.lanes.int(-1)))
    }
}

#[diagnostic::do_not_recommend]
impl<L: Lanes, T: Whole> Compare<L> for Int<L, T> {
    #[inline(always)]
    fn eq(self, other: Self) -> Bool<L> {
        Bool::new(self.lanes, self.lanes.int_eq(self.raw, other.raw))
    }

    #[inline(always)]
    fn lt(self, other: Self) -> Bool<L> {
        Bool::new(self.lanes, self.lanes.int_lt(self.raw, other.raw, !T::NEEDS_UNSIGNED))
    }

    #[inline(always)]
    fn le(self, other: Self) -> Bool<L> {
        !other.lt(self)
    }
}

impl<L: Lanes, T: Whole> Value<L> for Int<L, T> {
    #[inline(always)]
    fn zero(lanes: L) -> Self {
        Self::from_bits(lanes, 0)
    }

    #[inline(always)]
    fn select(condition: Bool<L>, a: Self, b: Self) -> Self {
        Self::fitting(a.lanes, a.lanes.int_select(condition.raw(), a.raw, b.raw))
    }

    #[inline(always)]
    fn variable(self) -> Self {
        Self::fitting(self.lanes, self.lanes.int_copy(self.raw))
    }

    #[inline(always)]
    fn store(&mut self, value: Self) {
        self.lanes.int_store(&mut self.raw, value.raw);
    }
}
