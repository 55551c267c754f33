//! The record of how long a thread's operations take.

use std::cell::Cell;
use std::ops::Range;
use std::panic::Location;
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use super::{IS_TIMED, Replaced, TIMELINES, peek};
use crate::backend::meter;
use crate::sync::lock;

thread_local! {
    /// The time of the operations that have run inside the current one.
    static NESTED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// What a row of a profile stands for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Label {
    pub location: &'static Location<'static>,
    pub name: &'static str,
    pub is_backward: bool,
}

/// One call of an operation, forward or backward.
#[derive(Clone)]
pub(crate) struct Timed {
    pub label: Label,
    pub thread: ThreadId,
    pub on_host: Range<Instant>,
    /// That time without the operations inside it.
    pub own_time: Duration,
    pub launches: usize,
    /// What it ran on GPUs, with their numbers.
    pub on_devices: Vec<(usize, Range<Instant>)>,
}

/// A call whose work on devices may be yet to run. Nested profiles share it.
pub(super) struct Entry {
    timed: Timed,
    queued: Vec<meter::Queued>,
}

/// The lists that a thread's operations are added to.
pub(super) type Timelines = Vec<Arc<Mutex<Vec<Arc<Mutex<Entry>>>>>>;

/// Runs `work`, waits for what it has queued, and lists its operations in the order in which they ended.
pub(crate) fn timeline<R>(work: impl FnOnce() -> R) -> (R, Vec<Timed>) {
    let (list, mut timelines) = (Arc::default(), peek(&TIMELINES));
    timelines.push(Arc::clone(&list));
    let _restore = (Replaced::new(&TIMELINES, timelines), Replaced::new(&IS_TIMED, true));
    (work(), finish(std::mem::take(&mut lock(&list))))
}

fn finish(entries: Vec<Arc<Mutex<Entry>>>) -> Vec<Timed> {
    let finished = |entry: Arc<Mutex<Entry>>| {
        let Entry { timed, queued } = &mut *lock(&entry);
        timed.on_devices.extend(queued.drain(..).filter_map(|work| Some((work.ordinal, (work.finish)()?))));
        timed.clone()
    };
    entries.into_iter().map(finished).collect()
}

/// Times an operation until it is dropped.
pub(crate) struct Stopwatch {
    label: Label,
    start: Instant,
    /// What the operation around this one has gathered.
    outer: (Duration, Option<Vec<meter::Queued>>),
}

impl Stopwatch {
    /// One that runs, if a profile is being taken.
    #[inline]
    pub(crate) fn start(label: Label) -> Option<Box<Self>> {
        IS_TIMED.get().then(|| Self::running(label))
    }

    #[cold]
    fn running(label: Label) -> Box<Self> {
        Box::new(Self {
            label,
            outer: (NESTED.take(), meter::replace(Some(Vec::new()))),
            start: Instant::now(),
        })
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        let (on_host, queued) =
            (self.start..Instant::now(), meter::replace(self.outer.1.take()).unwrap_or_default());
        let whole = on_host.end - on_host.start;
        let timed = Timed {
            label: self.label,
            thread: std::thread::current().id(),
            on_host,
            own_time: whole.saturating_sub(NESTED.replace(self.outer.0 + whole)),
            launches: queued.iter().filter(|work| work.is_launch).count(),
            on_devices: Vec::new(),
        };
        let entry = Arc::new(Mutex::new(Entry { timed, queued }));
        peek(&TIMELINES).iter().for_each(|list| lock(list).push(Arc::clone(&entry)));
    }
}
