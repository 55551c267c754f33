//! The exported functions. NVIDIA's cuBLAS manual documents each, with what it requires of its pointers.

use stand_in_executor::Workspace;
use stand_in_executor::gemm::Gemm;
use stand_in_library::blas::rules::{MathMode, Operand, Request};
use stand_in_library::blas::status::{EXECUTION_FAILED, INVALID_VALUE, NOT_INITIALIZED, NOT_SUPPORTED};
use stand_in_library::blas::{BLAS, fitness, read_scalars, version};
use stand_in_library::{Handle, Handles, Out, Status};

use crate::companion;

const NO_TRANSPOSE: u32 = 0;
const WORKSPACE_ALIGNMENT: u64 = 256;

/// The state behind a `cublasHandle_t`.
#[derive(Clone, Copy, Default)]
struct Session {
    /// The device that was current at creation, and must be for every product.
    device: usize,
    stream: usize,
    math_mode: MathMode,
    /// `None` while cuBLAS uses a pool of its own.
    workspace: Option<Workspace>,
}

static SESSIONS: Handles<Session> = Handles::new("handle", NOT_INITIALIZED);

#[unsafe(no_mangle)]
extern "C" fn cublasCreate_v2(handle: Out<'_, Handle>) -> Status {
    BLAS.call("cublasCreate_v2", |driver| {
        BLAS.give(handle, || {
            let device = driver.current_device().ok_or(NOT_INITIALIZED)?;
            fitness::check(driver.machine())?;
            companion::check()?;
            // Like NVIDIA's, it does not say that memory was what it lacked.
            driver.take_overhead().ok_or(NOT_INITIALIZED)?;
            Ok(SESSIONS.create(Session { device, ..Session::default() }))
        })
    })
}

/// It needs no driver. Like NVIDIA's, it gives the version of the cuBLASLt that it is bound to.
#[unsafe(no_mangle)]
extern "C" fn cublasGetProperty(property: u32, value: Out<'_, u32>) -> Status {
    companion::version().map_or(NOT_INITIALIZED, |bound| version::give_property(bound, property, value))
}

#[unsafe(no_mangle)]
extern "C" fn cublasDestroy_v2(handle: Handle) -> Status {
    BLAS.call("cublasDestroy_v2", |_| SESSIONS.destroy(handle))
}

/// The handle may be null.
#[unsafe(no_mangle)]
extern "C" fn cublasGetVersion_v2(_handle: Handle, version: Out<'_, u32>) -> Status {
    let [major, minor, patch] = companion::version().unwrap_or_default();
    BLAS.call("cublasGetVersion_v2", |_| BLAS.give(version, || Ok(10_000 * major + 100 * minor + patch)))
}

