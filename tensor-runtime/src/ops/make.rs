//! New tensors.

use situ_kernels::builtin::positions;
use situ_kernels::{DType, Layout, Precision};

use crate::device::Place;
use crate::dispatch::compute;
use crate::error::{Result, ensure};
use crate::memory::Elements;
use crate::raw::{Arg, Bounds, Raw, args, checked_len};

impl Raw {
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

    /// `from_bytes`, which on the CPU copies nothing.
    #[track_caller]
    pub(crate) fn from_elements(
        place: Place,
        elements: Elements,
        shape: &[usize],
        dtype: DType,
    ) -> Result<Self> {
        let len = elements.bytes().len() / dtype.size();
        if place == Place::CPU && len > 0 && len == checked_len(shape)? {
            return Self::adopting(elements, shape, dtype);
        }
        Self::from_bytes(place, elements.bytes(), shape, dtype)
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

    pub(crate) fn linspace(place: Place, [start, end]: [f64; 2], len: usize, dtype: DType) -> Result<Self> {
        checked_len(&[len])?;
        let (offsets, last) = (Layout::contiguous(&[len]), len as f64 - 1.0);
        let step = if len > 1 { (end - start) / last } else { 0.0 };
        let args = args![Arg::Offsets(&offsets), last, start, end, step];
        let float = if dtype.is_float() { dtype } else { DType::F64 };
        compute(positions::linspace::kernel(), place, Precision::Double, &args, float)?.cast(dtype)
    }

    pub(crate) fn eye(place: Place, len: usize, dtype: DType) -> Result<Self> {
        checked_len(&[len, len])?;
        let mut eye = Self::zeros(place, &[len, len], dtype)?;
        eye.write(&Layout::strided(&[len], &[len + 1], 0), 1.into())?;
        Ok(eye.bounded(Bounds::of_range(0..=1)))
    }

    /// A tensor in main memory whose bytes `fill` writes. For `bool` they must be 0 or 1.
    pub(crate) fn on_host(
        shape: &[usize],
        dtype: DType,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let mut result = Self::unset(Place::CPU, shape, dtype)?;
        let bytes = result.dense().memory.host_mut();
        fill(bytes)?;
        let bounds = Bounds::of_bytes(bytes, dtype);
        Ok(result.holding(bounds))
    }
}
