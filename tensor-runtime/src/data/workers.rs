//! Threads that make batches ahead of their use.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{Builder, JoinHandle};

use super::Dataset;
use super::plan::Plan;
use crate::Scope;
use crate::error::{Result, error};

/// The batches of a plan, in order. Dropping it stops its threads, and waits for the batches that they are making.
pub(super) struct Workers<S: Dataset> {
    plan: Arc<Plan<S>>,
    next: usize,
    /// Worker `i` of `n` makes the batches `i`, `i + n` and so on, so reading these in turn keeps the order.
    queues: Vec<Receiver<Result<S::Batch>>>,
    threads: Vec<JoinHandle<()>>,
}

impl<S: Dataset> Workers<S> {
    /// With a `count` of 0, each batch is made by the thread that asks for it.
    pub(super) fn start(plan: Plan<S>, count: usize) -> Result<Self> {
        let count = count.min(plan.count());
        let mut workers = Self { plan: Arc::new(plan), next: 0, queues: Vec::new(), threads: Vec::new() };
        for worker in 0..count {
            // One batch waits in the queue and one in the worker's hand, which bounds the memory.
            let (sender, queue) = sync_channel(1);
            let (plan, scope) = (Arc::clone(&workers.plan), Scope::current());
            let work = move || {
                // Sending fails once the queue is dropped, which is the signal to stop.
                _ = (worker..plan.count())
                    .step_by(count)
                    .try_for_each(|number| sender.send(plan.batch(number)));
            };
            let thread = Builder::new()
                .name(format!("situ-loader-{worker}"))
                .spawn(move || scope.enter(work))
                .map_err(|cause| error!(Io, "cannot start worker {worker} of {count}: {cause}"))?;
            workers.queues.push(queue);
            workers.threads.push(thread);
        }
        Ok(workers)
    }

    pub(super) fn remaining(&self) -> usize {
        self.plan.count() - self.next
    }
}

impl<S: Dataset> Iterator for Workers<S> {
    type Item = Result<S::Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let number = (self.remaining() > 0).then_some(self.next)?;
        self.next += 1;
        Some(match number.checked_rem(self.queues.len()) {
            Some(worker) => self.queues[worker]
                .recv()
                .unwrap_or_else(|_| Err(error!(InvalidArgument, "the worker of batch {number} has died"))),
            None => self.plan.batch(number),
        })
    }
}

impl<S: Dataset> Drop for Workers<S> {
    fn drop(&mut self) {
        self.queues.clear();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}
