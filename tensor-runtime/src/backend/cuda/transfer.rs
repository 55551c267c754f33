//! Copies to, from and between GPUs. None is empty.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::Mutex;

use situ_kernels::cuda::Address;

use super::Gpu;
use super::command::{Command, Upload};
use super::driver::{Event, Stream};
use super::memory::PinnedMemory;
use crate::Result;
use crate::backend::Copying;
use crate::memory::Lease;
use crate::sync::lock;

/// How far the host may run ahead with uploads before it waits, which bounds the pinned memory.
const MAX_IN_FLIGHT: usize = 16;

/// The largest plain upload that is staged in pinned memory. Larger ones are weights, which move once.
const MAX_STAGED: usize = 64 << 20;

/// Pinned memory that a queued copy may still use, oldest first.
#[derive(Default)]
pub(super) struct InFlight(Mutex<VecDeque<(Event, Lease<PinnedMemory>)>>);

impl InFlight {
    /// Gives back what is done, and waits until no more than `most` are left. Returns how many are.
    fn retire(&self, most: usize) -> Result<usize> {
        let mut queue = lock(&self.0);
        while let Some((event, _)) = queue.front() {
            if queue.len() > most {
                event.synchronize()?;
            } else if !event.has_happened().unwrap_or(false) {
                break;
            }
            queue.pop_front();
        }
        Ok(queue.len())
    }

    /// Keeps `pinned` until the work on `stream` so far is done. If no event can be had, this waits for that instead.
    pub(super) fn hold(&self, stream: Stream, pinned: Lease<PinnedMemory>) -> Result<()> {
        match stream.record() {
            Ok(event) => lock(&self.0).push_back((event, pinned)),
            Err(_) => stream.synchronize()?,
        }
        Ok(())
    }

    pub(super) fn drain(&self) -> Result<()> {
        self.retire(0).map(drop)
    }
}

/// A copy on the side stream. Its buffer on the GPU must live until this is dropped.
pub(super) struct SideCopy {
    gpu: &'static Gpu,
    /// Only empty while it is dropped.
    parts: Option<(Event, Lease<PinnedMemory>)>,
}

impl SideCopy {
    fn start(
        gpu: &'static Gpu,
        bytes: usize,
        mut queue: impl FnMut(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        gpu.queue.in_flight.retire(MAX_IN_FLIGHT)?;
        let mut pinned = gpu.pinned.lease(bytes, 1)?;
        // Queued work may still be writing the source, or using the block that the pool has just handed out.
        gpu.copies.wait_for(&gpu.record(gpu.queue.stream()?)?)?;
        gpu.making_room(|| queue(&mut pinned.block_mut().bytes_mut()[..bytes]))?;
        let copy = Self { gpu, parts: Some((gpu.end_of_copy(gpu.copies)?, pinned)) };
        gpu.queued().map(|()| copy)
    }
}

impl Drop for SideCopy {
    /// Whatever is computed from now on, with that buffer or with its block after it is freed, comes after the copy.
    fn drop(&mut self) {
        if let Some((event, pinned)) = self.parts.take() {
            _ = self.gpu.queue.lane.stream.wait_for(&event).or_else(|_| event.synchronize());
            lock(&self.gpu.queue.in_flight.0).push_back((event, pinned));
        }
    }
}

impl Copying for SideCopy {
    fn finish(mut self: Box<Self>, to: &mut [u8]) -> Result<()> {
        if let Some((event, pinned)) = &mut self.parts {
            event.synchronize()?;
            to.copy_from_slice(&pinned.block_mut().bytes_mut()[..to.len()]);
        }
        self.parts = None;
        Ok(())
    }
}

impl Gpu {
    pub(super) fn record(&self, stream: Stream) -> Result<Event> {
        self.making_room(|| stream.record())
    }

    /// An event for the copy just queued on `stream`. If none can be had, this waits, since the caller is about
    /// to give up the copy's memory.
    fn end_of_copy(&self, stream: Stream) -> Result<Event> {
        self.record(stream).inspect_err(|_| _ = stream.synchronize())
    }

    /// For a copy from pageable memory the driver may wait for the stream, which would stall a training loop
    /// at every batch. So this goes through pinned memory, as long as that is to be had without waiting.
    pub(super) fn queue_upload(&'static self, from: &[u8], to: Address) -> Result<()> {
        let has_room = from.len() <= MAX_STAGED && self.queue.in_flight.retire(usize::MAX)? < MAX_IN_FLIGHT;
        if let Some(mut pinned) = has_room.then(|| self.pinned.lease(from.len(), 1).ok()).flatten() {
            let staged = &mut pinned.block_mut().bytes_mut()[..from.len()];
            staged.copy_from_slice(from);
            // SAFETY: The record and then `in_flight` hold the pinned memory until the copy is done.
            let upload = Command::Upload(unsafe { Upload::new(staged, to) });
            if let Some((upload, Some(pinned))) = self.unless_recorded(upload, Some(pinned))? {
                self.making_room(|| self.queue.lane.queue(&upload))?;
                let copied = self.end_of_copy(self.queue.lane.stream)?;
                lock(&self.queue.in_flight.0).push_back((copied, pinned));
            }
        } else {
            let stream = self.queue.stream()?;
            // SAFETY: Pinned memory never leaves the back end, so `from` is pageable.
            self.making_room(|| unsafe { stream.start_upload(from, to) })?;
        }
        self.queued()
    }

    pub(super) fn copy_from_peer(
        &self,
        source: &Self,
        from: Address,
        to: Address,
        bytes: usize,
    ) -> Result<()> {
        self.reach(source);
        source.reach(self);
        // The values must be ready before the copy, and their memory must not be used again until after it.
        let (own, other) = (self.queue.stream()?, source.queue.stream()?);
        own.wait_for(&source.record(other)?)?;
        self.making_room(|| own.copy_from(other.context, from, to, bytes))?;
        let copied = self.end_of_copy(own)?;
        other.wait_for(&copied).or_else(|_| copied.synchronize())?;
        self.queued()
    }

    /// `from` is staged in pinned memory at once, so it may change as soon as this returns.
    pub(super) fn upload_aside(&'static self, from: &[u8], to: Address) -> Result<SideCopy> {
        let queue = |pinned: &mut [u8]| {
            pinned.copy_from_slice(from);
            // SAFETY: `SideCopy` holds the pinned memory until the copy's event has happened.
            unsafe { self.copies.start_upload(pinned, to) }
        };
        SideCopy::start(self, from.len(), queue)
    }

    pub(super) fn download_aside(&'static self, from: Address, bytes: usize) -> Result<SideCopy> {
        // SAFETY: `SideCopy` holds the pinned memory, and lets nobody at it before the copy's event has happened.
        SideCopy::start(self, bytes, |pinned| unsafe { self.copies.start_download(from, pinned) })
    }
}
