//! Graphs, and capturing a stream into one.

use super::module::KernelParameters;
use super::{Out, call, check_flags, give, null_pointer};
use crate::driver::{CaptureMode, Driver, Handle, Work};
use crate::error::{Code, Result};

/// # Safety
/// `nodes` is null, or points at `count` handles that outlive `'a`.
unsafe fn read_nodes<'a>(nodes: *const Handle, count: usize) -> Result<&'a [Handle]> {
    match count {
        0 => Ok(&[]),
        _ if nodes.is_null() => Err(null_pointer()),
        // SAFETY: it is not null, so the caller vouches for it.
        _ => Ok(unsafe { std::slice::from_raw_parts(nodes, count) }),
    }
}

/// # Safety
/// As for [`KernelParameters::read`].
unsafe fn read_kernel(driver: &mut Driver, parameters: Option<&KernelParameters>) -> Result<Work> {
    let parameters = parameters.ok_or_else(null_pointer)?;
    // SAFETY: the caller vouches for them.
    let launch = unsafe { parameters.read(driver) }?;
    driver.prepare_launch(parameters.function, launch)
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphCreate(graph: Out<'_, Handle>, flags: u32) -> Code {
    call("cuGraphCreate", |driver| {
        check_flags(flags, 0)?;
        give(graph, || driver.create_graph())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphDestroy(graph: Handle) -> Code {
    call("cuGraphDestroy", |driver| driver.destroy_graph(graph))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphAddKernelNode_v2(
    node: Out<'_, Handle>,
    graph: Handle,
    dependencies: *const Handle,
    count: usize,
    parameters: Option<&KernelParameters>,
) -> Code {
    call("cuGraphAddKernelNode_v2", |driver| {
        // SAFETY: CUDA requires `count` dependencies, and a pointer to a value for each parameter.
        let (dependencies, work) =
            unsafe { (read_nodes(dependencies, count)?, read_kernel(driver, parameters)?) };
        give(node, || driver.add_node(graph, dependencies, work))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphAddChildGraphNode(
    node: Out<'_, Handle>,
    graph: Handle,
    dependencies: *const Handle,
    count: usize,
    child: Handle,
) -> Code {
    call("cuGraphAddChildGraphNode", |driver| {
        // SAFETY: CUDA requires `count` dependencies.
        let dependencies = unsafe { read_nodes(dependencies, count) }?;
        give(node, || driver.add_node(graph, dependencies, driver.clone_graph(child)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphInstantiateWithFlags(executable: Out<'_, Handle>, graph: Handle, flags: u64) -> Code {
    call("cuGraphInstantiateWithFlags", |driver| match flags {
        0 => give(executable, || driver.instantiate(graph)),
        _ => Err(Code::ERROR_NOT_SUPPORTED.because(format!("the stand-in has no flags {flags:#x}"))),
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphExecDestroy(executable: Handle) -> Code {
    call("cuGraphExecDestroy", |driver| driver.destroy_executable(executable))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphExecKernelNodeSetParams_v2(
    executable: Handle,
    node: Handle,
    parameters: Option<&KernelParameters>,
) -> Code {
    call("cuGraphExecKernelNodeSetParams_v2", |driver| {
        // SAFETY: CUDA requires a pointer to a value for each parameter.
        let work = unsafe { read_kernel(driver, parameters) }?;
        driver.patch(executable, node, work)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphExecChildGraphNodeSetParams(executable: Handle, node: Handle, child: Handle) -> Code {
    call("cuGraphExecChildGraphNodeSetParams", |driver| {
        driver.patch(executable, node, driver.clone_graph(child)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphLaunch(executable: Handle, stream: Handle) -> Code {
    call("cuGraphLaunch", |driver| driver.launch_graph(executable, stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) -> Code {
    call("cuStreamBeginCapture_v2", |driver| {
        let mode = match mode {
            0 => CaptureMode::Global,
            1 => CaptureMode::ThreadLocal,
            2 => CaptureMode::Relaxed,
            _ => return Err(Code::ERROR_INVALID_VALUE.because(format!("unknown capture mode {mode}"))),
        };
        driver.begin_capture(stream, mode)
    })
}

/// The graph is null after a failure.
#[unsafe(no_mangle)]
extern "C" fn cuStreamEndCapture(stream: Handle, graph: Out<'_, Handle>) -> Code {
    call("cuStreamEndCapture", |driver| {
        let graph = graph.ok_or_else(null_pointer)?.write(0);
        *graph = driver.end_capture(stream)?;
        Ok(())
    })
}
