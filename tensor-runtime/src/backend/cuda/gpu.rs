//! One open GPU.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex};

use situ_kernels::DType;
use situ_kernels::cuda::{Launch, Plan};

use super::blas::Blas;
use super::blas_lt::BlasLt;
use super::choice::Version;
use super::clock::Clock;
use super::command::{Command, Lane};
use super::compiler::Compiler;
use super::cudnn::Dnn;
use super::driver::{Function, KernelCall, Stream};
use super::fast_paths::Verdicts;
use super::memory::{DeviceMemory, PinnedMemory};
use super::queue::Queue;
use super::system::{Usable, usable};
use crate::backend::{Backend, meter};
use crate::error::{Error, ErrorKind, Result, error};
use crate::memory::{Accounts, Lease, Pool, Rounded};
use crate::sync::lock;

static WAITS_FOR_EACH_LAUNCH: LazyLock<bool> = LazyLock::new(|| super::is_set("SITU_SYNC"));

/// It stays open until the process ends, so tensors can be dropped at any time and on any thread.
pub(super) struct Gpu {
    pub(super) ordinal: usize,
    pub(super) capability: Version,
    pub(super) queue: &'static Queue,
    /// Made for the first graph.
    capturing: Mutex<Option<&'static Lane>>,
    /// For `to_async`, so that its copies overlap with computation.
    pub(super) copies: Stream,
    pub(super) memory: Pool<DeviceMemory>,
    pub(super) pinned: Pool<PinnedMemory>,
    pub(super) clock: &'static Clock,
    compiler: Compiler,
    pub(super) verdicts: Verdicts,
    /// The GPUs whose memory it has asked for access to.
    peers: Mutex<BTreeSet<usize>>,
}

/// Opens a GPU for good. The caller makes sure that this succeeds only once for each.
pub(crate) fn open(ordinal: usize) -> Result<&'static dyn Backend> {
    let gpu = Gpu::new(ordinal, usable(ordinal)?).map_err(|error| {
        error!(
            DeviceUnavailable,
            "cuda:{ordinal} could not be opened ({}): see in `nvidia-smi` whether another program holds it",
            error.message()
        )
    })?;
    Ok(Box::leak(Box::new(gpu)))
}

impl Gpu {
    fn new(ordinal: usize, Usable { driver, nvrtc, target, properties }: Usable) -> Result<Self> {
        let context = driver.context(ordinal)?;
        let (stream, copies, is_integrated) =
            (context.stream()?, context.stream()?, context.is_integrated()?);
        let (blas_lt, dnn) =
            (Box::leak(Box::new(BlasLt::new(context))), Box::leak(Box::new(Dnn::new(context))));
        let queue = Queue::new(Lane { stream, blas: Blas::new(stream, None), blas_lt, dnn });
        Ok(Self {
            ordinal,
            capability: properties.compute_capability,
            queue,
            capturing: Mutex::new(None),
            copies,
            memory: Pool::new(DeviceMemory { context, queue, ordinal, is_integrated }),
            pinned: Pool::new(PinnedMemory(context)),
            clock: Clock::new(ordinal, stream),
            compiler: Compiler::new(nvrtc, target, context),
            verdicts: Verdicts::new(properties),
            peers: Mutex::default(),
        })
    }

    /// The lane on which calls of libraries are captured. There cuBLAS cannot allocate, so it gets a workspace for good.
    pub(super) fn capturing(&self) -> Result<&'static Lane> {
        let (mut slot, own) = (lock(&self.capturing), &self.queue.lane);
        let lane = match *slot {
            Some(lane) => lane,
            None => {
                let (stream, bytes) = (own.stream.context.stream()?, Blas::workspace_bytes(self.capability));
                let full = || error!(OutOfMemory, "there is no room for the workspace of graphs");
                let workspace = self.making_room(|| stream.context.allocate(bytes)?.ok_or_else(full))?;
                *slot.insert(Box::leak(Box::new(Lane {
                    stream,
                    blas: Blas::new(stream, Some((workspace, bytes))),
                    ..*own
                })))
            }
        };
        // While a record is sent, the cache cannot make room for them.
        self.making_room(|| lane.blas.start().and_then(|()| own.blas.start())).map(|()| lane)
    }

    pub(super) fn function(&self, launch: &Launch) -> Result<Function> {
        self.making_room(|| self.compiler.function(launch))
    }

    pub(super) fn launch(&self, launch: Launch) -> Result<()> {
        self.submit(Command::Kernel(KernelCall::new(self.function(&launch)?, launch)?))
    }

    /// Queues the launches that `make` plans, with the scratch memory that they need.
    pub(super) fn run(&'static self, make: impl Fn(&mut Plan)) -> Result<()> {
        let (mut plan, scratch) = (Plan::new(None), &mut None);
        make(&mut plan);
        if plan.scratch_bytes > 0 {
            plan = Plan::new(Some(scratch.insert(self.allocate(plan.scratch_bytes, DType::U8)?).address()));
            make(&mut plan);
        }
        plan.launches.into_iter().try_for_each(|launch| self.launch(launch))
    }

    pub(super) fn submit(&self, command: Command) -> Result<()> {
        let Some((command, _)) = self.unless_recorded(command, None)? else { return Ok(()) };
        self.clock.timing(true, || self.making_room(|| self.queue.lane.queue(&command)))?;
        self.queued()
    }

    /// [`Queue::record`], except that work which is timed or waited for is never held back.
    pub(super) fn unless_recorded(
        &self,
        command: Command,
        staged: Option<Lease<PinnedMemory>>,
    ) -> Result<Option<(Command, Option<Lease<PinnedMemory>>)>> {
        if meter::is_on() || *WAITS_FOR_EACH_LAUNCH {
            return self.queue.stream().map(|_| Some((command, staged)));
        }
        self.queue.record(command, staged)
    }

    /// Makes a call for which the driver or cuBLAS may need memory of its own, which the cache may be holding.
    /// The call must do no harm if it is repeated.
    #[inline]
    pub(super) fn making_room<T>(&self, mut call: impl FnMut() -> Result<T>) -> Result<T> {
        let is_full = |error: &Error| error.kind() == ErrorKind::OutOfMemory;
        match call() {
            Err(error) if is_full(&error) => self.memory.empty_cache()?,
            other => return other,
        }
        call().map_err(|error| if is_full(&error) { self.out_of_memory(error) } else { error })
    }

    #[cold]
    fn out_of_memory(&self, cause: Error) -> Error {
        let held = Rounded(self.memory.memory().reserved as u128);
        cause
            .within(format_args!("out of memory on cuda:{}, with {held} held", self.ordinal))
            .with_hint("CUDA needs some memory beside the tensors: use a smaller batch, or drop tensors that are no longer needed")
    }

    /// Asks once for direct access to the memory of `peer`. Without it, the driver copies through the host.
    pub(super) fn reach(&self, peer: &Self) {
        if lock(&self.peers).insert(peer.ordinal) {
            // A refusal costs only speed. Another library may have asked already, or the GPU have all the peers it can.
            _ = self.making_room(|| self.copies.context.enable_access_to(peer.copies.context));
        }
    }

    /// Called after work has been queued.
    pub(super) fn queued(&self) -> Result<()> {
        if *WAITS_FOR_EACH_LAUNCH { self.queue.stream()?.synchronize() } else { Ok(()) }
    }
}
