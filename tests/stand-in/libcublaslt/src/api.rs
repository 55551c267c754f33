//! The exported functions. NVIDIA's cuBLAS manual documents each, with what it requires of its pointers.

use stand_in_executor::Workspace;
use stand_in_executor::gemm::Gemm;
use stand_in_library::blas::status::{EXECUTION_FAILED, INVALID_VALUE, NOT_INITIALIZED, NOT_SUPPORTED};
use stand_in_library::blas::{BLAS, fitness, read_scalars, version};
use stand_in_library::{Handle, Handles, Out, Result, Status};

use crate::algorithm::{Algorithm, Suggestion};
use crate::descriptors::{Layout, Operation, Preference};

/// The device that was current at the creation of each handle, and must be for every product.
static DEVICES: Handles<usize> = Handles::new("handle", NOT_INITIALIZED);
static OPERATIONS: Handles<Operation> = Handles::new("matmul descriptor", INVALID_VALUE);
static LAYOUTS: Handles<Layout> = Handles::new("matrix layout", INVALID_VALUE);
static PREFERENCES: Handles<Preference> = Handles::new("preference", INVALID_VALUE);

/// # Safety
/// `value` is null, or points at `size` bytes that outlive `'a`.
unsafe fn read_attribute<'a>(value: *const u8, size: usize) -> Result<&'a [u8]> {
    if value.is_null() {
        return Err(BLAS.null_pointer());
    }
    // SAFETY: it is not null, so the caller vouches for it.
    Ok(unsafe { std::slice::from_raw_parts(value, size) })
}

fn layouts([a, b, c, d]: [Handle; 4]) -> Result<[Layout; 4]> {
    Ok([LAYOUTS.get(a)?, LAYOUTS.get(b)?, LAYOUTS.get(c)?, LAYOUTS.get(d)?])
}

/// It needs no driver.
#[unsafe(no_mangle)]
extern "C" fn cublasLtGetProperty(property: u32, value: Out<'_, u32>) -> Status {
    version::give_property(version::get(), property, value)
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtCreate(handle: Out<'_, Handle>) -> Status {
    BLAS.call("cublasLtCreate", |driver| {
        let device = driver.current_device().ok_or(NOT_INITIALIZED)?;
        fitness::check(driver.machine())?;
        BLAS.give(handle, || Ok(DEVICES.create(device)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtDestroy(handle: Handle) -> Status {
    BLAS.call("cublasLtDestroy", |_| DEVICES.destroy(handle))
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtMatmulDescCreate(
    operation: Out<'_, Handle>,
    compute_type: u32,
    scale_type: u32,
) -> Status {
    BLAS.call("cublasLtMatmulDescCreate", |_| {
        BLAS.give(operation, || Ok(OPERATIONS.create(Operation::new(compute_type, scale_type))))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cublasLtMatmulDescSetAttribute(
    operation: Handle,
    attribute: u32,
    value: *const u8,
    size: usize,
) -> Status {
    BLAS.call("cublasLtMatmulDescSetAttribute", |_| {
        // SAFETY: cuBLASLt requires `size` bytes.
        let value = unsafe { read_attribute(value, size) }?;
        OPERATIONS.with(operation, |operation| operation.set(attribute, value))?
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtMatmulDescDestroy(operation: Handle) -> Status {
    BLAS.call("cublasLtMatmulDescDestroy", |_| OPERATIONS.destroy(operation))
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtMatrixLayoutCreate(
    layout: Out<'_, Handle>,
    data_type: u32,
    rows: u64,
    columns: u64,
    leading: i64,
) -> Status {
    BLAS.call("cublasLtMatrixLayoutCreate", |_| {
        BLAS.give(layout, || Ok(LAYOUTS.create(Layout::new(data_type, rows, columns, leading)?)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtMatrixLayoutDestroy(layout: Handle) -> Status {
    BLAS.call("cublasLtMatrixLayoutDestroy", |_| LAYOUTS.destroy(layout))
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtMatmulPreferenceCreate(preference: Out<'_, Handle>) -> Status {
    BLAS.call("cublasLtMatmulPreferenceCreate", |_| {
        BLAS.give(preference, || Ok(PREFERENCES.create(Preference::DEFAULT)))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cublasLtMatmulPreferenceSetAttribute(
    preference: Handle,
    attribute: u32,
    value: *const u8,
    size: usize,
) -> Status {
    BLAS.call("cublasLtMatmulPreferenceSetAttribute", |_| {
        // SAFETY: cuBLASLt requires `size` bytes.
        let value = unsafe { read_attribute(value, size) }?;
        PREFERENCES.with(preference, |preference| preference.set(attribute, value))?
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtMatmulPreferenceDestroy(preference: Handle) -> Status {
    BLAS.call("cublasLtMatmulPreferenceDestroy", |_| PREFERENCES.destroy(preference))
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtMatmulAlgoGetHeuristic(
    handle: Handle,
    operation: Handle,
    a: Handle,
    b: Handle,
    c: Handle,
    d: Handle,
    preference: Handle,
    requested: i32,
    suggestions: Out<'_, Suggestion>,
    count: Out<'_, i32>,
) -> Status {
    BLAS.call("cublasLtMatmulAlgoGetHeuristic", |driver| {
        DEVICES.get(handle)?;
        if requested < 1 {
            return Err(INVALID_VALUE.because("no algorithm is requested"));
        }
        let (operation, preference) = (OPERATIONS.get(operation)?, PREFERENCES.get(preference)?);
        let gemm =
            operation.check(layouts([a, b, c, d])?, [0; 4], driver.machine().capability, |_| Ok([0.0; 2]))?;
        BLAS.give(suggestions, || Ok(Suggestion::new(&operation, &gemm, preference)))?;
        BLAS.give(count, || Ok(1))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cublasLtMatmul(
    handle: Handle,
    operation: Handle,
    alpha: *const u8,
    a: u64,
    a_layout: Handle,
    b: u64,
    b_layout: Handle,
    beta: *const u8,
    c: u64,
    c_layout: Handle,
    d: u64,
    d_layout: Handle,
    algorithm: Option<&Algorithm>,
    workspace: u64,
    workspace_size: usize,
    stream: usize,
) -> Status {
    BLAS.call("cublasLtMatmul", |driver| {
        let (device, operation) = (DEVICES.get(handle)?, OPERATIONS.get(operation)?);
        let layouts = layouts([a_layout, b_layout, c_layout, d_layout])?;
        // SAFETY: cuBLASLt requires alpha and beta to be of the scale type.
        let scalars = |format| unsafe { read_scalars([alpha, beta], format) };
        let gemm = operation.check(layouts, [a, b, c, d], driver.machine().capability, scalars)?;
        let gemm = Gemm { workspace: Workspace { address: workspace, size: workspace_size }, ..gemm };
        let algorithm = algorithm.ok_or_else(|| NOT_SUPPORTED.because("the stand-in needs an algorithm"))?;
        algorithm.check(&operation, &gemm)?;
        Ok(driver.gemm(&gemm, device, stream).ok_or(EXECUTION_FAILED)?)
    })
}
