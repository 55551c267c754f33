//! The stand-in cuBLASLt.

use std::ptr::from_ref;

use cudarc::cublaslt::result;
use cudarc::cublaslt::sys::cublasLtMatmulDescAttributes_t::*;
use cudarc::cublaslt::sys::cublasLtMatmulPreferenceAttributes_t::*;
use cudarc::cublaslt::sys::cublasStatus_t::{self, *};
use cudarc::cublaslt::sys::cudaDataType::{CUDA_R_16BF, CUDA_R_32F};
use cudarc::cublaslt::sys::{self, cublasComputeType_t, cublasLtEpilogue_t};
use cudarc::driver::sys::{CUresult, CUstream};
use half::bf16;

use crate::fixture::{Buffer, DEFAULT_STREAM, capture, independent_stream, instantiate, synchronize};

fn halves<const N: usize>(values: [f32; N]) -> Buffer<bf16> {
    Buffer::of(&values.map(bf16::from_f32))
}

/// `[[1, 2, 3], [4, 5, 6]] * [[1, 0], [0, 1], [2, 1]] + beta * C + [10, 20]` in `bf16`, with A stored transposed.
#[derive(Clone, Copy)]
struct Product {
    handle: sys::cublasLtHandle_t,
    operation: sys::cublasLtMatmulDesc_t,
    layouts: [sys::cublasLtMatrixLayout_t; 3],
    suggestion: sys::cublasLtMatmulHeuristicResult_t,
    a: u64,
    b: u64,
    c: u64,
    d: Buffer<bf16>,
    workspace: (u64, usize),
    stream: CUstream,
}

impl Product {
    fn new(max_workspace: u64) -> Self {
        let handle = result::create_handle().unwrap();
        let operation =
            result::create_matmul_desc(cublasComputeType_t::CUBLAS_COMPUTE_32F, CUDA_R_32F).unwrap();
        let layouts @ [a, b, d] = [(3, 2), (3, 2), (2, 2)].map(|(rows, columns)| {
            result::create_matrix_layout(CUDA_R_16BF, rows, columns, rows as i64).unwrap()
        });
        let preference = result::create_matmul_pref().unwrap();
        let (epilogue, bias) = (cublasLtEpilogue_t::CUBLASLT_EPILOGUE_BIAS, halves([10.0, 20.0]));
        // SAFETY: the descriptors are live, and each value has the size that is given with it.
        let suggestion = unsafe {
            let set = |name, value: *const u8, size| {
                result::set_matmul_desc_attribute(operation, name, value.cast(), size).unwrap()
            };
            set(CUBLASLT_MATMUL_DESC_TRANSA, from_ref(&1u32).cast(), 4);
            set(CUBLASLT_MATMUL_DESC_EPILOGUE, from_ref(&epilogue).cast(), 4);
            set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, from_ref(&bias).cast(), 8);
            let prefer = |name, value: *const u8, size| {
                result::set_matmul_pref_attribute(preference, name, value.cast(), size).unwrap()
            };
            prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, from_ref(&max_workspace).cast(), 8);
            prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, from_ref(&2u32).cast(), 4);
            let suggestion =
                result::get_matmul_algo_heuristic(handle, operation, a, b, d, d, preference).unwrap();
            result::destroy_matmul_pref(preference).unwrap();
            suggestion
        };
        Self {
            handle,
            operation,
            layouts,
            suggestion,
            a: halves([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).0 + 2,
            b: halves([1.0, 0.0, 2.0, 0.0, 1.0, 1.0]).0,
            c: halves([1.0, 2.0, 3.0, 4.0]).0,
            d: Buffer::unset(4),
            workspace: (Buffer::<u8>::unset(256).0, suggestion.workspaceSize),
            stream: DEFAULT_STREAM,
        }
    }

    fn submit(self, beta: f32) -> cublasStatus_t {
        let Self { handle, operation, layouts: [a, b, d], workspace: (workspace, size), .. } = self;
        let [alpha, beta] = [&1f32, &beta].map(|scalar| from_ref(scalar).cast());
        // SAFETY: alpha, beta and the algorithm are live, and the stand-in checks everything else.
        unsafe {
            sys::cublasLtMatmul(
                handle,
                operation,
                alpha,
                self.a as _,
                a,
                self.b as _,
                b,
                beta,
                self.c as _,
                d,
                self.d.0 as _,
                d,
                &self.suggestion.algo,
                workspace as _,
                size,
                self.stream.cast(),
            )
        }
    }

    fn read(self) -> Vec<f32> {
        self.d.read(4).into_iter().map(bf16::to_f32).collect()
    }
}

#[test]
fn the_bias_is_added_to_every_column() {
    let gpu = gpu!();
    let product = Product::new(1 << 20);
    let (status, counted) = gpu.stand_in.count(|| product.submit(0.0));
    assert_eq!((status, counted.gemms, counted.launches), (CUBLAS_STATUS_SUCCESS, 1, 0));
    assert_eq!(product.read(), [17.0, 36.0, 15.0, 31.0]);

    let stream = independent_stream();
    let graph =
        capture(stream, || assert_eq!(Product { stream, ..product }.submit(2.0), CUBLAS_STATUS_SUCCESS));
    ok!(cuGraphLaunch(instantiate(graph), DEFAULT_STREAM));
    assert_eq!(product.read(), [19.0, 40.0, 21.0, 39.0]);
}

#[test]
fn a_corrupt_product_lacks_its_bias() {
    let _gpu = gpu!("STAND_IN_CORRUPT" = "cublaslt");
    let product = Product::new(0);
    assert_eq!(product.submit(0.0), CUBLAS_STATUS_SUCCESS);
    assert_eq!(product.read(), [7.0, 16.0, 5.0, 11.0]);
}

#[test]
fn an_algorithm_holds_its_caller_to_what_the_heuristic_was_told() {
    let _gpu = gpu!();
    assert_eq!([255, 256].map(|allowed| Product::new(allowed).suggestion.workspaceSize), [0, 256]);
    let valid = Product::new(256);
    let ([a, b, d], (workspace, _)) = (valid.layouts, valid.workspace);
    let padded = result::create_matrix_layout(CUDA_R_16BF, 3, 2, 4).unwrap();
    for (product, expected) in [
        (Product { b: valid.b + 16, ..valid }, CUBLAS_STATUS_NOT_SUPPORTED),
        (Product { layouts: [padded, b, d], ..valid }, CUBLAS_STATUS_NOT_SUPPORTED),
        (Product { layouts: [a, d, d], ..valid }, CUBLAS_STATUS_INVALID_VALUE),
        (Product { workspace: (workspace, 255), ..valid }, CUBLAS_STATUS_INVALID_VALUE),
        (Product { workspace: (workspace + 16, 256), ..valid }, CUBLAS_STATUS_INVALID_VALUE),
    ] {
        assert_eq!(product.submit(0.0), expected);
    }
}

#[test]
fn the_workspace_must_outlive_the_product() {
    let gpu = gpu!();
    let product = Product::new(256);
    assert_eq!(product.submit(0.0), CUBLAS_STATUS_SUCCESS);
    ok!(cuMemFree_v2(product.workspace.0));
    assert_eq!(synchronize(), CUresult::CUDA_ERROR_ILLEGAL_ADDRESS);
    gpu.assert_one_fault(&["gemm", "no live allocation"]);
}