/// Like NVIDIA's, it forgets the workspace, even if the stream is the same.
#[unsafe(no_mangle)]
extern "C" fn cublasSetStream_v2(handle: Handle, stream: usize) -> Status {
    BLAS.call("cublasSetStream_v2", |_| {
        SESSIONS.with(handle, |session| *session = Session { stream, workspace: None, ..*session })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasSetWorkspace_v2(handle: Handle, address: u64, size: usize) -> Status {
    BLAS.call("cublasSetWorkspace_v2", |_| {
        if !address.is_multiple_of(WORKSPACE_ALIGNMENT) {
            return Err(
                INVALID_VALUE.because(format!("{address:#x} is not aligned to {WORKSPACE_ALIGNMENT} bytes"))
            );
        }
        SESSIONS
            .with(handle, |session| session.workspace = (address != 0).then_some(Workspace { address, size }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetStream_v2(handle: Handle, stream: Out<'_, usize>) -> Status {
    BLAS.call("cublasGetStream_v2", |_| BLAS.give(stream, || SESSIONS.with(handle, |session| session.stream)))
}

#[unsafe(no_mangle)]
extern "C" fn cublasSetMathMode(handle: Handle, mode: MathMode) -> Status {
    BLAS.call("cublasSetMathMode", |_| {
        mode.check().and_then(|mode| SESSIONS.with(handle, |session| session.math_mode = mode))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetMathMode(handle: Handle, mode: Out<'_, MathMode>) -> Status {
    BLAS.call("cublasGetMathMode", |_| BLAS.give(mode, || SESSIONS.with(handle, |session| session.math_mode)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cublasGemmEx(
    handle: Handle,
    a_operation: u32,
    b_operation: u32,
    m: i32,
    n: i32,
    k: i32,
    alpha: *const u8,
    a: u64,
    a_type: u32,
    a_leading: i32,
    b: u64,
    b_type: u32,
    b_leading: i32,
    beta: *const u8,
    c: u64,
    c_type: u32,
    c_leading: i32,
    compute_type: u32,
    algorithm: i32,
) -> Status {
    let operands = [
        Operand { address: a, operation: a_operation, data_type: a_type, leading: a_leading, stride: 0 },
        Operand { address: b, operation: b_operation, data_type: b_type, leading: b_leading, stride: 0 },
        Operand { address: c, operation: NO_TRANSPOSE, data_type: c_type, leading: c_leading, stride: 0 },
    ];
    let request = Request { sizes: [m, n, k, 1], operands, compute_type, algorithm };
    // SAFETY: cuBLAS requires alpha and beta to be of the compute type.
    unsafe { multiply("cublasGemmEx", handle, &request, alpha, beta) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cublasGemmStridedBatchedEx(
    handle: Handle,
    a_operation: u32,
    b_operation: u32,
    m: i32,
    n: i32,
    k: i32,
    alpha: *const u8,
    a: u64,
    a_type: u32,
    a_leading: i32,
    a_stride: i64,
    b: u64,
    b_type: u32,
    b_leading: i32,
    b_stride: i64,
    beta: *const u8,
    c: u64,
    c_type: u32,
    c_leading: i32,
    c_stride: i64,
    batches: i32,
    compute_type: u32,
    algorithm: i32,
) -> Status {
    let operands = [
        Operand {
            address: a,
            operation: a_operation,
            data_type: a_type,
            leading: a_leading,
            stride: a_stride,
        },
        Operand {
            address: b,
            operation: b_operation,
            data_type: b_type,
            leading: b_leading,
            stride: b_stride,
        },
        Operand {
            address: c,
            operation: NO_TRANSPOSE,
            data_type: c_type,
            leading: c_leading,
            stride: c_stride,
        },
    ];
    let request = Request { sizes: [m, n, k, batches], operands, compute_type, algorithm };
    // SAFETY: cuBLAS requires alpha and beta to be of the compute type.
    unsafe { multiply("cublasGemmStridedBatchedEx", handle, &request, alpha, beta) }
}

/// # Safety
/// `alpha` and `beta` are null, or point at host values of the request's compute type.
unsafe fn multiply(
    entry_point: &str,
    handle: Handle,
    request: &Request,
    alpha: *const u8,
    beta: *const u8,
) -> Status {
    BLAS.call(entry_point, |driver| {
        let Session { device, stream, math_mode, workspace } = SESSIONS.get(handle)?;
        // SAFETY: the caller vouches for them.
        let scalars = |format| unsafe { read_scalars([alpha, beta], format) };
        let gemm = request.check(math_mode, driver.machine().capability, scalars)?;
        if [gemm.m, gemm.n, gemm.batches].contains(&0) {
            return Ok(());
        }
        // NVIDIA's would put allocations in the graph, which can then be neither a child nor patched.
        if workspace.is_none() && driver.is_capturing(stream) {
            return Err(NOT_SUPPORTED.because("a capture needs a workspace, set after the stream"));
        }
        let gemm = Gemm { workspace: workspace.unwrap_or_default(), ..gemm };
        Ok(driver.gemm(&gemm, device, stream).ok_or(EXECUTION_FAILED)?)
    })
}
