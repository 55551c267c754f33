//! From `cublas_api.h` and `library_types.h`.

use std::ffi::c_void;

use super::driver::CUstream_st;

pub(crate) enum cublasContext {}

constants! {
    cublasStatus_t as u32 {
        CUBLAS_STATUS_NOT_INITIALIZED = 1,
        CUBLAS_STATUS_ALLOC_FAILED = 3,
        CUBLAS_STATUS_EXECUTION_FAILED = 13,
        CUBLAS_STATUS_INTERNAL_ERROR = 14,
        CUBLAS_STATUS_NOT_SUPPORTED = 15,
    }
    libraryPropertyType as i32 {
        MAJOR_VERSION = 0,
        MINOR_VERSION = 1,
        PATCH_LEVEL = 2,
    }
    cublasMath_t as i32 {
        CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16,
    }
    cublasOperation_t as i32 {
        CUBLAS_OP_N = 0,
        CUBLAS_OP_T = 1,
    }
    cudaDataType_t as i32 {
        CUDA_R_32F = 0,
        CUDA_R_64F = 1,
        CUDA_R_16F = 2,
        CUDA_R_16BF = 14,
    }
    cublasComputeType_t as i32 {
        CUBLAS_COMPUTE_32F = 68,
        CUBLAS_COMPUTE_64F = 70,
        CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
    }
    cublasGemmAlgo_t as i32 {
        CUBLAS_GEMM_DEFAULT = -1,
    }
}

functions! {
    fn cublasGetProperty(property: i32, value: *mut i32);
    fn cublasCreate_v2(handle: *mut *mut cublasContext);
    fn cublasDestroy_v2(handle: *mut cublasContext);
    fn cublasSetStream_v2(handle: *mut cublasContext, stream: *mut CUstream_st);
    fn cublasSetWorkspace_v2(handle: *mut cublasContext, workspace: *mut c_void, bytes: usize);
    fn cublasSetMathMode(handle: *mut cublasContext, mode: i32);
    fn cublasGemmStridedBatchedEx(
        handle: *mut cublasContext, a_operation: i32, b_operation: i32, m: i32, n: i32, k: i32, alpha: *const c_void,
        a: *const c_void, a_type: i32, a_leading: i32, a_stride: i64,
        b: *const c_void, b_type: i32, b_leading: i32, b_stride: i64,
        beta: *const c_void, c: *mut c_void, c_type: i32, c_leading: i32, c_stride: i64,
        batches: i32, compute_type: i32, algorithm: i32,
    );
}
