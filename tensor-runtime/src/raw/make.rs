//! New tensors, and copies in another type or order.

use situ_kernels::builtin::integer;
use situ_kernels::{DType, Layout, Precision};

use super::bounds::Bounds;
use super::{Arg, Raw, args, checked_len, compute};
use crate::device::Place;
use crate::error::{Result, ensure};

impl Raw {
    /// `source`, broadcast to `shape` and converted.
    pub(super) fn generated(place: Place, shape: &[usize], dtype: DType, source: Arg<'_>) -> Result<Self> {
        let mut result = Self::unset(place, shape, dtype)?;
        result.write(&result.layout.clone(), source)?;
        Ok(result.bounded_by(|| source.bounds()))
    }

    /// Overwrites the elements at `place`, which is all of a writable tensor or a part of one axis.
    pub(super) fn write(&mut self, place: &Layout, source: Arg<'_>) -> Result<()> {
        if place.is_empty() { Ok(()) } else { self.backend().copy(source.input(), place, self.dense()) }
    }

    pub(crate) fn full<'a>(
        place: Place,
        shape: &[usize],
        dtype: DType,
        value: impl Into<Arg<'a>>,
    ) -> Result<Self> {
        Self::generated(place, shape, dtype, value.into())
    }

    pub(crate) fn zeros(place: Place, shape: &[usize], dtype: DType) -> Result<Self> {
        Self::full(place, shape, dtype, 0)
    }

    pub(crate) fn arange(place: Place, len: usize, dtype: DType) -> Result<Self> {
        checked_len(&[len])?;
        let max = dtype.integer_range().map_or(i64::MAX, |(_, max)| max);
        ensure!(
            len as i64 - 1 <= max,
            InvalidArgument,
            "arange: {} does not fit `{dtype}`, which ends at {max}",
            len - 1
        );
        Self::generated(place, &[len], dtype, Arg::Offsets(&Layout::contiguous(&[len])))
    }

    pub(crate) fn eye(place: Place, len: usize, dtype: DType) -> Result<Self> {
        checked_len(&[len, len])?;
        let [row, column] = [[len, 1], [1, len]].map(|shape| Layout::contiguous(&shape));
        let is_diagonal = args![Arg::Offsets(&row), Arg::Offsets(&column)];
        Ok(compute(integer::eq::kernel(), place, Precision::Single, &is_diagonal, dtype)?
            .bounded(Bounds::of_range(0..=1)))
    }

    /// A tensor in main memory whose bytes `fill` writes. For `bool` they must be 0 or 1.
    pub(crate) fn on_host(
        shape: &[usize],
        dtype: DType,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let mut result = Self::unset(Place::CPU, shape, dtype)?;
        let bytes = result.storage_mut().buffer.host_mut();
        fill(bytes)?;
        let bounds = Bounds::of_bytes(bytes, dtype);
        Ok(result.holding(bounds))
    }

    /// An untracked, contiguous copy.
    pub(super) fn copied(&self, dtype: DType) -> Result<Self> {
        Self::generated(self.place, self.shape(), dtype, self.into())
    }

    pub(crate) fn contiguous(&self) -> Result<Self> {
        if self.layout.is_contiguous() { Ok(self.clone()) } else { self.copied_and_tracked(self.dtype) }
    }

    pub(crate) fn cast(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype { Ok(self.clone()) } else { self.copied_and_tracked(dtype) }
    }

    fn copied_and_tracked(&self, dtype: DType) -> Result<Self> {
        Ok(self.copied(dtype)?.derived().from(self, |upstream| Ok(upstream.clone())).done())
    }
}
