//! The thread that starts MPI, keeps it going while the program computes, and ends it.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::super::mail::Kind;
use super::say;
use super::state::State;
use crate::backend::mpi::{Launcher, Session};
use crate::error::{Result, error};
use crate::sync::lock;

/// The pause between its calls of MPI while tensors are under way, and otherwise.
const BUSY_PAUSE: Duration = Duration::from_millis(1);
const IDLE_PAUSE: Duration = Duration::from_millis(20);

/// After this, a start that has not ended is worth a line.
const SLOW_START: Duration = Duration::from_secs(10);

/// How long a rank that has failed stays for the others to report it, before it has them killed.
const GRACE: Duration = Duration::from_secs(3);

/// How long the end of the process waits for this thread, if that is stuck in MPI.
const MAX_SILENCE: Duration = Duration::from_secs(10);

enum Request {
    Wake,
    /// The thread sends signs of life until it has ended MPI.
    Exit {
        status: i32,
        signs_of_life: Sender<()>,
    },
}

pub(super) struct Background(Sender<Request>);

impl Background {
    /// Waits until all ranks have started MPI.
    pub(super) fn start(launcher: Launcher, timeout: Duration) -> Result<(Self, Arc<Mutex<State>>)> {
        let ((requests, inbox), (reply, started)) = (mpsc::channel(), mpsc::channel());
        let work = move || {
            let state = Session::start(launcher).map(|session| Arc::new(Mutex::new(State::new(session))));
            if let (Ok(()), Ok(state)) = (reply.send(state.clone()), state) {
                serve(&state, &inbox);
            }
        };
        thread::Builder::new()
            .name("situ-mpi".into())
            .spawn(work)
            .map_err(|cause| error!(Io, "cannot start the thread for MPI: {cause}"))?;
        let state = started.recv_timeout(timeout.min(SLOW_START)).or_else(|cause| {
            let rest = timeout.checked_sub(SLOW_START).ok_or(cause)?;
            // MPICH's launcher does not notice a rank that ends before it has started MPI.
            let rank = launcher.rank.map_or("a rank".into(), |rank| format!("rank {rank}"));
            say(&format!("{rank} still waits for the others to join: has one ended before it did?"));
            started.recv_timeout(rest)
        });
        let state = state.map_err(|_| {
            error!(Distributed, "MPI has not started after {timeout:?}")
                .with_hint("every rank must join the world, and the machines must reach each other")
        })??;
        Ok((Self(requests), state))
    }

    /// Tells it that tensors are under way.
    pub(super) fn wake(&self) {
        _ = self.0.send(Request::Wake);
    }

    /// Waits until the process may end.
    pub(super) fn exit(&self, status: i32) {
        let (signs_of_life, signs) = mpsc::channel();
        _ = self.0.send(Request::Exit { status, signs_of_life });
        while signs.recv_timeout(MAX_SILENCE).is_ok() {}
    }
}

fn serve(state: &Mutex<State>, requests: &Receiver<Request>) {
    let mut pause = IDLE_PAUSE;
    loop {
        if let Ok(Request::Exit { status, signs_of_life }) = requests.recv_timeout(pause) {
            return end(state, status, &signs_of_life);
        }
        let mut state = lock(state);
        state.progress();
        pause = if state.collectives.is_empty() || state.failure.is_some() { IDLE_PAUSE } else { BUSY_PAUSE };
    }
}

/// A launcher takes a rank that ends without finalizing for a failure. So this waits for the others for as long as all is
/// well: one of them may still be writing its results.
fn end(state: &Mutex<State>, status: i32, signs_of_life: &Sender<()>) {
    let mut state = lock(state);
    if let Some(session) = state.session.as_ref().filter(|_| status != 0) {
        say(&format!("rank {} exits with status {status}", session.rank));
    }
    _ = state.tell_all(Kind::Exited, &format!("has exited with status {status}"));
    let mut failed_at = None;
    let have_all_exited = loop {
        _ = signs_of_life.send(());
        state.progress();
        if state.peers.values().all(|peer| peer.has_exited) && state.mail.unreached().next().is_none() {
            break true;
        }
        if (status != 0 || state.failure.is_some())
            && failed_at.get_or_insert_with(Instant::now).elapsed() > GRACE
        {
            break false;
        }
        thread::sleep(IDLE_PAUSE / 4);
    };
    match state.session.take() {
        // If this rank merely ended, MPICH's launcher could leave those on other machines running.
        Some(session) if !have_all_exited => session.abort(if status == 0 { 1 } else { status }),
        // Finalizing would wait for messages that were given up.
        Some(session) if state.collectives.is_empty() => session.finalize(),
        _ => {}
    }
}
