//! Matrix products by cuBLAS.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::cublas::sys::{
    self, cublasComputeType_t as Compute, cublasOperation_t as Operation, cublasStatus_t, cudaDataType_t,
};
use situ_kernels::cuda::Address;
use situ_kernels::{DType, Dense, Layout, View};

use super::driver::{Handle, Stream};
use super::libraries::{Addition, Binding};
use super::status::{SUCCESS, Status, status_of};
use crate::error::{Result, error};
use crate::sync::lock;

pub(crate) static ALLOW_TF32: AtomicBool = AtomicBool::new(false);

pub(super) const CUBLAS: Addition = Addition {
    binding: Binding {
        name: "cuBLAS",
        is_present: sys::is_culib_present,
        library: sys::culib,
        symbols: &[
            "cublasCreate_v2",
            "cublasSetStream_v2",
            "cublasSetMathMode",
            "cublasGemmStridedBatchedEx",
        ],
    },
    file_name: |major| {
        if cfg!(windows) { format!("cublas64_{major}.dll") } else { format!("libcublas.so.{major}") }
    },
    companion: if cfg!(windows) { "cublasLt64_" } else { "libcublasLt.so." },
};

/// Calls a function of cuBLAS, and turns its status into a `Result`.
macro_rules! call {
    ($function:ident $arguments:tt) => {
        check(stringify!($function), status_of!(CUBLAS.binding, $function $arguments))
    };
}

fn check(function: &str, status: Status) -> Result<()> {
    const ALLOC_FAILED: Status = cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED as Status;
    match status {
        SUCCESS => Ok(()),
        ALLOC_FAILED => Err(error!(OutOfMemory, "{function} found no room for its workspace")),
        _ => Err(error!(Driver, "{function} failed with status {status}")),
    }
}

/// How cuBLAS, which is column-major, reads the transpose of the last two axes of `layout`, if it can.
fn transposed(layout: &Layout) -> Option<(Operation, i32)> {
    let mut axes = layout.axes().rev();
    let ((columns, column_stride), (rows, row_stride)) = (axes.next()?, axes.next()?);
    // The stride of an axis of size 1 means nothing, but cuBLAS still checks the leading dimension.
    let leading = |lines: usize, pitch: usize, len: usize, stride: usize| {
        let pitch = if lines == 1 { len } else { pitch };
        ((stride == 1 || len == 1) && pitch >= len).then(|| i32::try_from(pitch).ok())?
    };
    let as_stored =
        leading(rows, row_stride, columns, column_stride).map(|pitch| (Operation::CUBLAS_OP_N, pitch));
    as_stored.or_else(|| {
        leading(columns, column_stride, rows, row_stride).map(|pitch| (Operation::CUBLAS_OP_T, pitch))
    })
}

/// The leading axes of `layout` as one: their size and stride.
fn stack(layout: &Layout) -> Option<(usize, usize)> {
    let merged = layout.select_axes(0..layout.rank() - 2).merged();
    (merged.rank() == 1).then(|| (merged.shape()[0], merged.strides()[0]))
}

/// Whether one call can read matrices with this layout.
pub(super) fn accepts(layout: &Layout) -> bool {
    transposed(layout).is_some() && stack(layout).is_some()
}

fn data_type(dtype: DType) -> cudaDataType_t {
    match dtype {
        DType::F64 => cudaDataType_t::CUDA_R_64F,
        DType::F16 => cudaDataType_t::CUDA_R_16F,
        DType::BF16 => cudaDataType_t::CUDA_R_16BF,
        _ => cudaDataType_t::CUDA_R_32F,
    }
}

/// cuBLAS on one stream. `CUBLAS` must have been loaded.
pub(super) struct Blas {
    stream: Stream,
    /// Made on first use, since it takes memory. A handle should not be used by two threads at once.
    handle: Mutex<Option<Handle<sys::cublasContext>>>,
}

impl Blas {
    pub(super) fn new(stream: Stream) -> Self {
        Self { stream, handle: Mutex::new(None) }
    }

    fn create(&self) -> Result<Handle<sys::cublasContext>> {
        let mut handle = ptr::null_mut();
        // SAFETY: The context is current, the pointer is to a local, and the stream is never destroyed.
        unsafe {
            call!(cublasCreate_v2(&mut handle))?;
            call!(cublasSetStream_v2(handle, self.stream.handle.0.cast()))?;
            // Otherwise a product that is split along its inner axis may add its parts up in halves.
            let wide_sums = sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
            call!(cublasSetMathMode(handle, wide_sums))?;
        }
        Ok(Handle(handle))
    }

    /// Queues the products of operands whose layouts it [`accepts`].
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
        let sizes = [a.layout.shape()[rows], b.layout.shape()[rows + 1], b.layout.shape()[rows], count];
        let [Ok(m), Ok(n), Ok(k), Ok(count)] = sizes.map(i32::try_from) else { return Err(too_large()) };

        // The factors have the type of the arithmetic, not that of the operands.
        let (single, double) = ([1.0_f32, 0.0], [1.0_f64, 0.0]);
        let (compute, [alpha, beta]) = match a.dtype {
            DType::F64 => {
                (Compute::CUBLAS_COMPUTE_64F, double.each_ref().map(|factor| ptr::from_ref(factor).cast()))
            }
            dtype => {
                let is_fast = dtype == DType::F32 && ALLOW_TF32.load(Ordering::Relaxed);
                let compute =
                    if is_fast { Compute::CUBLAS_COMPUTE_32F_FAST_TF32 } else { Compute::CUBLAS_COMPUTE_32F };
                (compute, single.each_ref().map(|factor| ptr::from_ref(factor).cast()))
            }
        };
        self.stream.context.bind()?;
        let mut slot = lock(&self.handle);
        let handle = match *slot {
            Some(handle) => handle,
            None => *slot.insert(self.create()?),
        };
        // A row-major a·b is the column-major bᵀ·aᵀ.
        #[rustfmt::skip]
        // SAFETY: The handle is locked and its context current. The factors are read before the call returns.
        // All other pointers are into the GPU's memory, and the layouts lie inside their buffers.
        let result = unsafe {
            call!(cublasGemmStridedBatchedEx(
                handle.0, b_form, a_form, n, m, k, alpha,
                b.first() as *const _, data_type(b.dtype), b_pitch, b_stride as i64,
                a.first() as *const _, data_type(a.dtype), a_pitch, a_stride as i64,
                beta, to.memory as *mut _, data_type(to.dtype), n, i64::from(m) * i64::from(n),
                count, compute, sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            ))
        };
        result
    }
}
