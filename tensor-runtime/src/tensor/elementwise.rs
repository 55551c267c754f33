//! Operations on each element.

use situ_kernels::builtin::{activation, float};

use super::{Call, Tensor};
use crate::error::Result;
use crate::ops::{Binary, Comparison, compare, select};
use crate::raw::{Arg, args};
use crate::{Device, Element, Float, Numeric, Of, On};

/// Methods that are the function of their name in a module of `builtin`, as the core's `$apply` applies it.
macro_rules! floats {
    ($apply:ident: $($(#[$doc:meta])+ $module:ident::$name:ident;)*) => {$(
        $(#[$doc])+
        #[track_caller]
        pub fn $name(&self) -> Result<Self>
        where
            E: Float,
        {
            let x = &*self.raw();
            Call::start(stringify!($name)).computes(&args![x], x.$apply($module::$name::kernel()))
        }
    )*};
}

/// Methods of floats and integers, for which the core chooses the function.
macro_rules! numbers {
    ($($(#[$doc:meta])+ $name:ident;)*) => {$(
        $(#[$doc])+
        #[track_caller]
        pub fn $name(&self) -> Result<Self>
        where
            E: Numeric,
        {
            let x = &*self.raw();
            Call::start(stringify!($name)).computes(&args![x], x.$name())
        }
    )*};
}

macro_rules! binary {
    ($($(#[$doc:meta])+ $name:ident: $operation:ident;)*) => {$(
        $(#[$doc])+
        #[track_caller]
        pub fn $name(&self, other: impl On<D> + Of<E>) -> Result<Self>
        where
            E: Numeric,
        {
            self.binary(stringify!($name), Binary::$operation, other.operand()?.arg())
        }
    )*};
}

macro_rules! comparisons {
    ($($(#[$doc:meta])+ $name:ident: $comparison:ident($($order:tt),*);)*) => {$(
        $(#[$doc])+
        #[track_caller]
        pub fn $name(&self, other: impl On<D> + Of<E>) -> Result<Tensor<D, bool>> {
            let (own, other) = (self.raw(), other.operand()?);
            let operands = (own.as_ref().into(), other.arg());
            Call::start(stringify!($name)).returns(compare(Comparison::$comparison, own.place(), E::DTYPE, $(operands.$order),*))
        }
    )*};
}

/// # Element operations
///
/// Two operands broadcast as in NumPy. NaN propagates, and integers wrap. Halves compute in `f32`.
///
/// A finite number that `select`, `clamp`, `maximum` or `minimum` may store, and that `E` cannot hold, counts as the
/// nearest value that it can: -1e9 is -65,504 in `f16`, and 300 is 255 in `u8`.
///
/// ```
/// use situ::prelude::*;
///
/// let x = Tensor::<Cpu>::from_slice(&[-2.0, 3.0], [2])?;
/// let leaky = x.gt(0)?.select(&x, &x * 0.5)?;
/// assert_eq!(leaky.to_vec()?, [-1.0, 3.0]);
/// # Ok::<(), situ::Error>(())
/// ```
#[allow(clippy::should_implement_trait, reason = "the traits are implemented too, and cannot borrow `self`")]
impl<D: Device, E: Element> Tensor<D, E> {
    binary! {
        /// `self + other`.
        add: Add;
        /// `self - other`.
        sub: Sub;
        /// `self * other`.
        mul: Mul;
        /// `self / other`. Integers truncate, and give 0 when divided by 0.
        div: Div;
        /// `self % other`, which as in Rust has the sign of `self`: it is PyTorch's `fmod`. Integers give 0 when divided by 0.
        rem: Rem;
        /// `self` to the power `other`. For integers, a negative power is truncated as a division is.
        pow: Pow;
    }

    comparisons! {
        /// `self == other`.
        eq: Equal(0, 1);
        /// `self != other`.
        ne: NotEqual(0, 1);
        /// `self < other`.
        lt: Less(0, 1);
        /// `self <= other`.
        le: LessOrEqual(0, 1);
        /// `self > other`.
        gt: Less(1, 0);
        /// `self >= other`.
        ge: LessOrEqual(1, 0);
    }

    numbers! {
        /// `-self`.
        neg;
        /// The absolute value. Its gradient at 0 is 0.
        abs;
        /// -1, 0 or 1.
        sign;
        /// `max(self, 0)`. Its gradient at 0 is 0.
        relu;
    }

    floats! { unary_in_full:
        /// `1 / sqrt(self)`.
        float::rsqrt;
        /// `1 / self`.
        float::recip;
        /// e to this power.
        float::exp;
        /// `exp(self) - 1`, with all its digits near 0.
        float::exp_m1;
        /// The natural logarithm.
        float::ln;
        /// `ln(1 + self)`, with all its digits near 0.
        float::ln_1p;
        /// The logarithm to base 2.
        float::log2;
        /// The tangent.
        float::tan;
        /// The inverse sine, from -π/2 to π/2.
        float::asin;
        /// The inverse cosine, from 0 to π.
        float::acos;
        /// The hyperbolic sine.
        float::sinh;
        /// The hyperbolic cosine.
        float::cosh;
        /// `ln(1 + exp(self))`, which does not overflow.
        activation::softplus;
    }

    floats! { unary:
        /// The square root.
        float::sqrt;
        /// The sine.
        float::sin;
        /// The cosine.
        float::cos;
        /// The inverse tangent, from -π/2 to π/2.
        float::atan;
        /// The error function.
        float::erf;
        /// Rounds down.
        float::floor;
        /// Rounds up.
        float::ceil;
        /// Rounds to the nearest integer, and halves to the even one.
        float::round;
        /// `1 / (1 + exp(-self))`.
        activation::sigmoid;
        /// `self * sigmoid(self)`.
        activation::silu;
        /// The exact GELU, through `erf`.
        activation::gelu;
        /// The GELU that is approximated through `tanh`, as in GPT-2.
        activation::gelu_tanh;
    }

    /// `self` where it is positive, and `slope * self` elsewhere.
    #[track_caller]
    pub fn leaky_relu(&self, slope: f64) -> Result<Self>
    where
        E: Float,
    {
        let x = &*self.raw();
        Call::start("leaky_relu")
            .computes(&args![x, slope], x.with(activation::leaky_relu::kernel(), slope.into()))
    }

    /// `self` where it is positive, and `alpha * (exp(self) - 1)` elsewhere.
    #[track_caller]
    pub fn elu(&self, alpha: f64) -> Result<Self>
    where
        E: Float,
    {
        let x = &*self.raw();
        Call::start("elu").computes(&args![x, alpha], x.with(activation::elu::kernel(), alpha.into()))
    }

    /// The angle of the point whose y is `self`, from -π to π. Its gradient at the origin is 0.
    #[track_caller]
    pub fn atan2(&self, x: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Float,
    {
        let (y, x) = (&*self.raw(), x.operand()?);
        Call::start("atan2").computes(&args![y, x.arg()], y.with(float::atan2::kernel(), x.arg()))
    }

    /// Where an element is NaN, which no integer is.
    #[track_caller]
    pub fn is_nan(&self) -> Result<Tensor<D, bool>> {
        let x = &*self.raw();
        Call::start("is_nan").returns(x.compared(Comparison::NotEqual, x))
    }

    /// Where an element is neither infinite nor NaN.
    #[track_caller]
    pub fn is_finite(&self) -> Result<Tensor<D, bool>> {
        Call::start("is_finite").returns(self.raw().is_finite())
    }

    /// The hyperbolic tangent.
    #[track_caller]
    pub fn tanh(&self) -> Result<Self>
    where
        E: Float,
    {
        let x = &*self.raw();
        Call::start("tanh").computes(&args![x], x.tanh())
    }

    #[inline]
    #[track_caller]
    fn binary(&self, name: &'static str, operation: Binary, other: Arg<'_>) -> Result<Self> {
        let x = &*self.raw();
        Call::start(name).computes(&args![x, other], x.binary(operation, other))
    }

    /// The larger of each pair. Equal values share the gradient.
    #[track_caller]
    pub fn maximum(&self, other: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Numeric,
    {
        self.binary("maximum", Binary::Maximum, other.operand()?.stored_as(E::DTYPE))
    }

    /// The smaller of each pair. Equal values share the gradient.
    #[track_caller]
    pub fn minimum(&self, other: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Numeric,
    {
        self.binary("minimum", Binary::Minimum, other.operand()?.stored_as(E::DTYPE))
    }

    /// Each element, raised to `min` and then lowered to `max`. The gradient passes at the limits themselves.
    #[track_caller]
    pub fn clamp(&self, min: impl On<D> + Of<E>, max: impl On<D> + Of<E>) -> Result<Self>
    where
        E: Numeric,
    {
        let (x, min, max) = (&*self.raw(), min.operand()?, max.operand()?);
        let (min, max) = (min.stored_as(E::DTYPE), max.stored_as(E::DTYPE));
        Call::start("clamp").computes(&args![x, min, max], x.clamp(min, max))
    }
}

/// # Masks
#[allow(clippy::should_implement_trait, reason = "the trait is implemented too, and cannot borrow `self`")]
impl<D: Device> Tensor<D, bool> {
    /// Where both are `true`.
    #[track_caller]
    pub fn and(&self, other: impl On<D> + Of<bool>) -> Result<Self> {
        Call::start("and").returns(self.raw().binary(Binary::Minimum, other.operand()?.arg()))
    }

    /// Where either is `true`.
    #[track_caller]
    pub fn or(&self, other: impl On<D> + Of<bool>) -> Result<Self> {
        Call::start("or").returns(self.raw().binary(Binary::Maximum, other.operand()?.arg()))
    }

    /// Where exactly one is `true`.
    #[track_caller]
    pub fn xor(&self, other: impl On<D> + Of<bool>) -> Result<Self> {
        Call::start("xor").returns(self.raw().compared(Comparison::NotEqual, other.operand()?.arg()))
    }

    /// Where this is `false`.
    #[track_caller]
    pub fn not(&self) -> Result<Self> {
        self.eq(false)
    }

    /// `if_true` where this is `true`, and `if_false` elsewhere. All three broadcast.
    #[track_caller]
    pub fn select<E: Element>(
        &self,
        if_true: impl On<D> + Of<E>,
        if_false: impl On<D> + Of<E>,
    ) -> Result<Tensor<D, E>> {
        let (if_true, if_false) = (if_true.operand()?, if_false.operand()?);
        Call::start("select").returns(select(
            &self.raw(),
            E::DTYPE,
            if_true.stored_as(E::DTYPE),
            if_false.stored_as(E::DTYPE),
        ))
    }
}
