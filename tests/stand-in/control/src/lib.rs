//! Lets a test count the stand-in CUDA driver's calls, inspect its devices and make it fail.
//!
//! Tests run side by side in one process, so counts and planned failures belong to the calling thread.
//!
//! ```
//! # fn training_step() {}
//! if let Some(stand_in) = stand_in_control::StandIn::find() {
//!     let ((), counted) = stand_in.count(training_step);
//!     assert_eq!(counted.downloads, 0);
//! }
//! ```

mod costs;
mod counters;
#[doc(hidden)]
pub mod interface;

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;

pub use costs::Costs;
pub use counters::{Counters, GraphCounters};
use interface::Interface;

/// What one device holds.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DeviceState {
    /// Allocations made and not yet freed, by any thread.
    pub live_allocations: usize,
    /// Their total size, as requested.
    pub live_bytes: usize,
    /// What modules, launches and cuBLAS have taken beside them. See `STAND_IN_OVERHEAD`.
    pub overhead_bytes: usize,
    /// Whether its primary context is retained.
    pub context_active: bool,
}

/// The stand-in driver of this process.
#[derive(Debug, Clone, Copy)]
pub struct StandIn(&'static Interface);

impl StandIn {
    /// Returns `None` if the `libcuda` on the loader's path is a real one, or if there is none.
    pub fn find() -> Option<Self> {
        static FOUND: OnceLock<Option<&Interface>> = OnceLock::new();
        FOUND.get_or_init(Interface::load).map(Self)
    }

    /// What the calling thread has asked of the driver so far.
    pub fn thread_counters(self) -> Counters {
        (self.0.thread_counters)()
    }

    /// What all threads have asked of the driver so far.
    pub fn process_counters(self) -> Counters {
        (self.0.process_counters)()
    }

    /// Runs `work`, and returns its result with what it asked of the driver on this thread.
    pub fn count<T>(self, work: impl FnOnce() -> T) -> (T, Counters) {
        let before = self.thread_counters();
        let result = work();
        (result, self.thread_counters() - before)
    }

    /// What the calling thread has asked of executable graphs so far.
    pub fn graph_counters(self) -> GraphCounters {
        (self.0.graph_counters)()
    }

    /// Runs `work`, and returns its result with the costs of the kernels that ran meanwhile, by name.
    ///
    /// It sees the kernels of all threads, and finishes all queued work before and after. In a dry run the
    /// costs are estimates, from at most 16 blocks of each launch that read zeros in place of unset memory.
    pub fn meter<T>(self, work: impl FnOnce() -> T) -> (T, BTreeMap<String, Costs>) {
        unsafe extern "C" fn insert(map: *mut c_void, name: *const c_char, costs: Costs) {
            // SAFETY: the driver passes a C string, and the pointer to `kernels` that it was given below.
            let (map, name) = unsafe { (&mut *map.cast::<BTreeMap<String, Costs>>(), CStr::from_ptr(name)) };
            map.insert(name.to_string_lossy().into_owned(), costs);
        }

        let meter = (self.0.start_meter)();
        // A meter that a failed test left running would slow all the others.
        let result = catch_unwind(AssertUnwindSafe(work));
        let mut kernels = BTreeMap::<String, Costs>::new();
        // SAFETY: `insert` takes its context for a map of this type, which outlives the call.
        unsafe { (self.0.stop_meter)(meter, insert, (&raw mut kernels).cast()) };
        (result.unwrap_or_else(|panic| resume_unwind(panic)), kernels)
    }

    /// The state of a device. One that does not exist holds nothing.
    pub fn device(self, ordinal: usize) -> DeviceState {
        (self.0.device)(ordinal)
    }

    /// Makes this thread's `nth` next device or pinned allocation run out of memory. The very next is 1.
    pub fn fail_allocation(self, nth: u64) {
        (self.0.fail_allocation)(nth, false);
    }

    /// Like [`fail_allocation`](Self::fail_allocation), but every later allocation fails too.
    pub fn fail_allocations_from(self, nth: u64) {
        (self.0.fail_allocation)(nth, true);
    }

    /// Makes this thread's `nth` next call of a function of the driver or of a library do nothing and return
    /// `code`. The very next is 1. `entry_point` is the exported name, such as `cuMemcpyHtoDAsync_v2`.
    ///
    /// # Panics
    /// If `entry_point` contains a NUL.
    pub fn fail_call(self, entry_point: &str, nth: u64, code: u32) {
        let name = CString::new(entry_point).expect("a symbol's name has no NUL");
        // SAFETY: `name` is a C string that outlives the call.
        unsafe { (self.0.fail_call)(name.as_ptr(), nth, code) }
    }

    /// Cancels this thread's planned failures, and returns how many calls they failed since it last did so.
    /// Zero means that the work ended before the chosen call, which is how a sweep over `nth` knows to stop.
    pub fn clear_failures(self) -> u64 {
        (self.0.clear_failures)()
    }

    /// Every fault of device work and every misuse of the API so far, on any thread, as it was printed.
    pub fn faults(self) -> Vec<String> {
        let fault = |index| {
            let mut text = vec![0; (self.0.fault_length)(index)];
            // SAFETY: `text` has room for the fault, and a recorded fault never changes.
            unsafe { (self.0.copy_fault)(index, text.as_mut_ptr()) };
            String::from_utf8_lossy(&text).into_owned()
        };
        (0..(self.0.fault_count)()).map(fault).collect()
    }
}
