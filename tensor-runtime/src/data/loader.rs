//! The loader, and one pass of it over a dataset.

use std::fmt;
use std::iter::FusedIterator;
use std::panic::Location;
use std::sync::Arc;

use super::Dataset;
use super::plan::{Batching, Plan};
use super::workers::Workers;
use crate::error::{AtCaller, Result};
use crate::module::Mover;
use crate::ops::Moving;
use crate::{Device, MoveTo};

/// Cuts a [`Dataset`] into batches, and brings them to a device.
///
/// The order, and random numbers in [`Dataset::batch`], depend on the seed, the epoch, the shard and the batch's number alone.
/// So the number of workers changes nothing, and a resumed run sees the batches of an unbroken one.
///
/// The [module](super) has an example.
#[derive(Debug)]
#[must_use]
pub struct Loader<S> {
    dataset: Arc<S>,
    batching: Batching,
    workers: usize,
}

impl<S: Dataset> Loader<S> {
    /// Batches of `batch_size` in the dataset's order, with a smaller last one, made on the thread that loops.
    pub fn new(dataset: S, batch_size: usize) -> Self {
        let batching = Batching { size: batch_size, seed: None, drop_last: false, rank: 0, ranks: 1 };
        Self { dataset: Arc::new(dataset), batching, workers: 0 }
    }

    /// Gives each epoch a random order of its own.
    pub fn shuffle(mut self, seed: u64) -> Self {
        self.batching.seed = Some(seed);
        self
    }

    /// Whether to leave out a last batch that is smaller than the others.
    pub fn drop_last(mut self, drop_last: bool) -> Self {
        self.batching.drop_last = drop_last;
        self
    }

    /// Gives this loader the share of `rank` among `size` ranks, which must all [`shuffle`](Self::shuffle) with one seed.
    ///
    /// The examples are dealt out in turn, as by PyTorch's `DistributedSampler`, and the first few are dealt again until all
    /// ranks have as many. So the ranks' batches together are a batch of `size` times the size. Random numbers in
    /// [`Dataset::batch`] differ by rank.
    ///
    /// ```
    /// use situ::data::Loader;
    /// use situ::prelude::*;
    ///
    /// let loader = Loader::new(Tensor::<Cpu, i64>::arange(5)?, 8).shard(1, 2);
    /// assert_eq!(loader.epoch::<Cpu>(0).next().unwrap()?.to_vec()?, [1, 3, 0]);
    /// # Ok::<(), situ::Error>(())
    /// ```
    pub fn shard(mut self, rank: usize, size: usize) -> Self {
        (self.batching.rank, self.batching.ranks) = (rank, size);
        self
    }

    /// The number of threads that make batches in the background. Each works at most two batches ahead.
    pub fn workers(self, count: usize) -> Self {
        Self { workers: count, ..self }
    }

    /// The dataset that it was made with.
    pub fn dataset(&self) -> &S {
        &self.dataset
    }

    /// The number of batches in an epoch.
    pub fn len(&self) -> usize {
        self.batching.count(self.dataset.len())
    }

    /// Whether an epoch has no batches.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The batches of epoch `number`, on device `D`. Each is uploaded while the one before it is in use, and
    /// [`record_transfers`](crate::record_transfers) lists those uploads at this call.
    ///
    /// # Errors
    /// Only the items can fail. An error of the dataset or of the upload takes the place of its batch, and the others
    /// still follow. A panic of the dataset becomes [`InvalidArgument`](crate::ErrorKind::InvalidArgument). For a
    /// batch size of 0 or a shard that does not exist, that error is the only item.
    #[track_caller]
    pub fn epoch<D: Device>(&self, number: usize) -> Epoch<D, S>
    where
        S::Batch: MoveTo<D>,
    {
        let plan = Plan::new(Arc::clone(&self.dataset), self.batching, number);
        let location = Location::caller();
        match plan.and_then(|plan| Workers::start(plan, self.workers)) {
            Ok(workers) => Epoch { ahead: None, workers: Some(workers), location },
            Err(error) => Epoch { ahead: Some(Err(error)), workers: None, location },
        }
    }
}

/// One pass over a dataset: see [`Loader::epoch`]. Dropping it stops its worker threads.
#[must_use = "an epoch does nothing until you loop over it"]
pub struct Epoch<D: Device, S: Dataset<Batch: MoveTo<D>>> {
    /// The next item, whose upload has begun.
    ahead: Option<Result<Arriving<Moved<D, S>>>>,
    /// `None` if the epoch could not start.
    workers: Option<Workers<S>>,
    location: &'static Location<'static>,
}

type Moved<D, S> = <<S as Dataset>::Batch as MoveTo<D>>::Moved;

/// A batch that must not be used until its copies are finished.
struct Arriving<B> {
    copies: Vec<Moving>,
    batch: B,
}

impl<B> Arriving<B> {
    /// Makes later work on the device wait for the copies. The host does not wait.
    fn finish(self) -> Result<B> {
        self.copies.into_iter().try_for_each(|copy| copy.finish().map(drop)).map(|()| self.batch)
    }
}

impl<D: Device, S: Dataset<Batch: MoveTo<D>>> Epoch<D, S> {
    fn start_upload(&mut self) -> Option<Result<Arriving<Moved<D, S>>>> {
        let mut mover = Mover::new();
        (mover.overlapped, mover.location) = (Some(Vec::new()), self.location);
        let moved = self.workers.as_mut()?.next()?.and_then(|batch| batch.move_with(&mut mover));
        Some(moved.map(|batch| Arriving { copies: mover.overlapped.unwrap_or_default(), batch }))
    }
}

impl<D: Device, S: Dataset<Batch: MoveTo<D>>> Iterator for Epoch<D, S> {
    type Item = Result<Moved<D, S>>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.ahead.take().or_else(|| self.start_upload())?.and_then(Arriving::finish);
        self.ahead = self.start_upload();
        Some(batch.at(self.location))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = usize::from(self.ahead.is_some()) + self.workers.as_ref().map_or(0, Workers::remaining);
        (len, Some(len))
    }
}

impl<D: Device, S: Dataset<Batch: MoveTo<D>>> ExactSizeIterator for Epoch<D, S> {}
impl<D: Device, S: Dataset<Batch: MoveTo<D>>> FusedIterator for Epoch<D, S> {}

impl<D: Device, S: Dataset<Batch: MoveTo<D>>> fmt::Debug for Epoch<D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").field("remaining", &self.len()).finish_non_exhaustive()
    }
}
