//! The allocator of these tests, which shows whether a reader has set memory aside on a header's word.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// More than the true size of any file that a test reads in full, and less than any false claim.
const MOST_BYTES: usize = 8 << 20;

thread_local! {
    static LARGEST_REQUEST: Cell<usize> = const { Cell::new(0) };
}

struct Watched;

#[global_allocator]
static HEAP: Watched = Watched;

// SAFETY: Every call is passed on to the system's allocator, and the note takes no memory.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_REQUEST.set(LARGEST_REQUEST.get().max(layout.size()));
        // SAFETY: The caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: The caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

/// Whether this thread has asked only for small blocks since it last called this.
pub fn was_frugal() -> bool {
    LARGEST_REQUEST.take() <= MOST_BYTES
}

/// Has situ start its threads now. It first makes sure of room for them, which is a large request too.
pub fn start_threads() -> situ::Result<()> {
    _ = situ::Tensor::<situ::Cpu>::ones([1 << 18])?.sum_all()?;
    LARGEST_REQUEST.set(0);
    Ok(())
}

#[test]
fn a_large_tensor_is_noticed() -> situ::Result<()> {
    assert!(was_frugal());
    drop(situ::Tensor::<situ::Cpu, u8>::zeros([MOST_BYTES + 1])?);
    assert!(!was_frugal());
    Ok(())
}
