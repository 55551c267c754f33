//! Functions of the standard library. The CPU calls them lane by lane, unless it has a vector form for `f32`.

use crate::Edge;

macro_rules! floats {
    ($($name:ident: $cuda:literal, |$a:ident, $b:pat_param| $value:expr;)*) => {
        /// A function of one or two floats.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs, reason = "each variant is the `f32` method of its name")]
        pub enum RealFunction {
            $($name,)*
        }

        impl RealFunction {
            #[inline(always)]
            pub(crate) fn single(self) -> fn(f32, f32) -> f32 {
                match self {
                    $(Self::$name => |$a, $b| $value,)*
                }
            }

            #[inline(always)]
            pub(crate) fn double(self) -> fn(f64, f64) -> f64 {
                match self {
                    $(Self::$name => |$a, $b| $value,)*
                }
            }

            /// A CUDA C expression of `$0` and `$1`.
            pub(crate) fn cuda(self) -> &'static str {
                match self {
                    $(Self::$name => $cuda,)*
                }
            }
        }
    };
}

floats! {
    Log2: "log2($0)", |x, _| x.log2();
    Log10: "log10($0)", |x, _| x.log10();
    Exp2: "exp2($0)", |x, _| x.exp2();
    Cbrt: "cbrt($0)", |x, _| x.cbrt();
    Tan: "tan($0)", |x, _| x.tan();
    Asin: "asin($0)", |x, _| x.asin();
    Acos: "acos($0)", |x, _| x.acos();
    Atan: "atan($0)", |x, _| x.atan();
    Sinh: "sinh($0)", |x, _| x.sinh();
    Cosh: "cosh($0)", |x, _| x.cosh();
    Asinh: "asinh($0)", |x, _| x.asinh();
    Acosh: "acosh($0)", |x, _| x.acosh();
    Atanh: "atanh($0)", |x, _| x.atanh();
    Hypot: "hypot($0, $1)", |a, b| a.hypot(b);
    Atan2: "atan2($0, $1)", |a, b| a.atan2(b);
    Rem: "fmod($0, $1)", |a, b| a % b;
}

/// A function of one or two integers of 64 bits. Division and remainder give 0 for a divisor of 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant is the integer method of its name")]
pub enum IntFunction {
    Pow,
    CountOnes,
    LeadingZeros,
    Div {
        signed: bool,
    },
    Rem {
        signed: bool,
    },
    /// Of an index and the size of an axis: what [`Edge::Wrap`] reads, or 0 if that is empty.
    Wrap,
    /// The same for [`Edge::Reflect`].
    Reflect,
}

impl IntFunction {
    #[inline(always)]
    pub(crate) fn of(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Pow => a.wrapping_pow(b as u32),
            Self::Wrap => Edge::Wrap.resolve(a, b).unwrap_or(0),
            Self::Reflect => Edge::Reflect.resolve(a, b).unwrap_or(0),
            Self::CountOnes => a.count_ones().into(),
            Self::LeadingZeros => a.leading_zeros().into(),
            Self::Div { .. } | Self::Rem { .. } if b == 0 => 0,
            Self::Div { signed: true } => a.wrapping_div(b),
            Self::Rem { signed: true } => a.wrapping_rem(b),
            Self::Div { signed: false } => (a as u64 / b as u64) as i64,
            Self::Rem { signed: false } => (a as u64 % b as u64) as i64,
        }
    }

    /// A CUDA C expression of `$0` and `$1`.
    pub(crate) fn cuda(self) -> &'static str {
        match self {
            Self::Pow => "wrapping_pow($0, $1)",
            Self::Wrap => "wrapped($0, $1)",
            Self::Reflect => "reflected($0, $1)",
            Self::CountOnes => "__popcll($0)",
            Self::LeadingZeros => "__clzll($0)",
            Self::Div { signed: true } => "$1 == 0 ? 0 : $1 == -1 ? (i64)(0 - (u64)$0) : $0 / $1",
            Self::Rem { signed: true } => "$1 == 0 || $1 == -1 ? 0 : $0 % $1",
            Self::Div { signed: false } => "$1 == 0 ? 0 : (u64)$0 / (u64)$1",
            Self::Rem { signed: false } => "$1 == 0 ? 0 : (u64)$0 % (u64)$1",
        }
    }
}
