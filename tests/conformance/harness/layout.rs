//! The ways in which a tensor's elements can lie in memory.

use situ::{Device, Result, Tensor, bf16};

use super::Sample;
use crate::reference::{Array, Real, with};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Contiguous,
    /// The first axis is the fastest.
    Transposed,
    /// Contiguous, but one element into its storage, so not aligned for vectors.
    Offset,
    /// The first axis repeats one slice.
    BroadcastFirst,
    /// Every second element of its storage.
    Strided,
    /// Its rows have gaps between them.
    Padded,
    /// The last axis repeats one element.
    BroadcastLast,
    /// Contiguous, and stored as `bf16`, as `mixed_precision` leaves an `f32` activation. It is not one of `ALL`.
    Halves,
}

/// What lies between the elements. It spoils any result that it gets into.
const FILLER: Real = Real::constant(-77.0);

impl Layout {
    pub const ALL: [Self; 7] = [
        Self::Contiguous,
        Self::Transposed,
        Self::Offset,
        Self::BroadcastFirst,
        Self::Strided,
        Self::Padded,
        Self::BroadcastLast,
    ];

    /// The shape of the distinct elements of a tensor of `shape`.
    pub fn distinct(self, shape: &[usize]) -> Vec<usize> {
        match (self, shape.len()) {
            (Self::BroadcastFirst, 1..) => with(shape, 0, 1),
            (Self::BroadcastLast, rank @ 1..) => with(shape, rank - 1, 1),
            _ => shape.to_vec(),
        }
    }

    /// A view of `array`, which for a broadcast layout must repeat along that axis.
    pub fn tensor<D: Device, E: Sample>(self, array: &Array) -> Result<Tensor<D, E>> {
        let (stored, shape) = (self.stored(array), &array.shape);
        let stored = Tensor::from_vec(
            stored.items.iter().map(|item| E::from_f64(item.value)).collect(),
            &stored.shape,
        )?;
        match (self, shape.last()) {
            (Self::Transposed, _) => stored.permute((0..shape.len().cast_signed()).rev().collect::<Vec<_>>()),
            (Self::Offset, _) => stored.narrow(0, 1, array.items.len())?.reshape(shape),
            (Self::Strided, _) => stored.narrow(-1, 1, 1)?.squeeze(-1),
            (Self::Padded, Some(&width)) => stored.narrow(-1, 0, width),
            (Self::Halves, _) => {
                let (column, one) =
                    (stored.cast::<f32>()?.reshape([array.items.len(), 1])?, Tensor::<D>::eye(1)?);
                situ::mixed_precision::<bf16, _>(|| column.matmul(one))?.reshape(shape)?.cast()
            }
            _ => stored.broadcast_to(shape),
        }
    }

    fn stored(self, array: &Array) -> Array {
        let filler = |like: &Array, width| {
            Array::scalar(FILLER).broadcast_to(&with(&like.shape, like.rank() - 1, width))
        };
        let after_filler = |array: Array| filler(&array, 1).concat(&array, -1);
        match self {
            Self::Transposed => array.permute(&(0..array.rank()).rev().collect::<Vec<_>>()),
            Self::Offset => after_filler(array.reshape(&[array.items.len()])),
            Self::Strided => after_filler(array.unsqueeze(-1)),
            Self::Padded if array.rank() > 0 => array.concat(&filler(array, 4), -1),
            Self::BroadcastFirst | Self::BroadcastLast if array.items.is_empty() => {
                Array::scalar(FILLER).broadcast_to(&self.distinct(&array.shape))
            }
            Self::BroadcastFirst | Self::BroadcastLast => {
                Array::from_fn(&self.distinct(&array.shape), &|index| array.at(index))
            }
            Self::Contiguous | Self::Padded | Self::Halves => array.clone(),
        }
    }
}
