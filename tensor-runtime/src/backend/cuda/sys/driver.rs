//! From `cuda.h`. A device is an `i32`, and an address in its memory a `u64`.

use std::ffi::{c_char, c_void};

pub(crate) enum CUctx_st {}
pub(crate) enum CUevent_st {}
pub(crate) enum CUfunc_st {}
pub(crate) enum CUgraph_st {}
pub(crate) enum CUgraphExec_st {}
pub(crate) enum CUgraphNode_st {}
pub(crate) enum CUmod_st {}
pub(crate) enum CUstream_st {}

#[repr(C)]
pub(crate) struct CUDA_KERNEL_NODE_PARAMS_v2_st {
    pub func: *mut CUfunc_st,
    pub gridDimX: u32,
    pub gridDimY: u32,
    pub gridDimZ: u32,
    pub blockDimX: u32,
    pub blockDimY: u32,
    pub blockDimZ: u32,
    pub sharedMemBytes: u32,
    pub kernelParams: *mut *mut c_void,
    pub extra: *mut *mut c_void,
    pub kern: *mut c_void,
    pub ctx: *mut CUctx_st,
}

constants! {
    CUresult as u32 {
        CUDA_ERROR_OUT_OF_MEMORY = 2,
        CUDA_ERROR_NOT_READY = 600,
        CUDA_ERROR_NO_DEVICE = 100,
    }
    CUdevice_attribute as i32 {
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
        CU_DEVICE_ATTRIBUTE_INTEGRATED = 18,
        CU_DEVICE_ATTRIBUTE_PCI_BUS_ID = 33,
        CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID = 34,
        CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID = 50,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    }
    CUstream_flags as u32 {
        CU_STREAM_NON_BLOCKING = 1,
    }
    CUstreamCaptureMode as i32 {
        CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1,
    }
    CUfunction_attribute as i32 {
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    }
    CUevent_flags as u32 {
        CU_EVENT_DEFAULT = 0,
        CU_EVENT_DISABLE_TIMING = 2,
    }
}

functions! {
    fn cuInit(flags: u32);
    fn cuDriverGetVersion(version: *mut i32);
    fn cuGetErrorString(status: i32, text: *mut *const c_char);

    fn cuDeviceGetCount(count: *mut i32);
    fn cuDeviceGet(device: *mut i32, ordinal: i32);
    fn cuDeviceGetName(name: *mut c_char, capacity: i32, device: i32);
    fn cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: i32);
    fn cuDeviceCanAccessPeer(is_possible: *mut i32, device: i32, peer: i32);
    fn cuDevicePrimaryCtxRetain(context: *mut *mut CUctx_st, device: i32);

    fn cuCtxSetCurrent(context: *mut CUctx_st);
    fn cuCtxSynchronize();
    fn cuCtxEnablePeerAccess(peer: *mut CUctx_st, flags: u32);

    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemAlloc_v2(address: *mut u64, bytes: usize);
    fn cuMemFree_v2(address: u64);
    fn cuMemHostAlloc(start: *mut *mut c_void, bytes: usize, flags: u32);
    fn cuMemFreeHost(start: *mut c_void);
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: *mut CUstream_st);
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, bytes: usize, stream: *mut CUstream_st);
    fn cuMemcpyPeerAsync(
        to: u64, to_context: *mut CUctx_st, from: u64, from_context: *mut CUctx_st,
        bytes: usize, stream: *mut CUstream_st,
    );

    fn cuStreamCreate(stream: *mut *mut CUstream_st, flags: u32);
    fn cuStreamSynchronize(stream: *mut CUstream_st);
    fn cuStreamWaitEvent(stream: *mut CUstream_st, event: *mut CUevent_st, flags: u32);
    fn cuEventCreate(event: *mut *mut CUevent_st, flags: u32);
    fn cuEventRecord(event: *mut CUevent_st, stream: *mut CUstream_st);
    fn cuEventQuery(event: *mut CUevent_st);
    fn cuEventSynchronize(event: *mut CUevent_st);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: *mut CUevent_st, end: *mut CUevent_st);
    fn cuEventDestroy_v2(event: *mut CUevent_st);

    fn cuModuleLoadData(module: *mut *mut CUmod_st, image: *const c_void);
    fn cuModuleGetFunction(function: *mut *mut CUfunc_st, module: *mut CUmod_st, name: *const c_char);
    fn cuModuleUnload(module: *mut CUmod_st);
    fn cuLaunchKernel(
        function: *mut CUfunc_st, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: *mut CUstream_st, arguments: *mut *mut c_void, extra: *mut *mut c_void,
    );
    fn cuFuncSetAttribute(function: *mut CUfunc_st, attribute: i32, value: i32);

    fn cuStreamBeginCapture_v2(stream: *mut CUstream_st, mode: i32);
    fn cuStreamEndCapture(stream: *mut CUstream_st, graph: *mut *mut CUgraph_st);
    fn cuGraphCreate(graph: *mut *mut CUgraph_st, flags: u32);
    fn cuGraphDestroy(graph: *mut CUgraph_st);
    fn cuGraphAddKernelNode_v2(
        node: *mut *mut CUgraphNode_st, graph: *mut CUgraph_st, after: *const *mut CUgraphNode_st, count: usize,
        kernel: *const CUDA_KERNEL_NODE_PARAMS_v2_st,
    );
    fn cuGraphAddChildGraphNode(
        node: *mut *mut CUgraphNode_st, graph: *mut CUgraph_st, after: *const *mut CUgraphNode_st, count: usize,
        child: *mut CUgraph_st,
    );
    fn cuGraphInstantiateWithFlags(executable: *mut *mut CUgraphExec_st, graph: *mut CUgraph_st, flags: u64);
    fn cuGraphExecDestroy(executable: *mut CUgraphExec_st);
    fn cuGraphExecKernelNodeSetParams_v2(
        executable: *mut CUgraphExec_st, node: *mut CUgraphNode_st, kernel: *const CUDA_KERNEL_NODE_PARAMS_v2_st,
    );
    fn cuGraphExecChildGraphNodeSetParams(executable: *mut CUgraphExec_st, node: *mut CUgraphNode_st, child: *mut CUgraph_st);
    fn cuGraphLaunch(executable: *mut CUgraphExec_st, stream: *mut CUstream_st);
}
