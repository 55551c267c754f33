//! The built-in element operations: which kernel serves which type, and the gradients that need none.

use situ_kernels::builtin::{activation, float, integer};
use situ_kernels::program::ElementKernel;
use situ_kernels::{DType, Layout, Scalar};
use smallvec::smallvec;

use crate::autograd::Derivation;
use crate::device::Place;
use crate::dispatch::{Update, apply, compute};
use crate::error::Result;
use crate::raw::{Arg, Bounds, Raw, args};
use crate::scope::without_narrowing;

/// An enum of operations, each with its function for floats and, if it has one, for integers.
macro_rules! operations {
    ($name:ident { $($variant:ident: $($float:ident)::+ $(| $integer:ident)?,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) enum $name {
            $($variant,)*
        }

        impl $name {
            #[inline]
            fn kernel(self, dtype: DType) -> &'static ElementKernel {
                match self {
                    $(
                        $(Self::$variant if !dtype.is_float() => integer::$integer::kernel(),)?
                        Self::$variant => $($float)::+::kernel(),
                    )*
                }
            }
        }
    };
}

operations!(Binary {
    Add: float::add | add,
    Sub: float::sub | sub,
    Mul: float::mul | mul,
    Div: float::div | div,
    Rem: float::rem | rem,
    Pow: float::pow | pow,
    Maximum: float::maximum | maximum,
    Minimum: float::minimum | minimum,
});

// The other two are these with their operands swapped.
operations!(Comparison {
    Equal: float::eq | eq,
    NotEqual: float::ne | ne,
    Less: float::lt | lt,
    LessOrEqual: float::le | le,
});

operations!(Choice {
    Clamp: float::clamp | clamp,
    Select: float::select | select,
    Triangle: float::triangle | triangle,
});

impl Binary {
    /// Bounds for its results, unless it could overflow or divide by 0.
    fn bounds(self, a: Bounds, b: Bounds) -> Option<Bounds> {
        let apply = match self {
            Self::Add => i64::checked_add,
            Self::Sub => i64::checked_sub,
            Self::Mul => i64::checked_mul,
            Self::Div if !b.may_hold_zero() => i64::checked_div,
            Self::Maximum => |a: i64, b| Some(a.max(b)),
            Self::Minimum => |a: i64, b| Some(a.min(b)),
            Self::Rem => return a.remainder(b),
            Self::Div | Self::Pow => return None,
        };
        a.combine(b, apply)
    }
}

/// `a` and `b` have the type `dtype`, or are numbers.
pub(crate) fn binary(operation: Binary, place: Place, dtype: DType, a: Arg<'_>, b: Arg<'_>) -> Result<Raw> {
    if !dtype.is_float() {
        integer_binary(operation, place, dtype, a, b)
    } else if operation == Binary::Pow {
        power(place, dtype, a, b)
    } else if !a.is_tracked() && !b.is_tracked() {
        compute(operation.kernel(dtype), place, dtype.precision(), &[a, b], dtype)
    } else {
        tracked_binary(operation, place, dtype, a, b)
    }
}

/// Halves have too little range for powers, which are also what losses and variances are summed from.
#[inline(never)]
fn power(place: Place, dtype: DType, base: Arg<'_>, exponent: Arg<'_>) -> Result<Raw> {
    without_narrowing(|| match exponent {
        Arg::Number(Scalar::Int(2) | Scalar::Real(2.0)) => {
            apply(float::square::kernel(), place, dtype, [base])
        }
        Arg::Number(Scalar::Int(3) | Scalar::Real(3.0)) => apply(float::cube::kernel(), place, dtype, [base]),
        _ => apply(float::pow::kernel(), place, dtype, [base, exponent]),
    })
}

#[inline(never)]
fn integer_binary(operation: Binary, place: Place, dtype: DType, a: Arg<'_>, b: Arg<'_>) -> Result<Raw> {
    let result = compute(operation.kernel(dtype), place, dtype.precision(), &[a, b], dtype)?;
    Ok(result.bounded_by(|| operation.bounds(a.bounds()?, b.bounds()?)))
}

