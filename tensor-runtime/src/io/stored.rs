//! The element types of files, which are more than those of tensors.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::{bf16, f16};
use situ_kernels::DType;

use super::small_float::SmallFloat;
use crate::error::{Result, error};

/// The type of the elements in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stored {
    Native(DType),
    I8,
    I16,
    U16,
    U64,
    Small(SmallFloat),
}

impl Stored {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let integers = [Self::I8, Self::I16, Self::U16, Self::U64];
        DType::ALL.map(Self::Native).into_iter().chain(integers).chain(SmallFloat::ALL.map(Self::Small))
    }

    /// Its name in Rust. In capitals, this is its name in safetensors.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Native(dtype) => dtype.name(),
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::U16 => "u16",
            Self::U64 => "u64",
            Self::Small(float) => float.name,
        }
    }

    /// The bytes that have to be swapped together, which for all but the smallest floats are those of one element.
    pub(super) fn size(self) -> usize {
        match self {
            Self::Native(dtype) => dtype.size(),
            Self::I8 | Self::Small(_) => 1,
            Self::I16 | Self::U16 => 2,
            Self::U64 => 8,
        }
    }

    /// The bytes of `len` elements, unless that overflows.
    pub(super) fn byte_len(self, len: usize) -> Option<usize> {
        match self {
            Self::Small(float) => Some(len.div_ceil((u8::BITS / float.bits) as usize)),
            _ => len.checked_mul(self.size()),
        }
    }

    /// The smallest element type of tensors that holds its values.
    pub(super) fn holder(self) -> DType {
        match self {
            Self::Native(dtype) => dtype,
            Self::I8 | Self::I16 | Self::U16 => DType::I32,
            Self::U64 => DType::I64,
            Self::Small(float) => float.holder(),
        }
    }

    /// Writes the elements in `from` as its [`holder`](Self::holder). Both slices are aligned.
    pub(super) fn widen(self, from: &[u8], to: &mut [u8]) -> Result<()> {
        match self {
            Self::Native(_) => to.copy_from_slice(from),
            Self::I8 => map::<i8, i32>(from, to, i32::from),
            Self::I16 => map::<i16, i32>(from, to, i32::from),
            Self::U16 => map::<u16, i32>(from, to, i32::from),
            Self::Small(float) if float.holder() == DType::F16 => {
                store(float.decode(from, f16::from_f64), to)
            }
            Self::Small(float) => store(float.decode(from, bf16::from_f64), to),
            Self::U64 => match cast_slice::<_, u64>(from).iter().find(|value| value.cast_signed() < 0) {
                Some(value) => return Err(error!(Format, "the value {value} is above `i64::MAX`")),
                None => to.copy_from_slice(from),
            },
        }
        Ok(())
    }
}

fn map<S: Pod, T: Pod>(from: &[u8], to: &mut [u8], convert: impl Fn(S) -> T) {
    store(cast_slice(from).iter().copied().map(convert), to);
}

fn store<T: Pod>(values: impl Iterator<Item = T>, to: &mut [u8]) {
    cast_slice_mut(to).iter_mut().zip(values).for_each(|(to, value)| *to = value);
}
