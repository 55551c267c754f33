//! The one algorithm. Like a real kernel, it is fit only for what the heuristic was told.

use std::hash::{DefaultHasher, Hash, Hasher};

use stand_in_executor::gemm::Gemm;
use stand_in_library::blas::status::{INVALID_VALUE, NOT_SUPPORTED};
use stand_in_library::{Result, Status};

use crate::descriptors::{Operation, Preference};

const WORKSPACE_SIZE: usize = 256;
const WORKSPACE_ALIGNMENT: u64 = 256;
/// The widest access of a kernel, and so the most that it could need of a bias.
const VECTOR_SIZE: u64 = 16;

/// A `cublasLtMatmulAlgo_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Algorithm {
    problem: u64,
    workspace_size: usize,
    /// Of A, B, C, D and the bias.
    alignments: [u64; 5],
    _unused: u64,
}

/// A `cublasLtMatmulHeuristicResult_t`.
#[repr(C)]
pub struct Suggestion {
    algorithm: Algorithm,
    workspace_size: usize,
    state: Status,
    waves: f32,
    _reserved: [i32; 4],
}

impl Suggestion {
    /// The preference has no alignment for the bias, so NVIDIA's heuristic takes that of the pointer.
    pub fn new(operation: &Operation, gemm: &Gemm, preference: Preference) -> Self {
        let workspace_size =
            if preference.max_workspace >= WORKSPACE_SIZE as u64 { WORKSPACE_SIZE } else { 0 };
        let [a, b, c, d] = preference.alignments.map(u64::from);
        let alignments = [a, b, c, d, 1 << (gemm.bias | VECTOR_SIZE).trailing_zeros()];
        let algorithm =
            Algorithm { problem: fingerprint(operation, gemm), workspace_size, alignments, _unused: 0 };
        Self { algorithm, workspace_size, state: Status::SUCCESS, waves: 1.0, _reserved: [0; 4] }
    }
}

impl Algorithm {
    pub fn check(&self, operation: &Operation, gemm: &Gemm) -> Result {
        let Gemm { a, b, c, d, bias, workspace, .. } = *gemm;
        if self.problem != fingerprint(operation, gemm) {
            return Err(NOT_SUPPORTED.because("the heuristic did not give this algorithm for this product"));
        }
        if workspace.size < self.workspace_size {
            let needed = self.workspace_size;
            return Err(
                INVALID_VALUE.because(format!("the workspace has {} bytes, not {needed}", workspace.size))
            );
        }
        if workspace.size > 0
            && (workspace.address == 0 || !workspace.address.is_multiple_of(WORKSPACE_ALIGNMENT))
        {
            return Err(INVALID_VALUE.because("the workspace is null or misaligned"));
        }
        if operation.has_bias && (bias == 0 || !bias.is_multiple_of(d.format.size() as u64)) {
            return Err(INVALID_VALUE.because("the bias is null or misaligned"));
        }
        let addresses =
            [("A", a.address), ("B", b.address), ("C", c.address), ("D", d.address), ("the bias", bias)];
        for ((name, address), alignment) in addresses.into_iter().zip(self.alignments) {
            if !address.is_multiple_of(alignment) {
                return Err(
                    NOT_SUPPORTED.because(format!("{name} lacks the promised alignment of {alignment}"))
                );
            }
        }
        Ok(())
    }
}

/// All that the choice of a kernel depends on, apart from the preference.
fn fingerprint(operation: &Operation, gemm: &Gemm) -> u64 {
    let matrices = [gemm.a, gemm.b, gemm.c, gemm.d].map(|x| (x.format as u8, x.transposed, x.leading));
    let mut hasher = DefaultHasher::new();
    (operation.has_bias, gemm.m, gemm.n, gemm.k, gemm.precision as u8, matrices).hash(&mut hasher);
    hasher.finish()
}
