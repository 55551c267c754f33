//! Short texts between ranks, which arrive in the order in which they were sent.

use std::collections::VecDeque;

use crate::Result;
use crate::backend::mpi::{Messages, Session};

/// The other tags are for tensors.
pub(super) const TAG: u16 = 0;

/// What a note is for. It is the note's first byte.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A rank's part of an exchange.
    Word,
    /// It has dropped its last world. It may join again.
    Left,
    /// Its process ends.
    Exited,
    /// The world is broken.
    Failed,
    /// Asks whether a rank is alive.
    Ping,
    Pong,
}

impl Kind {
    const ALL: [Self; 6] = [Self::Word, Self::Left, Self::Exited, Self::Failed, Self::Ping, Self::Pong];
}

pub(super) struct Note {
    pub kind: Kind,
    pub text: String,
}

/// The notes that are under way.
#[derive(Default)]
pub(super) struct Mail {
    outgoing: Vec<Messages<Vec<u8>>>,
    /// With their senders, oldest first.
    incoming: VecDeque<(usize, Messages<Vec<u8>>)>,
}

impl Mail {
    pub(super) fn send(
        &mut self,
        session: &mut Session,
        to: impl Iterator<Item = usize>,
        kind: Kind,
        text: &str,
    ) -> Result<()> {
        let bytes = [&[kind as u8], text.as_bytes()].concat();
        let parts: Vec<_> = to.map(|rank| (rank, 0..bytes.len())).collect();
        self.outgoing.push(session.post(bytes, TAG, &parts, &[])?);
        Ok(())
    }

    /// The ranks that have yet to take a note.
    pub(super) fn unreached(&self) -> impl Iterator<Item = usize> {
        self.outgoing.iter().flat_map(Messages::peers)
    }

    /// Lets all notes go on, and gives those that have arrived, with their senders.
    pub(super) fn collect(&mut self, session: &mut Session) -> Result<Vec<(usize, Note)>> {
        for position in (0..self.outgoing.len()).rev() {
            if session.test(&mut self.outgoing[position])? {
                self.outgoing.swap_remove(position);
            }
        }
        while let Some(note) = session.receive_any(TAG)? {
            self.incoming.push_back(note);
        }
        // A long note holds up only the later ones of its own sender, who may have stopped in the middle.
        let (mut arrived, mut held_up) = (Vec::new(), Vec::new());
        for (sender, mut messages) in std::mem::take(&mut self.incoming) {
            if held_up.contains(&sender) || !session.test(&mut messages)? {
                held_up.push(sender);
                self.incoming.push_back((sender, messages));
            } else if let Some([kind, text @ ..]) = messages.take().as_deref() {
                let kind = Kind::ALL.get(usize::from(*kind)).copied().unwrap_or(Kind::Failed);
                arrived.push((sender, Note { kind, text: String::from_utf8_lossy(text).into_owned() }));
            }
        }
        Ok(arrived)
    }
}
