//! Buffers that stay with a thread, and so in its cache.
//!
//! A kernel reserves them before it writes anything, so a lack of memory is an error that changes nothing. A helper
//! reserves as much before it joins in, and otherwise leaves the work to the others.

use std::cell::Cell;

use bytemuck::allocation::try_zeroed_vec;
use bytemuck::{Pod, cast_slice_mut};

use super::cache::CACHE_LINE;
use super::take_front;

/// The most bytes that a kernel may ask for. No pool counts them, so they must not grow with the tensors.
pub(crate) const MAX_ROOM: usize = 16 << 20;

thread_local! {
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    static RESERVED: Cell<usize> = const { Cell::new(0) };
    /// The length of `SCRATCH`, which is quicker to ask for here.
    static HELD: Cell<usize> = const { Cell::new(0) };
}

/// The system has refused the memory that a kernel works in. No operand has changed, so the call can be repeated.
#[derive(Clone, Copy, Debug)]
pub struct Shortage {
    /// What was asked for.
    pub bytes: usize,
}

/// Makes sure that this thread has `bytes` of scratch memory.
#[inline]
pub(crate) fn reserve(bytes: usize) -> Result<(), Shortage> {
    RESERVED.set(bytes);
    if bytes == 0 || bytes + CACHE_LINE <= HELD.get() { Ok(()) } else { grow(bytes + CACHE_LINE) }
}

#[cold]
fn grow(bytes: usize) -> Result<(), Shortage> {
    keep(try_zeroed_vec(bytes).map_err(|()| Shortage { bytes })?);
    HELD.set(bytes);
    Ok(())
}

/// What this thread reserved last.
pub(crate) fn reserved() -> usize {
    RESERVED.get()
}

/// `items.collect()`, for a list that may be long.
pub(crate) fn list<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>, Shortage> {
    let (mut list, len) = (Vec::new(), items.len());
    list.try_reserve_exact(len).map_err(|_| Shortage { bytes: len.saturating_mul(size_of::<T>()) })?;
    list.extend(items);
    Ok(list)
}

/// Reserved memory for some aligned buffers of one size.
#[derive(Clone, Copy)]
pub(crate) struct Buffers {
    count: usize,
    size: usize,
}

impl Buffers {
    #[inline]
    pub(crate) fn reserve(count: usize, bytes: usize) -> Result<Self, Shortage> {
        let size = padded(bytes);
        reserve(count * size).map(|()| Self { count, size })
    }

    /// Calls `work` with this thread's buffers.
    pub(crate) fn with<R>(self, work: impl FnOnce(Scratch<'_>) -> R) -> R {
        with_bytes(self.count * self.size, |rest| work(Scratch { rest, size: self.size }))
    }
}

/// Hands out buffers of one size, with any contents.
pub(crate) struct Scratch<'a> {
    rest: &'a mut [u8],
    size: usize,
}

impl<'a> Scratch<'a> {
    pub(crate) fn buffer(&mut self) -> &'a mut [u8] {
        take_front(&mut self.rest, self.size)
    }
}

/// Reserves for [`with_room`] of these `lens`, or shorter ones.
#[inline]
pub(crate) fn reserve_room<T>(lens: &[usize]) -> Result<(), Shortage> {
    reserve(lens.iter().map(|len| padded(len * size_of::<T>())).sum())
}

/// Calls `work` with an aligned buffer of each of `lens`, with any contents.
pub(crate) fn with_room<T: Pod, const N: usize>(lens: [usize; N], work: impl FnOnce([&mut [T]; N])) {
    let size = |len| padded(len * size_of::<T>());
    with_bytes(lens.map(size).iter().sum(), |mut rest| {
        work(lens.map(|len| &mut cast_slice_mut(take_front(&mut rest, size(len)))[..len]));
    });
}

/// One line more than needed, or equal positions of all buffers would compete for one cache set.
fn padded(bytes: usize) -> usize {
    bytes.next_multiple_of(CACHE_LINE) + CACHE_LINE
}

#[inline]
fn with_bytes<R>(bytes: usize, work: impl FnOnce(&mut [u8]) -> R) -> R {
    debug_assert!(bytes <= reserved(), "a kernel reserves its scratch memory before it starts");
    let mut memory = SCRATCH.try_with(Cell::take).unwrap_or_default();
    // What was reserved is gone only while the thread ends, or after a panic.
    if memory.len() < bytes + CACHE_LINE {
        memory = vec![0; HELD.get().max(bytes + CACHE_LINE)];
    }
    let misalignment = memory.as_ptr().addr().wrapping_neg() % CACHE_LINE;
    let result = work(&mut memory[misalignment..]);
    keep(memory);
    result
}

/// Leaves `memory` with the thread, or frees it if that is ending.
#[inline]
fn keep(memory: Vec<u8>) {
    _ = SCRATCH.try_with(|scratch| scratch.set(memory));
}
