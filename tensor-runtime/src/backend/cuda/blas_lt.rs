//! A product with its bias in one call, by cuBLASLt.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ptr::{self, null_mut};
use std::sync::Mutex;

use situ_kernels::cuda::Address;

use super::blas::{Gemm, Matrices, data_type, failure};
use super::cublas::LT_BINDING;
use super::driver::{Context, Handle, Stream};
use super::sys::{SUCCESS, Status, cublas, cublas_lt as sys};
use crate::Result;
use crate::backend::libraries::Binding;
use crate::sync::lock;

/// What it takes for granted of an address, unless it is told less.
const FULL_ALIGNMENT: u64 = 256;
const MOST_WORKSPACE: u64 = 32 << 20;
/// Past so many shapes, it forgets them all.
const MOST_CHOICES: usize = 4096;

/// Calls a function of cuBLASLt in a context, and turns its status into a `Result`.
macro_rules! call {
    ($context:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match sys::$function(&LT_BINDING, $($argument),*) {
            SUCCESS => Ok(()),
            status => Err(failure($context, stringify!($function), status)),
        }
    };
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Algorithm {
    raw: sys::cublasLtMatmulAlgo_t,
    pub workspace_bytes: usize,
}

/// A single product of halves or `f32`, plus a bias of the result's type. The bias and the result are fully aligned.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Affine {
    pub gemm: Gemm,
    pub bias: Address,
    pub algorithm: Algorithm,
    pub workspace: Address,
}

/// One of cuBLASLt's objects on the host, with the function that destroys it.
struct Object<T>(*mut T, unsafe fn(&Binding, *mut T) -> Status);

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: The object is alive, and is not used again.
            unsafe { (self.1)(&LT_BINDING, self.0) };
        }
    }
}

struct Description {
    product: Object<sys::cublasLtMatmulDescOpaque_t>,
    layouts: [Object<sys::cublasLtMatrixLayoutOpaque_t>; 3],
}

impl Description {
    fn new(context: Context, gemm: &Gemm, bias: Address) -> Result<Self> {
        let (Gemm { matrices, sizes: [m, n, k], compute_type, .. }, epilogue) =
            (*gemm, sys::CUBLASLT_EPILOGUE_BIAS);
        let mut product = Object(null_mut(), sys::cublasLtMatmulDescDestroy);
        // SAFETY: The pointer is to a local.
        unsafe {
            call!(context, cublasLtMatmulDescCreate(&mut product.0, compute_type, cublas::CUDA_R_32F))
        }?;
        let attributes: [(i32, &[u8]); 4] = [
            (sys::CUBLASLT_MATMUL_DESC_TRANSA, &matrices[0].operation.to_ne_bytes()),
            (sys::CUBLASLT_MATMUL_DESC_TRANSB, &matrices[1].operation.to_ne_bytes()),
            (sys::CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue.to_ne_bytes()),
            (sys::CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias.to_ne_bytes()),
        ];
        for (name, value) in attributes {
            // SAFETY: The object is alive, and the value has the length that is given.
            unsafe {
                call!(
                    context,
                    cublasLtMatmulDescSetAttribute(product.0, name, value.as_ptr().cast(), value.len())
                )
            }?;
        }
        let layout = |Matrices { dtype, operation, pitch, .. }, used: [i32; 2]| {
            let [rows, columns] = if operation == cublas::CUBLAS_OP_N { used } else { [used[1], used[0]] }
                .map(|size| size as u64);
            let mut layout = Object(null_mut(), sys::cublasLtMatrixLayoutDestroy);
            // SAFETY: The pointer is to a local.
            unsafe {
                call!(
                    context,
                    cublasLtMatrixLayoutCreate(&mut layout.0, data_type(dtype), rows, columns, pitch.into())
                )
            }
            .map(|()| layout)
        };
        let layouts =
            [layout(matrices[0], [m, k])?, layout(matrices[1], [k, n])?, layout(matrices[2], [m, n])?];
        Ok(Self { product, layouts })
    }
}

/// cuBLASLt on one GPU. The library must have been opened.
pub(super) struct BlasLt {
    context: Context,
    /// Made on first use. Threads may share it.
    handle: Mutex<Option<Handle<sys::cublasLtContext>>>,
    /// For products that have their alignments in place of their addresses.
    choices: Mutex<HashMap<Gemm, Option<Algorithm>>>,
}

impl BlasLt {
    pub(super) fn new(context: Context) -> Self {
        Self { context, handle: Mutex::new(None), choices: Mutex::default() }
    }

