//! This process's connection to the other ranks, which all of its worlds share.
//!
//! Every wait here has a time limit and knows whom it waits for. It also ends when any rank reports a failure.

mod background;
mod state;

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use self::background::Background;
use self::state::State;
use super::mail::Kind;
use crate::backend::mpi::{self, Launcher};
use crate::backend::{Allocation, Collective};
use crate::error::{Error, Result, ensure, error};
use crate::sync::lock;

/// MPI can start only once.
static LINK: OnceLock<Result<Link>> = OnceLock::new();

/// How long a wait spins before it sleeps. Ranks in step are closer than this, and a sleeper is late for the next message.
const SPIN: Duration = Duration::from_millis(2);
/// After that, it sleeps for this fraction of the time that it has waited, within these bounds.
const NAP_FRACTION: u32 = 256;
const NAPS: [Duration; 2] = [Duration::from_micros(20), Duration::from_millis(1)];

/// How long a living rank may take to answer a roll call.
const ROLL_CALL: Duration = Duration::from_secs(1);

pub(super) struct Link {
    pub rank: usize,
    pub size: usize,
    /// The name of this machine.
    pub host: String,
    state: Arc<Mutex<State>>,
    background: Background,
    worlds: AtomicUsize,
    /// The thread that is in a collective call. A backward pass may make more inside its own.
    caller: Mutex<Option<ThreadId>>,
    /// How many collectives have been started, on any device.
    started: AtomicU64,
}

/// The outcome of one look.
enum Poll<T> {
    Ready(T),
    WaitingFor(Vec<usize>),
}

impl Link {
    /// Starts MPI if this is the first call.
    pub(super) fn join(launcher: Launcher, timeout: Duration) -> Result<Membership> {
        let link = LINK.get_or_init(|| Self::start(launcher, timeout)).as_ref().map_err(Error::clone)?;
        link.worlds.fetch_add(1, Ordering::Relaxed);
        Ok(Membership { link, timeout })
    }

    fn start(launcher: Launcher, timeout: Duration) -> Result<Self> {
        let (background, state) = Background::start(launcher, timeout)?;
        let about =
            lock(&state).session.as_ref().map(|session| (session.rank, session.size, session.host.clone()));
        let (rank, size, host) = about.expect("the session lasts until the process ends");
        mpi::on_exit(|status| LINK.get().into_iter().flatten().for_each(|link| link.background.exit(status)));
        let (worlds, caller, started) = Default::default();
        Ok(Self { rank, size, host, state, background, worlds, caller, started })
    }

    /// Fails if the world is broken.
    pub(super) fn check(&self) -> Result<()> {
        lock(&self.state).check()
    }

    /// Breaks the world, for an error after which the ranks are out of step. It gives the error back.
    pub(super) fn fail(&self, cause: Error) -> Error {
        lock(&self.state).fail(&cause);
        cause
    }

    /// Held during a collective call.
    pub(super) fn take_turn(&self) -> Result<Turn<'_>> {
        self.check()?;
        let (mut caller, thread) = (lock(&self.caller), thread::current().id());
        if caller.is_some_and(|caller| caller != thread) {
            let error = error!(
                InvalidArgument,
                "two threads make collective calls at once, so their order is chance"
            );
            return Err(self.fail(error));
        }
        Ok(Turn { link: self, outer: caller.replace(thread), was_panicking: thread::panicking() })
    }

    pub(super) fn started(&self) -> u64 {
        self.started.load(Ordering::Relaxed)
    }

    /// Counts a collective that is about to start, and gives its number.
    pub(super) fn next_number(&self) -> Result<u64> {
        self.check().map(|()| self.started.fetch_add(1, Ordering::Relaxed))
    }

    /// The ranks whose processes do not answer, whatever their programs are doing.
    pub(super) fn roll_call(&self) -> Vec<usize> {
        let mut state = lock(&self.state);
        state.peers.values_mut().for_each(|peer| peer.owes_pong = true);
        _ = state.tell_all(Kind::Ping, "");
        drop(state);
        thread::sleep(ROLL_CALL);
        lock(&self.state).peers.iter().filter(|(_, peer)| peer.owes_pong).map(|(&rank, _)| rank).collect()
    }
}

pub(super) struct Turn<'a> {
    link: &'a Link,
    outer: Option<ThreadId>,
    was_panicking: bool,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *lock(&self.link.caller) = self.outer;
        if thread::panicking() && !self.was_panicking {
            self.link.fail(error!(Distributed, "it panicked in a collective call"));
        }
    }
}

