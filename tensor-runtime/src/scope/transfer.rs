//! The record of data that crosses devices, and the promise that none does.

use std::fmt;
use std::panic::Location;
use std::sync::{Arc, Mutex};

use super::{RECORDERS, RESIDENT_IN, Replaced, peek};
use crate::DeviceId;
use crate::device::Place;
use crate::error::{Result, error};
use crate::sync::lock;

/// One move of data between devices, or between ranks. See [`record_transfers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Transfer {
    /// Where the data was.
    pub from: DeviceId,
    /// Where it went.
    pub to: DeviceId,
    /// How much there was.
    pub bytes: usize,
    /// The call in your program that moved it. For a gradient, the call that moved its tensor.
    pub location: &'static Location<'static>,
    /// The method of [`World`](crate::distributed::World), for a move between ranks. Then both devices are this rank's,
    /// and the bytes are those of the tensors that it passed.
    pub collective: Option<&'static str>,
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.collective {
            Some(collective) => write!(f, "{collective} on {}", self.from),
            None => write!(f, "{} -> {}", self.from, self.to),
        }?;
        write!(f, ", {} bytes, at {}", self.bytes, self.location)
    }
}

/// Runs `work`, and lists in order every transfer that it makes on this thread, or in its [`Scope`](super::Scope).
///
/// The types decide what counts, not the machine: a move from [`Auto`](crate::Auto) to [`Cpu`](crate::Cpu)
/// is listed even where `Auto` is the CPU. So a test on a laptop predicts the run on a GPU.
///
/// ```
/// use situ::prelude::*;
///
/// let x = Tensor::<Auto>::ones([4])?;
/// let (total, transfers) = situ::record_transfers(|| x.sum_all()?.item());
/// assert_eq!((total?, transfers.len(), transfers[0].bytes), (4.0, 1, 4));
/// # Ok::<(), situ::Error>(())
/// ```
pub fn record_transfers<R>(work: impl FnOnce() -> R) -> (R, Vec<Transfer>) {
    let (list, mut recorders) = (Arc::default(), peek(&RECORDERS));
    recorders.push(Arc::clone(&list));
    let _restore = Replaced::new(&RECORDERS, recorders);
    (work(), std::mem::take(&mut lock(&list)))
}

/// The lists that a thread's transfers are added to.
pub(super) type Recorders = Vec<Arc<Mutex<Vec<Transfer>>>>;

/// Held for as long as a `#[device_fn(resident)]` runs.
#[doc(hidden)]
#[allow(missing_debug_implementations, reason = "only generated code holds one")]
pub struct Resident(#[allow(dead_code, reason = "it acts when dropped")] Replaced<Option<&'static str>>);

impl Resident {
    pub fn enter(function: &'static str) -> Self {
        Self(Replaced::new(&RESIDENT_IN, Some(function)))
    }
}

/// A transfer that is about to be made.
#[derive(Clone, Copy)]
pub(crate) struct Crossing {
    pub from: Place,
    pub to: Place,
    pub bytes: usize,
    pub location: &'static Location<'static>,
}

impl Crossing {
    /// Makes the transfer and lists it, unless a `resident` function forbids it.
    pub(crate) fn make<T>(self, transfer: impl FnOnce() -> Result<T>) -> Result<T> {
        let Self { from, to, bytes, .. } = self;
        match RESIDENT_IN.get() {
            Some(function) if from != to => {
                let error = error!(
                    Transfer,
                    "{bytes} bytes would move from {from} to {to} inside `{function}`, which is `resident`"
                );
                Err(error.with_hint(format!("move the data before or after the call of `{function}`")))
            }
            _ => self.make_anyway(transfer),
        }
    }

    /// Makes the transfer and lists it. This is for printing and for index checks, which are never refused.
    pub(crate) fn make_anyway<T>(self, transfer: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = transfer()?;
        if self.from != self.to {
            let Self { from, to, bytes, location } = self;
            record(Transfer { from: from.id(), to: to.id(), bytes, location, collective: None });
        }
        Ok(result)
    }
}

/// A move between ranks. It counts in a world of one too, so that a test there predicts the run on a cluster.
#[derive(Clone, Copy)]
pub(crate) struct Exchange {
    pub collective: &'static str,
    pub place: Place,
    pub bytes: usize,
    pub location: &'static Location<'static>,
}

impl Exchange {
    /// Fails if a `resident` function forbids it.
    pub(crate) fn check(self) -> Result<()> {
        let Some(function) = RESIDENT_IN.get() else { return Ok(()) };
        Err(error!(
            Transfer,
            "{} bytes would move between ranks inside `{function}`, which is `resident`", self.bytes
        ))
    }

    pub(crate) fn list(self) {
        let Self { collective, place, bytes, location } = self;
        record(Transfer { from: place.id(), to: place.id(), bytes, location, collective: Some(collective) });
    }
}

fn record(transfer: Transfer) {
    peek(&RECORDERS).iter().for_each(|list| lock(list).push(transfer));
}
