//! What a device must do, and what it may do better than its primitives would. Every operation is built from these.

#[macro_use]
mod libraries;

mod allocation;
mod collective;
mod cpu;
pub(crate) mod cuda;
pub(crate) mod meter;
pub(crate) mod mpi;
mod prepared;

use std::any::Any;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

pub(crate) use situ_kernels::Pass;
use situ_kernels::cpu::Border;
use situ_kernels::program::{ElementCode, RowProgram};
use situ_kernels::{
    Axis, Convolution, DType, Dims, Indexing, Layout, Pooler, Precision, Reduced, Reducer, RowShape, Summing,
    Window,
};
use smallvec::SmallVec;

pub(crate) use self::allocation::{Allocation, Owned};
pub(crate) use self::collective::{Addend, Collective};
pub(crate) use self::cpu::{CpuBackend, PackedFilters, map_pair};
use crate::Result;
use crate::memory::Accounts;

pub(crate) type View<'a> = situ_kernels::View<'a, &'a Allocation>;
pub(crate) type Input<'a> = situ_kernels::Input<'a, &'a Allocation>;
pub(crate) type Dense<'a> = situ_kernels::Dense<&'a mut Allocation>;
pub(crate) type Attention<'a> = situ_kernels::Attention<'a, &'a Allocation>;
pub(crate) type FieldCall<'a> = situ_kernels::program::FieldCall<'a, &'a Allocation>;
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

/// The order in memory of `[batch, channels, height, width]` in which the channels are innermost.
pub(crate) const IMAGES_BY_PIXEL: [usize; 4] = [0, 2, 3, 1];
/// The same for filters, which are `[groups, outputs, inputs, taps]`.
pub(crate) const FILTERS_BY_TAP: [usize; 4] = [0, 1, 3, 2];

/// Whether they are images that lie as in [`IMAGES_BY_PIXEL`] with no gaps, and not also in row-major order.
pub(crate) fn has_channels_innermost(images: &Layout) -> bool {
    images.rank() == 4 && !images.is_contiguous() && prepared::is_in_order(images, &IMAGES_BY_PIXEL)
}

/// What a device remembers of the work that it has been given in one piece.
pub(crate) trait Replay: Send + Sync {
    /// Calls `work`, once and whatever happens, and has queued all that it asks of the device when it returns.
    fn run(&mut self, work: &mut dyn FnMut()) -> Result<()>;
}

/// A call of one product of a convolution.
pub(crate) struct Convolve<'a> {
    pub pass: Pass,
    pub sizes: Convolution,
    pub rounding: Rounding,
    pub operands: [View<'a>; 2],
    /// `[outputs, 1, 1]`, in the forward pass.
    pub bias: Option<View<'a>>,
    /// Where packed copies of the second operand may be kept, if it is a weight.
    pub packed: Option<&'a Arc<PackedFilters>>,
}

/// The way back through a call of attention.
pub(crate) struct AttentionBackward<'a> {
    /// Its result and what `attend` gave beside that, if it gave anything.
    pub kept: Option<[View<'a>; 2]>,
    pub upstream: View<'a>,
    /// The types that are wanted for the gradients of the queries, the keys and the values.
    pub dtypes: [DType; 3],
    pub wants_bias: bool,
}

/// The shape of the products of two stacks of matrices.
fn product_shape(a: View<'_>, b: View<'_>) -> Dims {
    let (mut shape, last) = (Dims::from_slice(a.layout.shape()), a.layout.rank() - 1);
    shape[last] = b.layout.shape()[last];
    shape
}