/// One world's use of the link. When the last is dropped, the other ranks are told.
pub(super) struct Membership {
    pub link: &'static Link,
    pub timeout: Duration,
}

impl Membership {
    /// Gives `word` to all ranks, and returns theirs. If it `is_joining`, they may have left an earlier world.
    pub(super) fn exchange(&self, word: String, is_joining: bool) -> Result<Vec<String>> {
        let sent = lock(&self.link.state).tell_all(Kind::Word, &word);
        sent.map_err(|error| self.link.fail(error))?;
        let mut words = self.wait(|state| {
            let mut missing: Vec<_> = state.mail.unreached().collect();
            for (&rank, peer) in &mut state.peers {
                while is_joining && peer.inbox.front().is_some_and(|note| note.kind == Kind::Left) {
                    peer.inbox.pop_front();
                }
                match peer.inbox.front() {
                    Some(note) => ensure!(note.kind == Kind::Word, Distributed, "rank {rank} {}", note.text),
                    None => missing.push(rank),
                }
            }
            if !missing.is_empty() {
                return Ok(Poll::WaitingFor(missing));
            }
            let notes = state.peers.values_mut().filter_map(|peer| peer.inbox.pop_front());
            Ok(Poll::Ready(notes.map(|note| note.text).collect::<Vec<_>>()))
        })?;
        words.insert(self.link.rank, word);
        Ok(words)
    }

    /// Starts a collective in main memory, which goes on in the background. It is known by the result.
    pub(super) fn start(&self, collective: Collective, buffer: Allocation) -> Result<u64> {
        let number = self.link.next_number()?;
        lock(&self.link.state).start(number, collective, buffer)?;
        self.link.background.wake();
        Ok(number)
    }

    pub(super) fn finish(&self, number: u64) -> Result<Allocation> {
        self.wait(|state| {
            let collective = state.collectives.get_mut(&number).expect("it is finished once");
            let Some(buffer) = collective.take() else {
                return Ok(Poll::WaitingFor(collective.peers().collect()));
            };
            state.collectives.remove(&number);
            Ok(Poll::Ready(buffer))
        })
    }

    /// Any error breaks the world.
    fn wait<T>(&self, mut poll: impl FnMut(&mut State) -> Result<Poll<T>>) -> Result<T> {
        let began = Instant::now();
        loop {
            let (mut state, waited) = (lock(&self.link.state), began.elapsed());
            state.progress();
            // The news of a failure says more than what has followed from it.
            let failure = match (poll(&mut state), state.check()) {
                (Ok(Poll::Ready(result)), _) => return Ok(result),
                (_, Err(error)) | (Err(error), _) => Some(error),
                (Ok(Poll::WaitingFor(ranks)), _) => {
                    (waited > self.timeout).then(|| silence(ranks, self.timeout))
                }
            };
            if let Some(error) = failure {
                state.fail(&error);
                return Err(error);
            }
            drop(state);
            if waited > SPIN {
                thread::sleep((waited / NAP_FRACTION).clamp(NAPS[0], NAPS[1]));
            }
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        if self.link.worlds.fetch_sub(1, Ordering::Relaxed) == 1 {
            let news = match thread::panicking() {
                true => "has panicked",
                false => "has left the world: it has returned an error, or made fewer collective calls",
            };
            _ = lock(&self.link.state).tell_all(Kind::Left, news);
        }
    }
}

/// Prints a line on standard error, in one write, so that the ranks' lines do not mix.
pub(super) fn say(line: &str) {
    _ = io::stderr().write_all(format!("situ: {line}\n").as_bytes());
}

/// The error for `ranks` that have been waited for in vain.
pub(super) fn silence(mut ranks: Vec<usize>, timeout: Duration) -> Error {
    const SHOWN: usize = 8;
    ranks.sort_unstable();
    ranks.dedup();
    let mut names: Vec<_> = ranks.iter().take(SHOWN).map(|rank| format!("rank {rank}")).collect();
    names.extend((ranks.len() > SHOWN).then(|| format!("{} more", ranks.len() - SHOWN)));
    error!(Distributed, "timed out after {timeout:?} with no answer from {}", names.join(" and "))
        .with_hint("if a rank may take that long, raise `WorldOptions::timeout`")
}
