//! Storage that was a user's `Vec`, and can be one again.

use situ_kernels::DType;

use super::{Bounds, Raw};
use crate::backend::Allocation;
use crate::device::Place;
use crate::error::Result;
use crate::memory::{Elements, HostAllocation};

impl Raw {
    /// A contiguous tensor in main memory that is all of `elements`.
    pub(crate) fn adopting(elements: Elements, shape: &[usize], dtype: DType) -> Result<Self> {
        let bounds = Bounds::of_bytes(elements.bytes(), dtype);
        let allocation = Allocation::Host(HostAllocation::adopt(elements)?);
        Ok(Self::over(allocation, Place::CPU, shape, dtype).holding(bounds))
    }

    /// What `adopting` was given, if this is all of it, in order, and its only owner. The tensor must then be dropped.
    pub(crate) fn take_elements(&mut self) -> Option<Elements> {
        if self.place != Place::CPU || !self.is_writable() {
            return None;
        }
        let Allocation::Host(allocation) = &mut self.storage_mut().allocation else { return None };
        allocation.take_elements()
    }
}
