//! Copies that are kept in main memory only to save time, such as a weight in the order that a kernel reads.

use std::panic::RefUnwindSafe;
use std::sync::{Arc, Mutex, Weak};

use super::HOST;
use super::host::Heap;
use super::pool::AsCache;
use crate::error::Result;
use crate::sync::lock;

/// A weight has a few forms at most. Views of one storage may have any number.
const MOST_FORMS: usize = 4;

/// Something that holds memory only to save time.
pub(crate) trait Transient: Send + Sync + RefUnwindSafe {
    fn release(&self);
}

/// Some of those, which are released together.
#[derive(Default)]
pub(crate) struct Transients(Mutex<Vec<Weak<dyn Transient>>>);

impl Transients {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub(crate) fn add(&self, transient: Weak<dyn Transient>) {
        let mut all = lock(&self.0);
        // A whole training loop may pass before the next release.
        if all.len() == all.capacity() {
            all.retain(|transient| transient.strong_count() > 0);
        }
        all.push(transient);
    }

    /// Returns whether there were any.
    pub(super) fn release(&self) -> bool {
        let all = std::mem::take(&mut *lock(&self.0));
        all.iter().filter_map(Weak::upgrade).map(|transient| transient.release()).count() > 0
    }
}

impl Drop for Transients {
    fn drop(&mut self) {
        self.release();
    }
}

/// The copies of some values, each under the key of its form. A form that has been asked for only once has none.
pub(crate) struct Shelf<K, V>(Mutex<Vec<(K, Option<Kept<V>>)>>);

struct Kept<V> {
    /// It comes first, and so is dropped before the copy.
    _as_cache: AsCache<Heap>,
    copy: V,
}

impl<K, V> Default for Shelf<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Send, V: Send> Transient for Shelf<K, V> {
    fn release(&self) {
        lock(&self.0).clear();
    }
}

impl<K: PartialEq + Send + 'static, V: Clone + Send + 'static> Shelf<K, V> {
    /// The copy for `key`. If there is none, `make` gives one, with the bytes that it has taken from the pool.
    ///
    /// That is kept from the second time on, so a weight that every step writes costs no memory here.
    pub(crate) fn get(self: &Arc<Self>, key: K, make: impl FnOnce() -> Result<(V, usize)>) -> Result<V> {
        let known = (lock(&self.0).iter().find(|(other, _)| *other == key))
            .map(|(_, kept)| kept.as_ref().map(|kept| kept.copy.clone()));
        // Not under the lock, since an allocation may release this very shelf.
        let (copy, bytes) = match known {
            Some(Some(copy)) => return Ok(copy),
            _ => make()?,
        };
        let mut all = lock(&self.0);
        let was_bare = all.iter().all(|(_, kept)| kept.is_none());
        all.retain(|(other, _)| *other != key);
        all.insert(
            0,
            (key, known.map(|_| Kept { _as_cache: AsCache::new(&HOST, bytes), copy: copy.clone() })),
        );
        all.truncate(MOST_FORMS);
        if was_bare && all[0].1.is_some() {
            HOST.kept.add(Arc::downgrade(self) as _);
        }
        Ok(copy)
    }
}
