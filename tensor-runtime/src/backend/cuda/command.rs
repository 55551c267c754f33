//! Work for a GPU as a value, which can be queued now or later, and compared with that of the step before.
#![allow(unsafe_code)]

use situ_kernels::cuda::Address;

use super::blas::{Blas, Gemm};
use super::blas_lt::{Affine, BlasLt};
use super::cudnn::{Dnn, Execution};
use super::driver::{Handle, KernelCall, Stream};
use crate::Result;

#[derive(Clone, PartialEq)]
pub(super) enum Command {
    Kernel(KernelCall),
    Gemm(Gemm),
    Affine(Affine),
    Convolution(Execution),
    Upload(Upload),
}

/// A copy from pinned memory.
#[derive(Clone)]
pub(super) struct Upload {
    from: Handle<u8>,
    len: usize,
    to: Address,
}

impl Upload {
    /// # Safety
    /// Whenever it is queued, `from` must be allocated, and must stay so and unchanged until the copy is done.
    pub(super) unsafe fn new(from: &mut [u8], to: Address) -> Self {
        Self { from: Handle(from.as_mut_ptr()), len: from.len(), to }
    }
}

impl PartialEq for Upload {
    /// The driver ties a copy in a graph to its two allocations, which equal addresses do not show to be the same.
    fn eq(&self, _: &Self) -> bool {
        false
    }
}

/// A stream, with the libraries that queue work on it.
pub(super) struct Lane {
    pub stream: Stream,
    pub blas: Blas,
    pub blas_lt: &'static BlasLt,
    pub dnn: &'static Dnn,
}

impl Lane {
    pub(super) fn queue(&self, command: &Command) -> Result<()> {
        match command {
            Command::Kernel(kernel) => self.stream.launch(kernel),
            Command::Gemm(gemm) => self.blas.queue(gemm),
            Command::Affine(affine) => self.blas_lt.queue(affine, self.stream),
            Command::Convolution(execution) => self.dnn.queue(execution, self.stream),
            // SAFETY: The promise of `Upload::new`.
            &Command::Upload(Upload { from, len, to }) => unsafe {
                self.stream.start_upload(std::slice::from_raw_parts(from.0, len), to)
            },
        }
    }
}
