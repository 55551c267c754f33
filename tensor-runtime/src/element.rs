//! The types that tensors hold.

use std::fmt::{Debug, Display};

use half::{bf16, f16};
use situ_kernels::{DType, Scalar};

use crate::Of;
use crate::operand::{Anywhere, Located};

mod sealed {
    pub trait Sealed: bytemuck::NoUninit + bytemuck::CheckedBitPattern {
        const DTYPE: situ_kernels::DType;
        /// The same bytes, in a type for which any bytes are valid.
        type Stored: bytemuck::Pod;

        fn from_stored(stored: Self::Stored) -> Self;
        fn to_scalar(self) -> situ_kernels::Scalar;
    }
}
pub(crate) use sealed::Sealed;

/// A type that a tensor can hold: `f32`, `f64`, [`f16`](half::f16), [`bf16`], `i64`, `i32`, `u32`, `u8` or `bool`.
#[diagnostic::on_unimplemented(
    message = "a tensor cannot hold `{Self}`",
    note = "use `f32`, `f64`, `f16`, `bf16`, `i64`, `i32`, `u32`, `u8` or `bool`"
)]
pub trait Element:
    Sealed
    + Located<Home = Anywhere>
    + Of<Self>
    + Copy
    + Debug
    + Display
    + Default
    + PartialOrd
    + Send
    + Sync
    + 'static
{
}

/// An [`Element`] with arithmetic: any but `bool`.
#[diagnostic::on_unimplemented(
    message = "this operation needs numbers, but the elements are `{Self}`",
    note = "cast the tensor first, for example with `.cast::<i64>()?`"
)]
pub trait Numeric: Element {}

/// `f32`, `f64`, [`f16`](half::f16) or [`bf16`]. Only these have gradients.
#[diagnostic::on_unimplemented(
    message = "this operation needs floats, but the elements are `{Self}`",
    note = "cast the tensor first, for example with `.cast::<f32>()?`"
)]
pub trait Float: Numeric {}

/// `i64`, `i32`, `u32` or `u8`. Labels and indices may be any of these.
#[diagnostic::on_unimplemented(
    message = "labels and indices are integers, but these are `{Self}`",
    label = "not integers",
    note = "cast whole numbers with `.cast::<i64>()?`, and take `.argmax(-1)?` of one-hot rows",
    note = "a mask is no list of indices: write `mask.select(a, b)`"
)]
pub trait Integer: Numeric {}

macro_rules! elements {
    ($($type:ty as $stored:ty: $dtype:ident, $scalar:ident $(, $family:ident)?;)*) => {$(
        impl Sealed for $type {
            const DTYPE: DType = DType::$dtype;
            type Stored = $stored;

            #[inline]
            fn from_stored(stored: $stored) -> Self {
                bytemuck::checked::cast(stored)
            }

            #[inline]
            fn to_scalar(self) -> Scalar {
                Scalar::$scalar(self.into())
            }
        }
        #[diagnostic::do_not_recommend]
        impl Element for $type {}
        $(
            #[diagnostic::do_not_recommend]
            impl Numeric for $type {}
            #[diagnostic::do_not_recommend]
            impl $family for $type {}
        )?
    )*};
}

elements! {
    f32 as f32: F32, Real, Float;
    f64 as f64: F64, Real, Float;
    f16 as f16: F16, Real, Float;
    bf16 as bf16: BF16, Real, Float;
    i64 as i64: I64, Int, Integer;
    i32 as i32: I32, Int, Integer;
    u32 as u32: U32, Int, Integer;
    u8 as u8: U8, Int, Integer;
    bool as u8: Bool, Int;
}
