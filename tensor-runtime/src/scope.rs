//! Settings that hold on one thread for a while. Each is restored on the way out, by a panic too.
//!
//! situ's own threads never run a caller's code while that caller waits, so no task meets another's scopes.

use std::cell::Cell;
use std::marker::PhantomData;
use std::thread::LocalKey;

use situ_kernels::DType;

thread_local! {
    static NO_GRAD_GUARDS: Cell<usize> = const { Cell::new(0) };
    static AUTOCAST: Cell<Option<DType>> = const { Cell::new(None) };
}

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
        NO_GRAD_GUARDS.set(NO_GRAD_GUARDS.get() - 1);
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

/// Runs `work` with products rounded to `dtype`, or not at all.
pub(crate) fn with_autocast<R>(dtype: Option<DType>, work: impl FnOnce() -> R) -> R {
    let _restore = Replaced::new(&AUTOCAST, dtype);
    work()
}

pub(crate) fn autocast_type() -> Option<DType> {
    AUTOCAST.get()
}

/// Gives a thread-local another value until it is dropped.
pub(crate) struct Replaced<T: Default + 'static> {
    key: &'static LocalKey<Cell<T>>,
    previous: T,
    same_thread: PhantomData<*const ()>,
}

impl<T: Default> Replaced<T> {
    pub(crate) fn new(key: &'static LocalKey<Cell<T>>, value: T) -> Self {
        Self {
            key,
            previous: key.try_with(|cell| cell.replace(value)).unwrap_or_default(),
            same_thread: PhantomData,
        }
    }
}

impl<T: Default> Drop for Replaced<T> {
    fn drop(&mut self) {
        _ = self.key.try_with(|cell| cell.set(std::mem::take(&mut self.previous)));
    }
}
