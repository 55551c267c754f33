//! Matrix products by cuBLAS.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use situ_kernels::cuda::Address;
use situ_kernels::{DType, Dense, Layout, View};

use super::choice::Version;
use super::cublas::BINDING;
use super::driver::{Context, Handle, Stream};
use super::sys::{SUCCESS, Status, cublas as sys};
use crate::error::{Error, Result, error};
use crate::sync::lock;

pub(crate) static ALLOW_TF32: AtomicBool = AtomicBool::new(false);

/// The first GPUs that multiply `bf16` and TF32.
const AMPERE: Version = (8, 0);

/// The most products in one call. Some of cuBLAS's kernels count them along an axis of the grid, which ends at
/// 65,535. A round number keeps the operands of the next call as well aligned as those of the first.
const MAX_BATCH: usize = 65_535 / 256 * 256;

/// With less than this free, a failure that cuBLAS does not explain is put down to memory.
const NEARLY_FULL: usize = 256 << 20;

/// Calls a function of cuBLAS in a context, and turns its status into a `Result`.
macro_rules! call {
    ($context:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match sys::$function(&BINDING, $($argument),*) {
            SUCCESS => Ok(()),
            status => Err(failure($context, stringify!($function), status)),
        }
    };
}

#[cold]
fn failure(context: Context, function: &str, status: Status) -> Error {
    // It starts itself and loads its kernels when they are first needed, and has no one status for lacking the room.
    let vague = [
        sys::CUBLAS_STATUS_NOT_INITIALIZED,
        sys::CUBLAS_STATUS_EXECUTION_FAILED,
        sys::CUBLAS_STATUS_INTERNAL_ERROR,
    ];
    let is_full = status == sys::CUBLAS_STATUS_ALLOC_FAILED
        || vague.contains(&status) && context.free_bytes().is_ok_and(|free| free < NEARLY_FULL);
    match is_full {
        true => error!(OutOfMemory, "{function} failed with status {status}"),
        false => error!(Driver, "{function} failed with status {status}"),
    }
}

/// How cuBLAS, which is column-major, reads the transpose of the last two axes of `layout`, if it can: the
/// operation and the leading dimension.
fn transposed(layout: &Layout) -> Option<(i32, i32)> {
    let mut axes = layout.axes().rev();
    let ((columns, column_stride), (rows, row_stride)) = (axes.next()?, axes.next()?);
    // The stride of an axis of size 1 means nothing, but cuBLAS still checks the leading dimension.
    let leading = |lines: usize, pitch: usize, len: usize, stride: usize| {
        let pitch = if lines == 1 { len } else { pitch };
        ((stride == 1 || len == 1) && pitch >= len).then(|| i32::try_from(pitch).ok())?
    };
    let as_stored = leading(rows, row_stride, columns, column_stride).map(|pitch| (sys::CUBLAS_OP_N, pitch));
    as_stored
        .or_else(|| leading(columns, column_stride, rows, row_stride).map(|pitch| (sys::CUBLAS_OP_T, pitch)))
}

/// The leading axes of `layout` as one: their size and stride.
fn stack(layout: &Layout) -> Option<(usize, usize)> {
    let merged = layout.select_axes(0..layout.rank() - 2).merged();
    (merged.rank() == 1).then(|| (merged.shape()[0], merged.strides()[0]))
}

fn data_type(dtype: DType) -> i32 {
    match dtype {
        DType::F64 => sys::CUDA_R_64F,
        DType::F16 => sys::CUDA_R_16F,
        DType::BF16 => sys::CUDA_R_16BF,
        _ => sys::CUDA_R_32F,
    }
}

/// cuBLAS on one stream. The library must have been chosen.
pub(super) struct Blas {
    stream: Stream,
    capability: Version,
    /// Made on first use, since it takes memory. A handle should not be used by two threads at once.
    handle: Mutex<Option<Handle<sys::cublasContext>>>,
}

impl Blas {
    pub(super) fn new(stream: Stream, capability: Version) -> Self {
        Self { stream, capability, handle: Mutex::new(None) }
    }

