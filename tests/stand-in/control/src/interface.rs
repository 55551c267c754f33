//! The table of functions that the stand-in `libcuda` exports for this crate.

use std::ffi::{c_char, c_void};

use libloading::Library;

use crate::{Costs, Counters, DeviceState, GraphCounters};

/// Receives the costs of the kernel whose name is a C string, with the `context` that came with it.
pub type Reading = unsafe extern "C" fn(context: *mut c_void, name: *const c_char, costs: Costs);

/// Each field backs the method of [`StandIn`](crate::StandIn) with the like name.
#[repr(C)]
#[derive(Debug)]
pub struct Interface {
    pub thread_counters: extern "C" fn() -> Counters,
    pub process_counters: extern "C" fn() -> Counters,
    pub device: extern "C" fn(ordinal: usize) -> DeviceState,
    pub fail_allocation: extern "C" fn(nth: u64, persists: bool),
    pub fail_call: unsafe extern "C" fn(name: *const c_char, nth: u64, code: u32),
    pub clear_failures: extern "C" fn() -> u64,
    pub fault_count: extern "C" fn() -> usize,
    pub fault_length: extern "C" fn(index: usize) -> usize,
    pub copy_fault: unsafe extern "C" fn(index: usize, destination: *mut u8),
    pub graph_counters: extern "C" fn() -> GraphCounters,
    pub start_meter: extern "C" fn() -> u64,
    pub stop_meter: unsafe extern "C" fn(meter: u64, reading: Reading, context: *mut c_void),
}

impl Interface {
    pub(crate) fn load() -> Option<&'static Self> {
        // SAFETY: a CUDA driver, real or not, may be loaded at any time and from any thread.
        let library = unsafe { Library::new("libcuda.so.1") }.ok()?;
        // SAFETY: only the stand-in exports this symbol, as a static of this type. The library is leaked,
        // so the static lives on.
        unsafe { Box::leak(Box::new(library)).get::<*const Self>("STAND_IN_CONTROL").ok()?.as_ref() }
    }
}
