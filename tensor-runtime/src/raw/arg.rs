//! What kernels take: a tensor, or something that needs no memory.

use situ_kernels::{DType, Layout, Scalar};

use super::Raw;
use crate::backend::Input;
use crate::device::Place;
use crate::error::Result;

/// An argument of an element or row function.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Arg<'a> {
    Tensor(&'a Raw),
    Number(Scalar),
    /// Each element's position in this layout, as an integer.
    Offsets(&'a Layout),
}

impl<'a> Arg<'a> {
    #[inline]
    pub(crate) fn shape(self) -> &'a [usize] {
        match self {
            Self::Tensor(tensor) => tensor.shape(),
            Self::Number(_) => &[],
            Self::Offsets(layout) => layout.shape(),
        }
    }

    #[inline]
    pub(crate) fn input(self) -> Input<'a> {
        match self {
            Self::Tensor(tensor) => Input::View(tensor.view()),
            Self::Number(number) => Input::Number(number),
            Self::Offsets(layout) => Input::Offsets(layout),
        }
    }

    #[inline]
    pub(crate) fn tensor(self) -> Option<&'a Raw> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    /// The tensor, or the number as a scalar.
    pub(crate) fn to_tensor(self, place: Place, dtype: DType) -> Result<Raw> {
        match self {
            Self::Tensor(tensor) => Ok(tensor.clone()),
            other => Raw::generated(place, other.shape(), dtype, other),
        }
    }
}

impl<'a> From<&'a Raw> for Arg<'a> {
    fn from(tensor: &'a Raw) -> Self {
        Self::Tensor(tensor)
    }
}

/// An absent term is zero.
impl<'a> From<Option<&'a Raw>> for Arg<'a> {
    fn from(term: Option<&'a Raw>) -> Self {
        term.map_or(0.0.into(), Self::Tensor)
    }
}

impl From<f64> for Arg<'_> {
    fn from(number: f64) -> Self {
        Self::Number(Scalar::Real(number))
    }
}

impl From<i64> for Arg<'_> {
    fn from(number: i64) -> Self {
        Self::Number(Scalar::Int(number))
    }
}

impl From<bool> for Arg<'_> {
    fn from(flag: bool) -> Self {
        i64::from(flag).into()
    }
}

/// An array of [`Arg`]s from tensors and numbers.
macro_rules! args {
    ($($arg:expr),* $(,)?) => {
        [$($crate::raw::Arg::from($arg)),*]
    };
}
pub(crate) use args;
