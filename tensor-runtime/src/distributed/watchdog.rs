//! A time limit for NCCL, whose collectives would wait for a lost rank for ever, and with them the next read of a value.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::link::{Link, Membership, say, silence};
use crate::backend::cuda::nccl::{Communicator, End, Nccl, Queued};
use crate::backend::cuda::spoil_results;
use crate::backend::{Allocation, Backend, Collective};
use crate::error::{Error, Result, error};
use crate::sync::lock;

const POLL: Duration = Duration::from_millis(5);
const PATROL: Duration = Duration::from_millis(50);
/// How long queued collectives get to end by themselves once the world is broken.
const GRACE: Duration = Duration::from_secs(1);

/// A communicator with two threads. One asks the driver which collectives have ended. The other keeps the time, and asks
/// the driver nothing, since a stuck GPU can block any call of it.
pub(super) struct Watched {
    shared: Arc<Shared>,
    ends: Sender<End>,
}

struct Shared {
    link: &'static Link,
    communicator: Communicator,
    /// When each unfinished collective was queued, oldest first.
    pending: Mutex<VecDeque<Instant>>,
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = thread::Builder::new().name(name.into()).spawn(work);
    thread.map(drop).map_err(|cause| error!(Io, "cannot start a thread for NCCL: {cause}"))
}

/// The error for something of NCCL's that has not ended. It does not say whom it waits for.
fn overdue(link: &Link, timeout: Duration) -> Error {
    match link.roll_call() {
        silent if silent.is_empty() => {
            error!(Distributed, "NCCL timed out after {timeout:?}, though all ranks are alive")
                .with_hint("a GPU or the network is stuck; with NCCL_DEBUG=INFO, NCCL prints its connections")
        }
        silent => silence(silent, timeout),
    }
}

impl Watched {
    pub(super) fn connect(
        &Membership { link, timeout }: &Membership,
        gpu: &'static dyn Backend,
        id: Vec<u8>,
    ) -> Result<Self> {
        let (nccl, (reply, connected), began) = (Nccl::load()?, mpsc::channel(), Instant::now());
        // The call cannot be interrupted, so it gets a thread that can be left behind.
        spawn("situ-nccl-connect", move || _ = reply.send(nccl.connect(gpu, &id, [link.rank, link.size])))?;
        let communicator = loop {
            match connected.recv_timeout(PATROL) {
                Ok(result) => break result?,
                Err(RecvTimeoutError::Timeout) if began.elapsed() <= timeout => link.check()?,
                Err(_) => return Err(overdue(link, timeout)),
            }
        };
        let (shared, (ends, queued)) =
            (Arc::new(Shared { link, communicator, pending: Mutex::default() }), mpsc::channel());
        let [polled, patrolled] = [(); 2].map(|()| Arc::downgrade(&shared));
        spawn("situ-nccl-poll", move || _ = poll(&polled, &queued))?;
        spawn("situ-nccl-patrol", move || patrol(&patrolled, timeout))?;
        Ok(Self { shared, ends })
    }

    pub(super) fn start(&self, collective: Collective, buffer: Allocation) -> Result<Queued> {
        self.shared.link.next_number()?;
        // NCCL connects to a rank when it first needs to, so queueing can wait too.
        lock(&self.shared.pending).push_back(Instant::now());
        let queued = self.shared.communicator.start(collective, buffer)?;
        _ = self.ends.send(queued.end.clone());
        Ok(queued)
    }
}

impl Drop for Watched {
    /// The other ranks need this one's part of what is queued, so the process must not end before.
    fn drop(&mut self) {
        while self.shared.oldest().is_some() {
            thread::sleep(POLL);
        }
    }
}

impl Shared {
    fn oldest(&self) -> Option<Instant> {
        lock(&self.pending).front().copied()
    }

    fn abort(&self, cause: &Error) {
        let cause =
            cause.clone().within(format_args!("the results on the GPU of rank {} are lost", self.link.rank));
        spoil_results(cause.clone());
        // An aborted collective may pass on anything, so the other ranks get the time to spoil their results too.
        thread::sleep(GRACE);
        let began = Instant::now();
        while !self.communicator.try_abort() {
            if began.elapsed() > GRACE {
                // The program is stuck inside NCCL, where it cannot be given an error.
                say(cause.message());
                std::process::exit(1);
            }
            thread::sleep(POLL);
        }
        lock(&self.pending).clear();
    }
}

fn poll(shared: &Weak<Shared>, ends: &Receiver<End>) -> Option<()> {
    loop {
        let end = ends.recv().ok()?;
        // With the world broken, the patrol gives up what is pending.
        let fail = |cause| shared.upgrade().map(|shared| shared.link.fail(cause));
        while !end.has_happened().map_err(fail).ok()? {
            shared.upgrade()?;
            thread::sleep(POLL);
        }
        lock(&shared.upgrade()?.pending).pop_front();
    }
}

fn patrol(shared: &Weak<Shared>, timeout: Duration) {
    while let Some(shared) = shared.upgrade() {
        thread::sleep(PATROL);
        let (Some(oldest), link) = (shared.oldest(), shared.link) else { continue };
        let in_time = || if oldest.elapsed() > timeout { Err(overdue(link, timeout)) } else { Ok(()) };
        if let Err(cause) = link.check().and_then(|()| shared.communicator.check()).and_then(|()| in_time()) {
            let cause = link.fail(cause);
            thread::sleep(GRACE);
            if shared.oldest().is_some() {
                return shared.abort(&cause);
            }
        }
    }
}
