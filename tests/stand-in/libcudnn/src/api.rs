//! The exported functions. NVIDIA's cuDNN manual documents each, with what it requires of its pointers.

use std::ffi::c_void;
use std::sync::Arc;

use stand_in_library::{Driver, Handle, Handles, Library, Out, Result, Status};

use crate::descriptor::{Attribute, Descriptor, Values};
use crate::elements::{self, DESCRIPTORS, finalized};
use crate::engines::{self, Engine, WORKSPACE_SIZE};
use crate::graph::{Operation, Tensor, Window};
use crate::log;
use crate::names::*;

const VERSION: [u32; 3] = [9, 29, 0];

const CUDNN: Library = Library {
    not_initialized: NOT_INITIALIZED,
    invalid_value: BAD_PARAM_NULL_POINTER,
    internal_error: INTERNAL_ERROR,
};

#[derive(Clone, Copy)]
struct Session {
    /// The device that was current at creation, and must be for every execution.
    device: usize,
    stream: usize,
}

static SESSIONS: Handles<Session> = Handles::new("handle", BAD_PARAM);

/// It needs no driver.
#[unsafe(no_mangle)]
extern "C" fn cudnnGetProperty(property: u32, value: Out<'_, u32>) -> Status {
    let Some((&number, value)) = VERSION.get(property as usize).zip(value) else { return BAD_PARAM };
    value.write(number);
    Status::SUCCESS
}

/// There is a cuDNN for each major version of CUDA. This one plays whichever suits the driver.
#[unsafe(no_mangle)]
extern "C" fn cudnnGetCudartVersion() -> usize {
    Driver::get().map_or(13_000, |driver| driver.machine().driver_version as usize / 1000 * 1000)
}

