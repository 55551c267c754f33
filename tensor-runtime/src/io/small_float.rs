//! Floats of 8 bits and fewer, in which quantised weights and their scales are stored.

use situ_kernels::DType;

/// A format of a sign, an exponent and a mantissa.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SmallFloat {
    pub name: &'static str,
    pub bits: u32,
    exponent_bits: u32,
    mantissa_bits: u32,
    bias: i32,
    specials: Specials,
}

/// The bit patterns that are not ordinary numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    /// The largest exponent marks infinities and NaNs.
    AsInIeee,
    AllOnesAreNan,
    NegativeZeroIsNan,
    None,
}

impl SmallFloat {
    pub(super) const ALL: [Self; 6] = [
        Self::new("f8_e4m3", 8, (4, 3), 7, Specials::AllOnesAreNan),
        Self::new("f8_e5m2", 8, (5, 2), 15, Specials::AsInIeee),
        Self::new("f8_e4m3fnuz", 8, (4, 3), 8, Specials::NegativeZeroIsNan),
        Self::new("f8_e5m2fnuz", 8, (5, 2), 16, Specials::NegativeZeroIsNan),
        Self::new("f8_e8m0", 8, (8, 0), 127, Specials::AllOnesAreNan),
        Self::new("f4", 4, (2, 1), 1, Specials::None),
    ];

    const fn new(name: &'static str, bits: u32, fields: (u32, u32), bias: i32, specials: Specials) -> Self {
        Self { name, bits, exponent_bits: fields.0, mantissa_bits: fields.1, bias, specials }
    }

    /// The smallest element type of tensors that holds its values.
    pub(super) fn holder(self) -> DType {
        if self.exponent_bits > 5 { DType::BF16 } else { DType::F16 }
    }

    /// The values in `bytes`, converted. Of two in one byte, that in the low bits comes first.
    pub(super) fn decode<T: Copy>(self, bytes: &[u8], convert: fn(f64) -> T) -> impl Iterator<Item = T> {
        let table: Vec<_> = (0..1 << self.bits).map(|pattern| convert(self.value(pattern))).collect();
        let shifts = (0..u8::BITS).step_by(self.bits as usize);
        let patterns = bytes.iter().flat_map(move |&byte| shifts.clone().map(move |shift| byte >> shift));
        patterns.map(move |pattern| table[usize::from(pattern) & (table.len() - 1)])
    }

    fn value(self, pattern: u32) -> f64 {
        let ones = |count: u32| (1 << count) - 1;
        let magnitude_bits = self.exponent_bits + self.mantissa_bits;
        let (is_negative, magnitude) = (pattern >> magnitude_bits == 1, pattern & ones(magnitude_bits));
        let (exponent, mantissa) = (magnitude >> self.mantissa_bits, magnitude & ones(self.mantissa_bits));
        let fraction = f64::from(mantissa) / f64::from(1 << self.mantissa_bits);
        let power = |exponent: u32| 2_f64.powi(exponent.cast_signed() - self.bias);
        let size = match self.specials {
            Specials::AsInIeee if exponent == ones(self.exponent_bits) && mantissa == 0 => f64::INFINITY,
            Specials::AsInIeee if exponent == ones(self.exponent_bits) => f64::NAN,
            Specials::AllOnesAreNan if magnitude == ones(magnitude_bits) => f64::NAN,
            Specials::NegativeZeroIsNan if is_negative && magnitude == 0 => f64::NAN,
            // A format without a mantissa has no zero and no subnormal numbers.
            _ if exponent == 0 && self.mantissa_bits > 0 => fraction * power(1),
            _ => (1.0 + fraction) * power(exponent),
        };
        if is_negative { -size } else { size }
    }
}
