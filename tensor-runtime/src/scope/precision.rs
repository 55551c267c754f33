//! What `autocast` and `mixed_precision` set.

use std::sync::{Arc, Weak};

use situ_kernels::DType;

use super::{AUTOCAST, NARROWING, Replaced, TRANSIENTS, peek};
use crate::memory::Transient;

/// How a thread computes with `f32` tensors.
#[derive(Clone, Copy)]
pub(crate) struct Arithmetic {
    /// The half type that the operands of products are rounded to.
    pub rounding: Option<DType>,
    /// Whether activations are stored as that type too.
    pub narrows: bool,
}

impl Arithmetic {
    #[inline]
    pub(crate) fn current() -> Self {
        Self { rounding: AUTOCAST.get(), narrows: narrowing().is_some() }
    }

    pub(crate) fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        let narrowing = self.rounding.filter(|_| self.narrows);
        let transients = peek(&TRANSIENTS).or_else(|| narrowing.map(|_| Arc::default()));
        let _restore = (
            Replaced::new(&AUTOCAST, self.rounding),
            Replaced::new(&NARROWING, narrowing),
            Replaced::new(&TRANSIENTS, transients),
        );
        work()
    }
}

/// The half type that this thread stores activations as, if any.
#[inline]
pub(crate) fn narrowing() -> Option<DType> {
    NARROWING.get()
}

/// Runs `work` with its results stored in their own type. Products are still rounded.
pub(crate) fn without_narrowing<R>(work: impl FnOnce() -> R) -> R {
    let _restore = Replaced::new(&NARROWING, None);
    work()
}

/// Has `transient` released when the outermost `mixed_precision` ends.
pub(crate) fn until_the_scope_ends(transient: Weak<dyn Transient>) {
    if let Some(transients) = peek(&TRANSIENTS) {
        transients.add(transient);
    }
}
