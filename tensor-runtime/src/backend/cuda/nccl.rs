//! NCCL, which carries tensors between the GPUs of several processes.
#![allow(unsafe_code)]

use std::any::Any;
use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::{Arc, Mutex};

use super::choice::{Library, Misfit, OLDEST_CUDA, Version};
use super::driver::{Event, Handle, Stream};
use super::sys::{SUCCESS, Status, nccl as sys};
use super::{Gpu, system};
use crate::backend::libraries::locate::Part;
use crate::backend::libraries::{Binding, Missing, Opened};
use crate::backend::{Addend, Allocation, Backend, Collective};
use crate::error::{Result, error};
use crate::sync::lock;

static BINDING: Binding = Binding::new(sys::SYMBOLS);

/// The first that has `ncclAvg`.
const OLDEST: Version = (2, 10);

/// Calls a function of NCCL, and turns its status into a `Result`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        check(stringify!($function), sys::$function(&BINDING, $($argument),*))
    };
}

fn check(function: &str, status: Status) -> Result<()> {
    if status == SUCCESS {
        return Ok(());
    }
    // SAFETY: The library has answered, so it is loaded. It gives a static C string for any number.
    let text = unsafe { CStr::from_ptr(sys::ncclGetErrorString(&BINDING, status.cast_signed())) };
    Err(error!(Distributed, "{function} failed with error {status}: {}", text.to_string_lossy())
        .with_hint("with NCCL_DEBUG=WARN, NCCL prints the cause"))
}

/// What a copy of the library says of itself.
pub(crate) struct Nccl {
    version: Version,
}

impl Library for Nccl {
    const NAME: &str = "NCCL";
    const PART: Part = Part::Nccl;
    const WHEEL: &str = "nvidia-nccl";
    const ALWAYS_HAS_SUFFIX: bool = true;

    fn binding() -> &'static Binding {
        &BINDING
    }

    fn inspect(opened: &Opened) -> Result<Self, Missing> {
        let mut code = 0;
        // SAFETY: The pointer is to a local.
        unsafe { sys::ncclGetVersion(opened, &mut code) };
        // Before 2.9 the code had four digits, which reads as older still.
        let version = (code.unsigned_abs() / 10_000, code.unsigned_abs() / 100 % 100);
        match version >= OLDEST {
            true => Ok(Self { version }),
            false => Err(Missing::Defect(format!("is older than {}.{}", OLDEST.0, OLDEST.1))),
        }
    }

    fn version(&self) -> Version {
        self.version
    }

    /// It does not tell. One that is too new for the driver fails when it connects.
    fn major(&self) -> u32 {
        OLDEST_CUDA
    }

    fn misfit_with_gpu(&self, _: Version, _: Version) -> Option<Misfit> {
        None
    }
}

impl Nccl {
    pub(crate) fn load() -> Result<&'static Self> {
        system::nccl()
    }

    /// What all ranks must be given to find each other. One of them makes it.
    pub(crate) fn unique_id(&self) -> Result<Vec<u8>> {
        let mut id = sys::ncclUniqueId { internal: [0; _] };
        // SAFETY: The pointer is to a local.
        unsafe { call!(ncclGetUniqueId(&mut id)) }.map(|()| bytemuck::cast_slice(&id.internal).to_vec())
    }

    /// Waits for all other ranks. `gpu` is one of this back end.
    pub(crate) fn connect(
        &self,
        gpu: &'static dyn Backend,
        id: &[u8],
        [rank, size]: [usize; 2],
    ) -> Result<Communicator> {
        let gpu: &Gpu = (gpu as &dyn Any).downcast_ref().expect("NCCL is only for GPUs");
        let internal = bytemuck::try_pod_read_unaligned::<[u8; 128]>(id)
            .map_err(|_| error!(Distributed, "NCCL's id has {} bytes", id.len()))?
            .map(|byte| byte as _);
        // It allocates buffers of its own. Making the stream also binds the context, by which NCCL knows the GPU.
        gpu.pool().empty_cache()?;
        let (stream, mut handle) = (gpu.copies.context.stream()?, ptr::null_mut());
        // SAFETY: The pointer is to a local.
        unsafe {
            call!(ncclCommInitRank(&mut handle, size as i32, sys::ncclUniqueId { internal }, rank as i32))
        }?;
        Ok(Communicator { gpu, stream, handle: Mutex::new(Some(Handle(handle))), rank, size })
    }
}

