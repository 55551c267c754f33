//! An argument that a body indexes: a `Near` or a `Grid`.

/// The most axes that a field is indexed along.
pub(crate) const MAX_RANK: usize = 3;

/// What an index outside an axis reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    /// The number 0.
    Zero,
    /// The nearest element.
    Clamp,
    /// The axis again, without end.
    Wrap,
    /// Its mirror image without the edge, then the axis again, and so on.
    Reflect,
}

impl Edge {
    /// The element that `index` reads of an axis of `size`, if it reads any.
    #[inline(always)]
    pub(crate) fn resolve(self, index: i64, size: i64) -> Option<i64> {
        match self {
            _ if (0..size).contains(&index) => Some(index),
            _ if size == 0 => None,
            Self::Zero => None,
            Self::Clamp => Some(index.clamp(0, size - 1)),
            Self::Wrap => Some(index.rem_euclid(size)),
            Self::Reflect => {
                let period = (2 * (size - 1)).max(1);
                let phase = index.rem_euclid(period);
                Some(phase.min(period - phase))
            }
        }
    }
}

/// How an argument is indexed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// Whether indices count from the result's position, and not from 0.
    pub is_near: bool,
    /// The last axes that they run over.
    pub rank: u8,
    /// What lies beyond these.
    pub edge: Edge,
}

impl Field {
    /// The number of its indices.
    pub fn rank(self) -> usize {
        self.rank.into()
    }
}
