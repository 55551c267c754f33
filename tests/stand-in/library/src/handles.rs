//! The objects behind a library's opaque pointers.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, Result, Status};

/// What the client holds in place of a pointer. None is ever reused, so a stale one is always noticed, and
/// so is one of another type.
#[repr(transparent)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle(pub usize);

/// The live objects of one type.
pub struct Handles<T> {
    name: &'static str,
    stale: Status,
    objects: Mutex<BTreeMap<Handle, T>>,
}

impl<T> Handles<T> {
    /// A table whose objects go by `name` in reports, and which answers an unknown handle with `stale`.
    pub const fn new(name: &'static str, stale: Status) -> Self {
        Self { name, stale, objects: Mutex::new(BTreeMap::new()) }
    }

    /// Adds an object.
    pub fn create(&self, object: T) -> Handle {
        static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
        let handle = Handle(NEXT.fetch_add(16, Ordering::Relaxed));
        self.objects().insert(handle, object);
        handle
    }

    /// Removes an object.
    pub fn destroy(&self, handle: Handle) -> Result {
        self.objects().remove(&handle).map(drop).ok_or_else(|| self.stale(handle))
    }

    /// Lends an object to `f`, which must not use this table.
    pub fn with<R>(&self, handle: Handle, f: impl FnOnce(&mut T) -> R) -> Result<R> {
        self.objects().get_mut(&handle).map(f).ok_or_else(|| self.stale(handle))
    }

    /// A copy of an object.
    pub fn get(&self, handle: Handle) -> Result<T>
    where
        T: Clone,
    {
        self.with(handle, |object| object.clone())
    }

    fn objects(&self) -> MutexGuard<'_, BTreeMap<Handle, T>> {
        self.objects.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stale(&self, handle: Handle) -> Error {
        self.stale.because(format!("{:#x} is not a live {}", handle.0, self.name))
    }
}
