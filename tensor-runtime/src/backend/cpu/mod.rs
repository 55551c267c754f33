//! The processor: buffers become slices, and the kernels run at once.

mod attention;
mod channels;
mod convolution;

use situ_kernels::cpu::{Border, Shortage};
use situ_kernels::program::ElementCode;
use situ_kernels::{
    self as kernels, Axis, DType, Dims, Indexing, Layout, Pooler, Precision, Reduced, Reducer, Window, cpu,
};

pub(crate) use self::convolution::PackedFilters;
use super::prepared::Prepared;
use super::{
    Allocation, Attention, AttentionBackward, Backend, Convolve, Dense, Few, FieldCall, Input, Map, MapRows,
    Owned, Rounding, RowOutput, View, pooled_shape, product_shape,
};
use crate::Result;
use crate::memory::{Accounts, HOST, outside_pool};

pub(crate) struct CpuBackend;

#[inline(always)]
fn read(view: View<'_>) -> kernels::View<'_, &[u8]> {
    view.with_memory(Allocation::host)
}

#[inline(always)]
fn write(dense: Dense<'_>) -> kernels::Dense<&mut [u8]> {
    dense.with_memory(Allocation::host_mut)
}

/// Calls `work` with `inputs`. A large transpose is first turned in blocks, if there is room, since the loops
/// would read it several times more slowly than that takes.
fn with_inputs(
    inputs: &[Input<'_>],
    mut work: impl FnMut(&[kernels::Input<'_, &[u8]>]) -> Result<(), Shortage>,
) -> Result<()> {
    let turn = |(index, input): (usize, &Input<'_>)| match *input {
        Input::View(view) if view.layout.is_crosswise() => Some((index, copied(view, view.dtype).ok()?)),
        _ => None,
    };
    let turned: Vec<_> = inputs.iter().enumerate().filter_map(turn).collect();
    let mut all: Few<_> = inputs.iter().map(|input| input.with_memory(Allocation::host)).collect();
    for (index, copy) in &turned {
        all[*index] = kernels::Input::View(read(copy.view()));
    }
    outside_pool(|| work(&all))
}

/// A contiguous copy.
fn copied(from: View<'_>, dtype: DType) -> Result<Owned> {
    let mut copy = Owned::unset(&CpuBackend, from.layout.shape(), dtype)?;
    cpu::copy(kernels::Input::View(read(from)), &copy.layout.clone(), write(copy.dense()));
    Ok(copy)
}

/// `from`, or a contiguous copy if it is a large transpose.
fn readable(from: View<'_>) -> Result<Prepared<'_>> {
    Prepared::new(&CpuBackend, from).unless(
        |from| !from.layout.is_crosswise(),
        from.dtype,
        0..from.layout.rank(),
    )
}

fn wide_type(operand: View<'_>) -> DType {
    operand.dtype.precision().dtype()
}

fn product(a: View<'_>, b: View<'_>, bias: Option<View<'_>>) -> Result<Owned> {
    let mut sums = Owned::unset(&CpuBackend, &product_shape(a, b), wide_type(a))?;
    outside_pool(|| cpu::matmul(read(a), read(b), bias.map(read), write(sums.dense())))?;
    Ok(sums)
}

/// Calls `work` with the contiguous `ids` as `i64`.
fn with_wide_ids(ids: View<'_>, work: impl FnOnce(kernels::View<'_, &[u8]>)) -> Result<()> {
    if ids.dtype == DType::I64 {
        work(read(ids));
    } else {
        work(read(copied(ids, DType::I64)?.view()));
    }
    Ok(())
}

/// The result of a function of two small tensors in main memory, which have `len` elements each, if they need no tiles. Lists
/// and the trait's indirect calls would be much of the time of such arithmetic.
#[inline(always)]
pub(crate) fn map_pair(
    code: &ElementCode,
    precision: Precision,
    [a, b]: [View<'_>; 2],
    len: usize,
    dtype: DType,
) -> Result<Option<Allocation>> {
    let Some(pair) = cpu::Pair::new(code, precision, [read(a), read(b)], len, dtype) else { return Ok(None) };
    let mut result = HOST.lease(len, dtype.size())?;
    pair.map(result.bytes_mut());
    Ok(Some(Allocation::Host(result)))
}

impl Backend for CpuBackend {
    fn pool(&self) -> &dyn Accounts {
        &HOST
    }

    fn allocate(&'static self, count: usize, dtype: DType) -> Result<Allocation> {
        HOST.lease(count, dtype.size()).map(Allocation::Host)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    /// They should stay in the cache.
    fn piece_budget(&self) -> usize {
        1 << 19
    }

    fn upload(&'static self, from: &[u8], to: &mut Allocation) -> Result<()> {
        to.host_mut().copy_from_slice(from);
        Ok(())
    }

    fn download(&self, from: View<'_>, to: &mut [u8]) -> Result<()> {
        let to = kernels::Dense { memory: to, dtype: from.dtype };
        cpu::copy(kernels::Input::View(read(from)), &Layout::contiguous(from.layout.shape()), to);
        Ok(())
    }

    fn copy(&self, from: Input<'_>, region: &Layout, to: Dense<'_>) -> Result<()> {
        cpu::copy(from.with_memory(Allocation::host), region, write(to));
        Ok(())
    }

    fn copy_all(&self, parts: &mut dyn Iterator<Item = (View<'_>, Layout)>, mut to: Dense<'_>) -> Result<()> {
        // Columns that fill the result are written together. Each on its own would pass over all of it.
        let (mut columns, len, dtype) = (Few::new(), to.memory.len() / to.dtype.size(), to.dtype);
        let is_column = |number: usize, (from, region): &(View<'_>, Layout)| {
            (from.dtype, region.offset()) == (dtype, number)
                && from.layout.is_contiguous()
                && matches!(*region.merged().strides(), [width] if width > 1 && width * region.len() == len)
        };
        let mut parts = parts.peekable();
        while let Some(column) = parts.next_if(|part| is_column(columns.len(), part)) {
            columns.push(column);
        }
        if columns.iter().all(|(_, region)| columns.len() * region.len() == len) && !columns.is_empty() {
            cpu::interleave(&columns.iter().map(|&(from, _)| read(from)).collect::<Few<_>>(), write(to));
            return Ok(());
        }
        columns
            .into_iter()
            .chain(parts)
            .try_for_each(|(from, region)| self.copy(Input::View(from), &region, to.reborrow()))
    }

    fn map(&self, call: &Map<'_>, outputs: &mut [Option<Dense<'_>>]) -> Result<()> {
        let Map { code, precision, shape, inputs, summing } = *call;
        let mut slices: Few<_> =
            outputs.iter_mut().map(|output| Some(write(output.as_mut()?.reborrow()))).collect();
        with_inputs(inputs, |inputs| cpu::map(code, precision, shape, inputs, summing, &mut slices))
    }

    fn map_all(&self, calls: &mut [(Map<'_>, Few<Option<Dense<'_>>>)]) -> Result<()> {
        // Some calls write in place, so none may fail once one has been made.
        outside_pool(|| calls.iter().try_for_each(|(call, _)| cpu::reserve_for_map(call.code, call.shape)))?;
        calls.iter_mut().try_for_each(|(call, outputs)| self.map(call, outputs))
    }

    fn map_fields(&'static self, call: FieldCall<'_>, outputs: &mut [Dense<'_>]) -> Result<()> {
        let inputs: Few<_> = call.inputs.iter().map(|input| input.with_memory(Allocation::host)).collect();
        let mut outputs: Few<_> = outputs.iter_mut().map(|output| write(output.reborrow())).collect();
        let map = cpu::FieldMap::new(call.with_inputs(&inputs));
        map.run(&mut outputs, self.allocate(map.spare_len(), call.precision.dtype())?.host_mut());
        Ok(())
    }

    fn row_group(&self, rows: usize, width: usize, is_summed: bool) -> usize {
        cpu::row_group(rows, width, is_summed)
    }

    fn map_rows(
        &self,
        call: &MapRows<'_>,
        mut reduced: Reduced<&Allocation, &mut Allocation>,
        outputs: &mut [RowOutput<'_>],
    ) -> Result<()> {
        let mut slices: Few<_> =
            outputs.iter_mut().map(|output| output.with_memory(|buffer| buffer.host_mut())).collect();
        with_inputs(call.inputs, |inputs| {
            let reduced = match &mut reduced {
                Reduced::Forget => Reduced::Forget,
                Reduced::Save(buffer) => Reduced::Save(buffer.host_mut()),
                Reduced::Saved(buffer) => Reduced::Saved(buffer.host()),
            };
            cpu::map_rows(call.program, call.precision, call.shape, inputs, reduced, &mut slices)
        })
    }

    fn reduce(&'static self, reducer: Reducer, from: View<'_>, mut to: Dense<'_>) -> Result<()> {
        outside_pool(|| cpu::reduce(reducer, read(from), write(to.reborrow())))
    }

    fn cumsum(&self, from: View<'_>, axis: Axis, reversed: bool, to: Dense<'_>) -> Result<()> {
        cpu::cumsum(read(from), axis, reversed, write(to));
        Ok(())
    }

    fn channel_sums(
        &'static self,
        x: View<'_>,
        centres: View<'_>,
        upstream: Option<View<'_>>,
    ) -> Result<Owned> {
        channels::channel_sums(x, centres, upstream)
    }

    fn sort(&'static self, rows: View<'_>, is_descending: bool, count: usize) -> Result<Owned> {
        let mut positions =
            Owned::unset(self, rows.layout.narrow(rows.layout.rank() - 1, 0, count).shape(), DType::I64)?;
        let rows = readable(rows)?;
        outside_pool(|| cpu::sort(read(rows.view()), is_descending, count, write(positions.dense())))?;
        Ok(positions)
    }

    fn gather(&self, table: View<'_>, ids: View<'_>, indexing: Indexing, to: Dense<'_>) -> Result<()> {
        with_wide_ids(ids, |ids| cpu::gather(read(table), ids, indexing, write(to)))
    }

    fn scatter_add(
        &self,
        values: View<'_>,
        ids: View<'_>,
        indexing: Indexing,
        table: Dense<'_>,
    ) -> Result<()> {
        with_wide_ids(ids, |ids| cpu::scatter_add(read(values), ids, indexing, write(table)))
    }

    fn multiplies(&self, _: DType, _: &Layout) -> bool {
        true
    }

    fn matmul(&'static self, a: View<'_>, b: View<'_>, _: DType) -> Result<Owned> {
        product(a, b, None)
    }

    fn affine(&'static self, a: View<'_>, b: View<'_>, bias: View<'_>, _: DType) -> Result<Option<Owned>> {
        product(a, b, Some(Prepared::new(self, bias).contiguous(wide_type(a))?.view())).map(Some)
    }

    fn unfold(&self, images: View<'_>, window: &Window, to: Dense<'_>) -> Result<()> {
        cpu::unfold(read(images), window, write(to));
        Ok(())
    }

    fn fold(&self, columns: View<'_>, window: &Window, to: Dense<'_>) -> Result<()> {
        cpu::fold(read(columns), window, write(to));
        Ok(())
    }

    fn max_pool(&'static self, images: View<'_>, window: &Window) -> Result<[Owned; 2]> {
        if let Some((values, Some(pixels))) = channels::pool(Pooler::Max, images, window, true)? {
            return Ok([values, pixels]);
        }
        let (shape, dtype) = (pooled_shape(images, window), images.dtype);
        let images = Prepared::new(self, images).contiguous(dtype)?;
        let (mut values, mut pixels) =
            (Owned::unset(self, &shape, dtype)?, Owned::unset(self, &shape, DType::I64)?);
        cpu::max_pool(read(images.view()), window, write(values.dense()), write(pixels.dense()));
        Ok([values, pixels])
    }

    fn pooled(&'static self, pooler: Pooler, from: View<'_>, window: &Window) -> Result<Option<Owned>> {
        Ok(channels::pool(pooler, from, window, false)?.map(|(values, _)| values))
    }

    fn max_pool_gradient(
        &'static self,
        upstream: View<'_>,
        pixels: View<'_>,
        window: &Window,
        _: DType,
    ) -> Result<Option<Owned>> {
        // Only `f32` images have such pixels.
        (pixels.dtype == DType::U32).then(|| channels::unpool(upstream, pixels, window)).transpose()
    }

    fn convolve(&'static self, call: &Convolve<'_>, _: DType) -> Result<Option<Owned>> {
        convolution::convolve(call)
    }

    fn attend(
        &'static self,
        operands: Attention<'_>,
        rounding: Rounding,
        _: DType,
    ) -> Result<Option<(Owned, Option<Owned>)>> {
        attention::attends(&operands).then(|| Ok((attention::attend(operands, rounding)?, None))).transpose()
    }

    fn attention_gradients(
        &'static self,
        operands: Attention<'_>,
        rounding: Rounding,
        backward: &AttentionBackward<'_>,
    ) -> Result<Option<Few<Owned>>> {
        attention::attends(&operands)
            .then(|| attention::attention_gradients(operands, rounding, backward))
            .transpose()
    }

    fn products(&'static self, factors: View<'_>, axis: usize, is_running: bool) -> Result<Option<Owned>> {
        let (along, dtype) = (Axis::of(factors.layout.shape(), axis), wide_type(factors));
        let len = if is_running { along.len } else { 1 };
        let mut products = Owned::unset(self, factors.layout.narrow(axis, 0, len).shape(), dtype)?;
        let factors = Prepared::new(self, factors).contiguous(dtype)?;
        if is_running {
            cpu::cumprod(read(factors.view()), along, write(products.dense()));
        } else {
            outside_pool(|| cpu::products(read(factors.view()), along, write(products.dense())))?;
        }
        Ok(Some(products))
    }

    fn product_gradients(
        &'static self,
        factors: View<'_>,
        upstream: View<'_>,
        axis: usize,
        is_running: bool,
    ) -> Result<Option<Owned>> {
        let (along, dtype) = (Axis::of(factors.layout.shape(), axis), wide_type(factors));
        let mut gradients = Owned::unset(self, factors.layout.shape(), dtype)?;
        let prepare = |view| Prepared::new(self, view).contiguous(dtype);
        let (factors, upstream) = (prepare(factors)?, prepare(upstream)?);
        cpu::product_gradients(
            read(factors.view()),
            read(upstream.view()),
            along,
            is_running,
            write(gradients.dense()),
        );
        Ok(Some(gradients))
    }

    fn add_borders(
        &'static self,
        from: View<'_>,
        shape: &[usize],
        border: Border<'_>,
    ) -> Result<Option<Owned>> {
        let mut whole = Owned::unset(self, shape, from.dtype)?;
        let from = Prepared::new(self, from).contiguous(from.dtype)?;
        cpu::add_borders(read(from.view()), shape, border, write(whole.dense()));
        Ok(Some(whole))
    }

    fn triangle(&'static self, from: View<'_>, diagonal: isize, is_lower: bool) -> Result<Option<Owned>> {
        let mut triangle = Owned::unset(self, from.layout.shape(), from.dtype)?;
        let from = Prepared::new(self, from).contiguous(from.dtype)?;
        cpu::triangle(read(from.view()), diagonal, is_lower, write(triangle.dense()));
        Ok(Some(triangle))
    }

    fn squares_along(&'static self, from: View<'_>, axis: usize) -> Result<Option<Owned>> {
        let mut sums = Owned::unset(self, from.layout.narrow(axis, 0, 1).shape(), wide_type(from))?;
        let (along, from) = (Axis::of(from.layout.shape(), axis), readable(from)?);
        outside_pool(|| cpu::sum_of_squares(read(from.view()), along, write(sums.dense())))?;
        Ok(Some(sums))
    }

    fn blends(&self) -> bool {
        true
    }

    fn blend(
        &'static self,
        from: View<'_>,
        [axis, len]: [usize; 2],
        taps: [View<'_>; 2],
        is_transposed: bool,
    ) -> Result<Option<Owned>> {
        let (along, mut shape) = (Axis::of(from.layout.shape(), axis), Dims::from_slice(from.layout.shape()));
        shape[axis] = len;
        let mut sums = Owned::unset(self, &shape, taps[1].dtype)?;
        let from = Prepared::new(self, from).contiguous(sums.dtype)?;
        cpu::blend(read(from.view()), along, taps.map(read), is_transposed, write(sums.dense()));
        Ok(Some(sums))
    }
}
