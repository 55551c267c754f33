//! Whether operations are recorded for gradients.

use std::marker::PhantomData;

use super::{NO_GRAD_GUARDS, Replaced};

/// Runs `work` without recording anything for gradients, which saves time and memory in evaluation.
///
/// ```
/// use situ::prelude::*;
///
/// let x = Tensor::<Cpu>::ones([2])?.requires_grad();
/// let y = situ::no_grad(|| x.sum_all())?;
/// assert!(y.backward().is_err());
/// # Ok::<(), situ::Error>(())
/// ```
pub fn no_grad<R>(work: impl FnOnce() -> R) -> R {
    let _guard = NoGrad::enter();
    work()
}

/// [`no_grad`] as a guard: while one lives, its thread records nothing for gradients.
#[derive(Debug)]
#[must_use = "gradients are recorded again as soon as the guard is dropped"]
pub struct NoGrad(PhantomData<*const ()>);

impl NoGrad {
    /// Stops recording until the guard is dropped.
    pub fn enter() -> Self {
        // A count, so that guards may be dropped in any order.
        NO_GRAD_GUARDS.set(NO_GRAD_GUARDS.get() + 1);
        Self(PhantomData)
    }
}

impl Drop for NoGrad {
    fn drop(&mut self) {
        // It may be dropped inside a `Scope` that did not count it.
        NO_GRAD_GUARDS.set(NO_GRAD_GUARDS.get().saturating_sub(1));
    }
}

/// Runs `work` with recording on, even inside `no_grad`. A backward pass that recomputes needs this.
pub(crate) fn with_gradients<R>(work: impl FnOnce() -> R) -> R {
    let _restore = Replaced::new(&NO_GRAD_GUARDS, 0);
    work()
}

#[inline]
pub(crate) fn records_gradients() -> bool {
    NO_GRAD_GUARDS.get() == 0
}
