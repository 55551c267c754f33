//! Modules, their functions, and launches.

use std::sync::Arc;

use stand_in_executor::{Allocation, Kernel, Launch, Module};

use super::work::Work;
use super::{Driver, Handle, no_such};
use crate::error::{Code, Result};
use crate::journal;
use crate::settings::{DEFAULT_SHARED_LIMIT, MAX_BLOCK, MAX_GRID, MAX_THREADS_PER_BLOCK, Settings};

/// A module, and the form that it came in.
pub struct Image {
    pub module: Module,
    pub is_cubin: bool,
}

impl Image {
    /// A CUBIN runs on later cards of its own generation, under any driver of its major version or later.
    /// PTX runs on all later cards, but needs a driver as new as its compiler.
    fn check_runs_on(&self, settings: Settings) -> Result {
        let Module { version, target, .. } = self.module;
        let suits_card = target <= settings.capability;
        Err(match self.is_cubin {
            true if !suits_card || target / 10 != settings.capability / 10 => Code::ERROR_NO_BINARY_FOR_GPU,
            true if version.0 > settings.ptx_version().0 => Code::ERROR_INVALID_IMAGE,
            false if version > settings.ptx_version() => Code::ERROR_UNSUPPORTED_PTX_VERSION,
            false if !suits_card => Code::ERROR_INVALID_PTX,
            _ => return Ok(()),
        }
        .into())
    }
}

pub struct LoadedModule {
    pub device: usize,
    functions: Vec<Handle>,
    globals: Vec<u64>,
}

pub struct Function {
    pub device: usize,
    pub kernel: Arc<Kernel>,
    pub dynamic_shared_limit: usize,
    was_launched: bool,
}

impl Function {
    pub fn max_threads(&self) -> u64 {
        self.kernel.max_threads.unwrap_or(u64::MAX).min(MAX_THREADS_PER_BLOCK.into())
    }

    pub fn set_dynamic_shared_limit(&mut self, limit: usize, room: usize) -> Result {
        if limit.saturating_add(self.kernel.static_shared_size()) > room {
            return Err(
                Code::ERROR_INVALID_VALUE.because(format!("{limit} bytes of shared memory do not fit"))
            );
        }
        self.dynamic_shared_limit = limit;
        Ok(())
    }

    fn check_limits(&self, &Launch { grid, block, dynamic_shared_size, .. }: &Launch) -> Result {
        let fits = |extents: [u32; 3], limits: [u32; 3]| {
            (0..3).all(|axis| (1..=limits[axis]).contains(&extents[axis]))
        };
        let problem = if !fits(grid, MAX_GRID) {
            format!("the grid {grid:?} is empty or exceeds {MAX_GRID:?}")
        } else if !fits(block, MAX_BLOCK) {
            format!("the block {block:?} is empty or exceeds {MAX_BLOCK:?}")
        } else if u64::from(block.iter().product::<u32>()) > self.max_threads() {
            format!("the block {block:?} has more than {} threads", self.max_threads())
        } else if let Some(required) = self.kernel.required_block.filter(|&required| required != block) {
            format!("the block {block:?} is not the required {required:?}")
        } else if dynamic_shared_size > self.dynamic_shared_limit {
            format!(
                "{dynamic_shared_size} bytes of dynamic shared memory exceed {}",
                self.dynamic_shared_limit
            )
        } else {
            return Ok(());
        };
        Err(Code::ERROR_INVALID_VALUE.because(format!("kernel `{}`: {problem}", self.kernel.name)))
    }
}

impl Driver {
    pub fn load_module(&mut self, image: Image) -> Result<Handle> {
        let device = self.current_device()?;
        image.check_runs_on(self.settings)?;
        let Module { kernels, globals, .. } = image.module;
        if let Some(kernel) = kernels.iter().find(|kernel| kernel.static_shared_size() > DEFAULT_SHARED_LIMIT)
        {
            return Err(Code::ERROR_INVALID_PTX
                .because(format!("kernel `{}` has too much shared memory", kernel.name)));
        }
        self.take_overhead()?;

        let mut module = LoadedModule { device, functions: Vec::new(), globals: Vec::new() };
        for global in globals {
            module.globals.push(global.address);
            self.memory.insert(Allocation::holding(device, global.address, global.bytes));
        }
        for kernel in kernels {
            let (handle, dynamic_shared_limit) =
                (self.new_handle(), DEFAULT_SHARED_LIMIT - kernel.static_shared_size());
            module.functions.push(handle);
            self.functions
                .insert(handle, Function { device, kernel, dynamic_shared_limit, was_launched: false });
        }
        let handle = self.new_handle();
        self.modules.insert(handle, module);
        journal::count(|counters| counters.module_loads += 1);
        Ok(handle)
    }

    fn module(&self, handle: Handle) -> Result<&LoadedModule> {
        let module = self.modules.get(&handle).ok_or_else(|| no_such("module", handle))?;
        self.check_current("module", module.device)?;
        Ok(module)
    }

    /// Queued launches finish first, since they may need the module's variables.
    pub fn unload_module(&mut self, handle: Handle) -> Result {
        self.finish_device(self.module(handle)?.device);
        let module = self.modules.remove(&handle).ok_or_else(|| no_such("module", handle))?;
        self.functions.retain(|function, _| !module.functions.contains(function));
        for address in module.globals {
            self.memory.remove(address);
        }
        Ok(())
    }

    pub fn find_function(&self, module: Handle, name: &str) -> Result<Handle> {
        let mut functions = self.module(module)?.functions.iter().copied();
        functions
            .find(|handle| self.functions[handle].kernel.name == name)
            .ok_or(Code::ERROR_NOT_FOUND.into())
    }

    pub fn function(&mut self, handle: Handle) -> Result<&mut Function> {
        self.functions.get_mut(&handle).ok_or_else(|| no_such("function", handle))
    }

    /// Checks a launch, for a stream or for a graph.
    pub fn prepare_launch(&mut self, handle: Handle, launch: Launch) -> Result<Work> {
        let function = self.functions.get(&handle).ok_or_else(|| no_such("function", handle))?;
        self.check_current("function", function.device)?;
        function.check_limits(&launch)?;
        let operand_bytes = self.bytes_pointed_into(function.device, &launch.arguments) as u64;
        let kernel = Arc::clone(&function.kernel);
        if !function.was_launched {
            self.take_overhead()?;
            self.function(handle)?.was_launched = true;
        }
        Ok(Work::Launch { kernel, launch, operand_bytes })
    }

    pub fn launch(&mut self, handle: Handle, launch: Launch, stream: Handle) -> Result {
        let (stream, _) = self.capturable_stream(stream)?;
        let work = self.prepare_launch(handle, launch)?;
        self.enqueue(stream, work, |counters| counters.launches += 1);
        Ok(())
    }
}
