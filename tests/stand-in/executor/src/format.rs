//! The float formats that the libraries store and compute in.

use half::{bf16, f16};

use crate::lanes::{Value, from_bytes};
use crate::real::Real;

/// A float format, for storage or for arithmetic.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// IEEE half precision.
    F16,
    /// The upper half of an `f32`.
    Bf16,
    /// An `f32` with ten bits of fraction.
    Tf32,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
}

impl Format {
    /// The bytes that one value takes.
    pub fn size(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::Tf32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The value that the first [`size`](Self::size) bytes hold.
    #[inline]
    pub fn decode(self, bytes: &[u8]) -> f64 {
        match self {
            Self::F16 | Self::Bf16 => self.value(from_bytes(&bytes[..2])),
            Self::Tf32 | Self::F32 => self.value(from_bytes(&bytes[..4])),
            Self::F64 => self.value(from_bytes(&bytes[..8])),
        }
    }

    /// Like [`decode`](Self::decode), and then rounded to `precision`.
    #[inline]
    pub(crate) fn decode_rounded(self, bytes: &[u8], precision: Self) -> f64 {
        let value = self.decode(bytes);
        if precision == self { value } else { precision.value(precision.bits(value)) }
    }

    /// Rounds `value` into `bytes`, of which there are [`size`](Self::size).
    #[inline]
    pub(crate) fn encode(self, value: f64, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.bits(value).to_le_bytes()[..bytes.len()]);
    }

    #[inline]
    fn value(self, bits: u64) -> f64 {
        match self {
            Self::F16 => f16::from_lane(bits).widen(),
            Self::Bf16 => bf16::from_lane(bits).widen(),
            Self::Tf32 | Self::F32 => f32::from_lane(bits).widen(),
            Self::F64 => f64::from_lane(bits),
        }
    }

    #[inline]
    fn bits(self, value: f64) -> u64 {
        const TF32_DROPPED: u64 = (1 << 13) - 1;
        match self {
            Self::F16 => f16::nearest(value).to_lane(),
            Self::Bf16 => bf16::nearest(value).to_lane(),
            Self::Tf32 if !value.is_nan() => {
                (f32::nearest(value).to_lane() + TF32_DROPPED.div_ceil(2)) & !TF32_DROPPED
            }
            Self::Tf32 | Self::F32 => f32::nearest(value).to_lane(),
            Self::F64 => value.to_lane(),
        }
    }
}
