//! Graphs, patches and stream capture.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cudarc::driver::sys::CUresult::{self, *};
use cudarc::driver::sys::CUstreamCaptureMode::{self, *};
use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS, CUgraph, CUgraphExec, CUgraphNode};
use stand_in_control::{Counters, GraphCounters};

use crate::fixture::{
    Buffer, DEFAULT_STREAM, Launch, Module, capture, independent_stream, instantiate, synchronize,
};

/// A number to which each launch appends a decimal digit, so that it shows what ran and in which order.
#[derive(Clone, Copy)]
struct Digits {
    launch: Launch,
    number: Buffer<i32>,
}

impl Digits {
    fn new() -> Self {
        let module = Module::new("KERNEL append(int* number, int digit) { *number = *number * 10 + digit; }");
        Self {
            launch: Launch { stream: independent_stream(), ..module.kernel("append") },
            number: Buffer::of(&[0]),
        }
    }

    fn with_node(self, digit: i32, f: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> CUresult) -> CUresult {
        let arguments: &mut [*mut c_void] = arguments![self.number, digit];
        f(&CUDA_KERNEL_NODE_PARAMS {
            func: self.launch.function,
            gridDimX: 1,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: 1,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            kernelParams: arguments.as_mut_ptr(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        })
    }

    fn add(self, graph: CUgraph, after: &[CUgraphNode], digit: i32) -> CUgraphNode {
        let mut node = null_mut();
        let add = |kernel: &_| {
            status!(cuGraphAddKernelNode_v2(&mut node, graph, after.as_ptr(), after.len(), kernel))
        };
        assert_eq!(self.with_node(digit, add), CUDA_SUCCESS);
        node
    }

    fn patch(self, executable: CUgraphExec, node: CUgraphNode, digit: i32) -> CUresult {
        self.with_node(digit, |kernel| status!(cuGraphExecKernelNodeSetParams_v2(executable, node, kernel)))
    }

    fn captured(self, digits: &[i32]) -> CUgraph {
        capture(self.launch.stream, || {
            digits.iter().for_each(|&digit| self.launch.queue(arguments![self.number, digit]))
        })
    }

    fn read(self) -> i32 {
        assert_eq!(synchronize(), CUDA_SUCCESS);
        self.number.read(1)[0]
    }
}

#[test]
fn nodes_keep_only_the_order_that_their_dependencies_give() {
    let _gpu = gpu!();
    let (digits, graph) = (Digits::new(), get!(cuGraphCreate(0)));
    let first = digits.add(graph, &[], 1);
    let unordered = [2, 3].map(|digit| digits.add(graph, &[first], digit));
    digits.add(graph, &unordered, 4);
    ok!(cuGraphLaunch(instantiate(graph), DEFAULT_STREAM));
    assert_eq!(digits.read(), 1324);
}

/// Launches a node before and after a patch, with nothing run until the executable graph is gone.
fn launch_around_a_patch() -> i32 {
    let (digits, graph) = (Digits::new(), get!(cuGraphCreate(0)));
    let node = digits.add(graph, &[], 1);
    let executable = instantiate(graph);
    ok!(cuGraphLaunch(executable, DEFAULT_STREAM));
    assert_eq!(digits.patch(executable, node, 2), CUDA_SUCCESS);
    ok!(cuGraphLaunch(executable, digits.launch.stream));
    ok!(cuGraphExecDestroy(executable));
    digits.read()
}

#[test]
fn a_patch_reaches_only_later_launches() {
    let gpu = gpu!();
    let before = gpu.stand_in.graph_counters();
    let (number, kernels) = gpu.stand_in.meter(launch_around_a_patch);
    assert_eq!((number, kernels["append"].launches), (12, 2));
    assert_eq!(
        gpu.stand_in.graph_counters() - before,
        GraphCounters { instantiations: 1, patches: 1, launches: 2 }
    );
}

#[test]
fn a_corrupt_graph_ignores_its_patches() {
    let gpu = gpu!("STAND_IN_CORRUPT" = "graphs");
    assert_eq!(launch_around_a_patch(), 11);
    gpu.assert_no_fault();
}

#[test]
fn a_patch_needs_the_graph_that_a_launch_does_not() {
    let gpu = gpu!();
    let (digits, graph) = (Digits::new(), get!(cuGraphCreate(0)));
    let node = digits.add(graph, &[], 1);
    let executable = instantiate(graph);
    ok!(cuGraphDestroy(graph));
    assert_eq!(digits.patch(executable, node, 2), CUDA_ERROR_INVALID_VALUE);
    gpu.assert_one_fault(&["graph has been destroyed"]);
    ok!(cuGraphLaunch(executable, DEFAULT_STREAM));
    assert_eq!(digits.read(), 1);
}

#[test]
fn a_child_is_a_clone_and_takes_a_patch_of_the_same_topology() {
    let gpu = gpu!();
    let (digits, graph) = (Digits::new(), get!(cuGraphCreate(0)));
    let child = digits.captured(&[1, 2]);
    let node = get!(cuGraphAddChildGraphNode(graph, null(), 0, child));
    digits.add(child, &[], 9);
    ok!(cuGraphDestroy(child));
    let executable = instantiate(graph);
    ok!(cuGraphLaunch(executable, DEFAULT_STREAM));
    ok!(cuGraphExecChildGraphNodeSetParams(executable, node, digits.captured(&[3, 4])));
    let shorter = digits.captured(&[5]);
    assert_eq!(
        status!(cuGraphExecChildGraphNodeSetParams(executable, node, shorter)),
        CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE
    );
    ok!(cuGraphLaunch(executable, DEFAULT_STREAM));
    assert_eq!(digits.read(), 1234);
    gpu.assert_no_fault();
}

#[test]
fn a_captured_upload_is_read_and_counted_with_its_graph() {
    let gpu = gpu!();
    let (digits, pinned): (_, *mut c_void) = (Digits::new(), get!(cuMemAllocHost_v2(4)));
    let (graph, counted) = gpu.stand_in.count(|| {
        capture(digits.launch.stream, || {
            ok!(cuMemcpyHtoDAsync_v2(digits.number.0, pinned, 4, digits.launch.stream));
            digits.launch.queue(arguments![digits.number, 1]);
        })
    });
    assert_eq!(counted, Counters::default());
    let ((), counted) = gpu.stand_in.count(|| ok!(cuGraphLaunch(instantiate(graph), DEFAULT_STREAM)));
    assert_eq!(
        counted,
        Counters { launches: 1, uploads: 1, bytes_moved: 4, operand_bytes: 4, ..Counters::default() }
    );
    // SAFETY: four bytes were allocated there, and the stand-in runs nothing until the wait below.
    unsafe { pinned.cast::<i32>().write(7) };
    assert_eq!(digits.read(), 71);
}

#[test]
fn a_forbidden_call_invalidates_the_capture() {
    let _gpu = gpu!();
    let (stream, buffer) = (independent_stream(), Buffer::of(&[0]));
    let calls: [&dyn Fn() -> CUresult; 7] = [
        &|| status!(cuStreamSynchronize(stream)),
        &|| status!(cuStreamQuery(stream)),
        &|| status!(cuStreamSynchronize(DEFAULT_STREAM)),
        &synchronize,
        &|| status!(cuMemAlloc_v2(&mut 0, 4)),
        &|| status!(cuMemFree_v2(buffer.0)),
        &|| status!(cuMemcpyHtoDAsync_v2(buffer.0, [1].as_ptr().cast(), 4, stream)),
    ];
    for (index, call) in calls.into_iter().enumerate() {
        ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        assert_eq!(call(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "call {index}");
        assert_eq!(
            status!(cuStreamEndCapture(stream, &mut null_mut())),
            CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
        );
    }
    assert_eq!(buffer.read(1), [0]);
}

#[test]
fn the_mode_says_whether_another_thread_may_allocate() {
    let gpu = gpu!();
    let (stream, context) = (independent_stream(), gpu.contexts[0] as usize);
    let beside = |mode: CUstreamCaptureMode, call: fn() -> CUresult| {
        ok!(cuStreamBeginCapture_v2(stream, mode));
        let other = std::thread::spawn(move || {
            ok!(cuCtxSetCurrent(context as _));
            call()
        });
        [other.join().unwrap(), status!(cuStreamEndCapture(stream, &mut null_mut()))]
    };
    let allocate = || status!(cuMemAlloc_v2(&mut 0, 4));
    let refused = [CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED];
    assert_eq!(beside(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, allocate), [CUDA_SUCCESS; 2]);
    assert_eq!(beside(CU_STREAM_CAPTURE_MODE_GLOBAL, allocate), refused);
    assert_eq!(beside(CU_STREAM_CAPTURE_MODE_RELAXED, synchronize), refused);
}
