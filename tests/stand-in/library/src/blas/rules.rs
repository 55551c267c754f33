//! What cuBLAS's documentation requires of a matrix product's arguments, and what only some of its kernels take.

use stand_in_executor::Format::{self, Bf16, F16, F32, F64, Tf32};
use stand_in_executor::Workspace;
use stand_in_executor::gemm::{Gemm, Matrices};

use super::status::{INVALID_VALUE, NOT_SUPPORTED};
use crate::Result;

/// Some kernels count the products along an axis of the grid, which ends here.
const MAX_BATCH: usize = 65_535;

/// A `cublasMath_t`.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct MathMode(u32);

impl MathMode {
    const TF32: u32 = 3;
    /// A flag that may be added to any mode. Reductions here never lose precision anyway.
    const FULL_PRECISION_REDUCTION: u32 = 16;

    fn without_flags(self) -> u32 {
        self.0 & !Self::FULL_PRECISION_REDUCTION
    }

    /// Refuses a mode that does not exist.
    pub fn check(self) -> Result<Self> {
        match self.without_flags() {
            0..=Self::TF32 => Ok(self),
            unknown => Err(INVALID_VALUE.because(format!("unknown math mode {unknown}"))),
        }
    }
}

/// The format that a `cudaDataType` names.
pub fn format_of(data_type: u32) -> Option<Format> {
    match data_type {
        0 => Some(F32),
        1 => Some(F64),
        2 => Some(F16),
        14 => Some(Bf16),
        _ => None,
    }
}

/// One of the matrix arguments, as the caller gave it.
pub struct Operand {
    /// Of the first matrix.
    pub address: u64,
    /// A `cublasOperation_t`.
    pub operation: u32,
    /// A `cudaDataType`.
    pub data_type: u32,
    /// Elements from one column to the next.
    pub leading: i32,
    /// Elements from one matrix to the next.
    pub stride: i64,
}

impl Operand {
    /// `rows` and `columns` are those after any transpose.
    pub fn check(&self, name: char, rows: usize, columns: usize) -> Result<Matrices> {
        let invalid = |problem: String| Err(INVALID_VALUE.because(format!("matrix {name}: {problem}")));
        let format = format_of(self.data_type).ok_or_else(|| {
            NOT_SUPPORTED.because(format!("matrix {name} has data type {}", self.data_type))
        })?;
        // For real numbers, the conjugate transpose is the transpose.
        let transposed = match self.operation {
            0 => false,
            1 | 2 => true,
            other => return invalid(format!("unknown operation {other}")),
        };
        let least = if transposed { columns } else { rows }.max(1);
        let Some(leading) = usize::try_from(self.leading).ok().filter(|&leading| leading >= least) else {
            return invalid(format!("the leading dimension {} is less than {least}", self.leading));
        };
        if !self.address.is_multiple_of(format.size() as u64) {
            return invalid(format!("{:#x} is misaligned", self.address));
        }
        Ok(Matrices { address: self.address, format, transposed, leading, stride: self.stride })
    }
}

/// A product, as the caller gave it.
pub struct Request {
    /// m, n, k and the number of batches.
    pub sizes: [i32; 4],
    /// A, B and the result.
    pub operands: [Operand; 3],
    /// A `cublasComputeType_t`.
    pub compute_type: u32,
    /// A `cublasGemmAlgo_t`.
    pub algorithm: i32,
}

impl Request {
    /// `scalars` reads alpha and beta, in the format that the compute type dictates.
    pub fn check(
        &self,
        math_mode: MathMode,
        capability: u32,
        scalars: impl FnOnce(Format) -> Result<[f64; 2]>,
    ) -> Result<Gemm> {
        if self.sizes.iter().any(|&size| size < 0) {
            return Err(INVALID_VALUE.because(format!("a size in {:?} is negative", self.sizes)));
        }
        if !matches!(self.algorithm, -1..=23 | 99..=115 | 999) {
            return Err(NOT_SUPPORTED.because(format!("unknown algorithm {}", self.algorithm)));
        }
        let [m, n, k, batches] = self.sizes.map(|size| size as usize);
        let [a, b, c] = &self.operands;
        let (a, b, c) = (a.check('A', m, k)?, b.check('B', k, n)?, c.check('C', m, n)?);
        let (precision, accumulator) = self.arithmetic([a.format, b.format, c.format], math_mode)?;
        if matches!(precision, Bf16 | Tf32) && capability < 80 {
            return Err(NOT_SUPPORTED.because(format!("sm_{capability} does not multiply {precision:?}")));
        }
        if batches > MAX_BATCH {
            return Err(NOT_SUPPORTED.because(format!("{batches} products are more than {MAX_BATCH}")));
        }
        if m > 0 && (1..batches).any(|apart| overlaps(&c, m, n, apart)) {
            return Err(INVALID_VALUE.because(format!("with stride {}, the C matrices overlap", c.stride)));
        }
        let [alpha, beta] = scalars(accumulator)?;
        Ok(Gemm {
            m,
            n,
            k,
            batches,
            alpha,
            beta,
            a,
            b,
            c,
            d: c,
            bias: 0,
            workspace: Workspace::default(),
            precision,
            accumulator,
        })
    }

    /// The formats of the factors and of the sums, for the combinations of types that are documented.
    fn arithmetic(&self, formats: [Format; 3], math_mode: MathMode) -> Result<(Format, Format)> {
        const COMPUTE_16F: u32 = 64;
        const COMPUTE_16F_PEDANTIC: u32 = 65;
        const COMPUTE_32F: u32 = 68;
        const COMPUTE_32F_PEDANTIC: u32 = 69;
        const COMPUTE_64F: u32 = 70;
        const COMPUTE_64F_PEDANTIC: u32 = 71;
        const COMPUTE_32F_FAST_16F: u32 = 74;
        const COMPUTE_32F_FAST_16BF: u32 = 75;
        const COMPUTE_32F_FAST_TF32: u32 = 77;

        Ok(match (self.compute_type, formats) {
            (COMPUTE_16F | COMPUTE_16F_PEDANTIC, [F16, F16, F16]) => (F16, F16),
            (COMPUTE_32F, [F32, F32, F32]) if math_mode.without_flags() == MathMode::TF32 => (Tf32, F32),
            (
                COMPUTE_32F | COMPUTE_32F_PEDANTIC,
                [F32, F32, F32] | [F16, F16, F16 | F32] | [Bf16, Bf16, Bf16 | F32],
            ) => (formats[0], F32),
            (COMPUTE_32F_FAST_16F, [F32, F32, F32]) => (F16, F32),
            (COMPUTE_32F_FAST_16BF, [F32, F32, F32]) => (Bf16, F32),
            (COMPUTE_32F_FAST_TF32, [F32, F32, F32]) => (Tf32, F32),
            (COMPUTE_64F | COMPUTE_64F_PEDANTIC, [F64, F64, F64]) => (F64, F64),
            (compute_type, _) => {
                return Err(NOT_SUPPORTED
                    .because(format!("compute type {compute_type} does not go with {formats:?}")));
            }
        })
    }
}

/// Whether two matrices that are `apart` in the batch share an element. They may interleave without doing so.
fn overlaps(matrices: &Matrices, rows: usize, columns: usize, apart: usize) -> bool {
    let distance = (matrices.stride.unsigned_abs() as usize).saturating_mul(apart);
    let (column, row) = (distance / matrices.leading, distance % matrices.leading);
    (column < columns && row < rows) || (column < columns.saturating_sub(1) && matrices.leading - row < rows)
}
