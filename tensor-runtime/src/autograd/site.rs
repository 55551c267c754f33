//! Which of the user's calls the core is working for.

use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::Location;

use crate::scope::{Label, Stopwatch};

thread_local! {
    static CURRENT: Cell<Option<Site>> = const { Cell::new(None) };
    static CALLS: Cell<u64> = const { Cell::new(0) };
}

/// One call of an operation.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Site {
    pub name: &'static str,
    pub location: &'static Location<'static>,
    /// Tells a thread's calls at one line apart. One call may make several nodes.
    call: u64,
}

impl Site {
    #[inline]
    pub(crate) fn new(name: &'static str, location: &'static Location<'static>) -> Self {
        Self { name, location, call: CALLS.replace(CALLS.get() + 1) }
    }

    pub(crate) fn current() -> Option<Self> {
        CURRENT.get()
    }

    /// Makes it the site of the nodes that this thread records, and of the time that it takes, until the result is dropped.
    #[inline]
    pub(crate) fn enter(self, is_backward: bool) -> Entered {
        let _stopwatch = Stopwatch::start(Label { name: self.name, location: self.location, is_backward });
        Entered { outer: CURRENT.replace(Some(self)), _stopwatch, same_thread: PhantomData }
    }
}

pub(crate) struct Entered {
    outer: Option<Site>,
    _stopwatch: Option<Box<Stopwatch>>,
    same_thread: PhantomData<*const ()>,
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        CURRENT.set(self.outer);
    }
}
