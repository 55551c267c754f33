//! What an operation accepts as its other side, and the compile errors when that is on the wrong device.

use half::{bf16, f16};
use situ_kernels::{DType, Scalar};

use crate::element::Sealed;
use crate::raw::{Arg, Raw};
use crate::tensor::State;
use crate::{Device, Element, Float, Numeric, Param, Result, Tensor};

/// Something that an operation on device `D` can take: a tensor, a [`Param`], a `Result` of a tensor, a
/// reference to any of them, or a number.
///
/// Together with [`Of`] it lets your own functions take what the built-in ones do:
///
/// ```
/// use situ::prelude::*;
/// use situ::{Of, On};
///
/// fn square<D: Device>(x: impl On<D> + Of<f32>) -> Result<Tensor<D>> {
///     let x = Tensor::from_operand(x)?;
///     &x * &x
/// }
/// let x = Tensor::<Cpu>::full([2], 2.0)?;
/// assert_eq!(square(&x + 1.0)?.to_vec()?, [9.0, 9.0]);
///
/// fn count<D: Device, E: situ::Element>(x: &Tensor<D, E>, value: E) -> Result<i64> {
///     x.eq(value)?.cast::<i64>()?.sum_all()?.item()
/// }
/// assert_eq!(count(&x, 2.0)?, 2);
/// # Ok::<(), situ::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "device mismatch: the operation runs on `{D}`, but this is a `{Self}`",
    label = "not on `{D}`",
    note = "move it with `.to::<{D}>()?`"
)]
pub trait On<D>: Located<Home: Suits<D>> {
    #[doc(hidden)]
    #[inline]
    fn operand(&self) -> Result<Operand<'_>> {
        self.untyped()
    }
}

// One impl over a helper trait, so that both any `Element` and a reference to any operand are operands.
// Two impls would overlap.
#[diagnostic::do_not_recommend]
impl<D, T: Located<Home: Suits<D>> + ?Sized> On<D> for T {}

mod sealed {
    /// An operand, with where it is.
    pub trait Located {
        type Home;

        fn untyped(&self) -> crate::Result<super::Operand<'_>>;

        /// Its shape, for which a parameter's slot need not be read. A number has no axes.
        fn own_shape(&self) -> crate::Result<&[usize]> {
            Ok(&[])
        }
    }

    /// The home of a tensor.
    #[derive(Debug)]
    pub struct At<D>(D);
    /// The home of a number.
    #[derive(Debug)]
    pub struct Anywhere;

    pub trait Suits<D> {}
    impl<D> Suits<D> for At<D> {}
    impl<D> Suits<D> for Anywhere {}
}
pub(crate) use sealed::{Anywhere, Located};
use sealed::{At, Suits};

/// An operand whose elements are `E`, or a number that can stand for one. See [`On`].
#[diagnostic::on_unimplemented(
    message = "element type mismatch: the operation works on `{E}`, but this is a `{Self}`",
    label = "not of `{E}`",
    // A cast to `{E}` would compile, but may cut off fractions or turn a mask inside out.
    note = "types never promote: cast the integer or narrower tensor to the float type, as in `bytes.cast::<f32>()? / 255.0`",
    note = "a mask is `true` where it keeps: make one by comparing, with `.eq(0.0)?` from 0 and -inf, or `.gt(0)?` from 1 and 0"
)]
pub trait Of<E>: Located {}

/// An operand without its types.
#[doc(hidden)]
#[derive(Debug)]
pub struct Operand<'a>(pub(crate) Held<'a>);

#[derive(Debug)]
pub(crate) enum Held<'a> {
    Borrowed(&'a Raw),
    /// A parameter's value at this moment. The box keeps all operands small enough to be moved for nothing.
    Snapshot(Box<Raw>),
    Number(Scalar),
    /// A `u64` or `usize`, which may be beyond every element type.
    Unsigned(u64),
}

