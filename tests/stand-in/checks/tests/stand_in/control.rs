//! Counting calls, and making them fail.

use cudarc::driver::sys::CUresult::*;
use stand_in_control::{Counters, DeviceState};

use crate::faults::kernel;
use crate::fixture::{Buffer, synchronize};

#[test]
fn counters_belong_to_the_calling_thread() {
    let gpu = gpu!();
    let before = gpu.stand_in.process_counters();
    let (_, counted) = gpu.stand_in.count(|| {
        let (input, output) = (Buffer::of(&[1, 2]), Buffer::<i32>::unset(1));
        kernel("copy").queue(arguments![input, output]);
        output.read(1)
    });
    let expected = Counters {
        launches: 1,
        uploads: 1,
        downloads: 1,
        host_waits: 3,
        allocations: 2,
        module_loads: 1,
        bytes_moved: 12,
        operand_bytes: 12,
        ..Counters::default()
    };
    assert_eq!(counted, expected);
    assert_eq!(gpu.stand_in.process_counters() - before, expected);

    let stand_in = gpu.stand_in;
    assert_eq!(std::thread::spawn(move || stand_in.thread_counters()).join().unwrap(), Counters::default());
}

#[test]
fn a_device_accounts_for_its_memory_until_its_context_is_released() {
    let gpu = gpu!();
    Buffer::<u8>::unset(100);
    ok!(cuMemFree_v2(Buffer::<u8>::unset(50).0));
    assert_eq!(status!(cuMemAlloc_v2(&mut 0, usize::MAX)), CUDA_ERROR_OUT_OF_MEMORY);
    assert_eq!(
        gpu.stand_in.device(0),
        DeviceState { live_allocations: 1, live_bytes: 100, overhead_bytes: 0, context_active: true }
    );

    ok!(cuDevicePrimaryCtxRelease_v2(0));
    assert_eq!(gpu.stand_in.device(0), DeviceState::default());
    ok!(cuDevicePrimaryCtxRetain(&mut std::ptr::null_mut(), 0));
}

#[test]
fn the_chosen_allocation_fails_once_or_from_then_on() {
    let gpu = gpu!();
    let try_three = || [(); 3].map(|()| status!(cuMemAlloc_v2(&mut 0, 4)) == CUDA_ERROR_OUT_OF_MEMORY);
    gpu.stand_in.fail_allocation(2);
    assert_eq!(try_three(), [false, true, false]);
    gpu.stand_in.fail_allocations_from(2);
    assert_eq!(try_three(), [false, true, true]);
    assert_eq!(gpu.stand_in.clear_failures(), 3);
    assert_eq!(try_three(), [false; 3]);
}

#[test]
fn the_chosen_call_fails_with_the_chosen_code() {
    let gpu = gpu!();
    gpu.stand_in.fail_call("cuCtxSynchronize", 2, CUDA_ERROR_LAUNCH_TIMEOUT as u32);
    assert_eq!([(); 3].map(|()| synchronize()), [CUDA_SUCCESS, CUDA_ERROR_LAUNCH_TIMEOUT, CUDA_SUCCESS]);
}
