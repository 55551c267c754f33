//! The processor as kernels see it: its instructions, caches and threads.

pub(super) mod cache;
pub(super) mod grid;
pub(super) mod isa;
pub(super) mod scratch;
pub(super) mod simd;
pub(super) mod threads;
mod workers;

/// Splits off the first `len` items, or all if there are fewer.
pub(super) fn take_front<'a, T>(items: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    let len = len.min(items.len());
    let (front, rest) = std::mem::take(items).split_at_mut(len);
    *items = rest;
    front
}