/// That of the windows on `images`.
fn pooled_shape(images: View<'_>, window: &Window) -> Dims {
    images.layout.shape()[..images.layout.rank() - 2].iter().chain(&window.output).copied().collect()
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
/// With `Ok(None)` a back end declines, for one call or for all, and has done nothing. The caller then builds the result
/// from the other methods.
#[allow(unused_variables, reason = "by default, the optional methods decline")]
pub(crate) trait Backend: Any + Sync + RefUnwindSafe {
    fn pool(&self) -> &dyn Accounts;
    fn allocate(&'static self, count: usize, dtype: DType) -> Result<Allocation>;
    fn synchronize(&self) -> Result<()>;
    /// The most elements for a temporary that is made in pieces.
    fn piece_budget(&self) -> usize;
    /// The multiple of elements at which it likes rows of halves of this `width` to begin.
    fn row_alignment(&self, width: usize) -> usize {
        1
    }
    /// Something that can queue a stretch of work at once, if that saves time.
    fn replay(&'static self) -> Option<Box<dyn Replay>> {
        None
    }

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
    /// The outputs that are fields have the precision of the call.
    fn map_fields(&'static self, call: FieldCall<'_>, outputs: &mut [Dense<'_>]) -> Result<()>;
    fn row_group(&self, rows: usize, width: usize, is_summed: bool) -> usize;
    fn map_rows(
        &'static self,
        call: &MapRows<'_>,
        reduced: Reduced<&Allocation, &mut Allocation>,
        outputs: &mut [RowOutput<'_>],
    ) -> Result<()>;

    /// `from` has the layout `[outer, len, inner]`.
    fn reduce(&'static self, reducer: Reducer, from: View<'_>, to: Dense<'_>) -> Result<()>;
    fn cumsum(&'static self, from: View<'_>, axis: Axis, reversed: bool, to: Dense<'_>) -> Result<()>;
    /// `[channels, parts, 2]` of `f64`, which add up over the parts to the sums of `cpu::channel_sums`.
    fn channel_sums(
        &'static self,
        x: View<'_>,
        centres: View<'_>,
        upstream: Option<View<'_>>,
    ) -> Result<Owned>;
    /// The first `count` positions of each row in their order.
    fn sort(&'static self, rows: View<'_>, is_descending: bool, count: usize) -> Result<Owned>;

    fn gather(&self, table: View<'_>, ids: View<'_>, indexing: Indexing, to: Dense<'_>) -> Result<()>;
    fn scatter_add(
        &'static self,
        values: View<'_>,
        ids: View<'_>,
        indexing: Indexing,
        table: Dense<'_>,
    ) -> Result<()>;

    fn unfold(&self, images: View<'_>, window: &Window, to: Dense<'_>) -> Result<()>;
    fn fold(&self, columns: View<'_>, window: &Window, to: Dense<'_>) -> Result<()>;
    /// The values, and the pixels that they are from. The images may lie anyhow.
    fn max_pool(&'static self, images: View<'_>, window: &Window) -> Result<[Owned; 2]>;

    // From here on, a result has the `dtype` that is asked for, or else the type that its operands compute in.

    /// Whether `matmul` takes this operand as it is. Otherwise the caller copies it, or widens its halves.
    fn multiplies(&self, dtype: DType, layout: &Layout) -> bool;
    /// The operands have one type.
    fn matmul(&'static self, a: View<'_>, b: View<'_>, dtype: DType) -> Result<Owned>;
    /// `matmul`, plus a `bias` for each column.
    fn affine(&'static self, a: View<'_>, b: View<'_>, bias: View<'_>, dtype: DType)
    -> Result<Option<Owned>>;

    /// Whether `convolve` wants the channels innermost.
    fn has_channels_last(&self) -> bool {
        false
    }
    fn convolve(&'static self, call: &Convolve<'_>, dtype: DType) -> Result<Option<Owned>>;
    /// Pooling with no columns between. The images may lie anyhow.
    fn pooled(&'static self, pooler: Pooler, from: View<'_>, window: &Window) -> Result<Option<Owned>> {
        Ok(None)
    }
    /// From the gradient of the values of `max_pool` to that of its images.
    fn max_pool_gradient(
        &'static self,
        upstream: View<'_>,
        pixels: View<'_>,
        window: &Window,
        dtype: DType,
    ) -> Result<Option<Owned>> {
        Ok(None)
    }

    /// The result, and anything that the backward pass needs beside it.
    fn attend(
        &'static self,
        operands: Attention<'_>,
        rounding: Rounding,
        dtype: DType,
    ) -> Result<Option<(Owned, Option<Owned>)>>;
    /// Those of the queries, the keys, the values and, if it is wanted, the bias.
    fn attention_gradients(
        &'static self,
        operands: Attention<'_>,
        rounding: Rounding,
        backward: &AttentionBackward<'_>,
    ) -> Result<Option<Few<Owned>>>;

    /// The product of floats along `axis`, which stays with size 1, or if it `is_running` the product up to each element.
    fn products(&'static self, factors: View<'_>, axis: usize, is_running: bool) -> Result<Option<Owned>> {
        Ok(None)
    }
    fn product_gradients(
        &'static self,
        factors: View<'_>,
        upstream: View<'_>,
        axis: usize,
        is_running: bool,
    ) -> Result<Option<Owned>> {
        Ok(None)
    }

    /// Whether it takes every call of `blend`.
    fn blends(&self) -> bool {
        false
    }
    /// `cpu::blend` along `axis`, which gets this `len`. The ids and the weights are contiguous.
    fn blend(
        &'static self,
        from: View<'_>,
        [axis, len]: [usize; 2],
        taps: [View<'_>; 2],
        is_transposed: bool,
    ) -> Result<Option<Owned>> {
        Ok(None)
    }

    /// `cpu::add_borders`, of a tensor in any layout.
    fn add_borders(
        &'static self,
        from: View<'_>,
        shape: &[usize],
        border: Border<'_>,
    ) -> Result<Option<Owned>> {
        Ok(None)
    }

    /// `cpu::triangle`, of a tensor in any layout.
    fn triangle(&'static self, from: View<'_>, diagonal: isize, is_lower: bool) -> Result<Option<Owned>> {
        Ok(None)
    }

    /// The sums of the squares of floats along `axis`, which stays with size 1.
    fn squares_along(&'static self, from: View<'_>, axis: usize) -> Result<Option<Owned>> {
        Ok(None)
    }

    /// That over all of the contiguous `tensors`, as an `f64` scalar.
    fn sum_of_squares(&'static self, tensors: &[View<'_>]) -> Result<Option<Owned>> {
        Ok(None)
    }
}
