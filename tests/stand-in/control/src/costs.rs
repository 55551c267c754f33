//! What the meter finds.

use std::ops::AddAssign;

/// The work of all the launches of one kernel. It shows waste, and says nothing of a GPU's time.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Costs {
    /// How often it ran, alone or in a graph.
    pub launches: u64,
    /// PTX instructions, once for each warp, or each path of a divergent one, that came to them.
    pub instructions: u64,
    /// The 32-byte sectors of global memory touched, summed over the requests of each warp.
    pub sectors: u64,
    /// The sectors that those requests would touch if the distinct bytes of each lay together.
    pub needed_sectors: u64,
    /// The wavefronts that requests to shared memory took beyond the least possible.
    pub bank_conflicts: u64,
    /// For each launch, the size of the allocations that its arguments point into.
    pub operand_bytes: u64,
}

impl AddAssign for Costs {
    fn add_assign(&mut self, more: Self) {
        self.launches += more.launches;
        self.instructions += more.instructions;
        self.sectors += more.sectors;
        self.needed_sectors += more.needed_sectors;
        self.bank_conflicts += more.bank_conflicts;
        self.operand_bytes += more.operand_bytes;
    }
}
