//! Queued work runs only when something waits for it.

use std::ffi::c_void;

use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{CUevent, CUstream};

use crate::faults::kernel;
use crate::fixture::{Buffer, DEFAULT_STREAM, Launch, independent_stream, synchronize};

/// One `i32` of pinned memory.
struct Pinned(*mut c_void);

impl Pinned {
    fn new(value: i32) -> Self {
        let pinned = Self(get!(cuMemHostAlloc(4, 0)));
        pinned.set(value);
        pinned
    }

    fn get(&self) -> i32 {
        // SAFETY: the four bytes are live and page-aligned.
        unsafe { self.0.cast::<i32>().read() }
    }

    fn set(&self, value: i32) {
        // SAFETY: the four bytes are live and page-aligned.
        unsafe { self.0.cast::<i32>().write(value) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        ok!(cuMemFreeHost(self.0));
    }
}

fn record(stream: CUstream) -> CUevent {
    let event = get!(cuEventCreate(0));
    ok!(cuEventRecord(event, stream));
    event
}

#[test]
fn a_pinned_download_is_stale_until_the_host_waits() {
    let _gpu = gpu!();
    let (stream, pinned) = (independent_stream(), Pinned::new(0));
    ok!(cuMemcpyDtoHAsync_v2(pinned.0, Buffer::of(&[7]).0, 4, stream));
    assert_eq!(pinned.get(), 0);
    ok!(cuEventSynchronize(record(stream)));
    assert_eq!(pinned.get(), 7);
}

#[test]
fn an_upload_reads_pageable_memory_at_once_and_pinned_memory_late() {
    let _gpu = gpu!();
    let (buffer, mut pageable, pinned) = (Buffer::<i32>::unset(2), [1], Pinned::new(1));
    ok!(cuMemcpyHtoDAsync_v2(buffer.0, pageable.as_ptr().cast(), 4, DEFAULT_STREAM));
    ok!(cuMemcpyHtoDAsync_v2(buffer.0 + 4, pinned.0, 4, DEFAULT_STREAM));
    pageable.fill(2);
    pinned.set(2);
    assert_eq!(buffer.read(2), [1, 2]);
}

#[test]
fn a_stream_sees_the_work_of_another_only_through_an_event() {
    let _gpu = gpu!();
    let (producer, buffer) = (independent_stream(), Buffer::of(&[0]));
    Launch { stream: producer, ..kernel("copy") }.queue(arguments![Buffer::of(&[7]), buffer]);
    assert_eq!(buffer.read(1), [0]);

    let copied = record(producer);
    ok!(cuMemsetD32Async(buffer.0, 8, 1, producer));
    ok!(cuStreamWaitEvent(DEFAULT_STREAM, copied, 0));
    assert_eq!(buffer.read(1), [7]);
}

#[test]
fn a_blocking_stream_takes_turns_with_the_default_stream() {
    let _gpu = gpu!();
    let (blocking, buffer) = (get!(cuStreamCreate(0)), Buffer::of(&[0, 0]));
    ok!(cuMemsetD32Async(buffer.0, 7, 1, DEFAULT_STREAM));
    ok!(cuMemcpyDtoDAsync_v2(buffer.0 + 4, buffer.0, 4, blocking));
    ok!(cuStreamDestroy_v2(blocking));
    assert_eq!(buffer.read(2), [7, 7]);
}

#[test]
fn a_peer_copy_must_wait_for_its_source() {
    let gpu = gpu!();
    let source = Buffer::of(&[0]);
    ok!(cuMemsetD32Async(source.0, 7, 1, DEFAULT_STREAM));
    let filled = record(DEFAULT_STREAM);

    gpu.select(1);
    let copy = Buffer::<i32>::unset(1);
    let fetch = || {
        ok!(cuMemcpyPeerAsync(copy.0, gpu.contexts[1], source.0, gpu.contexts[0], 4, DEFAULT_STREAM));
        copy.read(1)
    };
    assert_eq!(fetch(), [0]);
    ok!(cuStreamWaitEvent(DEFAULT_STREAM, filled, 0));
    assert_eq!(fetch(), [7]);
}

#[test]
fn polling_finds_work_unfinished_once() {
    let _gpu = gpu!();
    let (stream, buffer) = (independent_stream(), Buffer::of(&[0]));
    ok!(cuMemsetD32Async(buffer.0, 7, 1, stream));
    let event = record(stream);
    assert_eq!(status!(cuStreamQuery(stream)), CUDA_ERROR_NOT_READY);
    assert_eq!([(); 2].map(|()| status!(cuEventQuery(event))), [CUDA_ERROR_NOT_READY, CUDA_SUCCESS]);
    assert_eq!(buffer.read(1), [7]);
}

#[test]
fn only_finished_events_with_times_have_a_time_between_them() {
    let _gpu = gpu!();
    let (stream, buffer, mut time) = (independent_stream(), Buffer::of(&[0]), -1.0);
    let start = record(stream);
    ok!(cuMemsetD32Async(buffer.0, 7, 1, stream));
    let (end, timeless): (_, CUevent) = (record(stream), get!(cuEventCreate(2)));
    assert_eq!(status!(cuEventElapsedTime_v2(&mut time, start, end)), CUDA_ERROR_NOT_READY);
    ok!(cuEventRecord(timeless, stream));
    ok!(cuEventSynchronize(timeless));
    ok!(cuEventElapsedTime_v2(&mut time, start, end));
    assert!(time > 0.0);
    assert_eq!(status!(cuEventElapsedTime_v2(&mut time, start, timeless)), CUDA_ERROR_INVALID_HANDLE);
}

#[test]
fn freeing_under_queued_work_is_safe_only_in_stream_order() {
    let gpu = gpu!();
    let (copy, output) = (kernel("copy"), Buffer::<i32>::unset(1));
    let ordered: u64 = get!(cuMemAllocAsync(4, DEFAULT_STREAM));
    ok!(cuMemsetD8Async(ordered, 1, 4, DEFAULT_STREAM));
    copy.queue(arguments![ordered, output]);
    ok!(cuMemFreeAsync(ordered, DEFAULT_STREAM));
    assert_eq!(output.read(1), [0x0101_0101]);

    let input = Buffer::of(&[7]);
    copy.queue(arguments![input, output]);
    ok!(cuMemFree_v2(input.0));
    assert_eq!(synchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    gpu.assert_one_fault(&["no live allocation"]);
}

#[test]
fn freeing_pinned_memory_under_a_queued_copy_faults() {
    let gpu = gpu!();
    let (buffer, pinned) = (Buffer::<i32>::unset(1), Pinned::new(7));
    ok!(cuMemcpyHtoDAsync_v2(buffer.0, pinned.0, 4, DEFAULT_STREAM));
    drop(pinned);
    assert_eq!(synchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    gpu.assert_one_fault(&["pinned memory was freed"]);
}