#[inline(never)]
fn tracked_binary(operation: Binary, place: Place, dtype: DType, a: Arg<'_>, b: Arg<'_>) -> Result<Raw> {
    // These three have no backward kernel, which would keep both operands whether it needs them or not.
    let derivation = match operation {
        Binary::Add => Derivation::new().passing_to(a).passing_to(b),
        Binary::Sub => Derivation::new().passing_to(a).from(b, Raw::neg),
        Binary::Mul => [(a, b), (b, a)].into_iter().fold(Derivation::new(), |derivation, pair| match pair {
            (Arg::Tensor(factor), Arg::Tensor(other)) => {
                let len = factor.len();
                derivation.storing(factor, [other], move |upstream, [other], stored| {
                    upstream.times(other.into(), len, stored)
                })
            }
            (Arg::Tensor(factor), Arg::Number(other)) => {
                let len = factor.len();
                derivation.storing(factor, [], move |upstream, [], stored| {
                    upstream.times(Arg::Number(other), len, stored)
                })
            }
            _ => derivation,
        }),
        _ => return apply(operation.kernel(dtype), place, dtype, [a, b]),
    };
    Ok(derivation.of(compute(operation.kernel(dtype), place, dtype.precision(), &[a, b], dtype)?))
}

pub(crate) fn compare(
    comparison: Comparison,
    place: Place,
    dtype: DType,
    a: Arg<'_>,
    b: Arg<'_>,
) -> Result<Raw> {
    // A half that was made from 0.1 should equal 0.1.
    let rounded = [a, b]
        .map(|arg| if let Arg::Number(number) = arg { Arg::Number(number.rounded_to(dtype)) } else { arg });
    compute(comparison.kernel(dtype), place, dtype.precision(), &rounded, DType::Bool)
}

/// `a` where `mask` is set, and `b` elsewhere.
pub(crate) fn select(mask: &Raw, dtype: DType, a: Arg<'_>, b: Arg<'_>) -> Result<Raw> {
    let result =
        compute(Choice::Select.kernel(dtype), mask.place(), dtype.precision(), &args![mask, a, b], dtype)?;
    Ok(Derivation::new()
        .needing(a, [mask], |upstream, [mask]| select(mask, upstream.dtype(), upstream.into(), 0.0.into()))
        .needing(b, [mask], |upstream, [mask]| select(mask, upstream.dtype(), 0.0.into(), upstream.into()))
        .of(result.bounded_by(|| a.bounds()?.union(b.bounds()?))))
}

impl Raw {
    /// A function of one float.
    pub(crate) fn unary(&self, kernel: &'static ElementKernel) -> Result<Self> {
        self.apply(kernel, args![self])
    }

    /// `unary`, for a function whose results need the range and the digits of their type.
    pub(crate) fn unary_in_full(&self, kernel: &'static ElementKernel) -> Result<Self> {
        without_narrowing(|| self.unary(kernel))
    }

    /// The gradient of a factor of `len` elements. It is stored as `stored`, unless it is yet to be summed.
    fn times(&self, other: Arg<'_>, len: usize, stored: DType) -> Result<Self> {
        match stored.size() < self.dtype().size() && len == self.len() {
            true => self.apply_as(float::mul::kernel(), &args![self, other], stored),
            false => self.binary(Binary::Mul, other),
        }
    }

    /// A function of one integer, which is the largest of the monotonic `pieces`.
    fn integer_unary(
        &self,
        kernel: &'static ElementKernel,
        pieces: &[fn(i64, i64) -> Option<i64>],
    ) -> Result<Self> {
        let through = |&piece| self.bounds()?.combine(Bounds::of_range(0..=0)?, piece);
        Ok(self
            .unary(kernel)?
            .bounded_by(|| pieces.iter().map(through).reduce(|a, b| Binary::Maximum.bounds(a?, b?))?))
    }

    pub(crate) fn neg(&self) -> Result<Self> {
        if !self.dtype().is_float() {
            return self.integer_unary(integer::neg::kernel(), &[|x, _| x.checked_neg()]);
        }
        Ok(Derivation::new().from(self, Self::neg).of(self.computed(float::neg::kernel(), args![self])?))
    }

    pub(crate) fn abs(&self) -> Result<Self> {
        if self.dtype().is_float() {
            return self.unary(float::abs::kernel());
        }
        self.integer_unary(integer::abs::kernel(), &[|x, _| Some(x.max(0)), |x, _| x.checked_neg()])
    }