    pub(super) fn is_aligned(address: Address) -> bool {
        address.is_multiple_of(FULL_ALIGNMENT)
    }

    fn handle(&self) -> Result<*mut sys::cublasLtContext> {
        let (mut slot, mut new) = (lock(&self.handle), null_mut());
        self.context.bind()?;
        if slot.is_none() {
            // SAFETY: The context is current, and the pointer is to a local.
            unsafe { call!(self.context, cublasLtCreate(&mut new)) }?;
        }
        Ok(slot.get_or_insert(Handle(new)).0)
    }

    /// The library's choice for the parts of an [`Affine`], if it has one. It times nothing, so runs repeat.
    pub(super) fn algorithm(&self, gemm: &Gemm, bias: Address) -> Result<Option<Algorithm>> {
        let mut kind = *gemm;
        kind.matrices.iter_mut().for_each(|x| x.first = 1 << (x.first | FULL_ALIGNMENT).trailing_zeros());
        if let Some(&known) = lock(&self.choices).get(&kind) {
            return Ok(known);
        }
        let (choice, mut choices) = (self.choose(&kind, bias)?, lock(&self.choices));
        if choices.len() == MOST_CHOICES {
            choices.clear();
        }
        Ok(*choices.entry(kind).or_insert(choice))
    }

    fn choose(&self, kind: &Gemm, bias: Address) -> Result<Option<Algorithm>> {
        let (context, handle) = (self.context, self.handle()?);
        let Description { product, layouts: [a, b, c] } = Description::new(context, kind, bias)?;
        let mut preference = Object(null_mut(), sys::cublasLtMatmulPreferenceDestroy);
        // SAFETY: The pointer is to a local.
        unsafe { call!(context, cublasLtMatmulPreferenceCreate(&mut preference.0)) }?;
        let [of_a, of_b, _] = kind.matrices.map(|x| (x.first as u32).to_ne_bytes());
        let attributes: [(i32, &[u8]); 4] = [
            (sys::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &MOST_WORKSPACE.to_ne_bytes()),
            // Otherwise a product that is split along its inner axis may add its parts up in halves.
            (
                sys::CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                &sys::CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE.to_ne_bytes(),
            ),
            (sys::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, &of_a),
            (sys::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, &of_b),
        ];
        for (name, value) in attributes {
            // SAFETY: The object is alive, and the value has the length that is given.
            unsafe {
                call!(
                    context,
                    cublasLtMatmulPreferenceSetAttribute(
                        preference.0,
                        name,
                        value.as_ptr().cast(),
                        value.len()
                    )
                )
            }?;
        }
        let (mut best, mut count) = (sys::cublasLtMatmulHeuristicResult_t::default(), 0);
        // SAFETY: The objects are alive, and there is room for the one result that is asked for.
        let status = unsafe {
            sys::cublasLtMatmulAlgoGetHeuristic(
                &LT_BINDING,
                handle,
                product.0,
                a.0,
                b.0,
                c.0,
                c.0,
                preference.0,
                1,
                &mut best,
                &mut count,
            )
        };
        match status {
            SUCCESS => Ok((count > 0 && best.state == SUCCESS)
                .then_some(Algorithm { raw: best.algo, workspace_bytes: best.workspaceSize })),
            cublas::CUBLAS_STATUS_NOT_SUPPORTED => Ok(None),
            status => Err(failure(context, "cublasLtMatmulAlgoGetHeuristic", status)),
        }
    }

    pub(super) fn queue(
        &self,
        Affine { gemm, bias, algorithm, workspace }: &Affine,
        stream: Stream,
    ) -> Result<()> {
        let (handle, [one, zero]) =
            (self.handle()?, [&1.0_f32, &0.0].map(|factor| ptr::from_ref(factor).cast()));
        let Description { product, layouts: [a, b, c] } = Description::new(self.context, gemm, *bias)?;
        let [left, right, result] = gemm.matrices.map(|x| x.first as *mut _);
        #[rustfmt::skip]
        // SAFETY: The context is current and the objects are alive. The factors and the algorithm are read before the
        // call returns. All other pointers are into the GPU's memory, and the layouts lie inside their buffers.
        let queued = unsafe {
            call!(self.context, cublasLtMatmul(
                handle, product.0, one, left, a.0, right, b.0, zero, result, c.0, result, c.0,
                &algorithm.raw, *workspace as *mut _, algorithm.workspace_bytes, stream.handle.0,
            ))
        };
        queued
    }
}
