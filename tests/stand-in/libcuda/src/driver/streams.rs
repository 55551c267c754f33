//! Streams and events.
//!
//! Work runs as late as CUDA allows: only when the host waits for it, or for other work that depends on it.
//! A program that forgets a wait therefore sees stale data every time, instead of once in a while.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::work::Work;
use super::{Driver, Handle, no_such};
use crate::error::{Code, Result};
use crate::journal;

/// How much work a stream holds before the oldest must run. A GPU's queue is finite too.
const QUEUE_DEPTH: usize = 1024;

/// The null stream, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD` are the handles up to this one.
pub const LAST_DEFAULT_HANDLE: Handle = 2;

pub struct Stream {
    pub device: usize,
    /// Whether it takes turns with the default stream.
    pub is_blocking: bool,
    /// A destroyed stream lingers until its work is done.
    is_destroyed: bool,
    queue: VecDeque<Work>,
    completed: usize,
    /// The position that a query last found unfinished.
    polled: Option<usize>,
}

/// The moment when a stream has completed so many pieces of work.
#[derive(Clone, Copy)]
pub struct Mark {
    pub stream: Handle,
    position: usize,
}

pub struct Event {
    pub device: usize,
    mark: Option<Mark>,
    /// Whether a query has found the mark unfinished.
    was_polled: bool,
    /// When its stream came to it, unless it keeps no time.
    time: Option<Arc<OnceLock<Instant>>>,
}

impl Driver {
    pub(super) fn add_stream(&mut self, device: usize, is_blocking: bool) -> Handle {
        let handle = self.new_handle();
        let stream = Stream {
            device,
            is_blocking,
            is_destroyed: false,
            queue: VecDeque::new(),
            completed: 0,
            polled: None,
        };
        self.streams.insert(handle, stream);
        handle
    }

    pub fn create_stream(&mut self, is_blocking: bool) -> Result<Handle> {
        Ok(self.add_stream(self.current_device()?, is_blocking))
    }

    pub fn destroy_stream(&mut self, handle: Handle) -> Result {
        let stream = self.streams.get_mut(&handle).filter(|stream| !stream.is_destroyed);
        stream.ok_or_else(|| no_such("stream", handle))?.is_destroyed = true;
        self.captures.remove(&handle);
        self.streams.retain(|_, stream| !(stream.is_destroyed && stream.queue.is_empty()));
        Ok(())
    }

    /// Resolves a handle from the client to a key of `streams`, and the stream's device. It must not be capturing.
    fn stream(&self, handle: Handle) -> Result<(Handle, usize)> {
        let (stream, device) = if handle <= LAST_DEFAULT_HANDLE {
            let device = self.current_device()?;
            (self.contexts[device].default_stream, device)
        } else {
            let stream = self.streams.get(&handle).filter(|stream| !stream.is_destroyed);
            (handle, stream.ok_or_else(|| no_such("stream", handle))?.device)
        };
        self.check_not_capturing(stream, device)?;
        Ok((stream, device))
    }

    /// Like [`stream`](Self::stream), for giving it work, which needs its context to be current.
    pub(super) fn current_stream(&self, handle: Handle) -> Result<(Handle, usize)> {
        let (stream, device) = self.stream(handle)?;
        self.check_current("stream", device)?;
        Ok((stream, device))
    }

    pub(super) fn end_of(&self, stream: Handle) -> Mark {
        let Stream { completed, queue, .. } = &self.streams[&stream];
        Mark { stream, position: completed + queue.len() }
    }

    /// The unfinished work that `stream` must follow because the default stream and the blocking streams of
    /// a context take turns.
    fn implicit_dependencies(&self, stream: Handle) -> Vec<Mark> {
        let Stream { device, is_blocking, .. } = self.streams[&stream];
        let default = self.contexts[device].default_stream;
        (self.streams.iter().filter(|(_, other)| other.device == device && !other.queue.is_empty()))
            .filter(
                |&(&handle, other)| {
                    if stream == default { other.is_blocking } else { is_blocking && handle == default }
                },
            )
            .map(|(&handle, _)| self.end_of(handle))
            .collect()
    }

    /// Queues work, if there is any, behind the stream's implicit dependencies, and returns the new end.
    pub(super) fn submit(&mut self, stream: Handle, work: impl Into<Option<Work>>) -> Mark {
        let waits = self.implicit_dependencies(stream).into_iter().map(Work::Wait);
        self.streams.entry(stream).and_modify(|stream| stream.queue.extend(waits.chain(work.into())));
        let end = self.end_of(stream);
        self.run_until(Mark { position: end.position.saturating_sub(QUEUE_DEPTH), ..end });
        end
    }

    fn has_reached(&self, mark: Mark) -> bool {
        self.streams.get(&mark.stream).is_none_or(|stream| stream.completed >= mark.position)
    }

