//! What ranks can do together with a buffer that each has.

use situ_kernels::DType;

/// It works in place, on buffers of one length that are not empty.
#[derive(Clone, Copy)]
pub(crate) enum Collective {
    /// Each ends as the sum of all, or as their mean.
    Sum { addend: Addend, is_mean: bool },
    /// Each has an equal part for every rank, of which it holds its own, and ends with all.
    Gather,
    /// Each ends as that of the root.
    Broadcast { root: usize },
}

/// The types that are summed. The others are widened first, so that they are rounded only once.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Addend {
    F32,
    F64,
    I64,
}

impl Addend {
    pub(crate) fn for_elements(dtype: DType) -> Self {
        match dtype {
            DType::F64 => Self::F64,
            _ if dtype.is_float() => Self::F32,
            _ => Self::I64,
        }
    }

    pub(crate) fn dtype(self) -> DType {
        match self {
            Self::F32 => DType::F32,
            Self::F64 => DType::F64,
            Self::I64 => DType::I64,
        }
    }
}
