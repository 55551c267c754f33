//! Finding positions: of values in sorted rows, and of the elements that are set.

use bytemuck::bytes_of_mut;
use situ_kernels::builtin::positions;
use situ_kernels::{DType, Layout};

use super::Binary;
use crate::dispatch::compute;
use crate::error::{Result, ensure};
use crate::raw::{Arg, Bounds, Raw, args, broadcast};

impl Raw {
    /// For each of `values`, how many elements of its sorted row come before it.
    pub(crate) fn searchsorted(&self, values: Arg<'_>) -> Result<Self> {
        self.ensure_rank_at_least("searchsorted", 1)?;
        let (shape, given, axis) = (self.shape(), values.shape(), self.rank() - 1);
        ensure!(
            axis == 0 || (given.len() == shape.len() && given[..axis] == shape[..axis]),
            Shape,
            "searchsorted: the values {given:?} and the sorted rows {shape:?} may differ only in their last axis"
        );
        // A half that was made from 0.1 should equal 0.1.
        let values = if let Arg::Number(number) = values {
            Arg::Number(number.rounded_to(self.dtype()))
        } else {
            values
        };
        let step = if self.dtype().is_float() {
            positions::search_floats::kernel()
        } else {
            positions::search_integers::kernel()
        };
        let (sorted, len) = (self.detach(), shape[axis]);
        // A binary search of all values at once. Each answer is from `found` to `found + left`.
        let (mut found, mut left) = (Self::zeros(self.place(), given, DType::I64)?, len);
        while left > 0 && !found.is_empty() {
            let half = left.div_ceil(2);
            let ids = if axis == 0 { found.reshape(&[found.len()])? } else { found.clone() };
            let entries =
                sorted.part(axis, half - 1, len + 1 - half).gathered(axis, &ids, true)?.reshape(given)?;
            let args = args![&found, half as i64, &entries, values];
            (found, left) =
                (compute(step, self.place(), self.dtype().precision(), &args, DType::I64)?, left - half);
        }
        Ok(found.bounded(Bounds::of_range(0..=len as i64)))
    }

    /// The numbers, in row-major order, of the elements that are not zero. How many there are is read back.
    #[track_caller]
    fn positions_of_nonzeros(&self) -> Result<Self> {
        let (place, len) = (self.place(), self.len());
        if len == 0 {
            return Self::zeros(place, &[0], DType::I64);
        }
        let so_far = self.detach().cast(DType::Bool)?.cast(DType::I64)?.reshape(&[len])?.cumsum(0)?;
        let mut count = 0_i64;
        so_far.part(0, len - 1, 1).read_into(bytes_of_mut(&mut count))?;
        // The last element with `k` nonzeros so far lies just before nonzero number `k`, unless that is the very first.
        let counted = Layout::strided(&[len], &[1], 1);
        let next = Self::generated(place, &[len], DType::I64, Arg::Offsets(&counted))?;
        let positions =
            Self::zeros(place, &[count as usize + 1], DType::I64)?.overwritten_at(0, &so_far, &next)?;
        Ok(positions.part(0, 0, count as usize))
    }

    #[track_caller]
    pub(crate) fn nonzero(&self) -> Result<Self> {
        let (positions, layout) = (self.positions_of_nonzeros()?, Layout::contiguous(self.shape()));
        let mut indices = Self::unset(self.place(), &[positions.len(), self.rank()], DType::I64)?;
        let mut rest = positions.unsqueeze(1)?;
        for (axis, &stride) in layout.strides().iter().enumerate() {
            if axis + 1 == self.rank() {
                indices.write_part(1, axis, &rest)?;
            } else {
                let index = rest.binary(Binary::Div, stride as i64)?;
                indices.write_part(1, axis, &index)?;
                rest = rest.binary(Binary::Sub, &index.into_binary(Binary::Mul, stride as i64)?)?;
            }
        }
        let largest = self.shape().iter().max().map_or(0, |&size| size as i64);
        Ok(indices.bounded(Bounds::of_range(0..=largest - 1)))
    }

    #[track_caller]
    pub(crate) fn masked_select(&self, mask: &Self) -> Result<Self> {
        let shape = broadcast("masked_select", [self.shape(), mask.shape()].into_iter())?;
        let (all, positions) =
            (self.broadcast_to(&shape)?, mask.broadcast_to(&shape)?.positions_of_nonzeros()?);
        all.reshape(&[all.len()])?.gathered(0, &positions, true)
    }
}
