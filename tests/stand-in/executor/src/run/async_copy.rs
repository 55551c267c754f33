//! `cp.async`, which lands as late as PTX allows: at the wait that covers its group.

use super::access::{Result, check_alignment};
use super::warp::Warp;
use super::{Block, Metering};
use crate::Cause;
use crate::kernel::{AsyncCopy, Transfer};
use crate::lanes::{Mask, WARP_SIZE, lanes_in};

/// The copies that a warp has begun. Each lane has groups of its own.
#[derive(Default)]
pub(super) struct InFlight {
    requests: Vec<Request>,
    committed: [u32; WARP_SIZE],
}

struct Request {
    /// Those that have not landed.
    lanes: Mask,
    size: usize,
    groups: [u32; WARP_SIZE],
    destinations: [u32; WARP_SIZE],
    bytes: [[u8; 16]; WARP_SIZE],
}

impl InFlight {
    pub fn clear(&mut self) {
        self.requests.clear();
    }
}

impl Warp {
    pub fn async_copy(&mut self, operation: &AsyncCopy, lanes: Mask, block: &mut Block<'_>) -> Result {
        let InFlight { requests, committed } = &mut self.in_flight;
        match *operation {
            AsyncCopy::Begin(ref transfer) => return self.begin_copy(transfer, lanes, block),
            AsyncCopy::Commit => lanes_in(lanes).for_each(|lane| committed[lane] += 1),
            AsyncCopy::Wait { pending_groups } => requests.retain_mut(|request| {
                for lane in lanes_in(lanes & request.lanes) {
                    if committed[lane] - request.groups[lane] > pending_groups {
                        let bytes = &request.bytes[lane][..request.size];
                        block.shared.land(
                            request.destinations[lane] as usize,
                            bytes,
                            self.first_thread + lane,
                        );
                        request.lanes &= !(1 << lane);
                    }
                }
                request.lanes != 0
            }),
        }
        Ok(())
    }

    fn begin_copy(&mut self, transfer: &Transfer, lanes: Mask, block: &mut Block<'_>) -> Result {
        let &Transfer { to, from, size, source_size } = transfer;
        let [to, from] =
            [to, from].map(|(base, offset)| self.registers[base].map(|base| base.wrapping_add(offset)));
        let source_sizes = self.registers[source_size].map(|size| size as u32 as usize);
        if let Some(lane) = lanes_in(lanes).find(|&lane| source_sizes[lane] > size) {
            let cause = format!("cp.async of {size} bytes with a source of {}", source_sizes[lane]);
            return Err((lane, Cause::Undefined(cause)));
        }
        let readers = lanes_in(lanes).filter(|&lane| source_sizes[lane] > 0);
        let readers = readers.fold(0, |mask, lane| mask | 1 << lane);
        check_alignment(&to, lanes, size)?;
        check_alignment(&from, readers, size)?;
        if let Some(tally) = &mut block.tally {
            tally.global_request(&from, readers, |lane| source_sizes[lane]);
            tally.shared_request(&to, lanes, size);
        }

        let mut bytes = [[0; 16]; WARP_SIZE];
        for lane in lanes_in(readers) {
            match block.global.read(from[lane], source_sizes[lane]) {
                Ok(source) => bytes[lane][..source.len()].copy_from_slice(source),
                Err(_) if block.options.metering == Metering::Sample => {}
                Err(cause) => return Err((lane, cause)),
            }
        }
        let destinations = to.map(|address| address as u32);
        for lane in lanes_in(lanes) {
            let (address, thread) = (destinations[lane] as usize, self.first_thread + lane);
            block.shared.reserve(address, size, thread).map_err(|cause| (lane, cause))?;
        }
        let groups = self.in_flight.committed;
        self.in_flight.requests.push(Request { lanes, size, groups, destinations, bytes });
        Ok(())
    }
}
