//! A context, and what it owns: memory and kernels.

use std::ffi::CStr;
use std::ptr::{self, NonNull};
use std::sync::RwLock;

use situ_kernels::cuda::Address;

use super::{BINDING, Handle, Stream, attribute, call, check, sys, waited};
use crate::Result;

/// Written while a stream is captured. A wait for a whole context would fail meanwhile, and spoil the capture.
pub(super) static CAPTURES: RwLock<()> = RwLock::new(());

/// `None` where the driver said that memory has run out.
fn unless_full<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == crate::ErrorKind::OutOfMemory => Ok(None),
        other => other.map(Some),
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Context {
    pub(super) handle: Handle<sys::CUctx_st>,
    pub(super) device: i32,
}

impl Context {
    /// Makes it current on this thread. Other code may have changed that since the last call.
    pub(crate) fn bind(self) -> Result<()> {
        // SAFETY: The context is retained for the life of the process.
        unsafe { call!(cuCtxSetCurrent(self.handle.0)) }
    }

    /// Waits for all of its streams.
    pub(crate) fn synchronize(self) -> Result<()> {
        let _between_captures = CAPTURES.read();
        self.bind()?;
        // SAFETY: A context is current.
        waited(unsafe { call!(cuCtxSynchronize()) })
    }

    /// Whether the GPU has no memory of its own, but shares the host's.
    pub(crate) fn is_integrated(self) -> Result<bool> {
        attribute(self.device, sys::CU_DEVICE_ATTRIBUTE_INTEGRATED).map(|value| value != 0)
    }

    /// Lets this GPU reach the memory of another directly, if the machine has a path between them.
    pub(crate) fn enable_access_to(self, peer: Self) -> Result<()> {
        let mut is_possible = 0;
        self.bind()?;
        // SAFETY: The pointer is to a local, and both contexts live as long as the process.
        unsafe {
            call!(cuDeviceCanAccessPeer(&mut is_possible, self.device, peer.device))?;
            if is_possible == 0 { Ok(()) } else { call!(cuCtxEnablePeerAccess(peer.handle.0, 0)) }
        }
    }

    pub(crate) fn free_bytes(self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        self.bind()?;
        // SAFETY: Both pointers are to locals.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| free)
    }

    /// More than 0 bytes, aligned to at least 256.
    pub(crate) fn allocate(self, bytes: usize) -> Result<Option<Address>> {
        let mut address = 0;
        self.bind()?;
        // SAFETY: The pointer is to a local.
        unless_full(unsafe { call!(cuMemAlloc_v2(&mut address, bytes)) }.map(|()| address))
    }

    /// Waits until no queued work can use them, and frees them.
    pub(crate) fn free(self, addresses: Vec<Address>) -> Result<()> {
        self.synchronize()?;
        // SAFETY: An address in a GPU's memory is only a number to the host, and the driver checks it.
        addresses.into_iter().try_for_each(|address| unsafe { call!(cuMemFree_v2(address)) })
    }

    pub(crate) fn allocate_pinned(self, bytes: usize) -> Result<Option<Pinned>> {
        let mut start = ptr::null_mut();
        self.bind()?;
        // SAFETY: The pointer is to a local. With no flags the memory is cached, and so quick to read.
        let allocated = unless_full(unsafe { call!(cuMemHostAlloc(&mut start, bytes, 0)) })?;
        Ok(allocated.and(NonNull::new(start.cast::<u8>())).map(|start| {
            // SAFETY: The driver has just handed over `bytes` bytes at `start`.
            unsafe { start.write_bytes(0, bytes) };
            Pinned { start: Some(Handle(start.as_ptr())), len: bytes }
        }))
    }

    /// Waits until no queued work can use them, and frees them.
    pub(crate) fn free_pinned(self, blocks: Vec<Pinned>) -> Result<()> {
        self.synchronize()?;
        // SAFETY: Each came from `cuMemHostAlloc`, and is consumed here, so no slice of it is left.
        blocks
            .iter()
            .filter_map(|block| block.start)
            .try_for_each(|start| unsafe { call!(cuMemFreeHost(start.0.cast())) })
    }

    /// A stream that does not wait for the default stream of other libraries. It is never destroyed.
    pub(crate) fn stream(self) -> Result<Stream> {
        let mut stream = ptr::null_mut();
        self.bind()?;
        // SAFETY: The pointer is to a local.
        unsafe { call!(cuStreamCreate(&mut stream, sys::CU_STREAM_NON_BLOCKING)) }?;
        Ok(Stream { context: self, handle: Handle(stream) })
    }

    /// Loads a kernel for good. `image` is a CUBIN or PTX with its final zero, as NVRTC made it. Its launches ask for
    /// `shared_bytes`.
    pub(crate) fn load(self, image: &[u8], name: &CStr, shared_bytes: u32) -> Result<Function> {
        let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
        // The driver reads an ELF header in place, so it is given aligned words.
        let words: Vec<u64> = bytemuck::pod_collect_to_vec(image);
        self.bind()?;
        // SAFETY: The pointers are to locals. The image is whole, and says its own length. A module whose function
        // was not had is of no use to anything else.
        unsafe {
            call!(cuModuleLoadData(&mut module, words.as_ptr().cast()))?;
            call!(cuModuleGetFunction(&mut function, module, name.as_ptr()))
                .and_then(|()| match shared_bytes.cast_signed() {
                    0 => Ok(()),
                    bytes => call!(cuFuncSetAttribute(
                        function,
                        sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                        bytes
                    )),
                })
                .inspect_err(|_| _ = call!(cuModuleUnload(module)))?;
        }
        Ok(Function(Handle(function)))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Function(pub(super) Handle<sys::CUfunc_st>);

/// Page-locked host memory, which a GPU can reach while the processor does something else.
#[derive(Default)]
pub(crate) struct Pinned {
    start: Option<Handle<u8>>,
    len: usize,
}

impl Pinned {
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: It owns `len` initialised bytes at `start`. Whoever queues a copy keeps it until that is done.
        self.start.map_or(&mut [], |start| unsafe { std::slice::from_raw_parts_mut(start.0, self.len) })
    }
}
