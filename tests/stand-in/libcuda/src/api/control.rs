//! The driver's side of the `stand-in-control` crate.

use std::ffi::{CString, c_char, c_void};

use stand_in_control::interface::{Interface, Reading};
use stand_in_control::{Counters, DeviceState, GraphCounters};

use super::{read_text, with_driver};
use crate::caller::{Caller, Plan, Trigger};
use crate::error::Code;
use crate::{journal, meters};

#[unsafe(no_mangle)]
static STAND_IN_CONTROL: Interface = Interface {
    thread_counters,
    process_counters,
    device,
    fail_allocation,
    fail_call,
    clear_failures,
    fault_count,
    fault_length,
    copy_fault,
    graph_counters,
    start_meter,
    stop_meter,
};

extern "C" fn thread_counters() -> Counters {
    journal::thread_counters()
}

extern "C" fn process_counters() -> Counters {
    journal::process_counters()
}

extern "C" fn device(ordinal: usize) -> DeviceState {
    with_driver(|driver| Ok(driver.device_state(ordinal))).unwrap_or_default()
}

extern "C" fn fail_allocation(nth: u64, persists: bool) {
    let plan = Plan { trigger: Trigger::Allocation, nth, persists, code: Code::ERROR_OUT_OF_MEMORY };
    Caller::with(|caller| caller.plan(plan));
}

unsafe extern "C" fn fail_call(name: *const c_char, nth: u64, code: u32) {
    // SAFETY: the control crate passes a C string.
    if let Ok(name) = unsafe { read_text(name) } {
        let plan = Plan { trigger: Trigger::Call(name.into()), nth, persists: false, code: Code(code) };
        Caller::with(|caller| caller.plan(plan));
    }
}

extern "C" fn clear_failures() -> u64 {
    Caller::with(Caller::clear_plans)
}

extern "C" fn fault_count() -> usize {
    journal::faults().len()
}

extern "C" fn fault_length(index: usize) -> usize {
    journal::faults().get(index).map_or(0, String::len)
}

unsafe extern "C" fn copy_fault(index: usize, destination: *mut u8) {
    if let Some(fault) = journal::faults().get(index) {
        // SAFETY: the control crate provides `fault_length(index)` bytes.
        unsafe { destination.copy_from(fault.as_ptr(), fault.len()) }
    }
}

extern "C" fn graph_counters() -> GraphCounters {
    journal::graph_counters()
}

extern "C" fn start_meter() -> u64 {
    finish_queued_work();
    meters::start()
}

unsafe extern "C" fn stop_meter(meter: u64, reading: Reading, context: *mut c_void) {
    finish_queued_work();
    for (name, costs) in meters::stop(meter) {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the control crate passes the context that `reading` expects, and `name` outlives the call.
        unsafe { reading(context, name.as_ptr(), costs) }
    }
}

fn finish_queued_work() {
    // A driver that has not started has none.
    _ = with_driver(|driver| {
        (0..driver.settings.devices).for_each(|device| driver.finish_device(device));
        Ok(())
    });
}
