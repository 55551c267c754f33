//! The stand-in cuBLAS.

use cudarc::cublas::sys::cublasComputeType_t::{self, *};
use cudarc::cublas::sys::cublasOperation_t::{self, CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::cublasStatus_t::{self, *};
use cudarc::cublas::sys::cudaDataType::{self, CUDA_R_16BF, CUDA_R_16F, CUDA_R_32F, CUDA_R_64F};
use cudarc::cublas::sys::{cublasGemmAlgo_t, cublasHandle_t, cublasMath_t};
use cudarc::cublas::{result, sys};
use cudarc::driver::sys::CUresult;
use half::{bf16, f16};

use crate::fixture::{Buffer, DEFAULT_STREAM, capture, independent_stream, instantiate, synchronize};

#[derive(Clone, Copy)]
struct Matrix {
    address: u64,
    data_type: cudaDataType,
    operation: cublasOperation_t,
    leading: i32,
    stride: i64,
}

impl Matrix {
    fn new<T>(buffer: Buffer<T>, data_type: cudaDataType, leading: i32) -> Self {
        Self { address: buffer.0, data_type, operation: CUBLAS_OP_N, leading, stride: 0 }
    }
}

#[derive(Clone, Copy)]
struct Product {
    handle: cublasHandle_t,
    /// m, n, k and the number of batches.
    sizes: [i32; 4],
    a: Matrix,
    b: Matrix,
    c: Matrix,
    compute_type: cublasComputeType_t,
}

impl Product {
    fn new(sizes: [i32; 4], [a, b, c]: [Matrix; 3], compute_type: cublasComputeType_t) -> Self {
        Self { handle: result::create_handle().unwrap(), sizes, a, b, c, compute_type }
    }

    /// `T` must be the compute type.
    fn submit<T>(self, alpha: T, beta: T) -> cublasStatus_t {
        let Self { handle, sizes: [m, n, k, batches], a, b, c, compute_type } = self;
        let [alpha, beta] = [&alpha, &beta].map(|scalar| std::ptr::from_ref(scalar).cast());
        // SAFETY: alpha and beta are live, and the stand-in checks everything else.
        unsafe {
            sys::cublasGemmStridedBatchedEx(
                handle,
                a.operation,
                b.operation,
                m,
                n,
                k,
                alpha,
                a.address as _,
                a.data_type,
                a.leading,
                a.stride,
                b.address as _,
                b.data_type,
                b.leading,
                b.stride,
                beta,
                c.address as _,
                c.data_type,
                c.leading,
                c.stride,
                batches,
                compute_type,
                cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
        }
    }
}

/// A 2 by 2 product of ones, into unset memory.
fn ones() -> (Product, Buffer<f32>) {
    let (ones, output) = (Matrix::new(Buffer::of(&[1f32; 4]), CUDA_R_32F, 2), Buffer::unset(8));
    (Product::new([2, 2, 2, 1], [ones, ones, Matrix::new(output, CUDA_R_32F, 2)], CUBLAS_COMPUTE_32F), output)
}

#[test]
fn a_batch_honours_transposes_padding_and_a_shared_factor() {
    let _gpu = gpu!();
    let nan = f64::NAN;
    // op(A) is [[1, 2, 3], [4, 5, 6]] in both batches. B is [1, 0, 2], and then [0, 1, 1].
    let a = Matrix::new(Buffer::of(&[1.0, 2.0, 3.0, nan, 4.0, 5.0, 6.0]), CUDA_R_64F, 4);
    let b = Matrix::new(Buffer::of(&[1.0, 0.0, 2.0, 0.0, 1.0, 1.0]), CUDA_R_64F, 3);
    let output = Buffer::of(&[100.0, 200.0, -1.0, 300.0, 400.0]);
    let c = Matrix { stride: 3, ..Matrix::new(output, CUDA_R_64F, 2) };
    let matrices = [Matrix { operation: CUBLAS_OP_T, ..a }, Matrix { stride: 3, ..b }, c];
    assert_eq!(
        Product::new([2, 1, 3, 2], matrices, CUBLAS_COMPUTE_64F).submit(2.0, 0.5),
        CUBLAS_STATUS_SUCCESS
    );
    assert_eq!(output.read(5), [64.0, 132.0, -1.0, 160.0, 222.0]);
}

#[test]
fn c_is_read_only_if_beta_is_not_zero() {
    let gpu = gpu!();
    let (product, output) = ones();
    assert_eq!(product.submit(1f32, 0.0), CUBLAS_STATUS_SUCCESS);
    assert_eq!(output.read(4), [2.0; 4]);

    assert_eq!(ones().0.submit(1f32, 1.0), CUBLAS_STATUS_SUCCESS);
    assert_eq!(synchronize(), CUresult::CUDA_ERROR_LAUNCH_FAILED);
    gpu.assert_one_fault(&["gemm", "unset global memory"]);
}

#[test]
fn the_fast_modes_round_their_inputs() {
    let _gpu = gpu!();
    let (kept_by_tf32, full) = (1.0 + 1.0 / 1024.0, 1.0 + 1.0 / 1024.0 + 1.0 / 8192.0);
    let output = Buffer::<f32>::unset(2);
    let matrices = [(Buffer::of(&[full, 131_072.0]), 2), (Buffer::of(&[1.0]), 1), (output, 2)];
    let product = Product::new(
        [2, 1, 1, 1],
        matrices.map(|(buffer, leading)| Matrix::new(buffer, CUDA_R_32F, leading)),
        CUBLAS_COMPUTE_32F,
    );
    let compute = |compute_type| {
        assert_eq!(Product { compute_type, ..product }.submit(1f32, 0.0), CUBLAS_STATUS_SUCCESS);
        output.read(2)
    };
    assert_eq!(compute(CUBLAS_COMPUTE_32F), [full, 131_072.0]);
    assert_eq!(compute(CUBLAS_COMPUTE_32F_FAST_TF32), [kept_by_tf32, 131_072.0]);
    assert_eq!(compute(CUBLAS_COMPUTE_32F_FAST_16F), [kept_by_tf32, f32::INFINITY]);
    assert_eq!(compute(CUBLAS_COMPUTE_32F_FAST_16BF), [1.0, 131_072.0]);

    // SAFETY: the handle is live.
    unsafe { sys::cublasSetMathMode(product.handle, cublasMath_t::CUBLAS_TF32_TENSOR_OP_MATH) }
        .result()
        .unwrap();
    assert_eq!(compute(CUBLAS_COMPUTE_32F)[0], kept_by_tf32);
    assert_eq!(compute(CUBLAS_COMPUTE_32F_PEDANTIC)[0], full);
}

#[test]
fn halves_are_summed_in_the_compute_type() {
    let _gpu = gpu!();
    let dot = |a: Matrix, b, c, compute_type| Product::new([1, 1, 3, 1], [a, b, c], compute_type);
    let a = Matrix::new(Buffer::of(&[2048.0, 1.0, 1.0].map(f16::from_f32)), CUDA_R_16F, 1);
    let (b, output) = (Matrix::new(Buffer::of(&[f16::ONE; 3]), CUDA_R_16F, 3), Buffer::<f16>::unset(1));
    let c = Matrix::new(output, CUDA_R_16F, 1);
    assert_eq!(dot(a, b, c, CUBLAS_COMPUTE_32F).submit(1f32, 0.0), CUBLAS_STATUS_SUCCESS);
    assert_eq!(output.read(1)[0].to_f32(), 2050.0);
    assert_eq!(dot(a, b, c, CUBLAS_COMPUTE_16F).submit(f16::ONE, f16::ZERO), CUBLAS_STATUS_SUCCESS);
    assert_eq!(output.read(1)[0].to_f32(), 2048.0);

    let a = Matrix::new(Buffer::of(&[256.0, 1.0, 0.5].map(bf16::from_f32)), CUDA_R_16BF, 1);
    let (b, output) = (Matrix::new(Buffer::of(&[bf16::ONE; 3]), CUDA_R_16BF, 3), Buffer::<f32>::unset(1));
    assert_eq!(
        dot(a, b, Matrix::new(output, CUDA_R_32F, 1), CUBLAS_COMPUTE_32F).submit(1f32, 0.0),
        CUBLAS_STATUS_SUCCESS
    );
    assert_eq!(output.read(1), [257.5]);
}

#[test]
fn arguments_that_break_the_rules_are_refused() {
    let gpu = gpu!();
    let (valid, _) = ones();
    let Product { a, c, .. } = valid;
    let batch =
        |leading, stride| Product { sizes: [2, 2, 2, 2], c: Matrix { leading, stride, ..c }, ..valid };
    for (product, expected) in [
        (Product { sizes: [2, -1, 2, 1], ..valid }, CUBLAS_STATUS_INVALID_VALUE),
        (Product { a: Matrix { leading: 1, ..a }, ..valid }, CUBLAS_STATUS_INVALID_VALUE),
        (
            Product { sizes: [2, 2, 0, 1], b: Matrix { leading: 0, ..a }, ..valid },
            CUBLAS_STATUS_INVALID_VALUE,
        ),
        (Product { a: Matrix { address: a.address + 2, ..a }, ..valid }, CUBLAS_STATUS_INVALID_VALUE),
        (Product { a: Matrix { data_type: CUDA_R_16F, ..a }, ..valid }, CUBLAS_STATUS_NOT_SUPPORTED),
        (Product { compute_type: CUBLAS_COMPUTE_16F, ..valid }, CUBLAS_STATUS_NOT_SUPPORTED),
        (Product { sizes: [2, 2, 2, 65_536], ..valid }, CUBLAS_STATUS_NOT_SUPPORTED),
        (batch(2, 3), CUBLAS_STATUS_INVALID_VALUE),
        (batch(4, 2), CUBLAS_STATUS_SUCCESS),
    ] {
        assert_eq!(product.submit(1f32, 0.0), expected);
    }

    gpu.stand_in.fail_call("cublasGemmStridedBatchedEx", 1, CUBLAS_STATUS_ALLOC_FAILED as u32);
    assert_eq!(valid.submit(1f32, 0.0), CUBLAS_STATUS_ALLOC_FAILED);
    gpu.select(1);
    assert_eq!(valid.submit(1f32, 0.0), CUBLAS_STATUS_EXECUTION_FAILED);
}

#[test]
fn a_capture_needs_a_workspace_that_was_set_after_the_stream() {
    let gpu = gpu!();
    let ((product, output), stream, workspace) = (ones(), independent_stream(), Buffer::<u8>::unset(1024));
    // SAFETY: the handle is live.
    let set_workspace = || unsafe { sys::cublasSetWorkspace_v2(product.handle, workspace.0 as _, 1024) };
    assert_eq!(set_workspace(), CUBLAS_STATUS_SUCCESS);
    // SAFETY: the handle and the stream are live.
    unsafe { result::set_stream(product.handle, stream.cast()) }.unwrap();
    capture(stream, || assert_eq!(product.submit(1f32, 0.0), CUBLAS_STATUS_NOT_SUPPORTED));
    gpu.assert_one_fault(&["needs a workspace"]);

    assert_eq!(set_workspace(), CUBLAS_STATUS_SUCCESS);
    let ((), counted) = gpu.stand_in.count(|| {
        let graph = capture(stream, || assert_eq!(product.submit(1f32, 0.0), CUBLAS_STATUS_SUCCESS));
        ok!(cuGraphLaunch(instantiate(graph), DEFAULT_STREAM));
    });
    assert_eq!((counted.gemms, counted.launches, output.read(4)), (0, 1, vec![2.0; 4]));
}
