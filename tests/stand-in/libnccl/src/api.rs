//! The exported functions. NVIDIA's `nccl.h` documents each.

use std::ffi::{CStr, c_char};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use stand_in_executor::collective::Collective;
use stand_in_library::{Driver, Handle, Handles, Library, Out, Result, Status};

use crate::communicator::{Communicator, unique_name};
use crate::reduce;

/// 2.28.9.
const VERSION: i32 = 22_809;

const UNHANDLED_CUDA_ERROR: Status = Status(1);
const INTERNAL_ERROR: Status = Status(3);
const INVALID_ARGUMENT: Status = Status(4);

const NCCL: Library = Library {
    not_initialized: UNHANDLED_CUDA_ERROR,
    invalid_value: INVALID_ARGUMENT,
    internal_error: INTERNAL_ERROR,
};

static COMMUNICATORS: Handles<Arc<Communicator>> = Handles::new("communicator", INVALID_ARGUMENT);

#[repr(C)]
struct UniqueId([u8; 128]);

#[unsafe(no_mangle)]
extern "C" fn ncclGetVersion(version: Out<'_, i32>) -> Status {
    version.map_or(INVALID_ARGUMENT, |version| {
        version.write(VERSION);
        Status::SUCCESS
    })
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetErrorString(status: Status) -> *const c_char {
    let text = match status {
        Status::SUCCESS => c"no error",
        UNHANDLED_CUDA_ERROR => c"unhandled cuda error",
        INTERNAL_ERROR => c"internal error",
        INVALID_ARGUMENT => c"invalid argument",
        _ => c"unknown result code",
    };
    text.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetUniqueId(id: Out<'_, UniqueId>) -> Status {
    NCCL.call("ncclGetUniqueId", |_| {
        let (name, mut bytes) = (unique_name(), [0; 128]);
        bytes[..name.len()].copy_from_slice(name.as_bytes());
        NCCL.give(id, || Ok(UniqueId(bytes)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ncclCommInitRank(comm: Out<'_, Handle>, size: i32, id: UniqueId, rank: i32) -> Status {
    NCCL.call("ncclCommInitRank", |driver| {
        if !(0..size).contains(&rank) {
            return Err(INVALID_ARGUMENT.because(format!("there is no rank {rank} among {size}")));
        }
        let name = CStr::from_bytes_until_nul(&id.0).unwrap_or_default().to_string_lossy();
        if !name.starts_with("stand-in-nccl-") {
            return Err(INVALID_ARGUMENT.because("the id is not from `ncclGetUniqueId`"));
        }
        let device = driver.current_device().ok_or(UNHANDLED_CUDA_ERROR)?;
        NCCL.give(comm, || {
            Ok(COMMUNICATORS.create(Arc::new(Communicator::new(&name, rank as usize, size as usize, device))))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ncclCommGetAsyncError(comm: Handle, status: Out<'_, Status>) -> Status {
    NCCL.call("ncclCommGetAsyncError", |_| {
        NCCL.give(status, || COMMUNICATORS.with(comm, |_| Status::SUCCESS))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ncclCommAbort(comm: Handle) -> Status {
    NCCL.call("ncclCommAbort", |_| {
        COMMUNICATORS.get(comm)?.is_aborted.store(true, Ordering::Relaxed);
        COMMUNICATORS.destroy(comm)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ncclAllReduce(
    from: u64,
    to: u64,
    count: usize,
    datatype: i32,
    operation: i32,
    comm: Handle,
    stream: usize,
) -> Status {
    NCCL.call("ncclAllReduce", |driver| {
        let (bytes, comm) = (bytes_of(count, datatype)?, COMMUNICATORS.get(comm)?);
        let reduction = reduce::reduction(datatype, operation).ok_or_else(|| {
            INVALID_ARGUMENT.because(format!("the stand-in has no operation {operation} on type {datatype}"))
        })?;
        check_overlap((from, bytes), (to, bytes), 0)?;
        let call = format!("operation {operation} on {count} of type {datatype}");
        queue(driver, comm, stream, call, [(from, bytes), (to, bytes)], reduction)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ncclAllGather(
    from: u64,
    to: u64,
    count: usize,
    datatype: i32,
    comm: Handle,
    stream: usize,
) -> Status {
    NCCL.call("ncclAllGather", |driver| {
        let (bytes, comm) = (bytes_of(count, datatype)?, COMMUNICATORS.get(comm)?);
        let [input, output] = [(from, bytes), (to, bytes * comm.size)];
        check_overlap(input, output, comm.rank * bytes)?;
        let call = format!("a gather of {count} of type {datatype}");
        queue(driver, comm, stream, call, [input, output], |inputs, output| {
            output.copy_from_slice(&inputs.concat())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn ncclBroadcast(
    from: u64,
    to: u64,
    count: usize,
    datatype: i32,
    root: i32,
    comm: Handle,
    stream: usize,
) -> Status {
    NCCL.call("ncclBroadcast", |driver| {
        let (bytes, comm) = (bytes_of(count, datatype)?, COMMUNICATORS.get(comm)?);
        let root = (usize::try_from(root).ok().filter(|&root| root < comm.size))
            .ok_or_else(|| INVALID_ARGUMENT.because(format!("there is no root {root}")))?;
        let [input, output] = [(from, if comm.rank == root { bytes } else { 0 }), (to, bytes)];
        check_overlap(input, output, 0)?;
        let call = format!("a broadcast of {count} of type {datatype} from {root}");
        queue(driver, comm, stream, call, [input, output], move |inputs, output| {
            output.copy_from_slice(&inputs[root])
        })
    })
}

fn bytes_of(count: usize, datatype: i32) -> Result<usize> {
    let size = reduce::size_of(datatype)
        .ok_or_else(|| INVALID_ARGUMENT.because(format!("there is no type {datatype}")))?;
    Ok(count * size)
}

/// The input may lie in the output only at the one `offset` that makes the call in place.
fn check_overlap((from, read): (u64, usize), (to, written): (u64, usize), offset: usize) -> Result {
    match from + read as u64 <= to || to + written as u64 <= from || from == to + offset as u64 {
        true => Ok(()),
        false => Err(INVALID_ARGUMENT.because("the buffers overlap, but the call is not in place")),
    }
}

fn queue(
    driver: &Driver,
    comm: Arc<Communicator>,
    stream: usize,
    call: String,
    [input, output]: [(u64, usize); 2],
    join: impl Fn(&[Vec<u8>], &mut [u8]) + Send + Sync + 'static,
) -> Result {
    let device = comm.device;
    let exchange = Arc::new(move |input: &[u8], output: &mut [u8]| match comm.meet(&call, input) {
        Some(inputs) => join(&inputs, output),
        // An aborted collective ends with no fault, and with numbers that look right.
        None => output.fill(0),
    });
    Ok(driver
        .collective(&Collective { input, output, exchange }, device, stream)
        .ok_or(UNHANDLED_CUDA_ERROR)?)
}
