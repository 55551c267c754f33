//! The work that a thread queues on devices while a profile is taken.

use std::cell::Cell;
use std::ops::Range;
use std::time::Instant;

thread_local! {
    static QUEUED: Cell<Option<Vec<Queued>>> = const { Cell::new(None) };
    /// Whether `QUEUED` has a list, which is quicker to ask here.
    static IS_ON: Cell<bool> = const { Cell::new(false) };
}

/// A kernel, a call of a library or a copy.
pub(crate) struct Queued {
    /// The number of its GPU.
    pub ordinal: usize,
    pub is_launch: bool,
    /// Waits for it, and says when it ran, if the device can tell.
    pub finish: Box<dyn FnOnce() -> Option<Range<Instant>> + Send>,
}

/// Lists this thread's work in `list` from now on, or nowhere. Returns the list that it had.
pub(crate) fn replace(list: Option<Vec<Queued>>) -> Option<Vec<Queued>> {
    IS_ON.set(list.is_some());
    QUEUED.try_with(|queued| queued.replace(list)).ok()?
}

#[inline]
pub(super) fn is_on() -> bool {
    IS_ON.get()
}

pub(super) fn add(work: Queued) {
    if let Some(mut list) = replace(None) {
        list.push(work);
        replace(Some(list));
    }
}
