//! All that is under way between this rank and the others. Nothing here waits.

use std::collections::{BTreeMap, VecDeque};

use super::super::host::HostCollective;
use super::super::mail::{self, Kind, Mail, Note};
use crate::backend::mpi::Session;
use crate::backend::{Allocation, Collective};
use crate::error::{Error, Result, error};

/// What is known of another rank.
#[derive(Default)]
pub(super) struct Peer {
    /// Its words, and the news of its leaving, which must not overtake them.
    pub inbox: VecDeque<Note>,
    pub has_exited: bool,
    pub owes_pong: bool,
}

pub(super) struct State {
    /// `None` once the process is ending.
    pub session: Option<Session>,
    pub mail: Mail,
    /// By rank, without this one.
    pub peers: BTreeMap<usize, Peer>,
    /// By their numbers.
    pub collectives: BTreeMap<u64, HostCollective>,
    /// What has broken the world, for good.
    pub failure: Option<Error>,
}

fn ended() -> Error {
    error!(Distributed, "the process is ending")
}

impl State {
    pub(super) fn new(session: Session) -> Self {
        let others = (0..session.size).filter(|&rank| rank != session.rank);
        Self {
            peers: others.map(|rank| (rank, Peer::default())).collect(),
            session: Some(session),
            mail: Mail::default(),
            collectives: BTreeMap::new(),
            failure: None,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub(super) fn tell_all(&mut self, kind: Kind, text: &str) -> Result<()> {
        let listeners = self.peers.iter().filter(|(_, peer)| kind == Kind::Exited || !peer.has_exited);
        self.mail.send(self.session.as_mut().ok_or_else(ended)?, listeners.map(|(&rank, _)| rank), kind, text)
    }

    /// Breaks the world on every rank, unless it is broken already.
    pub(super) fn fail(&mut self, cause: &Error) {
        let Some(rank) = self.session.as_ref().map(|session| session.rank).filter(|_| self.failure.is_none())
        else {
            return;
        };
        let news = format!("the world broke on rank {rank}: {}", cause.message());
        // If the news cannot be sent, the others learn it from the launcher or from their time limit.
        _ = self.tell_all(Kind::Failed, &news);
        self.failure = Some(error!(Distributed, "{news}"));
    }

    pub(super) fn start(&mut self, number: u64, collective: Collective, buffer: Allocation) -> Result<()> {
        let tag = mail::TAG + 1 + (number % u64::from(Session::TAGS - 1)) as u16;
        let started =
            HostCollective::start(self.session.as_mut().ok_or_else(ended)?, collective, buffer, tag)?;
        self.collectives.insert(number, started);
        Ok(())
    }

    /// MPI moves data only while it is called.
    pub(super) fn progress(&mut self) {
        if let Err(error) = self.read_mail().and_then(|()| self.advance()) {
            self.fail(&error);
        }
    }

    fn advance(&mut self) -> Result<()> {
        let session = self.session.as_mut().ok_or_else(ended)?;
        self.collectives.values_mut().try_for_each(|collective| collective.advance(session))
    }

    fn read_mail(&mut self) -> Result<()> {
        let session = self.session.as_mut().ok_or_else(ended)?;
        for (sender, note) in self.mail.collect(session)? {
            let peer = self.peers.entry(sender).or_default();
            match note.kind {
                Kind::Word | Kind::Left | Kind::Exited => {
                    peer.has_exited |= note.kind == Kind::Exited;
                    peer.inbox.push_back(note);
                }
                Kind::Failed => _ = self.failure.get_or_insert_with(|| error!(Distributed, "{}", note.text)),
                Kind::Ping => self.mail.send(session, [sender].into_iter(), Kind::Pong, "")?,
                Kind::Pong => peer.owes_pong = false,
            }
        }
        Ok(())
    }
}
