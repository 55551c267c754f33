//! The global memory of every device, with a record of which bytes have been written.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Cause;

/// What the host sees when it downloads an unset byte. All ones is a NaN in every float format.
const POISON: u8 = 0xff;

/// Picks the address of a new allocation.
///
/// Addresses are never reused, so a stale pointer stays invalid. They lie far apart, so an overrun lands in
/// no other allocation, and beyond the host's range, so the host cannot dereference one. Each is aligned to
/// the 256 bytes that CUDA promises and to no more.
pub fn reserve_addresses(size: usize) -> u64 {
    const GAP: u64 = 1 << 24;
    static NEXT: AtomicU64 = AtomicU64::new(1 << 60);
    NEXT.fetch_add((size as u64).next_multiple_of(GAP) + GAP, Ordering::Relaxed) + 256
}

/// One block of global memory.
#[derive(Debug)]
pub struct Allocation {
    device: usize,
    base: u64,
    bytes: Vec<u8>,
    /// One bit for each byte.
    written: Vec<u64>,
}

/// The contents of a range of memory, in transit.
#[derive(Debug)]
pub struct Snapshot {
    /// The bytes, with poison in place of the unset ones.
    pub bytes: Vec<u8>,
    unset: Vec<Range<usize>>,
}

impl From<Vec<u8>> for Snapshot {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, unset: Vec::new() }
    }
}

impl Allocation {
    /// Makes `size` unset bytes at `base`, an address from [`reserve_addresses`].
    pub fn new(device: usize, base: u64, size: usize) -> Self {
        Self { device, base, bytes: vec![0; size], written: vec![0; size.div_ceil(64)] }
    }

    /// Makes an allocation that already holds `bytes`.
    pub fn holding(device: usize, base: u64, bytes: Vec<u8>) -> Self {
        Self { device, base, written: vec![u64::MAX; bytes.len().div_ceil(64)], bytes }
    }

    /// The offset of `address`, if `size` bytes from there lie inside.
    #[inline]
    pub(crate) fn offset_of(&self, address: u64, size: usize) -> Option<usize> {
        let offset = address.wrapping_sub(self.base) as usize;
        (offset.checked_add(size)? <= self.bytes.len()).then_some(offset)
    }

    /// The bytes of one naturally aligned access, which therefore touches a single word of `written`.
    #[inline]
    pub(crate) fn aligned(&mut self, offset: usize, size: usize, reads: bool) -> Result<&mut [u8], Cause> {
        let bits = ((1 << size) - 1) << (offset % 64);
        let word = &mut self.written[offset / 64];
        if reads && *word & bits != bits {
            return Err(self.unset_read(offset));
        }
        *word |= bits;
        Ok(&mut self.bytes[offset..offset + size])
    }

    /// Like a read through [`aligned`](Self::aligned), with `None` if a byte is unset or outside.
    #[inline]
    pub(crate) fn peek(&self, address: u64, size: usize) -> Option<&[u8]> {
        let offset = self.offset_of(address, size)?;
        let bits = ((1 << size) - 1) << (offset % 64);
        (self.written[offset / 64] & bits == bits).then(|| &self.bytes[offset..offset + size])
    }

    #[cold]
    fn unset_read(&self, offset: usize) -> Cause {
        let (size, base) = (self.bytes.len(), self.base);
        Cause::Undefined(format!("read of unset global memory, at byte {offset} of the {size} at {base:#x}"))
    }

    pub(crate) fn mark(&mut self, range: Range<usize>, written: bool) {
        for (word, bits) in words(range) {
            self.written[word] = if written { self.written[word] | bits } else { self.written[word] & !bits };
        }
    }

    /// The runs of unset bytes within `range`, counted from its start.
    fn unset_runs(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for (word, bits) in words(range.clone()) {
            let mut unset = bits & !self.written[word];
            while unset != 0 {
                let index = word * 64 + unset.trailing_zeros() as usize - range.start;
                match runs.last_mut() {
                    Some(run) if run.end == index => run.end += 1,
                    _ => runs.push(index..index + 1),
                }
                unset &= unset - 1;
            }
        }
        runs
    }
}

/// Splits a range of bits into the words it touches, each with a mask of the bits inside the range.
fn words(range: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let below = |bit: usize| if bit >= 64 { u64::MAX } else { (1 << bit) - 1 };
    (range.start / 64..range.end.div_ceil(64))
        .map(move |word| (word, below(range.end - word * 64) & !below(range.start.saturating_sub(word * 64))))
}

