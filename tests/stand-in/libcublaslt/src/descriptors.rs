//! The descriptors of a product, of its matrices and of what the heuristic may assume.

use stand_in_executor::Format;
use stand_in_executor::gemm::Gemm;
use stand_in_library::Result;
use stand_in_library::blas::rules::{self, MathMode, Operand, Request};
use stand_in_library::blas::status::{INVALID_VALUE, NOT_SUPPORTED};

const EPILOGUE_DEFAULT: u32 = 1;
const EPILOGUE_BIAS: u32 = 4;
const GEMM_DEFAULT: i32 = -1;

/// A `cublasLtMatrixLayout_t`, which is column-major and not a batch.
#[derive(Clone, Copy)]
pub struct Layout {
    pub data_type: u32,
    pub rows: i32,
    pub columns: i32,
    pub leading: i32,
}

impl Layout {
    pub fn new(data_type: u32, rows: u64, columns: u64, leading: i64) -> Result<Self> {
        let (Ok(rows), Ok(columns), Ok(leading)) = (rows.try_into(), columns.try_into(), leading.try_into())
        else {
            return Err(NOT_SUPPORTED.because("a size does not fit in 32 bits"));
        };
        Ok(Self { data_type, rows, columns, leading })
    }

    fn shape(self, operation: u32) -> [i32; 2] {
        if operation == 0 { [self.rows, self.columns] } else { [self.columns, self.rows] }
    }

    fn operand(self, address: u64, operation: u32) -> Operand {
        Operand { address, operation, data_type: self.data_type, leading: self.leading, stride: 0 }
    }
}

/// A `cublasLtMatmulDesc_t`.
#[derive(Clone, Copy)]
pub struct Operation {
    compute_type: u32,
    scale_type: u32,
    /// The `cublasOperation_t` of A and of B.
    transposes: [u32; 2],
    pub has_bias: bool,
    pub bias: u64,
}

impl Operation {
    pub fn new(compute_type: u32, scale_type: u32) -> Self {
        Self { compute_type, scale_type, transposes: [0; 2], has_bias: false, bias: 0 }
    }

    /// The numbers are those of `cublasLtMatmulDescAttributes_t`.
    pub fn set(&mut self, attribute: u32, value: &[u8]) -> Result {
        match attribute {
            3 | 4 => self.transposes[attribute as usize - 3] = u32::from_ne_bytes(sized(value)?),
            7 => {
                self.has_bias = match u32::from_ne_bytes(sized(value)?) {
                    EPILOGUE_DEFAULT => false,
                    EPILOGUE_BIAS => true,
                    other => {
                        return Err(NOT_SUPPORTED.because(format!("the stand-in has no epilogue {other}")));
                    }
                }
            }
            8 => self.bias = u64::from_ne_bytes(sized(value)?),
            _ => return Err(NOT_SUPPORTED.because(format!("the stand-in has no attribute {attribute}"))),
        }
        Ok(())
    }

    /// Checks a product of A, B, C and D by the rules of cuBLAS, and by those that cuBLASLt adds.
    pub fn check(
        &self,
        [a, b, c, d]: [Layout; 4],
        addresses: [u64; 4],
        capability: u32,
        scalars: impl FnOnce(Format) -> Result<[f64; 2]>,
    ) -> Result<Gemm> {
        let shapes = [a.shape(self.transposes[0]), b.shape(self.transposes[1]), c.shape(0), d.shape(0)];
        let [[m, k], [_, n], ..] = shapes;
        if shapes != [[m, k], [k, n], [m, n], [m, n]] || [m, n, k].contains(&0) {
            return Err(INVALID_VALUE.because(format!("the shapes {shapes:?} are empty or make no product")));
        }
        if c.data_type != d.data_type {
            return Err(NOT_SUPPORTED.because("C and D differ in type"));
        }
        if addresses[2] == addresses[3] && addresses[3] != 0 && c.leading != d.leading {
            return Err(INVALID_VALUE.because("C and D are one matrix with two layouts"));
        }
        let operands = [
            a.operand(addresses[0], self.transposes[0]),
            b.operand(addresses[1], self.transposes[1]),
            d.operand(addresses[3], 0),
        ];
        let request = Request {
            sizes: [m, n, k, 1],
            operands,
            compute_type: self.compute_type,
            algorithm: GEMM_DEFAULT,
        };
        let gemm = request.check(MathMode::default(), capability, |format| {
            if rules::format_of(self.scale_type) != Some(format) {
                return Err(NOT_SUPPORTED.because(format!("the scale type must be {format:?}")));
            }
            scalars(format)
        })?;
        let c = c.operand(addresses[2], 0).check('C', gemm.m, gemm.n)?;
        Ok(Gemm { c, bias: if self.has_bias { self.bias } else { 0 }, ..gemm })
    }
}

/// A `cublasLtMatmulPreference_t`.
#[derive(Clone, Copy)]
pub struct Preference {
    pub max_workspace: u64,
    /// Of A, B, C and D.
    pub alignments: [u32; 4],
}

impl Preference {
    pub const DEFAULT: Self = Self { max_workspace: 0, alignments: [256; 4] };

    /// The numbers are those of `cublasLtMatmulPreferenceAttributes_t`.
    pub fn set(&mut self, attribute: u32, value: &[u8]) -> Result {
        match attribute {
            1 => self.max_workspace = u64::from_ne_bytes(sized(value)?),
            // The mask of reduction schemes. The one algorithm splits no sum, so it suits any.
            3 => _ = sized::<4>(value)?,
            5..=8 => match u32::from_ne_bytes(sized(value)?) {
                bytes if bytes.is_power_of_two() => self.alignments[attribute as usize - 5] = bytes,
                bytes => return Err(INVALID_VALUE.because(format!("{bytes} is not an alignment"))),
            },
            _ => return Err(NOT_SUPPORTED.because(format!("the stand-in has no attribute {attribute}"))),
        }
        Ok(())
    }
}

fn sized<const N: usize>(value: &[u8]) -> Result<[u8; N]> {
    value
        .try_into()
        .map_err(|_| INVALID_VALUE.because(format!("the attribute has {N} bytes, not {}", value.len())))
}
