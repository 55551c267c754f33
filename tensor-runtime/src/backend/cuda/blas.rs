//! Matrix products by cuBLAS.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use situ_kernels::cuda::Address;
use situ_kernels::{DType, Layout, View};

use super::choice::{AMPERE, Version};
use super::cublas::BINDING;
use super::driver::{Context, Handle, Stream};
use super::sys::{SUCCESS, Status, cublas as sys};
use crate::error::{Error, Result, error};
use crate::sync::lock;

pub(crate) static ALLOW_TF32: AtomicBool = AtomicBool::new(false);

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
pub(super) fn failure(context: Context, function: &str, status: Status) -> Error {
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

pub(super) fn data_type(dtype: DType) -> i32 {
    match dtype {
        DType::F64 => sys::CUDA_R_64F,
        DType::F16 => sys::CUDA_R_16F,
        DType::BF16 => sys::CUDA_R_16BF,
        _ => sys::CUDA_R_32F,
    }
}

/// Whether cuBLAS can read these matrices as they are.
pub(super) fn accepts(capability: Version, dtype: DType, layout: &Layout) -> bool {
    let takes_type = dtype != DType::BF16 || capability >= AMPERE;
    takes_type && transposed(layout).is_some() && stack(layout).is_some()
}

/// Whether `f32` may be rounded to TF32.
pub(super) fn allows_tf32(capability: Version) -> bool {
    capability >= AMPERE && ALLOW_TF32.load(Ordering::Relaxed)
}

/// A stack of column-major matrices.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Matrices {
    pub first: Address,
    pub dtype: DType,
    pub operation: i32,
    pub pitch: i32,
    stride: usize,
}

/// Products in the terms of cuBLAS. A row-major a·b is the column-major bᵀ·aᵀ.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Gemm {
    /// The two factors and the result.
    pub matrices: [Matrices; 3],
    /// m, n and k.
    pub sizes: [i32; 3],
    pub count: usize,
    pub compute_type: i32,
    /// Whether the result is added to.
    pub adds: bool,
}

impl Gemm {
    /// For factors that cuBLAS [`accepts`], and a row-major result.
    pub(super) fn new(capability: Version, [a, b, to]: [View<'_, Address>; 3]) -> Result<Self> {
        let (left, right) = (a.layout.shape(), b.layout.shape());
        let too_large =
            || error!(Shape, "cuBLAS cannot multiply {left:?} by {right:?}: it counts in 32 bits");
        let describe = |view: View<'_, Address>| {
            let ((operation, pitch), (_, stride)) =
                transposed(view.layout).zip(stack(view.layout)).ok_or_else(too_large)?;
            Ok::<_, Error>(Matrices { first: view.first(), dtype: view.dtype, operation, pitch, stride })
        };
        let rows = left.len() - 2;
        let [Ok(m), Ok(n), Ok(k)] = [right[rows + 1], left[rows], right[rows]].map(i32::try_from) else {
            return Err(too_large());
        };
        let compute_type = match a.dtype {
            DType::F64 => sys::CUBLAS_COMPUTE_64F,
            DType::F32 if allows_tf32(capability) => sys::CUBLAS_COMPUTE_32F_FAST_TF32,
            _ => sys::CUBLAS_COMPUTE_32F,
        };
        let (matrices, count) = ([describe(b)?, describe(a)?, describe(to)?], left[..rows].iter().product());
        Ok(Self { matrices, sizes: [m, n, k], count, compute_type, adds: false })
    }
}

/// cuBLAS on one stream. The library must have been chosen.
pub(super) struct Blas {
    stream: Stream,
    /// Memory to work in, in place of its own.
    workspace: Option<(Address, usize)>,
    /// Made on first use, since it takes memory. A handle should not be used by two threads at once.
    handle: Mutex<Option<Handle<sys::cublasContext>>>,
}

impl Blas {
    pub(super) fn new(stream: Stream, workspace: Option<(Address, usize)>) -> Self {
        Self { stream, workspace, handle: Mutex::new(None) }
    }

    /// The size that NVIDIA recommends for a workspace.
    pub(super) fn workspace_bytes(capability: Version) -> usize {
        if capability >= (9, 0) { 32 << 20 } else { 4 << 20 }
    }

    fn create(&self) -> Result<Handle<sys::cublasContext>> {
        let (context, mut handle) = (self.stream.context, ptr::null_mut());
        // Otherwise a product that is split along its inner axis may add its parts up in halves.
        let wide_sums = sys::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        // SAFETY: The context is current, the pointer is to a local, and neither the stream nor the workspace is ever
        // destroyed. Nothing else has a handle that is destroyed here.
        unsafe {
            call!(context, cublasCreate_v2(&mut handle))?;
            call!(context, cublasSetStream_v2(handle, self.stream.handle.0))
                .and_then(|()| call!(context, cublasSetMathMode(handle, wide_sums)))
                .and_then(|()| match self.workspace {
                    Some((start, bytes)) => {
                        call!(context, cublasSetWorkspace_v2(handle, start as *mut _, bytes))
                    }
                    None => Ok(()),
                })
                .inspect_err(|_| _ = sys::cublasDestroy_v2(&BINDING, handle))?;
        }
        Ok(Handle(handle))
    }

    fn with_handle(&self, work: impl FnOnce(Handle<sys::cublasContext>) -> Result<()>) -> Result<()> {
        self.stream.context.bind()?;
        let mut slot = lock(&self.handle);
        work(match *slot {
            Some(handle) => handle,
            None => *slot.insert(self.create()?),
        })
    }

    /// Takes the memory that it needs now, and not at its first product.
    pub(super) fn start(&self) -> Result<()> {
        self.with_handle(|_| Ok(()))
    }

    pub(super) fn queue(&self, gemm: &Gemm) -> Result<()> {
        let Gemm { matrices: [a, b, c], sizes: [m, n, k], count, compute_type, adds } = *gemm;
        // The factors have the type of the arithmetic, not that of the operands.
        let (single, double) = ([1.0, f32::from(adds)], [1.0, f64::from(adds)]);
        let [alpha, beta] = match a.dtype {
            DType::F64 => double.each_ref().map(|factor| ptr::from_ref(factor).cast()),
            _ => single.each_ref().map(|factor| ptr::from_ref(factor).cast()),
        };
        self.with_handle(|handle| {
            (0..count).step_by(MAX_BATCH).try_for_each(|start| {
                let first = |x: Matrices| x.first + (start * x.stride * x.dtype.size()) as u64;
                #[rustfmt::skip]
            // SAFETY: The handle is locked and its context current. The factors are read before the call returns.
            // All other pointers are into the GPU's memory, and the layouts lie inside their buffers.
            let result = unsafe {
                call!(self.stream.context, cublasGemmStridedBatchedEx(
                    handle.0, a.operation, b.operation, m, n, k, alpha,
                    first(a) as *const _, data_type(a.dtype), a.pitch, a.stride as i64,
                    first(b) as *const _, data_type(b.dtype), b.pitch, b.stride as i64,
                    beta, first(c) as *mut _, data_type(c.dtype), c.pitch, c.stride as i64,
                    MAX_BATCH.min(count - start) as i32, compute_type, sys::CUBLAS_GEMM_DEFAULT,
                ))
            };
                result
            })
        })
    }
}
