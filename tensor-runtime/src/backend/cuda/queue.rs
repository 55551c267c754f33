//! The one order in which all threads' work reaches a GPU.
//!
//! Inside a graph, a thread's commands are only recorded. Everything else that uses the stream, or gives memory back,
//! first has the record sent. If that fails, the rest of the record stays for the next try: its results have been
//! handed out, so nothing may run or be read before it.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::thread::{self, ThreadId};

use super::command::{Command, Lane};
use super::driver::Stream;
use super::graph::Graphs;
use super::memory::PinnedMemory;
use super::transfer::InFlight;
use crate::Result;
use crate::memory::Lease;
use crate::sync::lock;

pub(super) struct Queue {
    pub lane: Lane,
    pub in_flight: InFlight,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    /// The threads that are inside a graph.
    recorders: Vec<(ThreadId, Graphs)>,
    /// All are from the `author`.
    commands: VecDeque<Command>,
    author: Option<ThreadId>,
    /// What the uploads among them read.
    staged: Vec<Lease<PinnedMemory>>,
}

impl Record {
    /// The place of this thread among the recorders.
    fn recorder(&self) -> Option<usize> {
        self.recorders.iter().position(|(thread, _)| *thread == thread::current().id())
    }
}

impl Queue {
    /// It lives as long as its GPU, which is for good.
    pub(super) fn new(lane: Lane) -> &'static Self {
        Box::leak(Box::new(Self { lane, in_flight: InFlight::default(), record: Mutex::default() }))
    }

    /// The stream, with all work so far on it.
    pub(super) fn stream(&self) -> Result<Stream> {
        self.send(&mut lock(&self.record)).map(|()| self.lane.stream)
    }

    /// Keeps `command` and any pinned memory that it reads, if this thread is inside a graph. Otherwise it gives them
    /// back, and they are next.
    pub(super) fn record(
        &self,
        command: Command,
        staged: Option<Lease<PinnedMemory>>,
    ) -> Result<Option<(Command, Option<Lease<PinnedMemory>>)>> {
        let record = &mut *lock(&self.record);
        let author = record.recorder().map(|place| record.recorders[place].0);
        if record.author != author {
            self.send(record)?;
        }
        // An upload that nothing is ahead of need not wait for the rest.
        if author.is_none() || staged.is_some() && record.commands.is_empty() {
            return Ok(Some((command, staged)));
        }
        record.author = author;
        record.commands.push_back(command);
        record.staged.extend(staged);
        Ok(None)
    }

    pub(super) fn is_recording(&self) -> bool {
        lock(&self.record).recorder().is_some()
    }

    /// Records this thread's commands until [`end`](Self::end).
    pub(super) fn begin(&self, graphs: Graphs) {
        lock(&self.record).recorders.push((thread::current().id(), graphs));
    }

    pub(super) fn end(&self) -> (Option<Graphs>, Result<()>) {
        let record = &mut *lock(&self.record);
        let sent = if record.author == Some(thread::current().id()) { self.send(record) } else { Ok(()) };
        (record.recorder().map(|place| record.recorders.swap_remove(place).1), sent)
    }

    fn send(&self, record: &mut Record) -> Result<()> {
        if record.author.is_none() {
            return Ok(());
        }
        // Where another thread cuts a record is chance, so a graph of that part would never be used again.
        if let Some(place) =
            record.recorder().filter(|&place| Some(record.recorders[place].0) == record.author)
            && record.recorders[place].1.launch(record.commands.make_contiguous(), self.lane.stream).is_ok()
        {
            record.commands.clear();
        }
        while let Some(command) = record.commands.front() {
            self.lane.queue(command)?;
            record.commands.pop_front();
        }
        record.author = None;
        record.staged.drain(..).try_for_each(|pinned| self.in_flight.hold(self.lane.stream, pinned))
    }
}
