//! Memory that is counted, limited and reused, on every device alike.

mod elements;
mod host;
mod pool;
mod shelf;

use std::fmt;

pub(crate) use self::elements::Elements;
pub(crate) use self::host::{HOST, HostAllocation, outside_pool, vec_with_room};
pub(crate) use self::pool::{Accounts, Lease, Pool, Supply};
pub(crate) use self::shelf::{Shelf, Transient, Transients};

/// The bytes of a device's memory that situ uses. See [`Device::memory`](crate::Device::memory).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// What live tensors take.
    pub allocated: usize,
    /// What situ holds: the allocated bytes, and a cache. That is of freed blocks that it will use again, and on the CPU
    /// also of weights in the forms that its kernels read.
    pub reserved: usize,
    /// The most that has been allocated at once.
    pub peak: usize,
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [allocated, reserved, peak] =
            [self.allocated, self.reserved, self.peak].map(|bytes| Rounded(bytes as u128));
        write!(f, "{allocated} allocated, {reserved} reserved, {peak} at the peak")
    }
}

/// A number of bytes in the unit that suits it.
pub(crate) struct Rounded(pub u128);

impl fmt::Display for Rounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        match (self.0.max(1).ilog(1024) as usize).min(UNITS.len()) {
            0 => write!(f, "{} bytes", self.0),
            power => write!(f, "{:.1} {}", self.0 as f64 / 1024_f64.powi(power as i32), UNITS[power - 1]),
        }
    }
}
