//! Queues of work, and the events that order them.

use std::ffi::c_void;
use std::ptr;
use std::time::Duration;

use situ_kernels::cuda::{Address, Arguments, Launch};
use smallvec::SmallVec;

use super::{BINDING, Context, Function, Handle, call, check, sys, waited};
use crate::error::{Result, error};

/// A launch as the driver takes it.
#[derive(Clone, PartialEq)]
pub(crate) struct KernelCall {
    pub function: Function,
    pub(super) blocks: u32,
    pub(super) threads: u32,
    pub(super) shared_bytes: u32,
    arguments: Arguments,
}

impl KernelCall {
    /// `function` must be the kernel of `launch`.
    pub(crate) fn new(
        function: Function,
        Launch { blocks, threads, shared_bytes, arguments, .. }: Launch,
    ) -> Result<Self> {
        let blocks = i32::try_from(blocks)
            .map_err(|_| error!(Shape, "{blocks} blocks are more than a GPU can launch"))?;
        Ok(Self { function, blocks: blocks.unsigned_abs(), threads, shared_bytes, arguments })
    }

    /// One for each parameter, through which the driver only reads. If the last is a struct, its words follow its first.
    pub(super) fn pointers(&self) -> SmallVec<[*mut c_void; 16]> {
        (0..self.arguments.len()).map(|word| self.arguments[word..].as_ptr().cast_mut().cast()).collect()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Stream {
    pub context: Context,
    pub handle: Handle<sys::CUstream_st>,
}

impl Stream {
    pub(crate) fn synchronize(self) -> Result<()> {
        self.context.bind()?;
        // SAFETY: The stream lives as long as the process.
        waited(unsafe { call!(cuStreamSynchronize(self.handle.0)) })
    }

    pub(crate) fn launch(self, kernel: &KernelCall) -> Result<()> {
        let (&KernelCall { function, blocks, threads, shared_bytes, .. }, mut pointers) =
            (kernel, kernel.pointers());
        self.context.bind()?;
        // SAFETY: The pointers are those that the kernel needs, and the driver copies their values before it returns.
        // The kernel touches only the GPU's memory.
        unsafe {
            call!(cuLaunchKernel(
                function.0.0,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                shared_bytes,
                self.handle.0,
                pointers.as_mut_ptr(),
                ptr::null_mut()
            ))
        }
    }

    /// Queues a copy to the GPU.
    ///
    /// # Safety
    /// If `from` is pinned, it must stay allocated and unchanged until the copy is done. Pageable memory
    /// needs no care: the driver stages it before this returns.
    pub(crate) unsafe fn start_upload(self, from: &[u8], to: Address) -> Result<()> {
        self.context.bind()?;
        // SAFETY: The caller's promise.
        unsafe { call!(cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), self.handle.0)) }
    }

    /// Copies after all queued work, and waits.
    pub(crate) fn download(self, from: Address, to: &mut [u8]) -> Result<()> {
        // SAFETY: The wait below ends the copy within the borrow. If it fails, the context runs nothing more.
        unsafe { self.start_download(from, to) }?;
        self.synchronize()
    }

    /// # Safety
    /// `to` must stay allocated and untouched until the copy is done.
    pub(crate) unsafe fn start_download(self, from: Address, to: &mut [u8]) -> Result<()> {
        self.context.bind()?;
        // SAFETY: The caller's promise.
        unsafe { call!(cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), self.handle.0)) }
    }

    /// Queues a copy from another GPU's memory into this one's.
    pub(crate) fn copy_from(self, source: Context, from: Address, to: Address, bytes: usize) -> Result<()> {
        self.context.bind()?;
        // SAFETY: Both contexts live as long as the process, and the copy touches no host memory of ours.
        unsafe {
            call!(cuMemcpyPeerAsync(to, self.context.handle.0, from, source.handle.0, bytes, self.handle.0))
        }
    }

    /// An event that happens when the work queued so far is done.
    pub(crate) fn record(self) -> Result<Event> {
        self.record_as(sys::CU_EVENT_DISABLE_TIMING)
    }

    /// `record`, for an event that also keeps its time.
    pub(crate) fn record_with_time(self) -> Result<Event> {
        self.record_as(sys::CU_EVENT_DEFAULT)
    }

    fn record_as(self, flags: u32) -> Result<Event> {
        let mut handle = ptr::null_mut();
        self.context.bind()?;
        // SAFETY: The pointer is to a local.
        unsafe { call!(cuEventCreate(&mut handle, flags)) }?;
        let event = Event { context: self.context, handle: Handle(handle) };
        // SAFETY: Event and stream are alive, and belong to the current context.
        unsafe { call!(cuEventRecord(handle, self.handle.0)) }.map(|()| event)
    }

    /// Makes later work on this stream wait for `event`, which may be another GPU's. The host does not wait.
    pub(crate) fn wait_for(self, event: &Event) -> Result<()> {
        self.context.bind()?;
        // SAFETY: Event and stream are alive. The wait holds even if the event is destroyed before it happens.
        unsafe { call!(cuStreamWaitEvent(self.handle.0, event.handle.0, 0)) }
    }
}

pub(crate) struct Event {
    context: Context,
    handle: Handle<sys::CUevent_st>,
}

impl Event {
    /// The time from an `earlier` event to this one, or zero if that was later. Both have times, and have happened.
    pub(crate) fn since(&self, earlier: &Self) -> Result<Duration> {
        let mut milliseconds = 0.0;
        self.context.bind()?;
        // SAFETY: The pointer is to a local, and both events are alive.
        unsafe { call!(cuEventElapsedTime(&mut milliseconds, earlier.handle.0, self.handle.0)) }?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    /// After a fault on its GPU it never will, which is an error.
    pub(crate) fn has_happened(&self) -> Result<bool> {
        self.context.bind()?;
        // SAFETY: The event is alive.
        match unsafe { sys::cuEventQuery(&BINDING, self.handle.0) } {
            sys::CUDA_ERROR_NOT_READY => Ok(false),
            status => check("cuEventQuery", status).map(|()| true),
        }
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.context.bind()?;
        // SAFETY: The event is alive.
        waited(unsafe { call!(cuEventSynchronize(self.handle.0)) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: The event is not used again. The driver frees a pending one once it has happened.
        _ = self.context.bind().and_then(|()| unsafe { call!(cuEventDestroy_v2(self.handle.0)) });
    }
}