    /// Runs the work before `mark`, and whatever that waits for, but nothing else.
    pub(super) fn run_until(&mut self, mark: Mark) {
        while let Some(stream) = self.streams.get_mut(&mark.stream)
            && stream.completed < mark.position
            && let Some(work) = stream.queue.pop_front()
        {
            stream.completed += 1;
            let device = stream.device;
            self.execute(device, work);
        }
    }

    /// Blocks the host until `mark`, and returns any fault on the way.
    pub(super) fn wait(&mut self, device: usize, mark: impl Into<Option<Mark>>) -> Result {
        self.check_capture_mode()?;
        journal::count(|counters| counters.host_waits += 1);
        if let Some(mark) = mark.into() {
            self.run_until(mark);
        }
        self.check_health(device)
    }

    pub fn finish_device(&mut self, device: usize) {
        let streams = self.streams.iter().filter(|(_, stream)| stream.device == device);
        let ends: Vec<_> = streams.map(|(&handle, _)| self.end_of(handle)).collect();
        // Newest first: where nothing orders two streams, the order of creation is the likelier assumption.
        ends.into_iter().rev().for_each(|end| self.run_until(end));
    }

    pub fn synchronize_context(&mut self) -> Result {
        let device = self.current_device()?;
        self.check_context_not_capturing(device)?;
        self.finish_device(device);
        self.wait(device, None)
    }

    pub fn synchronize_stream(&mut self, handle: Handle) -> Result {
        let (stream, device) = self.stream(handle)?;
        let end = self.submit(stream, None);
        self.wait(device, end)
    }

    /// Unfinished work is reported as such once, so callers must handle that, and has run by the second
    /// query, so a loop that polls comes to an end.
    fn poll(&mut self, device: usize, mark: Mark, is_repeat: bool) -> Result {
        self.check_capture_mode()?;
        if is_repeat {
            self.run_until(mark);
        }
        self.check_health(device)?;
        if self.has_reached(mark) { Ok(()) } else { Err(Code::ERROR_NOT_READY.into()) }
    }

    pub fn query_stream(&mut self, handle: Handle) -> Result {
        let (stream, device) = self.stream(handle)?;
        let end = self.end_of(stream);
        let before = self.streams.get_mut(&stream).and_then(|stream| stream.polled.replace(end.position));
        self.poll(device, end, before == Some(end.position))
    }

    pub fn create_event(&mut self, keeps_time: bool) -> Result<Handle> {
        let (device, handle) = (self.current_device()?, self.new_handle());
        self.events.insert(
            handle,
            Event { device, mark: None, was_polled: false, time: keeps_time.then(Arc::default) },
        );
        Ok(handle)
    }

    pub fn destroy_event(&mut self, handle: Handle) -> Result {
        self.events.remove(&handle).map(drop).ok_or_else(|| no_such("event", handle))
    }

    fn event(&mut self, handle: Handle) -> Result<&mut Event> {
        self.events.get_mut(&handle).ok_or_else(|| no_such("event", handle))
    }

    pub fn record_event(&mut self, event: Handle, stream: Handle) -> Result {
        let (stream, _) = self.current_stream(stream)?;
        let device = self.event(event)?.device;
        self.check_current("event", device)?;
        let time = self.event(event)?.time.is_some().then(Arc::default);
        let mark = Some(self.submit(stream, time.clone().map(Work::Stamp)));
        *self.event(event)? = Event { device, mark, was_polled: false, time };
        Ok(())
    }

    /// The event may be another device's. What counts is its latest record as of this call.
    pub fn wait_for_event(&mut self, stream: Handle, event: Handle) -> Result {
        let (stream, _) = self.current_stream(stream)?;
        let wait = self.event(event)?.mark.map(Work::Wait);
        self.submit(stream, wait);
        Ok(())
    }

    pub fn synchronize_event(&mut self, handle: Handle) -> Result {
        let &mut Event { device, mark, .. } = self.event(handle)?;
        self.wait(device, mark)
    }

    /// In milliseconds. It is how long the stand-in took, which says nothing of a GPU.
    pub fn time_between(&mut self, start: Handle, end: Handle) -> Result<f32> {
        let mut time_of = |handle| -> Result<Instant> {
            let event = self.event(handle)?;
            let time = event
                .mark
                .and(event.time.as_ref())
                .ok_or_else(|| no_such("recorded event with a time", handle))?;
            time.get().copied().ok_or(Code::ERROR_NOT_READY.into())
        };
        let (start, end) = (time_of(start)?, time_of(end)?);
        Ok(1e3 * ((end - start).as_secs_f32() - (start - end).as_secs_f32()))
    }

    pub fn query_event(&mut self, handle: Handle) -> Result {
        let event = self.event(handle)?;
        let (device, is_repeat) = (event.device, std::mem::replace(&mut event.was_polled, true));
        event.mark.map_or(Ok(()), |mark| self.poll(device, mark, is_repeat))
    }
}
