//! Work that needs other processes. The stand-in NCCL does it, and this lends it the device's memory.

use crate::{Cause, View};

/// Makes a rank's result from its input, and may wait for other processes.
pub type Exchange = dyn Fn(&[u8], &mut [u8]) + Send + Sync;

/// One rank's part of a collective. The libraries are built together, so they agree on the layout of the closure.
#[derive(Clone)]
pub struct Collective {
    /// The address and the size of what is read.
    pub input: (u64, usize),
    /// The same of what is written.
    pub output: (u64, usize),
    /// What the library does with them.
    pub exchange: std::sync::Arc<Exchange>,
}

impl Collective {
    /// Runs it to its end.
    pub fn run(&self, mut memory: View<'_>) -> Result<(), Cause> {
        let input = match self.input {
            (_, 0) => Vec::new(),
            (address, size) => memory.read(address, size)?.to_vec(),
        };
        (self.exchange)(&input, memory.overwrite(self.output.0, self.output.1)?);
        Ok(())
    }
}
