//! The scratch memory that a caller lends to a library.

use crate::{Cause, View};

/// A range of device memory. The default is none.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Workspace {
    /// Where it starts.
    pub address: u64,
    /// Its length in bytes.
    pub size: usize,
}

impl Workspace {
    /// Checks that all of it is still allocated, and unsets its start, so that nothing can be kept there.
    /// Unsetting tens of megabytes would take longer than most products.
    pub(crate) fn clobber(self, memory: &mut View<'_>) -> Result<(), Cause> {
        const CLOBBERED: usize = 4096;
        if self.size > 0 {
            let (allocation, range) = memory.find(self.address, self.size)?;
            allocation.mark(range.start..range.start + self.size.min(CLOBBERED), false);
        }
        Ok(())
    }
}