/// One rank's end of the connections. Like its GPU it stays open for good: closing it waits for the other ranks.
pub(crate) struct Communicator {
    gpu: &'static Gpu,
    /// Its own, so that collectives overlap with computation.
    stream: Stream,
    /// Only one thread at a time may use it. It is `None` once aborted.
    handle: Mutex<Option<Handle<sys::ncclComm>>>,
    rank: usize,
    size: usize,
}

impl Communicator {
    /// Queues `collective` behind all work so far. The host does not wait.
    pub(crate) fn start(&self, collective: Collective, buffer: Allocation) -> Result<Queued> {
        let (gpu, stream) = (self.gpu, self.stream.handle.0);
        let (at, bytes) = (|offset| (buffer.address() + offset as u64) as *mut c_void, buffer.len());
        self.stream.wait_for(&gpu.record(gpu.queue.stream()?)?)?;
        let handle = lock(&self.handle);
        let comm = handle.ok_or_else(|| error!(Distributed, "NCCL has been aborted"))?.0;
        // SAFETY: The wait has bound the context. The addresses are in the buffer, which is in the GPU's memory. That is
        // not used again before the collective has ended, as `Queued` sees to.
        unsafe {
            match collective {
                Collective::Sum { addend, is_mean } => {
                    let datatype = match addend {
                        Addend::F32 => sys::ncclFloat32,
                        Addend::F64 => sys::ncclFloat64,
                        Addend::I64 => sys::ncclInt64,
                    };
                    let (count, operation) =
                        (bytes / addend.dtype().size(), if is_mean { sys::ncclAvg } else { sys::ncclSum });
                    call!(ncclAllReduce(at(0), at(0), count, datatype, operation, comm, stream))
                }
                Collective::Gather => {
                    let part = bytes / self.size;
                    call!(ncclAllGather(at(self.rank * part), at(0), part, sys::ncclUint8, comm, stream))
                }
                Collective::Broadcast { root } => {
                    call!(ncclBroadcast(at(0), at(0), bytes, sys::ncclUint8, root as i32, comm, stream))
                }
            }
        }?;
        drop(handle);
        match gpu.record(self.stream) {
            Ok(event) => Ok(Queued { gpu, end: End(Arc::new(event)), buffer: Some(buffer) }),
            Err(error) => {
                std::mem::forget(buffer);
                Err(error)
            }
        }
    }

    /// Fails if the network has, under a collective that was queued.
    pub(crate) fn check(&self) -> Result<()> {
        let mut status = 0;
        if let Ok(Some(comm)) = self.handle.try_lock().as_deref() {
            // SAFETY: The communicator is alive and locked, and the pointer is to a local.
            unsafe { call!(ncclCommGetAsyncError(comm.0, &mut status)) }?;
        }
        check("a collective of NCCL", status.cast_unsigned())
    }

    /// Ends the collectives that are queued, unless a thread is inside NCCL. Later work then computes with whatever their
    /// buffers hold, so [`spoil_results`](super::spoil_results) must come first.
    pub(crate) fn try_abort(&self) -> bool {
        let Ok(mut handle) = self.handle.try_lock() else { return false };
        if let Some(comm) = handle.take() {
            // SAFETY: The communicator is alive and locked, and is not used again.
            unsafe { sys::ncclCommAbort(&BINDING, comm.0) };
        }
        true
    }
}

/// The end of a collective on its stream.
#[derive(Clone)]
pub(crate) struct End(Arc<Event>);

impl End {
    pub(crate) fn has_happened(&self) -> Result<bool> {
        self.0.has_happened()
    }
}

/// A collective that may be under way, with its buffer.
pub(crate) struct Queued {
    gpu: &'static Gpu,
    pub end: End,
    /// Only empty once it is finished.
    buffer: Option<Allocation>,
}

impl Queued {
    /// Makes later work on the GPU wait for it. The host does not wait.
    pub(crate) fn finish(mut self) -> Result<Allocation> {
        self.gpu.queue.lane.stream.wait_for(&self.end.0)?;
        Ok(self.buffer.take().expect("it is finished once"))
    }
}

impl Drop for Queued {
    /// One that is given up may never end, so neither can its memory be used again nor can the GPU wait for it.
    fn drop(&mut self) {
        std::mem::forget(self.buffer.take());
    }
}
