//! Devices, their primary contexts, and the objects that those own.

mod capture;
mod copies;
mod graphs;
mod memory;
mod modules;
mod streams;
mod work;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use capture::CaptureMode;
pub use copies::Mode;
pub use modules::Image;
use stand_in_control::DeviceState;
use stand_in_executor::Memory;
pub use work::Work;

use self::capture::Capture;
use self::graphs::{Executable, Graph};
use self::modules::{Function, LoadedModule};
use self::streams::{Event, Stream};
use crate::caller::Caller;
use crate::error::{Code, Result};
use crate::pinned::Pinned;
use crate::settings::Settings;

/// What the client holds in place of a pointer to a stream, an event, a module, a function or a graph.
/// None is ever reused, so a stale one is always noticed.
pub type Handle = usize;

/// Lower values mean the default stream, or stand for a device's context or memory pool.
const FIRST_HANDLE: Handle = 0x1_0000;

pub struct Driver {
    pub settings: Settings,
    contexts: Vec<Context>,
    memory: Memory,
    /// By host address.
    pinned: BTreeMap<usize, Arc<Pinned>>,
    streams: BTreeMap<Handle, Stream>,
    events: BTreeMap<Handle, Event>,
    modules: BTreeMap<Handle, LoadedModule>,
    functions: BTreeMap<Handle, Function>,
    graphs: BTreeMap<Handle, Graph>,
    executables: BTreeMap<Handle, Executable>,
    /// By stream.
    captures: BTreeMap<Handle, Capture>,
    next_handle: Handle,
}

/// The primary context of a device, which is the only kind that the stand-in has.
#[derive(Default)]
struct Context {
    retains: usize,
    /// The first fault, which every later call returns.
    sticky_error: Option<Code>,
    /// The devices whose memory its kernels may use, one bit each.
    peers: u64,
    default_stream: Handle,
    /// The size of each allocation by address, as of the calls made. `Driver::memory` lags behind this by
    /// the allocations and frees that are still queued.
    allocations: BTreeMap<u64, usize>,
    allocated_bytes: usize,
    overhead_bytes: usize,
}

impl Driver {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            contexts: (0..settings.devices).map(|_| Context::default()).collect(),
            memory: Memory::default(),
            pinned: BTreeMap::new(),
            streams: BTreeMap::new(),
            events: BTreeMap::new(),
            modules: BTreeMap::new(),
            functions: BTreeMap::new(),
            graphs: BTreeMap::new(),
            executables: BTreeMap::new(),
            captures: BTreeMap::new(),
            next_handle: FIRST_HANDLE,
        }
    }

    fn new_handle(&mut self) -> Handle {
        self.next_handle += 16;
        self.next_handle
    }

    pub fn device(&self, ordinal: i32) -> Result<usize> {
        let device = usize::try_from(ordinal).ok().filter(|&device| device < self.contexts.len());
        device.ok_or(Code::ERROR_INVALID_DEVICE.into())
    }

    pub fn device_state(&self, device: usize) -> DeviceState {
        self.contexts.get(device).map_or_else(DeviceState::default, |context| DeviceState {
            live_allocations: context.allocations.len(),
            live_bytes: context.allocated_bytes,
            overhead_bytes: context.overhead_bytes,
            context_active: context.retains > 0,
        })
    }

    pub fn retain_context(&mut self, device: usize) {
        if self.contexts[device].retains == 0 {
            self.contexts[device].default_stream = self.add_stream(device, false);
        }
        self.contexts[device].retains += 1;
    }

    /// The last release destroys all that the context owns, and with that its sticky error.
    pub fn release_context(&mut self, device: usize) -> Result {
        match self.contexts[device].retains {
            0 => return Err(Code::ERROR_INVALID_CONTEXT.because("the context is not retained")),
            1 => {
                self.finish_device(device);
                self.contexts[device] = Context::default();
                self.memory.clear(device);
                self.streams.retain(|_, stream| stream.device != device);
                self.events.retain(|_, event| event.device != device);
                self.modules.retain(|_, module| module.device != device);
                self.functions.retain(|_, function| function.device != device);
                self.graphs.retain(|_, graph| graph.device != device);
                self.executables.retain(|_, executable| executable.device != device);
                self.captures.retain(|_, capture| capture.device != device);
            }
            _ => self.contexts[device].retains -= 1,
        }
        Ok(())
    }

    /// The device of the calling thread's context, which must be alive but may have faulted.
    pub fn bound_device(&self) -> Result<usize> {
        let device = Caller::with(|caller| caller.contexts.last().copied())
            .ok_or_else(|| Code::ERROR_INVALID_CONTEXT.because("no context is current on this thread"))?;
        match self.contexts[device].retains {
            0 => Err(Code::ERROR_CONTEXT_IS_DESTROYED.because("the current context has been released")),
            _ => Ok(device),
        }
    }

    /// The device of the calling thread's context, which must be fit for work.
    pub fn current_device(&self) -> Result<usize> {
        let device = self.bound_device()?;
        self.check_health(device)?;
        Ok(device)
    }

    fn check_health(&self, device: usize) -> Result {
        self.contexts[device].sticky_error.map_or(Ok(()), |code| Err(code.into()))
    }

    /// Refuses an object of another device's context.
    pub fn check_current(&self, what: &str, owner: usize) -> Result {
        match self.current_device()? {
            current if current == owner => Ok(()),
            current => Err(Code::ERROR_INVALID_HANDLE
                .because(format!("the {what} belongs to device {owner}, but device {current} is current"))),
        }
    }

    pub fn enable_peer_access(&mut self, peer: usize) -> Result {
        let device = self.current_device()?;
        let peers = &mut self.contexts[device].peers;
        if peer == device {
            Err(Code::ERROR_INVALID_DEVICE.because("a device is not its own peer"))
        } else if !self.settings.has_peer_access {
            Err(Code::ERROR_PEER_ACCESS_UNSUPPORTED.because("`cuDeviceCanAccessPeer` would have said no"))
        } else if *peers >> peer & 1 == 1 {
            Err(Code::ERROR_PEER_ACCESS_ALREADY_ENABLED.into())
        } else {
            *peers |= 1 << peer;
            Ok(())
        }
    }
}

fn no_such(what: &str, handle: Handle) -> crate::error::Error {
    Code::ERROR_INVALID_HANDLE.because(format!("{handle:#x} is not a live {what}"))
}
