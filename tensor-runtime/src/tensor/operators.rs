//! `+ - * / %`, negation and `!`. All give a `Result`, which may stand on the left of a tensor again.

use std::ops::{Add, Div, Mul, Neg, Not, Rem, Sub};

use super::{Call, Tensor};
use crate::error::{AtCaller, Result};
use crate::ops::{Binary, binary};
use crate::raw::args;
use crate::{Device, Element, Float, Numeric, Of, On, Param};

/// Both operands are on `D` and of `E`.
#[inline]
#[track_caller]
fn apply<D: Device, E: Element>(
    name: &'static str,
    operation: Binary,
    left: &impl On<D>,
    right: &impl On<D>,
) -> Result<Tensor<D, E>> {
    let (left, right) = (left.operand()?, right.operand()?);
    let (place, a, b) = (D::place().at_caller()?, left.arg(), right.arg());
    Call::start(name).computes(&args![a, b], binary(operation, place, E::DTYPE, a, b))
}

macro_rules! operator {
    ($operator:ident $method:ident [$($generics:tt)*] $left:ty, $right:ty $(where $($bounds:tt)+)?) => {
        impl<$($generics)*> $operator<$right> for $left $(where $($bounds)+)? {
            type Output = Result<Tensor<D, E>>;

            #[inline]
            #[track_caller]
            fn $method(self, other: $right) -> Self::Output {
                apply(stringify!($method), Binary::$operator, &self, &other)
            }
        }
    };
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        operator!($operator $method [D: Device, E: Numeric, R: On<D> + Of<E>] Tensor<D, E>, R);
        operator!($operator $method [D: Device, E: Numeric, R: On<D> + Of<E>] &Tensor<D, E>, R);
        operator!($operator $method [D: Device, E: Float, R: On<D> + Of<E>] &Param<D, E>, R);
        // The orphan rule wants one of this crate's types on the right. Its parameters are left open, so that a
        // mismatch is reported by `On` and `Of`.
        operator!($operator $method [D: Device, E: Numeric, T, F] Result<Tensor<D, E>>, Tensor<T, F>
            where Tensor<T, F>: On<D> + Of<E>);
        operator!($operator $method ['a, D: Device, E: Numeric, T, F] Result<Tensor<D, E>>, &'a Tensor<T, F>
            where &'a Tensor<T, F>: On<D> + Of<E>);
        operator!($operator $method ['a, D: Device, E: Numeric, T, F] Result<Tensor<D, E>>, &'a Param<T, F>
            where &'a Param<T, F>: On<D> + Of<E>);
        operator!($operator $method [D: Device, E: Float] f64, Tensor<D, E>);
        operator!($operator $method [D: Device, E: Float] f64, &Tensor<D, E>);
        operator!($operator $method [D: Device, E: Float] f64, &Param<D, E>);
        operator!($operator $method [D: Device, E: Numeric] i64, Tensor<D, E>);
        operator!($operator $method [D: Device, E: Numeric] i64, &Tensor<D, E>);
        operator!($operator $method [D: Device, E: Float] i64, &Param<D, E>);
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div, Rem rem);

macro_rules! prefix {
    ($operator:ident $method:ident [$($generics:tt)*] $type:ty => $element:ty) => {
        impl<D: Device, $($generics)*> $operator for $type {
            type Output = Result<Tensor<D, $element>>;

            #[track_caller]
            fn $method(self) -> Self::Output {
                Tensor::$method(&self)
            }
        }
    };
}
prefix!(Neg neg [E: Numeric] Tensor<D, E> => E);
prefix!(Neg neg [E: Numeric] &Tensor<D, E> => E);
prefix!(Neg neg [E: Float] &Param<D, E> => E);
prefix!(Not not [] Tensor<D, bool> => bool);
prefix!(Not not [] &Tensor<D, bool> => bool);
