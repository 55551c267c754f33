//! The numbers that inputs are filled with. They are the same in every run.

use super::Kind;
use crate::reference::Array;

/// A linear congruential generator with Knuth's constants.
pub struct Random(pub u64);

impl Random {
    /// Uniform in `0..1`.
    pub fn unit(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 11) as f64 / (1_u64 << 53) as f64
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.unit() * end as f64) as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Values {
    /// Floats from -2 to 2, and small integers.
    Ordinary,
    /// Floats from 0.25 to 3.
    Positive,
    /// Floats from -0.9 to 0.9.
    Small,
    /// A few halves or integers, so that there are ties, zeros and values on the corners of functions.
    Few,
    /// NaN, infinities, zeros and values that overflow `exp`, among ordinary ones. Nothing is tracked.
    Special,
    /// As `Special`, but so rare that some sums are free of them.
    RarelySpecial,
}

impl Values {
    pub fn are_finite(self) -> bool {
        !matches!(self, Self::Special | Self::RarelySpecial)
    }

    /// The next value, which `kind` holds exactly.
    pub fn draw(self, kind: Kind, random: &mut Random) -> f64 {
        const SPECIAL: [f64; 12] =
            [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -3.0, 800.0, -800.0];
        let value = match self {
            Self::Positive => 0.25 + 2.75 * random.unit(),
            Self::Small => 1.8 * random.unit() - 0.9,
            Self::Few => (random.below(7) as f64 - 3.0) / 2.0,
            Self::Special => SPECIAL[random.below(SPECIAL.len())],
            Self::RarelySpecial if random.below(12) == 0 => SPECIAL[random.below(3)],
            Self::Ordinary | Self::RarelySpecial => 4.0 * random.unit() - 2.0,
        };
        let value = if kind.is_float() { value } else { (2.0 * value).trunc() };
        (kind.round)(if kind.is_signed { value } else { value.max(0.0) })
    }
}

/// Ids, labels or flags in `0..end`, in no order and with repeats.
pub fn ids(shape: &[usize], end: usize) -> Array {
    let mut random = Random(end as u64);
    Array::constant(
        shape,
        &(0..shape.iter().product()).map(|_: usize| random.below(end) as f64).collect::<Vec<_>>(),
    )
}
