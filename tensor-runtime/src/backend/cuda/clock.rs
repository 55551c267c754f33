//! When queued work has run, as events tell it.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Instant;

use super::driver::{Event, Stream};
use crate::Result;
use crate::backend::meter::{self, Queued};
use crate::sync::lock;

pub(super) struct Clock {
    ordinal: usize,
    stream: Stream,
    /// An event that the host has waited for, and when that ended. Events only know the time between them.
    anchor: Mutex<Option<(Event, Instant)>>,
}

impl Clock {
    /// It lives as long as its GPU, which is for good.
    pub(super) fn new(ordinal: usize, stream: Stream) -> &'static Self {
        Box::leak(Box::new(Self { ordinal, stream, anchor: Mutex::new(None) }))
    }

    /// Calls `queue`, which puts work on the stream, between two events if a profile is being taken.
    #[inline]
    pub(super) fn timing(&'static self, is_launch: bool, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        if !meter::is_on() {
            return queue();
        }
        // Work that cannot be timed is still done, and counted.
        let start = self.stream.record_with_time().ok();
        queue()?;
        let (events, queued_at) = (start.zip(self.stream.record_with_time().ok()), Instant::now());
        let finish = Box::new(move || self.interval(&events?, queued_at).ok());
        meter::add(Queued { ordinal: self.ordinal, is_launch, finish });
        Ok(())
    }

    fn interval(&self, (start, end): &(Event, Event), queued_at: Instant) -> Result<Range<Instant>> {
        let mut anchor = lock(&self.anchor);
        let (event, time) = match anchor.take().filter(|&(_, time)| time > queued_at) {
            Some(later) => anchor.insert(later),
            None => {
                let event = self.stream.record_with_time()?;
                event.synchronize()?;
                anchor.insert((event, Instant::now()))
            }
        };
        // Another thread's anchor may have been queued before this work after all.
        end.synchronize()?;
        let began = time.checked_sub(event.since(start)?).unwrap_or(*time);
        Ok(began..began + end.since(start)?)
    }
}
