//! Checked loads, stores and atomics in every address space.

use super::shared::Intent;
use super::warp::Warp;
use super::{Block, Metering};
use crate::kernel::{Access, AccessKind, Space};
use crate::lanes::{Lanes, Mask, first_lane, from_bytes, lanes_in};
use crate::{Allocation, Cause};

/// On failure, the lane at fault and why.
pub(super) type Result = std::result::Result<(), (usize, Cause)>;

/// The memory that one step touches within one space.
struct Footprint<'a> {
    space: Space,
    lanes: Mask,
    addresses: &'a Lanes,
    size: usize,
    first_thread: usize,
}

#[inline]
pub(super) fn check_alignment(addresses: &Lanes, lanes: Mask, size: usize) -> Result {
    let is_misaligned = |address: u64| address & (size as u64 - 1) != 0;
    // Testing all the addresses at once is cheap, though an idle lane may raise a false alarm.
    if is_misaligned(addresses.iter().fold(0, |all, address| all | address))
        && let Some(lane) = lanes_in(lanes).find(|&lane| is_misaligned(addresses[lane]))
    {
        return Err((lane, Cause::Misaligned(format!("misaligned {size} bytes at {:#x}", addresses[lane]))));
    }
    Ok(())
}

impl Warp {
    pub fn access(&mut self, access: &Access, lanes: Mask, block: &mut Block<'_>) -> Result {
        let addresses = &self.registers[access.base].map(|base| base.wrapping_add(access.offset));
        let size = access.size();
        check_alignment(addresses, lanes, size)?;

        let mut footprint =
            Footprint { space: access.space, lanes, addresses, size, first_thread: self.first_thread };
        if access.space == Space::Generic {
            for space in Space::WINDOWED {
                let inside = lanes_in(lanes).filter(|&lane| addresses[lane] >> 32 == space.window() >> 32);
                let inside = inside.fold(0, |mask, lane| mask | 1 << lane);
                self.transfer(access, &Footprint { space, lanes: inside, ..footprint }, block)?;
                footprint.lanes &= !inside;
            }
        }
        self.transfer(access, &footprint, block)
    }

    fn transfer(&mut self, access: &Access, footprint: &Footprint<'_>, block: &mut Block<'_>) -> Result {
        if let Some(tally) = &mut block.tally {
            let &Footprint { space, lanes, addresses, size, .. } = footprint;
            match space {
                Space::Global | Space::Generic => tally.global_request(addresses, lanes, |_| size),
                Space::Shared => tally.shared_request(addresses, lanes, size),
                Space::Local | Space::Parameter => {}
            }
        }
        // With the width a constant, moving an element is one instruction rather than a call to `memcpy`.
        match access.ty.size() {
            1 => self.transfer_elements::<1>(access, footprint, block),
            2 => self.transfer_elements::<2>(access, footprint, block),
            4 => self.transfer_elements::<4>(access, footprint, block),
            _ => self.transfer_elements::<8>(access, footprint, block),
        }
    }

    fn transfer_elements<const WIDTH: usize>(
        &mut self,
        access: &Access,
        footprint: &Footprint<'_>,
        block: &mut Block<'_>,
    ) -> Result {
        let Self { registers, local, .. } = self;
        let extend = access.ty.extender();
        match access.kind {
            AccessKind::Load => footprint.visit(Intent::Read, block, local, |lane, bytes| {
                for (element, &slot) in bytes.as_chunks::<WIDTH>().0.iter().zip(&access.values) {
                    registers[slot][lane] = extend(from_bytes(element));
                }
            }),
            AccessKind::Store => footprint.visit(Intent::Write, block, local, |lane, bytes| {
                for (element, &slot) in bytes.as_chunks_mut::<WIDTH>().0.iter_mut().zip(&access.values) {
                    element.copy_from_slice(&registers[slot][lane].to_le_bytes()[..WIDTH]);
                }
            }),
            AccessKind::Atomic { operands, update } => {
                footprint.visit(Intent::Atomic, block, local, |lane, bytes| {
                    let old = extend(from_bytes(bytes));
                    let new = update(old, operands.map(|slot| extend(registers[slot][lane])));
                    bytes.copy_from_slice(&new.to_le_bytes()[..WIDTH]);
                    registers[access.values[0]][lane] = old;
                })
            }
        }
    }
}

impl Footprint<'_> {
    /// Checks each lane's access, and hands `f` the lane and its bytes.
    fn visit(
        &self,
        intent: Intent,
        block: &mut Block<'_>,
        local: &mut [u8],
        mut f: impl FnMut(usize, &mut [u8]),
    ) -> Result {
        if matches!(self.space, Space::Global | Space::Generic) {
            if block.options.metering == Metering::Sample {
                self.sample_global(intent, block, &mut f);
                return Ok(());
            }
            return self.visit_global(intent, block, f);
        }
        for lane in lanes_in(self.lanes) {
            // Truncating drops a generic address's window, and the stray high bits of a 32-bit register.
            let address = self.addresses[lane] as u32 as usize;
            let local_size = block.kernel.local_size;
            let bytes = match self.space {
                Space::Shared => block.shared.access(address, self.size, self.first_thread + lane, intent),
                Space::Local => self.within(&mut local[lane * local_size..][..local_size], address),
                _ if intent == Intent::Read => self.within(&mut block.launch.arguments, address),
                _ => Err(Cause::IllegalAddress("write to a kernel parameter".into())),
            };
            f(lane, bytes.map_err(|cause| (lane, cause))?);
        }
        Ok(())
    }

    fn within<'m>(&self, memory: &'m mut [u8], address: usize) -> std::result::Result<&'m mut [u8], Cause> {
        let (space, size, length) = (self.space, self.size, memory.len());
        memory.get_mut(address..address + size).ok_or_else(|| {
            Cause::IllegalAddress(format!(
                "{size} bytes are out of bounds, at byte {address} of {length} in {space:?} memory"
            ))
        })
    }

    /// Hands `f` copies, so that what it stores is lost.
    #[cold]
    fn sample_global(&self, intent: Intent, block: &Block<'_>, f: &mut dyn FnMut(usize, &mut [u8])) {
        if intent == Intent::Write {
            return;
        }
        let mut allocation = None::<&Allocation>;
        for lane in lanes_in(self.lanes) {
            let address = self.addresses[lane];
            allocation = (allocation.filter(|last| last.offset_of(address, self.size).is_some()))
                .or_else(|| block.global.nearest(address));
            let copy = &mut [0; 32][..self.size];
            if let Some(bytes) = allocation.and_then(|allocation| allocation.peek(address, self.size)) {
                copy.copy_from_slice(bytes);
            }
            f(lane, copy);
        }
    }

    /// A warp's lanes nearly always share an allocation, so one search serves them all.
    fn visit_global(
        &self,
        intent: Intent,
        block: &mut Block<'_>,
        mut f: impl FnMut(usize, &mut [u8]),
    ) -> Result {
        let mut pending = self.lanes;
        while pending != 0 {
            let leader = first_lane(pending);
            let (allocation, _) =
                block.global.find(self.addresses[leader], self.size).map_err(|cause| (leader, cause))?;
            for lane in lanes_in(std::mem::take(&mut pending)) {
                match allocation.offset_of(self.addresses[lane], self.size) {
                    Some(offset) => {
                        let bytes = allocation.aligned(offset, self.size, intent != Intent::Write);
                        f(lane, bytes.map_err(|cause| (lane, cause))?);
                    }
                    None => pending |= 1 << lane,
                }
            }
        }
        Ok(())
    }
}
