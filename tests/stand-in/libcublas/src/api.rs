//! The exported functions. NVIDIA's cuBLAS manual documents each, with what it requires of its pointers.

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use stand_in_executor::gemm::Format;

use crate::driver::Driver;
use crate::handles::Handle;
use crate::rules::{MathMode, Operand, Request};
use crate::status::{Error, Result, Status};
use crate::{fitness, version};

const NO_TRANSPOSE: u32 = 0;

/// A pointer through which a function returns a value. It may be null, and its target uninitialised.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

fn give<T>(out: Out<'_, T>, make: impl FnOnce() -> Result<T>) -> Result {
    out.ok_or_else(|| Status::INVALID_VALUE.because("a pointer is null"))?.write(make()?);
    Ok(())
}

/// Runs the body of an entry point, unless a test has planned its failure. No panic gets out.
fn call(entry_point: &str, body: impl FnOnce(&Driver) -> Result) -> Status {
    let Some(driver) = Driver::get() else { return Status::NOT_INITIALIZED };
    let outcome =
        catch_unwind(AssertUnwindSafe(|| driver.before_call(entry_point).and_then(|()| body(driver))));
    match outcome.unwrap_or_else(|_| Err(Status::INTERNAL_ERROR.because("the stand-in itself panicked"))) {
        Ok(()) => Status::SUCCESS,
        Err(Error { status, misuse }) => {
            if let Some(misuse) = misuse {
                driver.report(format!("{entry_point}: {misuse}"));
            }
            status
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn cublasCreate_v2(handle: Out<'_, Handle>) -> Status {
    call("cublasCreate_v2", |driver| {
        give(handle, || {
            let device = driver.current_device()?;
            fitness::check(driver.machine())?;
            driver.take_overhead().map(|()| Handle::create(device))
        })
    })
}

/// It needs no driver. Like NVIDIA's, it gives the version of the cuBLASLt that it is bound to.
#[unsafe(no_mangle)]
extern "C" fn cublasGetProperty(property: u32, value: Out<'_, u32>) -> Status {
    fitness::companion_version()
        .map_or(Status::NOT_INITIALIZED, |bound| Status(version::give_property(bound, property, value)))
}

#[unsafe(no_mangle)]
extern "C" fn cublasDestroy_v2(handle: Handle) -> Status {
    call("cublasDestroy_v2", |_| handle.destroy())
}

/// The handle may be null.
#[unsafe(no_mangle)]
extern "C" fn cublasGetVersion_v2(_handle: Handle, version: Out<'_, u32>) -> Status {
    let [major, minor, patch] = fitness::companion_version().unwrap_or_default();
    call("cublasGetVersion_v2", |_| give(version, || Ok(10_000 * major + 100 * minor + patch)))
}

#[unsafe(no_mangle)]
extern "C" fn cublasSetStream_v2(handle: Handle, stream: usize) -> Status {
    call("cublasSetStream_v2", |_| handle.with(|session| session.stream = stream))
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetStream_v2(handle: Handle, stream: Out<'_, usize>) -> Status {
    call("cublasGetStream_v2", |_| give(stream, || handle.with(|session| session.stream)))
}

#[unsafe(no_mangle)]
extern "C" fn cublasSetMathMode(handle: Handle, mode: MathMode) -> Status {
    call("cublasSetMathMode", |_| {
        mode.check().and_then(|mode| handle.with(|session| session.math_mode = mode))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetMathMode(handle: Handle, mode: Out<'_, MathMode>) -> Status {
    call("cublasGetMathMode", |_| give(mode, || handle.with(|session| session.math_mode)))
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
    let read = |scalar: *const u8, format: Format| {
        if scalar.is_null() || !scalar.addr().is_multiple_of(format.size()) {
            return Err(
                Status::INVALID_VALUE.because(format!("alpha and beta must point at {format:?} values"))
            );
        }
        // SAFETY: it is not null, so the caller vouches for it.
        Ok(format.decode(unsafe { std::slice::from_raw_parts(scalar, format.size()) }))
    };
    call(entry_point, |driver| {
        let session = handle.with(|session| *session)?;
        let gemm = request.check(session.math_mode, driver.machine().capability, |format| {
            Ok([read(alpha, format)?, read(beta, format)?])
        })?;
        if [gemm.m, gemm.n, gemm.batches].contains(&0) {
            return Ok(());
        }
        driver.submit(&gemm, session.device, session.stream)
    })
}
