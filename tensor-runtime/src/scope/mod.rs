//! Settings that hold on one thread for a while. Each is restored on the way out, by a panic too.
//!
//! situ's own threads never run a caller's code while that caller waits, so no task meets another's scopes.

mod nan;
mod no_grad;
mod precision;
mod timing;
mod transfer;

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::thread::LocalKey;

use situ_kernels::DType;

pub use self::nan::detect_nan;
pub(crate) use self::nan::detects_nan;
pub use self::no_grad::{NoGrad, no_grad};
pub(crate) use self::no_grad::{records_gradients, with_gradients};
pub(crate) use self::precision::{Arithmetic, narrowing, until_the_scope_ends, without_narrowing};
use self::timing::Timelines;
pub(crate) use self::timing::{Label, Stopwatch, Timed, timeline};
use self::transfer::Recorders;
pub(crate) use self::transfer::{Crossing, Exchange};
pub use self::transfer::{Resident, Transfer, record_transfers};
use crate::memory::Transients;

/// Declares each setting once: as a variable of the thread, and as a field of [`Scope`].
macro_rules! settings {
    ($($field:ident in $key:ident: $type:ty = $outside:expr;)*) => {
        thread_local! {
            $(static $key: Cell<$type> = const { Cell::new($outside) };)*
        }

        /// A thread's settings, to take along to another thread: [`no_grad`], [`autocast`](crate::autocast),
        /// [`mixed_precision`](crate::mixed_precision), [`record_transfers`],
        /// [`profile`](crate::profile), [`detect_nan`], [`without_init`] and `resident`.
        ///
        /// Settings belong to the thread that made them. In a thread pool, the other workers therefore miss them, and a
        /// waiting worker applies its own to any task that it steals. Entering a scope in each task prevents both.
        ///
        /// The random generator is no part of it, since all tasks would then draw the same numbers.
        ///
        /// ```
        /// use situ::prelude::*;
        ///
        /// let x = Tensor::<Cpu>::ones([2])?.requires_grad();
        /// let y = situ::no_grad(|| {
        ///     let scope = situ::Scope::current();
        ///     std::thread::scope(|threads| threads.spawn(|| scope.enter(|| x.sum_all())).join().unwrap())
        /// })?;
        /// assert!(y.backward().is_err());
        /// # Ok::<(), situ::Error>(())
        /// ```
        #[derive(Clone)]
        pub struct Scope {
            $($field: $type,)*
        }

        impl Scope {
            /// The settings of the calling thread, as they are now.
            pub fn current() -> Self {
                Self { $($field: peek(&$key),)* }
            }

            /// Runs `work` with these settings in place of all of the calling thread's own.
            pub fn enter<R>(&self, work: impl FnOnce() -> R) -> R {
                let _restore = ($(Replaced::new(&$key, self.$field.clone()),)*);
                work()
            }

            /// The settings of a new thread, except that whoever is watching this one sees its work too.
            pub(crate) fn only_watched() -> Self {
                let Self { recorders, is_timed, timelines, detects_nan, .. } = Self::current();
                Self { recorders, is_timed, timelines, detects_nan, ..Self { $($field: $outside,)* } }
            }
        }
    };
}

settings! {
    no_grad_guards in NO_GRAD_GUARDS: usize = 0;
    autocast in AUTOCAST: Option<DType> = None;
    // The same half type, inside `mixed_precision`.
    narrowing in NARROWING: Option<DType> = None;
    transients in TRANSIENTS: Option<Arc<Transients>> = None;
    skips_init in SKIPS_INIT: bool = false;
    resident_in in RESIDENT_IN: Option<&'static str> = None;
    recorders in RECORDERS: Recorders = Vec::new();
    timelines in TIMELINES: Timelines = Vec::new();
    // Whether there are any, which is quicker to ask here.
    is_timed in IS_TIMED: bool = false;
    detects_nan in DETECTS_NAN: bool = false;
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope")
            .field("no_grad", &(self.no_grad_guards > 0))
            .field("autocast", &self.autocast)
            .field("mixed_precision", &self.narrowing)
            .field("profile", &self.is_timed)
            .field("detect_nan", &self.detects_nan)
            .field("without_init", &self.skips_init)
            .field("resident", &self.resident_in)
            .finish_non_exhaustive()
    }
}

/// Builds a model whose weights are about to be loaded, without the time and the memory of drawing them.
///
/// Inside `build`, the weights that layers would draw are zeros, and so are the results of
/// [`rand`](crate::Tensor::rand) and [`randn`](crate::Tensor::randn). Each is a view of a single zero, and the random
/// generator does not move.
///
/// ```
/// use situ::prelude::*;
///
/// let folder = tempfile::tempdir()?;
/// nn::Linear::<Cpu>::new(64, 64)?.save(folder.path().join("weights"))?;
///
/// let mut layer = situ::without_init(|| nn::Linear::<Auto>::new(64, 64))?;
/// assert_eq!(layer.weight.abs()?.max_all()?.item()?, 0.0);
/// layer.load(folder.path().join("weights"))?;
/// # Ok::<(), situ::Error>(())
/// ```
pub fn without_init<R>(build: impl FnOnce() -> R) -> R {
    let _restore = Replaced::new(&SKIPS_INIT, true);
    build()
}

pub(crate) fn skips_init() -> bool {
    SKIPS_INIT.get()
}

/// A copy of a thread-local. While the thread ends, that is the default.
fn peek<T: Clone + Default>(key: &'static LocalKey<Cell<T>>) -> T {
    let copy = |cell: &Cell<T>| {
        let value = cell.take();
        cell.set(value.clone());
        value
    };
    key.try_with(copy).unwrap_or_default()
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
