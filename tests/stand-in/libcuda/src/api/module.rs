//! Loading modules and launching their kernels.

use std::ffi::{CStr, c_char, c_void};
use std::slice;

use stand_in_executor::{Kernel, Launch, Module, cubin};

use super::{Out, call, give, guarded, null_pointer, read_text, with_driver};
use crate::driver::{Driver, Handle, Image};
use crate::error::{Code, Result};

const MAX_THREADS_PER_BLOCK: u32 = 0;
const SHARED_SIZE_BYTES: u32 = 1;
const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadData(module: Out<'_, Handle>, image: *const u8) -> Code {
    guarded("cuModuleLoadData", || {
        // SAFETY: CUDA requires a whole CUBIN or a C string.
        let image = unsafe { read_image(image) }?;
        // The slow part is done, and held up no other thread.
        give(module, || with_driver(|driver| driver.load_module(image)))
    })
}

/// # Safety
/// `image` is null, or points at a whole CUBIN or a C string.
unsafe fn read_image(image: *const u8) -> Result<Image> {
    if image.is_null() {
        return Err(null_pointer());
    }
    // SAFETY: a CUBIN's header has zeros in it, so either kind of image starts with a C string.
    let start = unsafe { CStr::from_ptr(image.cast()) };
    let is_cubin = start.to_bytes().starts_with(cubin::MAGIC);
    let ptx = if is_cubin {
        // SAFETY: a whole CUBIN has its header, and every range that its headers name.
        cubin::embedded_ptx(|offset, size| unsafe { slice::from_raw_parts(image.add(offset), size) })
            .ok_or_else(|| {
                Code::ERROR_INVALID_IMAGE.because("the CUBIN holds no PTX: compile it with -lineinfo")
            })?
    } else {
        start.to_str().ok().filter(|text| text.contains(".version")).ok_or(Code::ERROR_INVALID_IMAGE)?.into()
    };
    let module = Module::load(&ptx).map_err(|error| Code::ERROR_INVALID_PTX.because(error))?;
    Ok(Image { module, is_cubin })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(module: Handle) -> Code {
    call("cuModuleUnload", |driver| driver.unload_module(module))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetFunction(
    function: Out<'_, Handle>,
    module: Handle,
    name: *const c_char,
) -> Code {
    call("cuModuleGetFunction", |driver| {
        // SAFETY: CUDA requires a C string.
        let name = unsafe { read_text(name) }?;
        give(function, || driver.find_function(module, name))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetAttribute(value: Out<'_, u32>, attribute: u32, function: Handle) -> Code {
    call("cuFuncGetAttribute", |driver| {
        let function = driver.function(function)?;
        give(value, || match attribute {
            MAX_THREADS_PER_BLOCK => Ok(function.max_threads() as u32),
            SHARED_SIZE_BYTES => Ok(function.kernel.static_shared_size() as u32),
            MAX_DYNAMIC_SHARED_SIZE_BYTES => Ok(function.dynamic_shared_limit as u32),
            _ => Err(Code::ERROR_NOT_SUPPORTED.into()),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(function: Handle, attribute: u32, value: u32) -> Code {
    call("cuFuncSetAttribute", |driver| match attribute {
        MAX_DYNAMIC_SHARED_SIZE_BYTES => {
            let room = driver.settings.max_shared_limit();
            driver.function(function)?.set_dynamic_shared_limit(value as usize, room)
        }
        _ => Err(Code::ERROR_NOT_SUPPORTED.into()),
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    dynamic_shared_size: u32,
    stream: Handle,
    arguments: *const *const u8,
    extra: *const c_void,
) -> Code {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let parameters = KernelParameters { function, grid, block, dynamic_shared_size, arguments, extra };
    call("cuLaunchKernel", |driver| {
        // SAFETY: CUDA requires one pointer for each parameter, to a value of its type.
        let launch = unsafe { parameters.read(driver) }?;
        driver.launch(function, launch, stream)
    })
}

/// The arguments of `cuLaunchKernel`, laid out as `CUDA_KERNEL_NODE_PARAMS_v2` begins. The fields after
/// these count only where the function is null.
#[repr(C)]
pub struct KernelParameters {
    pub function: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared_size: u32,
    arguments: *const *const u8,
    extra: *const c_void,
}

impl KernelParameters {
    /// # Safety
    /// `self.arguments` is as [`pack_arguments`] needs it for the function.
    pub unsafe fn read(&self, driver: &mut Driver) -> Result<Launch> {
        if !self.extra.is_null() {
            return Err(
                Code::ERROR_NOT_SUPPORTED.because("the stand-in takes arguments in `kernelParams` only")
            );
        }
        Ok(Launch {
            grid: self.grid,
            block: self.block,
            dynamic_shared_size: self.dynamic_shared_size as usize,
            // SAFETY: the caller vouches for them.
            arguments: unsafe { pack_arguments(&driver.function(self.function)?.kernel, self.arguments) }?,
        })
    }
}

/// # Safety
/// `pointers` is null or has an entry for each parameter, which is null or points at that parameter's value.
unsafe fn pack_arguments(kernel: &Kernel, pointers: *const *const u8) -> Result<Vec<u8>> {
    let mut packed = Vec::new();
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        // SAFETY: the caller vouches for this entry unless the array is null.
        let value = (!pointers.is_null()).then(|| unsafe { pointers.add(index).read() });
        let value = value.filter(|value| !value.is_null()).ok_or_else(null_pointer)?;
        packed.resize(parameter.offset + parameter.size, 0);
        // SAFETY: the caller vouches for the value, and `packed` has just been given room for it.
        unsafe { packed.as_mut_ptr().add(parameter.offset).copy_from(value, parameter.size) };
    }
    Ok(packed)
}
