//! From a kernel's description to a function on one GPU, at most once.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex};

use situ_kernels::cuda::{Kernel, Launch};

use super::cache::Entry;
use super::driver::{Context, Function};
use super::nvrtc::{Nvrtc, Target};
use crate::sync::lock;
use crate::{ErrorKind, Result};

pub(super) struct Compiler {
    nvrtc: &'static Nvrtc,
    target: Target,
    context: Context,
    /// Each has its own lock, so that a thread that compiles holds up only those that need the same kernel.
    functions: Mutex<HashMap<Kernel, Arc<Mutex<Option<Function>>>>>,
}

impl Compiler {
    pub(super) fn new(nvrtc: &'static Nvrtc, target: Target, context: Context) -> Self {
        Self { nvrtc, target, context, functions: Mutex::default() }
    }

    /// All launches of a kernel ask for the same shared memory.
    pub(super) fn function(&self, &Launch { ref kernel, shared_bytes, .. }: &Launch) -> Result<Function> {
        let known = lock(&self.functions).get(kernel).cloned();
        let slot =
            known.unwrap_or_else(|| Arc::clone(lock(&self.functions).entry(kernel.clone()).or_default()));
        let mut slot = lock(&slot);
        match *slot {
            Some(function) => Ok(function),
            None => Ok(*slot.insert(self.load(kernel, shared_bytes)?)),
        }
    }

    fn load(&self, kernel: &Kernel, shared_bytes: u32) -> Result<Function> {
        let (name, source, (major, minor)) = (kernel.name(), kernel.source(), self.nvrtc.version);
        let entry = Entry::new(
            &name,
            "kernel",
            &format!("NVRTC {major}.{minor} {}", self.target.options().join(" ")),
            &source,
        );
        let c_name = CString::new(name.as_str()).expect("a C name has no zero byte");
        match entry.read().map(|image| self.context.load(&image, &c_name, shared_bytes)) {
            // Compiling again would not make room.
            Some(Err(error)) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
            Some(Ok(function)) => return Ok(function),
            Some(Err(_)) | None => {}
        }
        let image = self.nvrtc.compile(&source, &name, self.target)?;
        entry.write(&image);
        self.context.load(&image, &c_name, shared_bytes)
    }
}