    pub(crate) fn sign(&self) -> Result<Self> {
        if self.dtype().is_float() {
            return self.unary(float::sign::kernel());
        }
        self.integer_unary(integer::sign::kernel(), &[|x, _| Some(x.signum())])
    }

    pub(crate) fn relu(&self) -> Result<Self> {
        if self.dtype().is_float() {
            return self.apply_keeping_result(activation::relu::kernel(), activation::relu::kernel());
        }
        self.integer_unary(integer::relu::kernel(), &[|x, _| Some(x.max(0))])
    }

    pub(crate) fn tanh(&self) -> Result<Self> {
        // A result that was rounded to a half has too few digits for the slope.
        if self.stored_type() != self.wide_type() {
            return self.unary(float::tanh::kernel());
        }
        self.apply_keeping_result(float::tanh::kernel(), float::tanh_at_result::kernel())
    }

    #[inline]
    pub(crate) fn binary<'a>(&self, operation: Binary, other: impl Into<Arg<'a>>) -> Result<Self> {
        binary(operation, self.place(), self.dtype(), self.into(), other.into())
    }

    /// The untracked result with an `other` that broadcasts to this tensor, in its memory if nothing else uses that.
    pub(crate) fn into_binary<'a>(mut self, operation: Binary, other: impl Into<Arg<'a>>) -> Result<Self> {
        let (kernel, other) = (operation.kernel(self.dtype()), other.into());
        if !self.is_writable() {
            return compute(
                kernel,
                self.place(),
                self.dtype().precision(),
                &args![&self, other],
                self.dtype(),
            );
        }
        Update::run_all(&mut [Update { kernel, targets: smallvec![&mut self], args: vec![other] }])?;
        Ok(self.bounded(None).with_origin(None))
    }

    /// The sum with a `term` that broadcasts to this tensor, in its memory if nothing else uses that.
    pub(crate) fn plus(self, term: &Self) -> Result<Self> {
        Ok(Derivation::new().passing_to(&self).passing_to(term).of(self.into_binary(Binary::Add, term)?))
    }

    pub(crate) fn compared<'a>(&self, comparison: Comparison, other: impl Into<Arg<'a>>) -> Result<Self> {
        compare(comparison, self.place(), self.dtype(), self.into(), other.into())
    }

    pub(crate) fn is_finite(&self) -> Result<Self> {
        if !self.dtype().is_float() {
            return Self::full(self.place(), self.shape(), DType::Bool, true);
        }
        compute(float::is_finite::kernel(), self.place(), self.dtype().precision(), &args![self], DType::Bool)
    }

    /// A function of this float and one more argument.
    pub(crate) fn with(&self, kernel: &'static ElementKernel, other: Arg<'_>) -> Result<Self> {
        self.apply(kernel, args![self, other])
    }

    pub(crate) fn clamp(&self, min: Arg<'_>, max: Arg<'_>) -> Result<Self> {
        let clamped = self.apply(Choice::Clamp.kernel(self.dtype()), args![self, min, max])?;
        Ok(clamped.bounded_by(|| {
            Binary::Minimum.bounds(Binary::Maximum.bounds(self.bounds()?, min.bounds()?)?, max.bounds()?)
        }))
    }

    /// Keeps the lower or the upper triangle of each matrix, up to `diagonal` above the main one.
    pub(crate) fn triangle(&self, diagonal: isize, lower: bool) -> Result<Self> {
        self.ensure_rank_at_least(if lower { "tril" } else { "triu" }, 2)?;
        let (rows, columns) = (self.shape()[self.rank() - 2], self.shape()[self.rank() - 1]);
        let (row, column) = (Layout::contiguous(&[rows, 1]), Layout::contiguous(&[columns]));
        let args = args![self, Arg::Offsets(&row), Arg::Offsets(&column), diagonal as i64, lower];
        let own = match self.is_empty() || self.is_narrow() {
            true => None,
            false => self.backend().triangle(self.view(), diagonal, lower)?,
        };
        let result = match own {
            Some(triangle) => Self::owning(self.place(), triangle),
            None => self.computed(Choice::Triangle.kernel(self.dtype()), args)?,
        };
        let result = result.bounded_by(|| self.bounds()?.union(Bounds::of_range(0..=0)?));
        Ok(Derivation::new().from(self, move |upstream| upstream.triangle(diagonal, lower)).of(result))
    }
}
