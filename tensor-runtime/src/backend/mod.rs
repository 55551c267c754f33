//! What a device must do, and what it may do better than its primitives would. Every operation is built from these.

mod allocation;
mod cpu;
pub(crate) mod cuda;
pub(crate) mod meter;

use std::any::Any;
use std::panic::{RefUnwindSafe, UnwindSafe};

use situ_kernels::program::{ElementCode, RowProgram};
use situ_kernels::{
    Axis, Convolution, DType, Indexing, Layout, Precision, Reduced, Reducer, RowShape, Summing, Window,
};
use smallvec::SmallVec;

pub(crate) use self::allocation::{Allocation, Owned};
pub(crate) use self::cpu::CpuBackend;
use crate::Result;
use crate::memory::Accounts;

pub(crate) type View<'a> = situ_kernels::View<'a, &'a Allocation>;
pub(crate) type Input<'a> = situ_kernels::Input<'a, &'a Allocation>;
pub(crate) type Dense<'a> = situ_kernels::Dense<&'a mut Allocation>;
pub(crate) type Attention<'a> = situ_kernels::Attention<'a, &'a Allocation>;
pub(crate) type RowOutput<'a> = situ_kernels::RowOutput<&'a mut Allocation>;

/// A list of operands, which is short enough to stay off the heap.
pub(crate) type Few<T> = SmallVec<[T; 4]>;

/// The half type that operands are rounded to before they are multiplied, if any.
pub(crate) type Rounding = Option<DType>;

/// A copy to or from the host that runs beside a device's other work. Once it is dropped, later work there comes after it.
pub(crate) trait Copying: Send + Sync + UnwindSafe + RefUnwindSafe {
    /// Waits for a download, and puts its bytes in `to`.
    fn finish(self: Box<Self>, to: &mut [u8]) -> Result<()>;
}

/// A call of an element function.
pub(crate) struct Map<'a> {
    pub code: &'static ElementCode,
    pub precision: Precision,
    pub shape: &'a [usize],
    pub inputs: &'a [Input<'a>],
    pub summing: Option<Summing>,
}

/// A call of a row function.
pub(crate) struct MapRows<'a> {
    pub program: &'static RowProgram,
    pub precision: Precision,
    pub shape: RowShape<'a>,
    pub inputs: &'a [Input<'a>],
}

