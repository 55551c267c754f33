//! Graphs: work that is described once, and launched as a whole. Each here is a chain.

use std::ptr::{self, null_mut};

use super::context::CAPTURES;
use super::{BINDING, Context, Handle, KernelCall, Stream, call, check, sys};
use crate::Result;

pub(crate) struct Graph {
    context: Context,
    handle: Handle<sys::CUgraph_st>,
    nodes: Vec<Handle<sys::CUgraphNode_st>>,
}

/// What a node does.
pub(crate) enum Node<'a> {
    Kernel(&'a KernelCall),
    Child(Graph),
}

/// Calls `work` with the driver's description of `kernel`, which is valid for that long.
fn describing<R>(kernel: &KernelCall, work: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS_v2_st) -> R) -> R {
    let mut pointers = kernel.pointers();
    work(&sys::CUDA_KERNEL_NODE_PARAMS_v2_st {
        func: kernel.function.0.0,
        gridDimX: kernel.blocks,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: kernel.threads,
        blockDimY: 1,
        blockDimZ: 1,
        sharedMemBytes: kernel.shared_bytes,
        kernelParams: pointers.as_mut_ptr(),
        extra: null_mut(),
        kern: null_mut(),
        ctx: null_mut(),
    })
}

impl Graph {
    pub(crate) fn new(context: Context) -> Result<Self> {
        let mut handle = null_mut();
        context.bind()?;
        // SAFETY: The pointer is to a local.
        unsafe { call!(cuGraphCreate(&mut handle, 0)) }?;
        Ok(Self { context, handle: Handle(handle), nodes: Vec::new() })
    }

    /// What `queue` puts on `stream`, which does not run. No other thread may use the stream meanwhile.
    pub(crate) fn capture(stream: Stream, queue: impl FnOnce() -> Result<()>) -> Result<Self> {
        let (mut handle, _alone) = (null_mut(), CAPTURES.write());
        stream.context.bind()?;
        // SAFETY: The stream lives as long as the process. In this mode, other threads may go on allocating.
        unsafe { call!(cuStreamBeginCapture_v2(stream.handle.0, sys::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)) }?;
        let queued = queue();
        // SAFETY: The pointer is to a local, and this thread began the capture.
        unsafe { call!(cuStreamEndCapture(stream.handle.0, &mut handle)) }?;
        let graph = Self { context: stream.context, handle: Handle(handle), nodes: Vec::new() };
        queued.map(|()| graph)
    }

    /// Adds a node after the last.
    pub(crate) fn push(&mut self, work: Node<'_>) -> Result<()> {
        let (mut node, last) = (null_mut(), self.nodes.last().map(|last| last.0));
        let (graph, after, count) =
            (self.handle.0, last.as_ref().map_or(ptr::null(), ptr::from_ref), last.iter().len());
        self.context.bind()?;
        // SAFETY: The pointers are to locals, the graphs are alive, and the driver copies what it is given.
        unsafe {
            match work {
                Node::Kernel(kernel) => describing(kernel, |kernel| {
                    call!(cuGraphAddKernelNode_v2(&mut node, graph, after, count, kernel))
                }),
                Node::Child(child) => {
                    call!(cuGraphAddChildGraphNode(&mut node, graph, after, count, child.handle.0))
                }
            }
        }?;
        self.nodes.push(Handle(node));
        Ok(())
    }

    pub(crate) fn instantiate(self) -> Result<Executable> {
        let mut handle = null_mut();
        self.context.bind()?;
        // SAFETY: The pointer is to a local, and the graph is alive.
        unsafe { call!(cuGraphInstantiateWithFlags(&mut handle, self.handle.0, 0)) }?;
        Ok(Executable { handle: Handle(handle), graph: self })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: The graph is not used again.
        _ = self.context.bind().and_then(|()| unsafe { call!(cuGraphDestroy(self.handle.0)) });
    }
}

/// A graph that is ready to launch. Its nodes are named by those of the graph that it was made from.
pub(crate) struct Executable {
    handle: Handle<sys::CUgraphExec_st>,
    graph: Graph,
}

impl Executable {
    /// Gives a node other work of the same kind, from the next launch on.
    pub(crate) fn patch(&mut self, number: usize, work: Node<'_>) -> Result<()> {
        let (executable, node) = (self.handle.0, self.graph.nodes[number].0);
        self.graph.context.bind()?;
        // SAFETY: The graphs are alive, and the driver copies what it is given.
        unsafe {
            match work {
                Node::Kernel(kernel) => describing(kernel, |kernel| {
                    call!(cuGraphExecKernelNodeSetParams_v2(executable, node, kernel))
                }),
                Node::Child(child) => {
                    call!(cuGraphExecChildGraphNodeSetParams(executable, node, child.handle.0))
                }
            }
        }
    }

    /// # Safety
    /// The pinned memory that its copies read must stay allocated and unchanged until it is done.
    pub(crate) unsafe fn launch(&mut self, stream: Stream) -> Result<()> {
        stream.context.bind()?;
        // SAFETY: The caller's promise. All else that it touches is the GPU's memory.
        unsafe { call!(cuGraphLaunch(self.handle.0, stream.handle.0)) }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: It is not used again. The driver frees one that is still running once it is done.
        _ = self.graph.context.bind().and_then(|()| unsafe { call!(cuGraphExecDestroy(self.handle.0)) });
    }
}