#[unsafe(no_mangle)]
extern "C" fn cudnnCreate(handle: Out<'_, Handle>) -> Status {
    CUDNN.call("cudnnCreate", |driver| {
        let device = driver.current_device().ok_or(NOT_INITIALIZED)?;
        CUDNN.give(handle, || Ok(SESSIONS.create(Session { device, stream: 0 })))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudnnDestroy(handle: Handle) -> Status {
    CUDNN.call("cudnnDestroy", |_| SESSIONS.destroy(handle))
}

#[unsafe(no_mangle)]
extern "C" fn cudnnSetStream(handle: Handle, stream: usize) -> Status {
    CUDNN.call("cudnnSetStream", |_| SESSIONS.with(handle, |session| session.stream = stream))
}

#[unsafe(no_mangle)]
extern "C" fn cudnnBackendCreateDescriptor(kind: u32, descriptor: Out<'_, Handle>) -> Status {
    CUDNN.call("cudnnBackendCreateDescriptor", |_| {
        CUDNN.give(descriptor, || Ok(DESCRIPTORS.create(Arc::new(Descriptor::new(Kind::numbered(kind)?)))))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudnnBackendDestroyDescriptor(descriptor: Handle) -> Status {
    CUDNN.call("cudnnBackendDestroyDescriptor", |_| DESCRIPTORS.destroy(descriptor))
}

fn check_count(count: i64, array: *const c_void) -> Result<usize> {
    match usize::try_from(count) {
        Ok(1..) if array.is_null() => Err(CUDNN.null_pointer()),
        count => count.map_err(|_| BAD_PARAM.because("the count is negative")),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudnnBackendSetAttribute(
    descriptor: Handle,
    name: u32,
    element: u32,
    count: i64,
    array: *const c_void,
) -> Status {
    CUDNN.call("cudnnBackendSetAttribute", |_| {
        let (element, count) = (Element::numbered(element)?, check_count(count, array)?);
        // SAFETY: cuDNN requires `count` values of that type.
        let values = unsafe { elements::read(element, array, count) }?;
        DESCRIPTORS.with(descriptor, |descriptor| {
            Arc::make_mut(descriptor).set(Attribute { name, element, values })
        })?
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudnnBackendFinalize(handle: Handle) -> Status {
    CUDNN.call("cudnnBackendFinalize", |driver| {
        let descriptor = DESCRIPTORS.get(handle)?;
        if descriptor.is_finalized {
            return Err(BAD_PARAM.because(format!("the {:?} is finalized already", descriptor.kind)));
        }
        check(&descriptor, driver.machine().capability)?;
        DESCRIPTORS.with(handle, |descriptor| Arc::make_mut(descriptor).is_finalized = true)
    })
}

fn check(descriptor: &Descriptor, capability: u32) -> Result {
    // Early versions of cuDNN 9 need a handle in a graph and in a plan.
    let check_handle = |name| SESSIONS.get(Handle(descriptor.integer(name)? as usize)).map(drop);
    match descriptor.kind {
        Kind::Tensor => Tensor::read(descriptor).map(drop),
        Kind::Convolution => Window::read(descriptor).map(drop),
        Kind::Forward | Kind::BackwardData | Kind::BackwardFilter => Operation::read(descriptor).map(drop),
        Kind::Graph => Operation::of_graph(descriptor).and(check_handle(OPERATIONGRAPH_HANDLE)),
        Kind::Heuristic => engines::configurations(descriptor, capability).map(drop),
        Kind::Engine => Engine::read(descriptor).map(drop),
        Kind::EngineConfig => Engine::read(descriptor.child(ENGINECFG_ENGINE)?).map(drop),
        Kind::Plan => match Operation::of_graph(Engine::of_plan(descriptor)?.1)?.has_engines(capability) {
            true => check_handle(EXECUTION_PLAN_HANDLE),
            false => Err(NOT_SUPPORTED.into()),
        },
        Kind::VariantPack => engines::pointers(descriptor).map(drop),
    }
}

/// With no room, it gives the number of values that there are.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudnnBackendGetAttribute(
    descriptor: Handle,
    name: u32,
    element: u32,
    room: i64,
    count: Out<'_, i64>,
    array: *mut c_void,
) -> Status {
    CUDNN.call("cudnnBackendGetAttribute", |driver| {
        let (descriptor, room) = (finalized(descriptor)?, check_count(room, array)?);
        let element = Element::numbered(element)?;
        let values = match (descriptor.kind, name, element) {
            (Kind::Heuristic, ENGINEHEUR_RESULTS, Element::Descriptor) => {
                Values::Descriptors(engines::configurations(&descriptor, driver.machine().capability)?)
            }
            (Kind::EngineConfig, ENGINECFG_ENGINE, Element::Descriptor) => {
                Values::Descriptors(vec![Arc::clone(descriptor.child(name)?)])
            }
            (Kind::Engine, ENGINE_GLOBAL_INDEX, Element::Int64) => {
                Values::Integers(vec![descriptor.integer(name)?])
            }
            (Kind::Engine, ENGINE_NUMERICAL_NOTE, Element::NumericalNote) => {
                Values::Integers(Engine::read(&descriptor)?.0.notes())
            }
            (Kind::Plan, EXECUTION_PLAN_WORKSPACE_SIZE, Element::Int64) => {
                Values::Integers(vec![WORKSPACE_SIZE as i64])
            }
            _ => {
                return Err(
                    descriptor.problem(name, &format!("cannot be read as {element:?} on the stand-in"))
                );
            }
        };
        let given = match room {
            0 => values.len(),
            // SAFETY: cuDNN requires room for so many values of that type, and descriptors that are created.
            _ => unsafe { elements::write(element, values, array, room) }?,
        };
        if let Some(count) = count {
            count.write(given as i64);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudnnBackendExecute(handle: Handle, plan: Handle, pack: Handle) -> Status {
    CUDNN.call("cudnnBackendExecute", |driver| {
        let (Session { device, stream }, plan, pack) =
            (SESSIONS.get(handle)?, finalized(plan)?, finalized(pack)?);
        let (engine, graph) = Engine::of_plan(&plan)?;
        let convolution = engine.bind(graph, &pack)?;
        log::record(engine, graph)?;
        Ok(driver.convolution(&convolution, device, stream).ok_or(EXECUTION_FAILED)?)
    })
}