/// The caller has checked shapes and indices, and no operand or result is empty. The kernels of the same
/// names in `situ_kernels` say what each does.
///
/// The methods that give `Ok(None)` unless they are overridden are optional. With `None` a back end declines, for one call or for all, and
/// has done nothing. The caller then builds the result from the other methods.
#[allow(unused_variables, reason = "by default, the optional methods decline")]
pub(crate) trait Backend: Any + Sync + RefUnwindSafe {
    fn pool(&self) -> &dyn Accounts;
    fn allocate(&'static self, count: usize, dtype: DType) -> Result<Allocation>;
    fn synchronize(&self) -> Result<()>;
    /// The most elements for a temporary that is made in pieces.
    fn piece_budget(&self) -> usize;

    fn upload(&'static self, from: &[u8], to: &mut Allocation) -> Result<()>;
    /// Writes the elements in row-major order. Only on the host may `from` have another.
    fn download(&self, from: View<'_>, to: &mut [u8]) -> Result<()>;
    /// `upload`, which may still be under way if it returns something.
    fn start_upload(&'static self, from: &[u8], to: &mut Allocation) -> Result<Option<Box<dyn Copying>>> {
        self.upload(from, to).map(|()| None)
    }
    /// `download`, which leaves `to` unwritten if it returns something.
    fn start_download(&'static self, from: View<'_>, to: &mut [u8]) -> Result<Option<Box<dyn Copying>>> {
        self.download(from, to).map(|()| None)
    }
    /// Copies contiguous elements from another device without the host's help.
    fn copy_from(&self, source: &dyn Backend, from: View<'_>, to: &mut Allocation) -> Result<Option<()>> {
        Ok(None)
    }

    fn copy(&self, from: Input<'_>, region: &Layout, to: Dense<'_>) -> Result<()>;
    /// `copy` to regions that do not overlap. There may be none.
    fn copy_all(&self, parts: &mut dyn Iterator<Item = (View<'_>, Layout)>, mut to: Dense<'_>) -> Result<()> {
        for (from, region) in parts {
            self.copy(Input::View(from), &region, to.reborrow())?;
        }
        Ok(())
    }
    fn map(&self, call: &Map<'_>, outputs: &mut [Option<Dense<'_>>]) -> Result<()>;
    /// `map` for calls that do not depend on each other. If one would fail, none is made.
    fn map_all(&self, calls: &mut [(Map<'_>, Few<Option<Dense<'_>>>)]) -> Result<()>;
    fn row_group(&self, rows: usize, width: usize, is_summed: bool) -> usize;
    fn map_rows(
        &self,
        call: &MapRows<'_>,
        reduced: Reduced<&Allocation, &mut Allocation>,
        outputs: &mut [RowOutput<'_>],
    ) -> Result<()>;

    /// `from` has the layout `[outer, len, inner]`.
    fn reduce(&'static self, reducer: Reducer, from: View<'_>, to: Dense<'_>) -> Result<()>;
    fn cumsum(&self, from: View<'_>, axis: Axis, reversed: bool, to: Dense<'_>) -> Result<()>;

    fn gather(&self, table: View<'_>, ids: View<'_>, indexing: Indexing, to: Dense<'_>) -> Result<()>;
    fn scatter_add(
        &self,
        values: View<'_>,
        ids: View<'_>,
        indexing: Indexing,
        table: Dense<'_>,
    ) -> Result<()>;

    /// Whether `matmul` takes this operand as it is. Otherwise the caller copies it, or widens its halves.
    fn multiplies(&self, dtype: DType, layout: &Layout) -> bool;
    /// `to` has the type of the operands, or is `f32` if those are halves.
    fn matmul(&self, a: View<'_>, b: View<'_>, to: Dense<'_>) -> Result<()>;

    fn unfold(&self, images: View<'_>, window: &Window, to: Dense<'_>) -> Result<()>;
    fn fold(&self, columns: View<'_>, window: &Window, to: Dense<'_>) -> Result<()>;
    fn max_pool(&self, images: View<'_>, window: &Window, values: Dense<'_>, pixels: Dense<'_>)
    -> Result<()>;

    // The results of the fused operations have the type that their operands compute in.

    /// `matmul`, plus a `bias` for each column.
    fn affine(&'static self, a: View<'_>, b: View<'_>, bias: View<'_>) -> Result<Option<Owned>> {
        Ok(None)
    }

    /// `filters` are `[groups, outputs, inputs × taps]`.
    fn convolve(
        &'static self,
        sizes: &Convolution,
        rounding: Rounding,
        images: View<'_>,
        filters: View<'_>,
        bias: Option<View<'_>>,
    ) -> Result<Option<Owned>> {
        Ok(None)
    }
    fn image_gradients(
        &'static self,
        sizes: &Convolution,
        rounding: Rounding,
        upstream: View<'_>,
        filters: View<'_>,
    ) -> Result<Option<Owned>> {
        Ok(None)
    }
    fn filter_gradients(
        &'static self,
        sizes: &Convolution,
        rounding: Rounding,
        upstream: View<'_>,
        images: View<'_>,
    ) -> Result<Option<Owned>> {
        Ok(None)
    }

    fn attend(&'static self, operands: Attention<'_>, rounding: Rounding) -> Result<Option<Owned>> {
        Ok(None)
    }
    /// Those of the queries, the keys and the values.
    fn attention_gradients(
        &'static self,
        operands: Attention<'_>,
        rounding: Rounding,
        upstream: View<'_>,
    ) -> Result<Option<[Owned; 3]>> {
        Ok(None)
    }
}
