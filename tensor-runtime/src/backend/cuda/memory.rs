//! The supplies of a GPU's two pools: its own memory, and pinned memory on the host.

use situ_kernels::cuda::Address;

use super::driver::{Context, Pinned};
use super::queue::Queue;
use crate::Result;
use crate::memory::{Lease, Supply};

pub(crate) type DeviceAllocation = Lease<DeviceMemory>;

pub(crate) struct DeviceMemory {
    pub(super) context: Context,
    pub(super) queue: &'static Queue,
    pub(super) ordinal: usize,
    pub(super) is_integrated: bool,
}

impl Supply for DeviceMemory {
    type Block = Address;
    const GRANULE: usize = 512;

    fn name(&self) -> String {
        format!("cuda:{}", self.ordinal)
    }

    fn obtain(&self, bytes: usize, _: usize) -> Result<Option<Address>> {
        // On Windows and WSL the driver grants more than the card has, and pages to the host at a fraction of
        // the speed. An integrated GPU is not asked: it counts what the system would give up as taken.
        if !self.is_integrated && bytes > self.context.free_bytes()? {
            return Ok(None);
        }
        self.context.allocate(bytes)
    }

    fn release(&self, blocks: Vec<Address>) -> Result<()> {
        // Recorded work may still use them.
        self.queue.stream()?.context.free(blocks)
    }

    fn free_bytes(&self, _: usize) -> Option<usize> {
        self.context.free_bytes().ok()
    }
}

pub(super) struct PinnedMemory(pub Context);

impl Supply for PinnedMemory {
    type Block = Pinned;
    const GRANULE: usize = 4096;

    fn name(&self) -> String {
        "cpu (pinned memory)".into()
    }

    fn obtain(&self, bytes: usize, _: usize) -> Result<Option<Pinned>> {
        self.0.allocate_pinned(bytes)
    }

    fn release(&self, blocks: Vec<Pinned>) -> Result<()> {
        self.0.free_pinned(blocks)
    }

    fn free_bytes(&self, _: usize) -> Option<usize> {
        None
    }
}
