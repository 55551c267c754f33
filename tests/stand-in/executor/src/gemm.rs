//! The matrix product behind the stand-in cuBLAS and cuBLASLt, column-major:
//! `D = alpha * op(A) * op(B) + beta * C + bias`.

use std::ops::{Add, Mul};

use half::{bf16, f16};

use crate::real::Real;
use crate::{Cause, Format, View, Workspace};

/// A batch of matrices in device memory.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Matrices {
    /// The address of the first.
    pub address: u64,
    /// How the elements are stored.
    pub format: Format,
    /// Whether the product uses the transpose of what is stored.
    pub transposed: bool,
    /// Elements from one stored column to the next.
    pub leading: usize,
    /// Elements from one matrix to the next.
    pub stride: i64,
}

impl Matrices {
    fn column_address(&self, batch: usize, column: usize) -> u64 {
        let element = self.stride.wrapping_mul(batch as i64).wrapping_add((column * self.leading) as i64);
        self.address.wrapping_add_signed(element.wrapping_mul(self.format.size() as i64))
    }

    /// Reads one matrix, rounded to `precision`, as `rows` by `columns` after any transpose, with no gaps.
    fn gather<T: Real>(
        &self,
        memory: &mut View<'_>,
        batch: usize,
        (rows, columns): (usize, usize),
        precision: Format,
    ) -> Result<Vec<T>, Cause> {
        let size = self.format.size();
        let (stored_rows, stored_columns) = if self.transposed { (columns, rows) } else { (rows, columns) };
        let (row_step, column_step) = if self.transposed { (rows, 1) } else { (1, rows) };
        let mut matrix = vec![T::nearest(0.0); rows * columns];
        for column in 0..stored_columns {
            let bytes = memory.read(self.column_address(batch, column), stored_rows * size)?;
            for (row, element) in bytes.chunks_exact(size).enumerate() {
                let value = self.format.decode_rounded(element, precision);
                matrix[row * row_step + column * column_step] = T::nearest(value);
            }
        }
        Ok(matrix)
    }
}

/// One call to cuBLAS, already validated. It is passed from the stand-in cuBLAS to the stand-in driver.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Gemm {
    /// The rows of `op(A)` and of `C`.
    pub m: usize,
    /// The columns of `op(B)` and of `C`.
    pub n: usize,
    /// The length of each dot product.
    pub k: usize,
    /// How many products there are.
    pub batches: usize,
    /// The scale of the product. If it is zero, `A` and `B` are not read.
    pub alpha: f64,
    /// The scale of the old `C`. If it is zero, `C` is not read.
    pub beta: f64,
    /// The left factors.
    pub a: Matrices,
    /// The right factors.
    pub b: Matrices,
    /// The addends.
    pub c: Matrices,
    /// The results. For cuBLAS they are `C` again.
    pub d: Matrices,
    /// The address of a column in the format of `D` that is added to each of its columns, or zero.
    pub bias: u64,
    /// The scratch memory that it was given.
    pub workspace: Workspace,
    /// What the elements of `A` and `B` are rounded to before they are multiplied.
    pub precision: Format,
    /// What the sums are kept in.
    pub accumulator: Format,
}

impl Gemm {
    /// The size of its matrices. One that the whole batch shares counts once.
    pub fn operand_bytes(&self) -> usize {
        let Self { m, n, k, batches, a, b, c, d, .. } = *self;
        let size = |x: Matrices, len: usize| len * x.format.size() * if x.stride == 0 { 1 } else { batches };
        let addends = if self.beta != 0.0 && c.address != d.address { size(c, m * n) } else { 0 };
        let bias = if self.bias == 0 { 0 } else { m * d.format.size() };
        size(a, m * k) + size(b, k * n) + size(d, m * n) + addends + bias
    }

    /// Computes every product of the batch, or stops at the first bad access.
    pub fn run(&self, mut memory: View<'_>) -> Result<(), Cause> {
        self.workspace.clobber(&mut memory)?;
        (0..self.batches).try_for_each(|batch| match self.accumulator {
            Format::F16 => self.multiply::<f16>(&mut memory, batch),
            Format::Bf16 => self.multiply::<bf16>(&mut memory, batch),
            Format::Tf32 | Format::F32 => self.multiply::<f32>(&mut memory, batch),
            Format::F64 => self.multiply::<f64>(&mut memory, batch),
        })
    }

    fn multiply<T>(&self, memory: &mut View<'_>, batch: usize) -> Result<(), Cause>
    where
        T: Real + Add<Output = T> + Mul<Output = T>,
    {
        let &Self { m, n, c, d, .. } = self;
        let k = if self.alpha == 0.0 { 0 } else { self.k };
        let [alpha, beta, zero] = [self.alpha, self.beta, 0.0].map(T::nearest);
        let factors = |matrices: &Matrices, memory: &mut View<'_>, shape| match k {
            0 => Ok(Vec::new()),
            _ => matrices.gather::<T>(memory, batch, shape, self.precision),
        };
        let (a, b) = (factors(&self.a, memory, (m, k))?, factors(&self.b, memory, (k, n))?);
        let old = (self.beta != 0.0).then(|| c.gather::<T>(memory, batch, (m, n), c.format)).transpose()?;
        let bias = Matrices { address: self.bias, stride: 0, ..d };
        let bias = (self.bias != 0).then(|| bias.gather::<T>(memory, 0, (m, 1), d.format)).transpose()?;

        let size = d.format.size();
        let mut sums = vec![zero; m];
        for column in 0..n {
            // Adding whole columns of A keeps the inner loop contiguous, so it vectorises.
            sums.fill(zero);
            for (a_column, &factor) in a.chunks_exact(m).zip(&b[column * k..]) {
                sums.iter_mut().zip(a_column).for_each(|(sum, &a)| *sum = *sum + a * factor);
            }
            let bytes = memory.overwrite(d.column_address(batch, column), m * size)?;
            for (row, element) in bytes.chunks_exact_mut(size).enumerate() {
                let value = alpha * sums[row] + old.as_ref().map_or(zero, |old| beta * old[column * m + row]);
                d.format.encode(bias.as_ref().map_or(value, |bias| value + bias[row]).widen(), element);
            }
        }
        Ok(())
    }
}
