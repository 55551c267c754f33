//! The built-in element operations: which kernel serves which type, and the gradients that need none.

use situ_kernels::builtin::{activation, float, integer};
use situ_kernels::program::ElementKernel;
use situ_kernels::{DType, Layout};
use smallvec::smallvec;

use super::bounds::Bounds;
use super::elements::apply;
use super::{Arg, Raw, Update, args, compute};
use crate::Result;
use crate::device::Place;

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

operations!(Unary {
    Neg: float::neg | neg,
    Abs: float::abs | abs,
    Sign: float::sign | sign,
    Sqrt: float::sqrt,
    Recip: float::recip,
    Exp: float::exp,
    Ln: float::ln,
    Sin: float::sin,
    Cos: float::cos,
    Tanh: float::tanh,
    Erf: float::erf,
    Floor: float::floor,
    Ceil: float::ceil,
    Round: float::round,
    Relu: activation::relu | relu,
    Sigmoid: activation::sigmoid,
    Silu: activation::silu,
    Gelu: activation::gelu,
    GeluTanh: activation::gelu_tanh,
});

operations!(Binary {
    Add: float::add | add,
    Sub: float::sub | sub,
    Mul: float::mul | mul,
    Div: float::div | div,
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

fn unchanged(upstream: &Raw) -> Result<Raw> {
    Ok(upstream.clone())
}

fn negated(upstream: &Raw) -> Result<Raw> {
    upstream.unary(Unary::Neg)
}

/// `a` and `b` have the type `dtype`, or are numbers.
pub(crate) fn binary(operation: Binary, place: Place, dtype: DType, a: Arg<'_>, b: Arg<'_>) -> Result<Raw> {
    if !dtype.is_float() {
        integer_binary(operation, place, dtype, a, b)
    } else if a.tracked().is_none() && b.tracked().is_none() {
        compute(operation.kernel(dtype), place, dtype.precision(), &[a, b], dtype)
    } else {
        tracked_binary(operation, place, dtype, a, b)
    }
}

#[inline(never)]
fn integer_binary(operation: Binary, place: Place, dtype: DType, a: Arg<'_>, b: Arg<'_>) -> Result<Raw> {
    let result = compute(operation.kernel(dtype), place, dtype.precision(), &[a, b], dtype)?;
    Ok(result.bounded_by(|| a.bounds()?.binary(operation, b.bounds()?)))
}

#[inline(never)]
fn tracked_binary(operation: Binary, place: Place, dtype: DType, a: Arg<'_>, b: Arg<'_>) -> Result<Raw> {
    let result = apply(operation.kernel(dtype), place, dtype, [a, b])?;
    // These three have no backward kernel, which would keep both operands whether it needs them or not.
    Ok(match operation {
        Binary::Add => result.derived().from(a, unchanged).from(b, unchanged).done(),
        Binary::Sub => result.derived().from(a, unchanged).from(b, negated).done(),
        Binary::Mul => [(a, b), (b, a)]
            .into_iter()
            .fold(result.derived(), |derivation, (factor, other)| match other {
                Arg::Tensor(other) => derivation
                    .needing(factor, [other], |upstream, [other]| upstream.binary(Binary::Mul, other)),
                Arg::Number(other) => {
                    derivation.from(factor, move |upstream| upstream.binary(Binary::Mul, Arg::Number(other)))
                }
                Arg::Offsets(_) => unreachable!("positions are integers, which are not tracked"),
            })
            .done(),
        _ => result,
    })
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
    let result = apply(Choice::Select.kernel(dtype), mask.place, dtype, args![mask, a, b])?;
    Ok(result
        .bounded_by(|| a.bounds()?.union(b.bounds()?))
        .derived()
        .needing(a, [mask], |upstream, [mask]| select(mask, upstream.dtype, upstream.into(), 0.0.into()))
        .needing(b, [mask], |upstream, [mask]| select(mask, upstream.dtype, 0.0.into(), upstream.into()))
        .done())
}

impl Raw {
    pub(crate) fn unary(&self, operation: Unary) -> Result<Self> {
        let kernel = operation.kernel(self.dtype);
        match operation {
            _ if !self.dtype.is_float() => {
                Ok(self.apply(kernel, args![self])?.bounded_by(|| self.bounds()?.unary(operation)))
            }
            Unary::Neg => Ok(self.apply(kernel, args![self])?.derived().from(self, negated).done()),
            Unary::Relu => self.apply_idempotent(kernel),
            _ => self.apply(kernel, args![self]),
        }
    }

    #[inline]
    pub(crate) fn binary<'a>(&self, operation: Binary, other: impl Into<Arg<'a>>) -> Result<Self> {
        binary(operation, self.place, self.dtype, self.into(), other.into())
    }

    /// The untracked result with an `other` that broadcasts to this tensor, in its memory if nothing else uses that.
    pub(crate) fn into_binary<'a>(mut self, operation: Binary, other: impl Into<Arg<'a>>) -> Result<Self> {
        let (kernel, other) = (operation.kernel(self.dtype), other.into());
        if !self.is_writable() {
            return compute(kernel, self.place, self.dtype.precision(), &args![&self, other], self.dtype);
        }
        Update::run_all(&mut [Update { kernel, targets: smallvec![&mut self], args: vec![other] }])?;
        Ok(self.bounded(None).with_origin(None))
    }

    pub(super) fn plus(self, term: &Self) -> Result<Self> {
        self.into_binary(Binary::Add, term)
    }

    pub(crate) fn compared<'a>(&self, comparison: Comparison, other: impl Into<Arg<'a>>) -> Result<Self> {
        compare(comparison, self.place, self.dtype, self.into(), other.into())
    }

    pub(crate) fn clamp(&self, min: Arg<'_>, max: Arg<'_>) -> Result<Self> {
        let clamped = self.apply(Choice::Clamp.kernel(self.dtype), args![self, min, max])?;
        Ok(clamped.bounded_by(|| {
            self.bounds()?.binary(Binary::Maximum, min.bounds()?)?.binary(Binary::Minimum, max.bounds()?)
        }))
    }

    /// Keeps the lower or the upper triangle of each matrix, up to `diagonal` above the main one.
    pub(crate) fn triangle(&self, diagonal: isize, lower: bool) -> Result<Self> {
        self.ensure_rank_at_least(if lower { "tril" } else { "triu" }, 2)?;
        let (rows, columns) = (self.shape()[self.rank() - 2], self.shape()[self.rank() - 1]);
        let (row, column) = (Layout::contiguous(&[rows, 1]), Layout::contiguous(&[columns]));
        let args = args![self, Arg::Offsets(&row), Arg::Offsets(&column), diagonal as i64, lower];
        let result = self.apply(Choice::Triangle.kernel(self.dtype), args)?;
        let result = result.bounded_by(|| self.bounds()?.union(Bounds::of_range(0..=0)?));
        Ok(result.derived().from(self, move |upstream| upstream.triangle(diagonal, lower)).done())
    }
}
