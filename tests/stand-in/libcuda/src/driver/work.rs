//! What a stream can hold, and what happens when its turn comes.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use stand_in_executor::gemm::Gemm;
use stand_in_executor::{Allocation, Cause, Fault, Kernel, Launch};

use super::streams::Mark;
use super::{Driver, Handle};
use crate::error::{Code, Result};
use crate::journal;
use crate::pinned::Pinned;

pub enum Work {
    Wait(Mark),
    /// Notes the time for an event.
    Stamp(Arc<OnceLock<Instant>>),
    Allocate {
        address: u64,
        size: usize,
    },
    Free {
        address: u64,
    },
    Fill {
        address: u64,
        size: usize,
        pattern: Vec<u8>,
    },
    Copy {
        from: Place,
        to: Place,
        size: usize,
    },
    /// An upload whose bytes were taken from pageable memory at the time of the call.
    Upload {
        bytes: Vec<u8>,
        address: u64,
    },
    Launch(Arc<Kernel>, Launch),
    Gemm(Box<Gemm>),
}

/// One end of a queued copy. It does not keep its memory alive, so that freeing too early is caught.
pub enum Place {
    Device { device: usize, address: u64 },
    Pinned { block: Weak<Pinned>, offset: usize },
}

fn still_allocated(block: &Weak<Pinned>) -> std::result::Result<Arc<Pinned>, Cause> {
    block.upgrade().ok_or_else(|| Cause::IllegalAddress("its pinned memory was freed before it ran".into()))
}

impl Driver {
    pub fn gemm(&mut self, gemm: Gemm, stream: Handle) -> Result {
        let (stream, _) = self.current_stream(stream)?;
        self.submit(stream, Work::Gemm(Box::new(gemm)));
        journal::count(|counters| {
            counters.gemms += 1;
            counters.operand_bytes += gemm.operand_bytes() as u64;
        });
        Ok(())
    }

    /// After a fault, the rest of the context's work is dropped, as on a GPU.
    pub(super) fn execute(&mut self, device: usize, work: Work) {
        if self.contexts[device].sticky_error.is_none()
            && let Err(fault) = self.perform(device, work)
        {
            self.contexts[device].sticky_error = Some(Code::of_fault(&fault.cause));
            journal::report(format!("device {device}, {fault}"));
        }
    }

    fn perform(&mut self, device: usize, work: Work) -> std::result::Result<(), Fault> {
        let during = |place: &'static str| move |cause| Fault { place: place.into(), cause };
        let mut memory = self.memory.view(device, self.contexts[device].peers);
        match work {
            Work::Wait(mark) => self.run_until(mark),
            Work::Stamp(time) => _ = time.set(Instant::now()),
            Work::Allocate { address, size } => self.memory.insert(Allocation::new(device, address, size)),
            Work::Free { address } => {
                if !self.memory.remove(address) {
                    let cause = Cause::IllegalAddress(format!(
                        "nothing orders it after the allocation of {address:#x}"
                    ));
                    return Err(during("free")(cause));
                }
            }
            Work::Fill { address, size, pattern } => {
                let bytes = memory.overwrite(address, size).map_err(during("memset"))?;
                bytes.iter_mut().zip(pattern.iter().cycle()).for_each(|(byte, &value)| *byte = value);
            }
            Work::Copy { from, to, size } => self.copy_now(&from, &to, size).map_err(during("copy"))?,
            Work::Upload { bytes, address } => {
                memory.restore(address, &bytes.into()).map_err(during("copy"))?
            }
            Work::Launch(..) | Work::Gemm(_) if self.settings.dry_run => {}
            Work::Launch(kernel, launch) => kernel.run(launch, memory)?,
            Work::Gemm(gemm) => gemm.run(memory).map_err(during("gemm"))?,
        }
        Ok(())
    }

    fn copy_now(&mut self, from: &Place, to: &Place, size: usize) -> std::result::Result<(), Cause> {
        let snapshot = match *from {
            Place::Device { device, address } => self.memory.view(device, 0).snapshot(address, size)?,
            Place::Pinned { ref block, offset } => still_allocated(block)?.read(offset, size).into(),
        };
        match *to {
            Place::Device { device, address } => self.memory.view(device, 0).restore(address, &snapshot)?,
            Place::Pinned { ref block, offset } => still_allocated(block)?.write(offset, &snapshot.bytes),
        }
        Ok(())
    }
}
