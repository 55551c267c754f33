//! From `cublasLt.h`.

use std::ffi::c_void;

use super::driver::CUstream_st;

pub(crate) enum cublasLtContext {}
pub(crate) enum cublasLtMatmulDescOpaque_t {}
pub(crate) enum cublasLtMatmulPreferenceOpaque_t {}
pub(crate) enum cublasLtMatrixLayoutOpaque_t {}

#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct cublasLtMatmulAlgo_t {
    pub data: [u64; 8],
}

#[repr(C)]
#[derive(Default)]
pub(crate) struct cublasLtMatmulHeuristicResult_t {
    pub algo: cublasLtMatmulAlgo_t,
    pub workspaceSize: usize,
    pub state: u32,
    pub wavesCount: f32,
    pub reserved: [i32; 4],
}

constants! {
    cublasLtMatmulDescAttributes_t as i32 {
        CUBLASLT_MATMUL_DESC_TRANSA = 3,
        CUBLASLT_MATMUL_DESC_TRANSB = 4,
        CUBLASLT_MATMUL_DESC_EPILOGUE = 7,
        CUBLASLT_MATMUL_DESC_BIAS_POINTER = 8,
    }
    cublasLtEpilogue_t as u32 {
        CUBLASLT_EPILOGUE_BIAS = 4,
    }
    cublasLtMatmulPreferenceAttributes_t as i32 {
        CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1,
        CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK = 3,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES = 5,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES = 6,
    }
    cublasLtReductionScheme_t as u32 {
        CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE = 2,
    }
}

functions! {
    fn cublasLtGetProperty(property: i32, value: *mut i32);
    fn cublasLtCreate(handle: *mut *mut cublasLtContext);

    fn cublasLtMatmulDescCreate(product: *mut *mut cublasLtMatmulDescOpaque_t, compute_type: i32, scale_type: i32);
    fn cublasLtMatmulDescSetAttribute(product: *mut cublasLtMatmulDescOpaque_t, name: i32, value: *const c_void, bytes: usize);
    fn cublasLtMatmulDescDestroy(product: *mut cublasLtMatmulDescOpaque_t);
    fn cublasLtMatrixLayoutCreate(
        layout: *mut *mut cublasLtMatrixLayoutOpaque_t, data_type: i32, rows: u64, columns: u64, leading: i64,
    );
    fn cublasLtMatrixLayoutDestroy(layout: *mut cublasLtMatrixLayoutOpaque_t);
    fn cublasLtMatmulPreferenceCreate(preference: *mut *mut cublasLtMatmulPreferenceOpaque_t);
    fn cublasLtMatmulPreferenceSetAttribute(
        preference: *mut cublasLtMatmulPreferenceOpaque_t, name: i32, value: *const c_void, bytes: usize,
    );
    fn cublasLtMatmulPreferenceDestroy(preference: *mut cublasLtMatmulPreferenceOpaque_t);

    fn cublasLtMatmulAlgoGetHeuristic(
        handle: *mut cublasLtContext, product: *mut cublasLtMatmulDescOpaque_t,
        a: *mut cublasLtMatrixLayoutOpaque_t, b: *mut cublasLtMatrixLayoutOpaque_t,
        c: *mut cublasLtMatrixLayoutOpaque_t, d: *mut cublasLtMatrixLayoutOpaque_t,
        preference: *mut cublasLtMatmulPreferenceOpaque_t,
        wanted: i32, results: *mut cublasLtMatmulHeuristicResult_t, count: *mut i32,
    );
    fn cublasLtMatmul(
        handle: *mut cublasLtContext, product: *mut cublasLtMatmulDescOpaque_t, alpha: *const c_void,
        a: *const c_void, a_layout: *mut cublasLtMatrixLayoutOpaque_t,
        b: *const c_void, b_layout: *mut cublasLtMatrixLayoutOpaque_t, beta: *const c_void,
        c: *const c_void, c_layout: *mut cublasLtMatrixLayoutOpaque_t,
        d: *mut c_void, d_layout: *mut cublasLtMatrixLayoutOpaque_t,
        algorithm: *const cublasLtMatmulAlgo_t, workspace: *mut c_void, workspace_bytes: usize, stream: *mut CUstream_st,
    );
}
