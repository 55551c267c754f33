//! The few primitives that a device must have. Every operation is built from these.

mod cpu;
pub(crate) mod cuda;

use situ_kernels::program::{ElementCode, RowProgram};
use situ_kernels::{
    Axis, Convolution, DType, Fold, Indexing, Layout, Precision, Reduced, RowShape, Summing, Window,
};
use smallvec::SmallVec;

pub(crate) use self::cpu::CpuBackend;
use self::cuda::DeviceBuffer;
use crate::Result;
use crate::memory::{Accounts, HostBuffer};

/// Memory on some device.
pub(crate) enum Buffer {
    Host(HostBuffer),
    Device(DeviceBuffer),
}

const MIXED: &str = "the types keep the operands of a call on one device";

impl Buffer {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Host(buffer) => buffer.len(),
            Self::Device(buffer) => buffer.len(),
        }
    }

    #[inline]
    pub(crate) fn host(&self) -> &[u8] {
        let Self::Host(buffer) = self else { unreachable!("{MIXED}") };
        buffer.bytes()
    }

    #[inline]
    pub(crate) fn host_mut(&mut self) -> &mut [u8] {
        let Self::Host(buffer) = self else { unreachable!("{MIXED}") };
        buffer.bytes_mut()
    }

    pub(crate) fn address(&self) -> u64 {
        let Self::Device(buffer) = self else { unreachable!("{MIXED}") };
        *buffer.block()
    }
}

pub(crate) type View<'a> = situ_kernels::View<'a, &'a Buffer>;
pub(crate) type Input<'a> = situ_kernels::Input<'a, &'a Buffer>;
pub(crate) type Dense<'a> = situ_kernels::Dense<&'a mut Buffer>;
pub(crate) type Attention<'a> = situ_kernels::Attention<'a, &'a Buffer>;
pub(crate) type RowOutput<'a> = situ_kernels::RowOutput<&'a mut Buffer>;

/// A list of operands, which is short enough to stay off the heap.
pub(crate) type Few<T> = SmallVec<[T; 4]>;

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
pub(crate) trait Backend: Sync {
    fn pool(&self) -> &dyn Accounts;
    fn allocate(&'static self, count: usize, dtype: DType) -> Result<Buffer>;
    fn synchronize(&self) -> Result<()>;

    fn copy(&self, from: Input<'_>, place: &Layout, to: Dense<'_>) -> Result<()>;
    /// `copy` to places that do not overlap. There may be none.
    fn copy_all(&self, parts: &mut dyn Iterator<Item = (View<'_>, Layout)>, mut to: Dense<'_>) -> Result<()> {
        for (from, place) in parts {
            self.copy(Input::View(from), &place, to.reborrow())?;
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
        reduced: Reduced<&Buffer, &mut Buffer>,
        outputs: &mut [RowOutput<'_>],
    ) -> Result<()>;

    /// `from` has the layout `[outer, len, inner]`.
    fn reduce(&'static self, fold: Fold, from: View<'_>, to: Dense<'_>) -> Result<()>;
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

    fn fused(&self) -> Option<&dyn Fused> {
        None
    }
}

/// Kernels that a device may have for what is otherwise built from its primitives. Their results have the type
/// that their operands compute in.
pub(crate) trait Fused {
    /// `matmul`, plus a contiguous `bias` for each column.
    fn affine(&self, a: View<'_>, b: View<'_>, bias: View<'_>, to: Dense<'_>) -> Result<()>;

    fn convolves(&self, sizes: &Convolution) -> bool;
    fn ignores_padding(&self, filters: View<'_>) -> bool;
    fn convolve(
        &self,
        sizes: &Convolution,
        images: View<'_>,
        filters: View<'_>,
        is_flipped: bool,
        bias: Option<View<'_>>,
        to: Dense<'_>,
    ) -> Result<()>;
    fn filter_gradient_parts(&self, sizes: &Convolution, batch: usize) -> usize;
    fn filter_gradients(
        &self,
        sizes: &Convolution,
        images: View<'_>,
        upstream: View<'_>,
        to: Dense<'_>,
    ) -> Result<()>;

    fn attends(&self, len: usize, width: usize) -> bool;
    fn attend(&self, operands: Attention<'_>, to: Dense<'_>) -> Result<()>;
    fn attention_gradients(
        &self,
        operands: Attention<'_>,
        upstream: View<'_>,
        to: [Dense<'_>; 3],
    ) -> Result<()>;
}
