//! Buffers that stay with a thread, and so in its cache.

use std::cell::Cell;

use bytemuck::{Pod, cast_slice_mut};

use super::cache::CACHE_LINE;
use super::take_front;

/// The most bytes that a kernel may ask for. No pool counts them, so they must not grow with the tensors.
pub(super) const MAX_ROOM: usize = 16 << 20;

thread_local! {
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Hands out buffers of one size, with any contents.
pub(super) struct Scratch<'a> {
    rest: &'a mut [u8],
    size: usize,
}

impl<'a> Scratch<'a> {
    pub(super) fn buffer(&mut self) -> &'a mut [u8] {
        take_front(&mut self.rest, self.size)
    }
}

/// Calls `work` with room for `count` aligned buffers of at least `bytes` each.
pub(super) fn with_scratch<R>(count: usize, bytes: usize, work: impl FnOnce(Scratch<'_>) -> R) -> R {
    let size = padded(bytes);
    with_bytes(count * size, |rest| work(Scratch { rest, size }))
}

/// Calls `work` with an aligned buffer of each of `lens`, with any contents.
pub(super) fn with_room<T: Pod, const N: usize>(lens: [usize; N], work: impl FnOnce([&mut [T]; N])) {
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
    let mut memory = SCRATCH.try_with(Cell::take).unwrap_or_default();
    if memory.len() < bytes + CACHE_LINE {
        memory = vec![0; bytes + CACHE_LINE];
    }
    let misalignment = memory.as_ptr().addr().wrapping_neg() % CACHE_LINE;
    let result = work(&mut memory[misalignment..]);
    // This fails only while the thread ends, and then the memory is simply freed.
    _ = SCRATCH.try_with(|scratch| scratch.set(memory));
    result
}
