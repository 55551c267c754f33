//! The place of a value that is replaced over time: a parameter or a buffer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use situ_kernels::Dims;

use crate::autograd::Origin;
use crate::error::{Result, ensure};
use crate::raw::Raw;
use crate::sync::lock;

/// Its shape, type and device never change.
pub(crate) struct Slot {
    shape: Dims,
    /// What a parameter's gradient is filed under, whether it is trainable at the moment or not.
    origin: Option<Origin>,
    value: Mutex<Raw>,
    /// Whether it holds other values than it was made with.
    is_written: AtomicBool,
}

impl Slot {
    /// A slot that keeps the origin of `value` for good.
    pub(crate) fn new(value: Raw) -> Arc<Self> {
        Arc::new(Self {
            shape: Dims::from_slice(value.shape()),
            origin: value.origin().cloned(),
            value: Mutex::new(value),
            is_written: AtomicBool::new(false),
        })
    }

    /// A new, trainable parameter with these values.
    pub(crate) fn parameter(value: &Raw) -> Arc<Self> {
        // If there is no room to widen a narrow one now, its first step does that.
        Self::new(value.detach().widened().unwrap_or_else(|_| value.detach()).requires_grad())
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn get(&self) -> Raw {
        let value = self.lock().clone();
        value.mark_as_weight();
        value
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Raw> {
        lock(&self.value)
    }

    /// Takes the values of `value`, but not its history.
    pub(crate) fn set(&self, value: &Raw) -> Result<()> {
        ensure!(
            value.shape() == self.shape(),
            Shape,
            "cannot replace a value of {:?} by one of {:?}",
            self.shape,
            value.shape()
        );
        let (value, mut current) = (value.detach().widened()?, self.lock());
        self.mark_written();
        *current = value.with_origin(current.origin().cloned());
        Ok(())
    }

    /// For whoever changes the values through [`lock`](Self::lock).
    pub(crate) fn mark_written(&self) {
        self.is_written.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_written(&self) -> bool {
        self.is_written.load(Ordering::Relaxed)
    }

    /// Its values with its origin, even while it is frozen.
    pub(crate) fn thawed(&self) -> Raw {
        self.get().with_origin(self.origin.clone())
    }

    pub(crate) fn is_parameter(&self) -> bool {
        self.origin.is_some()
    }

    pub(crate) fn is_trainable(&self) -> bool {
        self.lock().origin().is_some()
    }

    pub(crate) fn set_trainable(&self, trainable: bool) {
        let mut current = self.lock();
        *current = current.detach().with_origin(self.origin.clone().filter(|_| trainable));
    }
}