    /// Whether it can read these matrices as they are.
    pub(super) fn accepts(&self, dtype: DType, layout: &Layout) -> bool {
        let takes_type = dtype != DType::BF16 || self.capability >= AMPERE;
        takes_type && transposed(layout).is_some() && stack(layout).is_some()
    }

    fn create(&self) -> Result<Handle<sys::cublasContext>> {
        let (context, mut handle) = (self.stream.context, ptr::null_mut());
        // Otherwise a product that is split along its inner axis may add its parts up in halves.
        let wide_sums = sys::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        // SAFETY: The context is current, the pointer is to a local, and the stream is never destroyed. Nothing
        // else has a handle that is destroyed here.
        unsafe {
            call!(context, cublasCreate_v2(&mut handle))?;
            call!(context, cublasSetStream_v2(handle, self.stream.handle.0))
                .and_then(|()| call!(context, cublasSetMathMode(handle, wide_sums)))
                .inspect_err(|_| _ = sys::cublasDestroy_v2(&BINDING, handle))?;
        }
        Ok(Handle(handle))
    }

    /// Queues the products of operands that it [`accepts`](Self::accepts).
    pub(super) fn matmul(
        &self,
        a: View<'_, Address>,
        b: View<'_, Address>,
        to: Dense<Address>,
    ) -> Result<()> {
        let too_large = || {
            error!(
                Shape,
                "cuBLAS cannot multiply {:?} by {:?}: it counts in 32 bits",
                a.layout.shape(),
                b.layout.shape()
            )
        };
        let describe = |layout| transposed(layout).zip(stack(layout)).ok_or_else(too_large);
        let (((a_form, a_pitch), (count, a_stride)), ((b_form, b_pitch), (_, b_stride))) =
            (describe(a.layout)?, describe(b.layout)?);
        let rows = a.layout.rank() - 2;
        let sizes = [a.layout.shape()[rows], b.layout.shape()[rows + 1], b.layout.shape()[rows]];
        let [Ok(m), Ok(n), Ok(k)] = sizes.map(i32::try_from) else { return Err(too_large()) };

        // The factors have the type of the arithmetic, not that of the operands.
        let (single, double) = ([1.0_f32, 0.0], [1.0_f64, 0.0]);
        let (compute, [alpha, beta]) = match a.dtype {
            DType::F64 => {
                (sys::CUBLAS_COMPUTE_64F, double.each_ref().map(|factor| ptr::from_ref(factor).cast()))
            }
            dtype => {
                let is_fast =
                    dtype == DType::F32 && self.capability >= AMPERE && ALLOW_TF32.load(Ordering::Relaxed);
                let compute =
                    if is_fast { sys::CUBLAS_COMPUTE_32F_FAST_TF32 } else { sys::CUBLAS_COMPUTE_32F };
                (compute, single.each_ref().map(|factor| ptr::from_ref(factor).cast()))
            }
        };
        self.stream.context.bind()?;
        let mut slot = lock(&self.handle);
        let handle = match *slot {
            Some(handle) => handle,
            None => *slot.insert(self.create()?),
        };
        let to_stride = m as usize * n as usize;
        (0..count).step_by(MAX_BATCH).try_for_each(|start| {
            let skip = |first: Address, stride: usize, dtype: DType| first + (start * stride * dtype.size()) as u64;
            // A row-major a·b is the column-major bᵀ·aᵀ.
            #[rustfmt::skip]
            // SAFETY: The handle is locked and its context current. The factors are read before the call returns.
            // All other pointers are into the GPU's memory, and the layouts lie inside their buffers.
            let result = unsafe {
                call!(self.stream.context, cublasGemmStridedBatchedEx(
                    handle.0, b_form, a_form, n, m, k, alpha,
                    skip(b.first(), b_stride, b.dtype) as *const _, data_type(b.dtype), b_pitch, b_stride as i64,
                    skip(a.first(), a_stride, a.dtype) as *const _, data_type(a.dtype), a_pitch, a_stride as i64,
                    beta, skip(to.memory, to_stride, to.dtype) as *mut _, data_type(to.dtype), n, to_stride as i64,
                    MAX_BATCH.min(count - start) as i32, compute, sys::CUBLAS_GEMM_DEFAULT,
                ))
            };
            result
        })
    }
}
