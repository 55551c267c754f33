//! Allocating and freeing.

use std::collections::BTreeMap;
use std::sync::Arc;

use stand_in_executor::{Allocation, reserve_addresses};

use super::work::{Place, Work};
use super::{Driver, Handle};
use crate::caller::Caller;
use crate::error::{Code, Result};
use crate::journal;
use crate::pinned::Pinned;

impl Driver {
    pub fn free_bytes(&self) -> Result<usize> {
        let context = &self.contexts[self.current_device()?];
        Ok(self.settings.memory.saturating_sub(context.allocated_bytes + context.overhead_bytes))
    }

    /// Takes the memory that the driver or cuBLAS needs for itself.
    pub fn take_overhead(&mut self) -> Result {
        let device = self.current_device()?;
        self.check_room(self.settings.overhead)?;
        self.contexts[device].overhead_bytes += self.settings.overhead;
        Ok(())
    }

    fn check_room(&self, size: usize) -> Result {
        match size <= self.free_bytes()? || self.settings.overcommits {
            true => Ok(()),
            false => Err(Code::ERROR_OUT_OF_MEMORY.into()),
        }
    }

    pub fn allocate(&mut self, size: usize) -> Result<u64> {
        let device = self.current_device()?;
        self.check_capture_mode()?;
        let address = self.book(device, size)?;
        self.memory.insert(Allocation::new(device, address, size));
        Ok(address)
    }

    /// The memory exists only once the stream gets this far.
    pub fn allocate_in_order(&mut self, size: usize, stream: Handle) -> Result<u64> {
        let (stream, device) = self.current_stream(stream)?;
        let address = self.book(device, size)?;
        self.submit(stream, Work::Allocate { address, size });
        Ok(address)
    }

    /// The documentation says only that this *may* wait for queued work, so here it never does.
    pub fn free(&mut self, address: u64) -> Result {
        self.check_capture_mode()?;
        self.unbook(self.current_device()?, address)?;
        match self.memory.remove(address) {
            true => Ok(()),
            false => {
                Err(Code::ERROR_INVALID_VALUE
                    .because(format!("the allocation of {address:#x} is still queued")))
            }
        }
    }

    pub fn free_in_order(&mut self, address: u64, stream: Handle) -> Result {
        let (stream, device) = self.current_stream(stream)?;
        self.unbook(device, address)?;
        self.submit(stream, Work::Free { address });
        Ok(())
    }

    fn book(&mut self, device: usize, size: usize) -> Result<u64> {
        before_allocation(size)?;
        self.check_room(size)?;
        let (context, address) = (&mut self.contexts[device], reserve_addresses(size));
        context.allocations.insert(address, size);
        context.allocated_bytes += size;
        journal::count(|counters| counters.allocations += 1);
        Ok(address)
    }

    fn unbook(&mut self, device: usize, address: u64) -> Result {
        let context = &mut self.contexts[device];
        context.allocated_bytes -= context.allocations.remove(&address).ok_or_else(|| {
            Code::ERROR_INVALID_VALUE
                .because(format!("{address:#x} is not a live allocation of device {device}"))
        })?;
        journal::count(|counters| counters.frees += 1);
        Ok(())
    }

    /// Checks at the time of a call that a range is inside one allocation of `device`.
    pub(super) fn device_place(&self, device: usize, address: u64, size: usize) -> Result<Place> {
        let nearest = self.contexts[device].allocations.range(..=address).next_back();
        if nearest.is_some_and(|(base, &length)| ((address - base) as usize).saturating_add(size) <= length) {
            return Ok(Place::Device { device, address });
        }
        let misuse =
            format!("{size} bytes at {address:#x} are not inside a live allocation of device {device}");
        Err(Code::ERROR_INVALID_VALUE.because(misuse))
    }

    /// The size of the allocations that the words of `arguments` point into. Addresses are too large to be taken for sizes.
    pub(super) fn bytes_pointed_into(&self, device: usize, arguments: &[u8]) -> usize {
        let holder = |&word| {
            let address = u64::from_ne_bytes(word);
            let (&base, &size) = self.contexts[device].allocations.range(..=address).next_back()?;
            (address - base < size as u64).then_some((base, size))
        };
        arguments.as_chunks().0.iter().filter_map(holder).collect::<BTreeMap<_, _>>().values().sum()
    }

    pub fn allocate_pinned(&mut self, size: usize) -> Result<usize> {
        self.current_device()?;
        self.check_capture_mode()?;
        before_allocation(size)?;
        let block = Pinned::new(size).ok_or(Code::ERROR_OUT_OF_MEMORY)?;
        let address = block.address();
        self.pinned.insert(address, Arc::new(block));
        journal::count(|counters| counters.pinned_allocations += 1);
        Ok(address)
    }

    pub fn free_pinned(&mut self, address: usize) -> Result {
        self.current_device()?;
        self.check_capture_mode()?;
        let block = self.pinned.remove(&address);
        block
            .map(drop)
            .ok_or_else(|| Code::ERROR_INVALID_VALUE.because(format!("{address:#x} is not pinned memory")))
    }

    /// The pinned memory at a host address, or `None` if the address is pageable.
    pub fn pinned_place(&self, address: usize, size: usize) -> Result<Option<Place>> {
        let Some((base, block)) = self.pinned.range(..=address).next_back() else { return Ok(None) };
        let offset = address - base;
        if offset >= block.size() {
            Ok(None)
        } else if size > block.size() - offset {
            Err(Code::ERROR_INVALID_VALUE
                .because(format!("{size} bytes at {address:#x} overrun their pinned memory")))
        } else {
            Ok(Some(Place::Pinned { block: Arc::downgrade(block), offset }))
        }
    }
}

fn before_allocation(size: usize) -> Result {
    match size {
        0 => Err(Code::ERROR_INVALID_VALUE.because("the size is zero")),
        _ => Caller::before_allocation(),
    }
}
