//! A user's `Vec` without its element type.

use bytemuck::allocation::cast_vec;
use bytemuck::{NoUninit, Pod, cast_slice, cast_slice_mut};

/// The same memory as integers of the size of its elements, which have their alignment too.
pub(crate) enum Elements {
    Of1(Vec<u8>),
    Of2(Vec<u16>),
    Of4(Vec<u32>),
    Of8(Vec<u64>),
}

macro_rules! with_vec {
    ($elements:expr, $vec:ident => $body:expr) => {
        match $elements {
            Elements::Of1($vec) => $body,
            Elements::Of2($vec) => $body,
            Elements::Of4($vec) => $body,
            Elements::Of8($vec) => $body,
        }
    };
}

impl Elements {
    pub(crate) fn new<T: NoUninit>(values: Vec<T>) -> Self {
        match const { size_of::<T>() } {
            1 => Self::Of1(cast_vec(values)),
            2 => Self::Of2(cast_vec(values)),
            4 => Self::Of4(cast_vec(values)),
            _ => Self::Of8(cast_vec(values)),
        }
    }

    /// `T` has the size of the type that `new` was given.
    pub(crate) fn into_vec<T: Pod>(self) -> Vec<T> {
        with_vec!(self, values => cast_vec(values))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        with_vec!(self, values => cast_slice(values))
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        with_vec!(self, values => cast_slice_mut(values))
    }

    /// Gives spare capacity back, which the pool would not know of.
    pub(super) fn shrink(&mut self) {
        with_vec!(self, values => values.shrink_to_fit());
    }
}
