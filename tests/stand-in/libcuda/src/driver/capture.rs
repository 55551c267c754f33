//! Stream capture, and the calls that it forbids.

use std::cell::Cell;
use std::thread::{self, ThreadId};

use stand_in_control::Counters;

use super::graphs::Node;
use super::streams::LAST_DEFAULT_HANDLE;
use super::work::Work;
use super::{Driver, Handle};
use crate::error::{Code, Result};
use crate::journal;

/// Which threads may not allocate, free or wait while a capture lasts.
#[derive(Clone, Copy, PartialEq)]
pub enum CaptureMode {
    Global,
    ThreadLocal,
    Relaxed,
}

pub struct Capture {
    pub device: usize,
    mode: CaptureMode,
    thread: ThreadId,
    nodes: Vec<Node>,
    /// Set by a forbidden call. All that remains then is to end the capture, which gives no graph.
    is_invalidated: Cell<bool>,
}

impl Driver {
    pub fn is_capturing(&self, stream: Handle) -> bool {
        self.captures.contains_key(&stream)
    }

    pub fn begin_capture(&mut self, stream: Handle, mode: CaptureMode) -> Result {
        if stream <= LAST_DEFAULT_HANDLE {
            return Err(Code::ERROR_STREAM_CAPTURE_UNSUPPORTED.because("the default stream cannot capture"));
        }
        if self.is_capturing(stream) {
            return Err(Code::ERROR_ILLEGAL_STATE.because("the stream is capturing already"));
        }
        let (stream, device) = self.current_stream(stream)?;
        let thread = thread::current().id();
        let capture = Capture { device, mode, thread, nodes: Vec::new(), is_invalidated: Cell::new(false) };
        self.captures.insert(stream, capture);
        Ok(())
    }

    pub fn end_capture(&mut self, stream: Handle) -> Result<Handle> {
        let capture = (self.captures.remove(&stream))
            .ok_or_else(|| Code::ERROR_ILLEGAL_STATE.because("the stream is not capturing"))?;
        if capture.mode != CaptureMode::Relaxed && capture.thread != thread::current().id() {
            Err(Code::ERROR_STREAM_CAPTURE_WRONG_THREAD.because("another thread began the capture"))
        } else if capture.is_invalidated.get() {
            Err(Code::ERROR_STREAM_CAPTURE_INVALIDATED.into())
        } else {
            Ok(self.add_graph(capture.device, capture.nodes))
        }
    }

    /// Like [`current_stream`](Self::current_stream), for work that goes to [`enqueue`](Self::enqueue).
    pub(super) fn capturable_stream(&self, stream: Handle) -> Result<(Handle, usize)> {
        let Some(capture) = self.captures.get(&stream) else { return self.current_stream(stream) };
        self.check_current("stream", capture.device)?;
        match capture.is_invalidated.get() {
            true => Err(Code::ERROR_STREAM_CAPTURE_INVALIDATED.into()),
            false => Ok((stream, capture.device)),
        }
    }

    /// Captures work, or else queues it and counts it, with `count` for the call itself.
    pub(super) fn enqueue(&mut self, stream: Handle, work: Work, count: fn(&mut Counters)) {
        if let Some(Capture { nodes, .. }) = self.captures.get_mut(&stream) {
            nodes.push(Node { work, dependencies: Vec::from_iter(nodes.len().checked_sub(1)) });
        } else {
            journal::count(|counters| {
                count(counters);
                work.count_traffic(counters);
            });
            self.submit(stream, work);
        }
    }

    /// Refuses a wait on a capturing stream, or work for it that is not captured.
    pub(super) fn check_not_capturing(&self, stream: Handle, device: usize) -> Result {
        let misuse = "the stream is capturing, and takes only launches, library calls and pinned uploads";
        self.forbid(Code::ERROR_STREAM_CAPTURE_UNSUPPORTED, misuse, |capturing, _| capturing == stream)?;
        let misuse = "the default stream takes turns with a stream that is capturing";
        self.forbid(Code::ERROR_STREAM_CAPTURE_IMPLICIT, misuse, |capturing, capture| {
            stream == self.contexts[device].default_stream
                && capture.device == device
                && self.streams[&capturing].is_blocking
        })
    }

    /// Refuses what CUDA calls potentially unsafe during a capture: to allocate, to free or to wait.
    pub(super) fn check_capture_mode(&self) -> Result {
        let misuse = "this thread may not allocate, free or wait while a stream is capturing";
        self.forbid(Code::ERROR_STREAM_CAPTURE_UNSUPPORTED, misuse, |_, capture| match capture.mode {
            CaptureMode::Global => true,
            CaptureMode::ThreadLocal => capture.thread == thread::current().id(),
            CaptureMode::Relaxed => false,
        })
    }

    /// A wait for a context is a wait for each of its streams, from whichever thread and in whichever mode.
    pub(super) fn check_context_not_capturing(&self, device: usize) -> Result {
        let misuse = "a stream of the context is capturing";
        self.forbid(Code::ERROR_STREAM_CAPTURE_UNSUPPORTED, misuse, |_, capture| capture.device == device)
    }

    /// Fails if a capture forbids the call, and invalidates each that does.
    fn forbid(&self, code: Code, misuse: &str, forbids: impl Fn(Handle, &Capture) -> bool) -> Result {
        let mut outcome = Ok(());
        for (_, capture) in self.captures.iter().filter(|&(&stream, capture)| forbids(stream, capture)) {
            capture.is_invalidated.set(true);
            outcome = Err(code.because(misuse));
        }
        outcome
    }
}
