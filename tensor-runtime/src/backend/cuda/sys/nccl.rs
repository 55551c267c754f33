//! From `nccl.h`.

use std::ffi::{c_char, c_void};

use super::driver::CUstream_st;

pub(crate) enum ncclComm {}

#[repr(C)]
pub(crate) struct ncclUniqueId {
    pub internal: [c_char; 128],
}

constants! {
    ncclDataType_t as i32 {
        ncclUint8 = 1,
        ncclInt64 = 4,
        ncclFloat32 = 7,
        ncclFloat64 = 8,
    }
    ncclRedOp_t as i32 {
        ncclSum = 0,
        ncclAvg = 4,
    }
}

functions! {
    fn ncclGetVersion(version: *mut i32);
    fn ncclGetErrorString(status: i32) -> *const c_char;

    fn ncclGetUniqueId(id: *mut ncclUniqueId);
    fn ncclCommInitRank(comm: *mut *mut ncclComm, size: i32, id: ncclUniqueId, rank: i32);
    fn ncclCommGetAsyncError(comm: *mut ncclComm, status: *mut i32);
    fn ncclCommAbort(comm: *mut ncclComm);

    fn ncclAllReduce(
        from: *const c_void, to: *mut c_void, count: usize, datatype: i32, operation: i32,
        comm: *mut ncclComm, stream: *mut CUstream_st,
    );
    fn ncclAllGather(
        from: *const c_void, to: *mut c_void, count: usize, datatype: i32, comm: *mut ncclComm, stream: *mut CUstream_st,
    );
    fn ncclBroadcast(
        from: *const c_void, to: *mut c_void, count: usize, datatype: i32, root: i32,
        comm: *mut ncclComm, stream: *mut CUstream_st,
    );
}
