//! Convolution by cuDNN 9, through its graph interface.
#![allow(unsafe_code)]

mod descriptor;
mod library;
mod plan;

use std::collections::HashMap;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use situ_kernels::cuda::Address;

use self::descriptor::{Descriptor, Failure, Value, call};
use self::library::BINDING;
pub(super) use self::library::Cudnn;
pub(super) use self::plan::{ALIGNMENT, Plan, Problem};
use super::driver::{Context, Handle, Stream};
use super::sys::cudnn as sys;
use crate::Result;
use crate::sync::lock;

/// Past so many shapes, it forgets them all.
const MOST_PLANS: usize = 1024;

/// A plan with its memory.
#[derive(Clone)]
pub(super) struct Execution {
    pub plan: Arc<Plan>,
    /// The images, the filters and the results, or their gradients.
    pub tensors: [Address; 3],
    pub workspace: Address,
}

impl PartialEq for Execution {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.plan, &other.plan)
            && (self.tensors, self.workspace) == (other.tensors, other.workspace)
    }
}

/// cuDNN on one GPU. The library must have been chosen.
pub(super) struct Dnn {
    context: Context,
    /// Made on first use. It must not be used by two threads at once.
    handle: Mutex<Option<Handle<sys::cudnnContext>>>,
    plans: Mutex<HashMap<Problem, Option<Arc<Plan>>>>,
}

impl Dnn {
    pub(super) fn new(context: Context) -> Self {
        Self { context, handle: Mutex::new(None), plans: Mutex::default() }
    }

    fn with_handle<T>(
        &self,
        work: impl FnOnce(Handle<sys::cudnnContext>) -> Result<T, Failure>,
    ) -> Result<T> {
        let (mut slot, mut new) = (lock(&self.handle), null_mut());
        self.context.bind()?;
        if slot.is_none() {
            // SAFETY: The context is current, and the pointer is to a local.
            unsafe { call!(cudnnCreate(&mut new)) }.map_err(Failure::into_error)?;
        }
        work(*slot.get_or_insert(Handle(new))).map_err(Failure::into_error)
    }

    /// `None` if the library has no engine for it.
    pub(super) fn plan(&self, problem: Problem) -> Result<Option<Arc<Plan>>> {
        if let Some(known) = lock(&self.plans).get(&problem) {
            return Ok(known.clone());
        }
        let (plan, mut plans) = (self.with_handle(|handle| problem.plan(handle))?, lock(&self.plans));
        if plans.len() == MOST_PLANS {
            // Queued work may still run the kernels that a plan holds.
            self.context.synchronize()?;
            plans.clear();
        }
        Ok(plans.entry(problem).or_insert(plan.map(Arc::new)).clone())
    }

    pub(super) fn queue(
        &self,
        Execution { plan, tensors, workspace }: &Execution,
        stream: Stream,
    ) -> Result<()> {
        self.with_handle(|handle| {
            let memory = Descriptor::new(
                sys::CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                &[
                    (sys::CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, Value::Integers(&plan::TENSORS)),
                    (sys::CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, Value::Addresses(tensors)),
                    (sys::CUDNN_ATTR_VARIANT_PACK_WORKSPACE, Value::Addresses(&[*workspace])),
                ],
            )?;
            // SAFETY: The handle is locked and its context current, and the descriptors are alive. All addresses are in
            // the GPU's memory, and have the sizes that the plan was made for.
            unsafe {
                call!(cudnnSetStream(handle.0, stream.handle.0))?;
                call!(cudnnBackendExecute(handle.0, plan.descriptor.0.0, memory.0.0))
            }
        })
    }
}