impl Operand<'_> {
    #[inline]
    pub(crate) fn arg(&self) -> Arg<'_> {
        match &self.0 {
            Held::Borrowed(tensor) => Arg::Tensor(tensor),
            Held::Snapshot(tensor) => Arg::Tensor(tensor),
            Held::Number(number) => Arg::Number(*number),
            Held::Unsigned(number) => Arg::Number(Scalar::Int(number.cast_signed())),
        }
    }

    /// `arg`, for an operation that may store it in a result of `dtype`. A finite number that would wrap or become
    /// infinite there is the nearest one that fits.
    pub(crate) fn stored_as(&self, dtype: DType) -> Arg<'_> {
        let (whole, real) = match self.0 {
            Held::Number(Scalar::Int(number)) => (i128::from(number), number as f64),
            Held::Unsigned(number) => (i128::from(number), number as f64),
            Held::Number(Scalar::Real(number)) if number.is_finite() => (number as i128, number),
            _ => return self.arg(),
        };
        let largest = match dtype {
            DType::F16 => f16::MAX.into(),
            DType::BF16 => bf16::MAX.into(),
            DType::F32 => f32::MAX.into(),
            _ => f64::MAX,
        };
        match dtype.integer_range() {
            Some((min, max)) => (whole.clamp(min.into(), max.into()) as i64).into(),
            None => real.clamp(-largest, largest).into(),
        }
    }
}

impl<D: Device, E: Element> Located for Tensor<D, E> {
    type Home = At<D>;

    #[inline]
    fn untyped(&self) -> Result<Operand<'_>> {
        Ok(Operand(match &self.state {
            State::Value(raw) => Held::Borrowed(raw),
            State::Live(slot) => Held::Snapshot(Box::new(slot.get())),
        }))
    }

    #[inline]
    fn own_shape(&self) -> Result<&[usize]> {
        Ok(self.shape())
    }
}

impl<D: Device, E: Float> Located for Param<D, E> {
    type Home = At<D>;

    fn untyped(&self) -> Result<Operand<'_>> {
        (**self).untyped()
    }

    #[inline]
    fn own_shape(&self) -> Result<&[usize]> {
        Ok(self.shape())
    }
}

impl<D: Device, E: Element> Located for Result<Tensor<D, E>> {
    type Home = At<D>;

    #[inline]
    fn untyped(&self) -> Result<Operand<'_>> {
        self.as_ref().map_err(Clone::clone)?.untyped()
    }

    #[inline]
    fn own_shape(&self) -> Result<&[usize]> {
        self.as_ref().map(Tensor::shape).map_err(Clone::clone)
    }
}

impl<T: Located + ?Sized> Located for &T {
    type Home = T::Home;

    #[inline]
    fn untyped(&self) -> Result<Operand<'_>> {
        (**self).untyped()
    }

    #[inline]
    fn own_shape(&self) -> Result<&[usize]> {
        (**self).own_shape()
    }
}

impl<T: Located + ?Sized> Located for &mut T {
    type Home = T::Home;

    #[inline]
    fn untyped(&self) -> Result<Operand<'_>> {
        (**self).untyped()
    }

    #[inline]
    fn own_shape(&self) -> Result<&[usize]> {
        (**self).own_shape()
    }
}

#[diagnostic::do_not_recommend]
impl<D: Device, E: Element> Of<E> for Tensor<D, E> {}
#[diagnostic::do_not_recommend]
impl<D: Device, E: Float> Of<E> for Param<D, E> {}
#[diagnostic::do_not_recommend]
impl<D: Device, E: Element> Of<E> for Result<Tensor<D, E>> {}
#[diagnostic::do_not_recommend]
impl<E, T: Of<E> + ?Sized> Of<E> for &T {}
#[diagnostic::do_not_recommend]
impl<E, T: Of<E> + ?Sized> Of<E> for &mut T {}

macro_rules! numbers {
    ($([$($bound:tt)*] $element:ty: $($type:ty),+ => |$number:ident| $held:expr;)*) => {$(
        numbers!(@each [$($bound)*] $element, |$number| $held, $($type),+);
    )*};
    (@each $bound:tt $element:ty, |$number:ident| $held:expr, $($type:ty),+) => {$(
        impl Located for $type {
            type Home = Anywhere;

            #[inline]
            fn untyped(&self) -> Result<Operand<'_>> {
                let $number = *self;
                Ok(Operand($held))
            }
        }
        numbers!(@of $bound $element, $type);
    )+};
    (@of [$($bound:tt)*] $element:ty, $type:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($bound)*> Of<$element> for $type {}
    };
}

numbers! {
    [E: Float] E: f32, f64 => |number| Held::Number(number.to_scalar());
    [E: Numeric] E: i64, i32, u32, u8 => |number| Held::Number(number.to_scalar());
    [E: Numeric] E: i8, i16, u16, isize => |number| Held::Number(Scalar::Int(number as i64));
    [E: Numeric] E: u64, usize => |number| Held::Unsigned(number as u64);
    [] f16: f16 => |number| Held::Number(number.to_scalar());
    [] bf16: bf16 => |number| Held::Number(number.to_scalar());
    [] bool: bool => |number| Held::Number(number.to_scalar());
}
