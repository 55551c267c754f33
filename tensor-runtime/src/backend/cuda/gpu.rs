//! One open GPU.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex};

use situ_kernels::cuda::{Kernel, Launch};

use super::blas::Blas;
use super::clock::Clock;
use super::compiler::Compiler;
use super::driver::{Function, Stream};
use super::memory::{DeviceMemory, PinnedMemory};
use super::system::{Usable, usable};
use super::transfer::InFlight;
use crate::backend::Backend;
use crate::error::{Error, ErrorKind, Result, error};
use crate::memory::{Accounts, Pool, Rounded};
use crate::sync::lock;

static WAITS_FOR_EACH_LAUNCH: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("SITU_SYNC").is_some_and(|value| !value.is_empty() && value != "0"));

/// It stays open until the process ends, so tensors can be dropped at any time and on any thread.
pub(super) struct Gpu {
    ordinal: usize,
    pub(super) compute: Stream,
    /// For `to_async`, so that its copies overlap with computation.
    pub(super) copies: Stream,
    pub(super) memory: Pool<DeviceMemory>,
    pub(super) pinned: Pool<PinnedMemory>,
    pub(super) in_flight: InFlight,
    pub(super) clock: &'static Clock,
    compiler: Compiler,
    pub(super) blas: Blas,
    /// The GPUs whose memory it has asked for access to.
    peers: Mutex<BTreeSet<usize>>,
}

/// Opens a GPU for good. The caller makes sure that this succeeds only once for each.
pub(crate) fn open(ordinal: usize) -> Result<&'static dyn Backend> {
    let gpu = Gpu::new(ordinal, &usable(ordinal)?).map_err(|error| {
        error!(
            DeviceUnavailable,
            "cuda:{ordinal} could not be opened ({}): see in `nvidia-smi` whether another program holds it",
            error.message()
        )
    })?;
    Ok(Box::leak(Box::new(gpu)))
}

impl Gpu {
    fn new(ordinal: usize, &Usable { driver, nvrtc, target, capability }: &Usable) -> Result<Self> {
        let context = driver.context(ordinal)?;
        let compute = context.stream()?;
        Ok(Self {
            ordinal,
            compute,
            copies: context.stream()?,
            memory: Pool::new(DeviceMemory { context, ordinal, is_integrated: context.is_integrated()? }),
            pinned: Pool::new(PinnedMemory(context)),
            in_flight: InFlight::default(),
            clock: Clock::new(ordinal, compute),
            compiler: Compiler::new(nvrtc, target, context),
            blas: Blas::new(compute, capability),
            peers: Mutex::default(),
        })
    }

    pub(super) fn function(&self, kernel: &Kernel) -> Result<Function> {
        self.making_room(|| self.compiler.function(kernel))
    }

    pub(super) fn launch(&self, mut launch: Launch) -> Result<()> {
        let function = self.function(&launch.kernel)?;
        self.clock.timing(true, || self.making_room(|| self.compute.launch(function, &mut launch)))?;
        self.queued()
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
            _ = self.making_room(|| self.compute.context.enable_access_to(peer.compute.context));
        }
    }

    /// Called after work has been queued.
    pub(super) fn queued(&self) -> Result<()> {
        if *WAITS_FOR_EACH_LAUNCH { self.compute.synchronize() } else { Ok(()) }
    }
}
