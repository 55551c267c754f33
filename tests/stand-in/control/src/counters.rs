//! Tallies of driver calls.

use std::ops::Sub;

/// What was asked of the driver. Work counts when it is queued, and a call that is refused does not count.
///
/// Nor does a call that is captured. Each launch of its graph adds only its uploads and its bytes.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counters {
    /// Launches of a kernel or of a graph, and cuDNN executions.
    pub launches: u64,
    /// Matrix products by cuBLAS or cuBLASLt. A batch is one.
    pub gemms: u64,
    /// Collectives of NCCL.
    pub collectives: u64,
    /// Memory fills.
    pub memsets: u64,
    /// Copies from the host to a device.
    pub uploads: u64,
    /// Copies from a device to the host.
    pub downloads: u64,
    /// Copies within a device or between two.
    pub device_copies: u64,
    /// Those between two devices that have not both enabled peer access, which go through the host.
    pub staged_copies: u64,
    /// Calls that block until queued work is done, whether or not any was pending.
    pub host_waits: u64,
    /// Allocations of device memory.
    pub allocations: u64,
    /// Frees of device memory.
    pub frees: u64,
    /// Allocations of pinned host memory.
    pub pinned_allocations: u64,
    /// Modules loaded.
    pub module_loads: u64,
    /// The size of all uploads, downloads and device copies.
    pub bytes_moved: u64,
    /// The size of the matrices of all products, and for each launch, of the allocations that its arguments point into.
    pub operand_bytes: u64,
}

impl Sub for Counters {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            launches: self.launches - earlier.launches,
            gemms: self.gemms - earlier.gemms,
            collectives: self.collectives - earlier.collectives,
            memsets: self.memsets - earlier.memsets,
            uploads: self.uploads - earlier.uploads,
            downloads: self.downloads - earlier.downloads,
            device_copies: self.device_copies - earlier.device_copies,
            staged_copies: self.staged_copies - earlier.staged_copies,
            host_waits: self.host_waits - earlier.host_waits,
            allocations: self.allocations - earlier.allocations,
            frees: self.frees - earlier.frees,
            pinned_allocations: self.pinned_allocations - earlier.pinned_allocations,
            module_loads: self.module_loads - earlier.module_loads,
            bytes_moved: self.bytes_moved - earlier.bytes_moved,
            operand_bytes: self.operand_bytes - earlier.operand_bytes,
        }
    }
}

/// What was asked of executable graphs. A call that is refused does not count.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct GraphCounters {
    /// Graphs made executable.
    pub instantiations: u64,
    /// Changes to a kernel node or a child graph of one.
    pub patches: u64,
    /// Launches of one.
    pub launches: u64,
}

impl Sub for GraphCounters {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            instantiations: self.instantiations - earlier.instantiations,
            patches: self.patches - earlier.patches,
            launches: self.launches - earlier.launches,
        }
    }
}
