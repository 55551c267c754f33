//! Matrix products: the room for their results, and the choice of a library.

use situ_kernels::{DType, Layout};

use super::blas::Gemm;
use super::blas_lt::{Affine, BlasLt};
use super::command::Command;
use super::{Gpu, read};
use crate::Result;
use crate::backend::prepared::Prepared;
use crate::backend::{Backend, Owned, View, product_shape};

impl Gpu {
    /// Room for the products of `a` and `b`, and the call that makes them.
    fn prepare_product(&'static self, a: View<'_>, b: View<'_>, dtype: DType) -> Result<(Owned, Gemm)> {
        let shape = product_shape(a, b);
        let alignment = if a.dtype.size() == 2 { self.row_alignment(shape[shape.len() - 1]) } else { 1 };
        let dtype = if dtype == a.dtype { dtype } else { a.dtype.precision().dtype() };
        let result = Owned::unset_as(self, Layout::in_order(&shape, 0..shape.len(), alignment), dtype)?;
        Gemm::new(self.capability, [a, b, result.view()].map(read)).map(|gemm| (result, gemm))
    }

    pub(super) fn product(&'static self, a: View<'_>, b: View<'_>, dtype: DType) -> Result<Owned> {
        let (result, gemm) = self.prepare_product(a, b, dtype)?;
        self.submit(Command::Gemm(gemm)).map(|()| result)
    }

    /// Of two single matrices that are not `f64`, unless cuBLASLt has no kernel for them.
    pub(super) fn product_with_bias(
        &'static self,
        [a, b, bias]: [View<'_>; 3],
        dtype: DType,
    ) -> Result<Option<Owned>> {
        let (result, gemm) = self.prepare_product(a, b, dtype)?;
        let is_fit = |bias: View<'_>| bias.layout.is_contiguous() && BlasLt::is_aligned(read(bias).first());
        let prepared = Prepared::new(self, bias).unless(is_fit, result.dtype, 0..1)?;
        let bias = read(prepared.view()).first();
        let Some(algorithm) = self.making_room(|| self.queue.lane.blas_lt.algorithm(&gemm, bias))? else {
            return Ok(None);
        };
        let workspace = self.allocate(algorithm.workspace_bytes, DType::U8)?;
        self.submit(Command::Affine(Affine { gemm, bias, algorithm, workspace: workspace.address() }))
            .map(|()| Some(result))
    }
}
