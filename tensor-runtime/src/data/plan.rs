//! What each batch of an epoch holds. It is fixed in advance, so any thread makes the same batch.

use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::Arc;

use super::Dataset;
use crate::Scope;
use crate::error::{Error, Result, ensure, error};
use crate::memory::vec_with_room;
use crate::ops::{Generator, with_generator};

/// How a dataset is cut into batches.
#[derive(Clone, Copy, Debug)]
pub(super) struct Batching {
    pub size: usize,
    /// `None` keeps the dataset's order.
    pub seed: Option<u64>,
    pub drop_last: bool,
    /// This loader takes every `ranks`th example, from number `rank` on.
    pub rank: usize,
    pub ranks: usize,
}

impl Batching {
    /// The number of batches in `len` examples.
    pub(super) fn count(self, len: usize) -> usize {
        let len = self.share(len);
        match self.size {
            0 => 0,
            size if self.drop_last => len / size,
            size => len.div_ceil(size),
        }
    }

    /// How many of `len` examples each rank takes.
    fn share(self, len: usize) -> usize {
        if self.rank < self.ranks { len.div_ceil(self.ranks) } else { 0 }
    }
}

pub(super) struct Plan<S> {
    dataset: Arc<S>,
    batching: Batching,
    len: usize,
    /// `None` if it is the dataset's own.
    order: Option<Vec<usize>>,
    /// What the random numbers of all batches derive from.
    key: u64,
    /// Where the user asked for this epoch.
    location: &'static Location<'static>,
}

impl<S: Dataset> Plan<S> {
    #[track_caller]
    pub(super) fn new(dataset: Arc<S>, batching: Batching, epoch: usize) -> Result<Self> {
        ensure!(batching.size > 0, InvalidArgument, "a loader's batch size must be at least 1, but is 0");
        let Batching { rank, ranks, .. } = batching;
        ensure!(
            rank < ranks,
            InvalidArgument,
            "a loader's rank must be below the number of ranks, {ranks}, but is {rank}"
        );
        let mut generator = Generator::new(Generator::new(batching.seed.unwrap_or(0)).next() ^ epoch as u64);
        let (len, key) = (dataset.len(), generator.next());
        let order = batching.seed.map(|_| permutation(len, generator)).transpose()?;
        Ok(Self { dataset, batching, len, order, key, location: Location::caller() })
    }

    pub(super) fn count(&self) -> usize {
        self.batching.count(self.len)
    }

    /// Makes one batch as a new thread would, whichever scopes this one is in. A panic becomes an error.
    pub(super) fn batch(&self, number: usize) -> Result<S::Batch> {
        let among_all = number.wrapping_mul(self.batching.ranks).wrapping_add(self.batching.rank);
        let (indices, generator) = (self.indices(number)?, Generator::new(self.key ^ among_all as u64));
        let make = || with_generator(generator, || self.dataset.batch(&indices));
        match catch_unwind(AssertUnwindSafe(|| Scope::only_watched().enter(make))) {
            Ok(batch) => batch.map_err(|error| self.at_users_line(error)),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
                Err(error!(InvalidArgument, "the dataset panicked in batch {number}: {text}"))
            }
        }
    }

    fn indices(&self, number: usize) -> Result<Vec<usize>> {
        let Batching { size, rank, ranks, .. } = self.batching;
        let start = number * size;
        let turns = start..start + size.min(self.batching.share(self.len) - start);
        let places =
            turns.map(|turn| ((turn as u128 * ranks as u128 + rank as u128) % self.len as u128) as usize);
        let mut indices = vec_with_room(places.len())?;
        indices.extend(places.map(|place| self.order.as_ref().map_or(place, |order| order[place])));
        Ok(indices)
    }

    /// A built-in dataset blames its caller, which is this file. An error in the user's own keeps its line.
    fn at_users_line(&self, error: Error) -> Error {
        // Not `file!()`: in generic code that is compiled in the user's crate, the two may spell this path differently.
        if error.location().file() == Location::caller().file() {
            error.relocated(self.location)
        } else {
            error
        }
    }
}

/// The Fisher-Yates shuffle of `0..len`.
fn permutation(len: usize, mut generator: Generator) -> Result<Vec<usize>> {
    let mut order = vec_with_room(len)?;
    order.extend(0..len);
    for last in (1..len).rev() {
        let other = (u128::from(generator.next()) * (last as u128 + 1)) >> u64::BITS;
        order.swap(last, other as usize);
    }
    Ok(order)
}
