//! Memory on any device.

use situ_kernels::{DType, Layout};

use super::cuda::DeviceAllocation;
use super::{Backend, Dense, Input, View};
use crate::Result;
use crate::memory::HostAllocation;

pub(crate) enum Allocation {
    Host(HostAllocation),
    Device(DeviceAllocation),
}

const MIXED: &str = "the types keep the operands of a call on one device";

impl Allocation {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Host(lease) => lease.len(),
            Self::Device(lease) => lease.len(),
        }
    }

    #[inline]
    pub(crate) fn host(&self) -> &[u8] {
        let Self::Host(lease) = self else { unreachable!("{MIXED}") };
        lease.bytes()
    }

    #[inline]
    pub(crate) fn host_mut(&mut self) -> &mut [u8] {
        let Self::Host(lease) = self else { unreachable!("{MIXED}") };
        lease.bytes_mut()
    }

    pub(crate) fn address(&self) -> u64 {
        let Self::Device(lease) = self else { unreachable!("{MIXED}") };
        *lease.block()
    }
}

/// Elements that a back end has made, in the arrangement that suited it.
pub(crate) struct Owned {
    pub allocation: Allocation,
    pub dtype: DType,
    pub layout: Layout,
}

impl Owned {
    /// Contiguous elements that are yet to be written.
    pub(super) fn unset(backend: &'static dyn Backend, shape: &[usize], dtype: DType) -> Result<Self> {
        let layout = Layout::contiguous(shape);
        Ok(Self { allocation: backend.allocate(layout.len(), dtype)?, dtype, layout })
    }

    /// The same in a `layout` that starts at 0.
    pub(crate) fn unset_as(backend: &'static dyn Backend, layout: Layout, dtype: DType) -> Result<Self> {
        Ok(Self { allocation: backend.allocate(layout.span(), dtype)?, dtype, layout })
    }

    /// The elements of `from` in such a layout.
    pub(crate) fn copy_of(
        backend: &'static dyn Backend,
        from: View<'_>,
        layout: Layout,
        dtype: DType,
    ) -> Result<Self> {
        let [source, region] = [from.layout, &layout].map(|side| side.select_axes(layout.order()));
        let mut copy = Self::unset_as(backend, layout, dtype)?;
        if !region.is_empty() {
            backend.copy(Input::View(View { layout: &source, ..from }), &region, copy.dense())?;
        }
        Ok(copy)
    }

    pub(super) fn view(&self) -> View<'_> {
        View { memory: &self.allocation, dtype: self.dtype, layout: &self.layout }
    }

    pub(super) fn dense(&mut self) -> Dense<'_> {
        Dense { memory: &mut self.allocation, dtype: self.dtype }
    }
}