/// The live allocations of all devices, in one address space.
#[derive(Debug, Default)]
pub struct Memory {
    allocations: BTreeMap<u64, Allocation>,
}

impl Memory {
    /// Makes an allocation accessible.
    pub fn insert(&mut self, allocation: Allocation) {
        self.allocations.insert(allocation.base, allocation);
    }

    /// Frees the allocation at `base`, and says whether there was one.
    pub fn remove(&mut self, base: u64) -> bool {
        self.allocations.remove(&base).is_some()
    }

    /// Frees all that `device` holds.
    pub fn clear(&mut self, device: usize) {
        self.allocations.retain(|_, allocation| allocation.device != device);
    }

    /// The memory as `device` sees it. Bit `n` of `peers` grants it access to device `n` too.
    pub fn view(&mut self, device: usize, peers: u64) -> View<'_> {
        View { memory: self, device, peers }
    }
}

/// The memory that one device may touch.
#[derive(Debug)]
pub struct View<'a> {
    memory: &'a mut Memory,
    device: usize,
    peers: u64,
}

impl View<'_> {
    /// The allocation that holds `size` bytes at `address`, and their range within it.
    pub(crate) fn find(
        &mut self,
        address: u64,
        size: usize,
    ) -> Result<(&mut Allocation, Range<usize>), Cause> {
        let illegal = |why: String| Cause::IllegalAddress(format!("{size} bytes at {address:#x} {why}"));
        let Some((_, nearest)) = self.memory.allocations.range_mut(..=address).next_back() else {
            return Err(illegal("are in no live allocation".into()));
        };
        let Some(offset) = nearest.offset_of(address, size) else {
            let (offset, length) = (address - nearest.base, nearest.bytes.len() as u64);
            // Further off than this, the nearest allocation is probably not the one that was meant.
            let is_overrun = offset < length + (1 << 20);
            return Err(illegal(if is_overrun {
                format!("are out of bounds, at byte {offset} of an allocation of {length}")
            } else {
                "are in no live allocation".into()
            }));
        };
        if nearest.device != self.device && self.peers >> nearest.device & 1 == 0 {
            return Err(illegal(format!(
                "belong to device {}, not to device {}",
                nearest.device, self.device
            )));
        }
        Ok((nearest, offset..offset + size))
    }

    /// The allocation that `address` is in or beyond, on any device.
    pub(crate) fn nearest(&self, address: u64) -> Option<&Allocation> {
        self.memory.allocations.range(..=address).next_back().map(|(_, allocation)| allocation)
    }

    /// Borrows bytes to compute with, all of which must be set.
    pub(crate) fn read(&mut self, address: u64, size: usize) -> Result<&[u8], Cause> {
        let (allocation, range) = self.find(address, size)?;
        match allocation.unset_runs(range.clone()).first() {
            Some(run) => Err(allocation.unset_read(range.start + run.start)),
            None => Ok(&allocation.bytes[range]),
        }
    }

    /// Borrows bytes to overwrite, which count as set from now on.
    pub fn overwrite(&mut self, address: u64, size: usize) -> Result<&mut [u8], Cause> {
        let (allocation, range) = self.find(address, size)?;
        allocation.mark(range.clone(), true);
        Ok(&mut allocation.bytes[range])
    }

    /// Copies bytes out. Moving unset bytes is no fault, since padding is often moved along with data.
    pub fn snapshot(&mut self, address: u64, size: usize) -> Result<Snapshot, Cause> {
        let (allocation, range) = self.find(address, size)?;
        let mut bytes = allocation.bytes[range.clone()].to_vec();
        let unset = allocation.unset_runs(range);
        for run in &unset {
            bytes[run.clone()].fill(POISON);
        }
        Ok(Snapshot { bytes, unset })
    }

    /// Copies bytes in. Those that were unset at their source are unset here too.
    pub fn restore(&mut self, address: u64, snapshot: &Snapshot) -> Result<(), Cause> {
        let (allocation, range) = self.find(address, snapshot.bytes.len())?;
        allocation.bytes[range.clone()].copy_from_slice(&snapshot.bytes);
        allocation.mark(range.clone(), true);
        for run in &snapshot.unset {
            allocation.mark(range.start + run.start..range.start + run.end, false);
        }
        Ok(())
    }
}
