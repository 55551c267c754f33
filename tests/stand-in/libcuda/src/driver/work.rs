//! What a stream can hold, and what happens when its turn comes.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use stand_in_control::{Costs, Counters};
use stand_in_executor::collective::Collective;
use stand_in_executor::convolution::Convolution;
use stand_in_executor::gemm::Gemm;
use stand_in_executor::{Allocation, Cause, Fault, Kernel, Launch, Metering, Options, Tally};

use super::graphs::{Nodes, adversarial_order};
use super::streams::Mark;
use super::{Driver, Handle};
use crate::error::{Code, Result};
use crate::pinned::Pinned;
use crate::{journal, meters};

#[derive(Clone)]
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
    Launch {
        kernel: Arc<Kernel>,
        launch: Launch,
        operand_bytes: u64,
    },
    Gemm(Box<Gemm>),
    Convolution(Box<Convolution>),
    Collective(Collective),
    Graph(Nodes),
}

/// One end of a queued copy. It does not keep its memory alive, so that freeing too early is caught.
#[derive(Clone)]
pub enum Place {
    Device { device: usize, address: u64 },
    Pinned { block: Weak<Pinned>, offset: usize },
}

fn still_allocated(block: &Weak<Pinned>) -> std::result::Result<Arc<Pinned>, Cause> {
    block.upgrade().ok_or_else(|| Cause::IllegalAddress("its pinned memory was freed before it ran".into()))
}

impl Work {
    /// Counts its uploads and its bytes, which are the same in a graph as outside one.
    pub fn count_traffic(&self, counters: &mut Counters) {
        let mut upload = |size: usize| {
            counters.uploads += 1;
            counters.bytes_moved += size as u64;
        };
        match self {
            Self::Copy { from: Place::Pinned { .. }, size, .. } => upload(*size),
            Self::Upload { bytes, .. } => upload(bytes.len()),
            Self::Launch { operand_bytes, .. } => counters.operand_bytes += operand_bytes,
            Self::Gemm(gemm) => counters.operand_bytes += gemm.operand_bytes() as u64,
            Self::Convolution(convolution) => counters.operand_bytes += convolution.operand_bytes() as u64,
            Self::Graph(nodes) => nodes.iter().for_each(|node| node.work.count_traffic(counters)),
            _ => {}
        }
    }
}

impl Driver {
    pub fn gemm(&mut self, mut gemm: Gemm, stream: Handle) -> Result {
        let (stream, _) = self.capturable_stream(stream)?;
        if self.settings.corrupt.cublaslt {
            gemm.bias = 0;
        }
        self.enqueue(stream, Work::Gemm(Box::new(gemm)), |counters| counters.gemms += 1);
        Ok(())
    }

    pub fn convolution(&mut self, mut convolution: Convolution, stream: Handle) -> Result {
        let (stream, _) = self.capturable_stream(stream)?;
        convolution.flips_filter ^= self.settings.corrupt.cudnn;
        self.enqueue(stream, Work::Convolution(Box::new(convolution)), |counters| counters.launches += 1);
        Ok(())
    }

    pub fn collective(&mut self, collective: Collective, stream: Handle) -> Result {
        let (stream, _) = self.current_stream(stream)?;
        self.enqueue(stream, Work::Collective(collective), |counters| counters.collectives += 1);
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
            Work::Launch { kernel, launch, operand_bytes } => {
                let metering = match (meters::are_running(), self.settings.dry_run) {
                    (false, true) => return Ok(()),
                    (false, false) => Metering::Off,
                    (true, false) => Metering::Whole,
                    (true, true) => Metering::Sample,
                };
                let options = Options { metering, corrupts_mma: self.settings.corrupt.mma };
                let Tally { instructions, sectors, needed_sectors, bank_conflicts } =
                    kernel.run(launch, memory, options)?;
                let costs = Costs {
                    launches: 1,
                    instructions,
                    sectors,
                    needed_sectors,
                    bank_conflicts,
                    operand_bytes,
                };
                meters::record(&kernel.name, costs);
            }
            Work::Gemm(_) | Work::Convolution(_) | Work::Collective(_) if self.settings.dry_run => {}
            Work::Gemm(gemm) => gemm.run(memory).map_err(during("gemm"))?,
            Work::Convolution(convolution) => convolution.run(memory).map_err(during("convolution"))?,
            Work::Collective(collective) => collective.run(memory).map_err(during("collective"))?,
            Work::Graph(nodes) => {
                for index in adversarial_order(&nodes) {
                    self.perform(device, nodes[index].work.clone())?;
                }
            }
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
