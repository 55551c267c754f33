//! The processor: buffers become slices, and the kernels run at once.

mod fused;

use situ_kernels::cpu::Shortage;
use situ_kernels::{
    self as kernels, Axis, Convolution, DType, Indexing, Layout, Reduced, Reducer, Window, cpu,
};

use super::{
    Allocation, Attention, Backend, Dense, Few, Input, Map, MapRows, Owned, Rounding, RowOutput, View,
};
use crate::Result;
use crate::memory::{Accounts, HOST, outside_pool};

pub(crate) struct CpuBackend;

fn read(view: View<'_>) -> kernels::View<'_, &[u8]> {
    view.with_memory(Allocation::host)
}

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

/// Calls `work` with the contiguous `ids` as `i64`.
fn with_wide_ids(ids: View<'_>, work: impl FnOnce(kernels::View<'_, &[u8]>)) -> Result<()> {
    if ids.dtype == DType::I64 {
        work(read(ids));
    } else {
        work(read(copied(ids, DType::I64)?.view()));
    }
    Ok(())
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

    fn map(&self, call: &Map<'_>, outputs: &mut [Option<Dense<'_>>]) -> Result<()> {
        let Map { code, precision, shape, inputs, summing } = *call;
        // Without lists, which would be much of the time of arithmetic on small tensors.
        if let ([Input::View(a), Input::View(b)], [Some(to)]) = (inputs, &mut *outputs)
            && cpu::map_pair(code, precision, [read(*a), read(*b)], write(to.reborrow()))
        {
            return Ok(());
        }
        let mut slices: Few<_> =
            outputs.iter_mut().map(|output| Some(write(output.as_mut()?.reborrow()))).collect();
        with_inputs(inputs, |inputs| cpu::map(code, precision, shape, inputs, summing, &mut slices))
    }

    fn map_all(&self, calls: &mut [(Map<'_>, Few<Option<Dense<'_>>>)]) -> Result<()> {
        // Some calls write in place, so none may fail once one has been made.
        outside_pool(|| calls.iter().try_for_each(|(call, _)| cpu::reserve_for_map(call.code, call.shape)))?;
        calls.iter_mut().try_for_each(|(call, outputs)| self.map(call, outputs))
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

    fn matmul(&self, a: View<'_>, b: View<'_>, mut to: Dense<'_>) -> Result<()> {
        let dtype = to.dtype.precision().dtype();
        if dtype == to.dtype {
            return outside_pool(|| cpu::matmul(read(a), read(b), None, write(to.reborrow())));
        }
        let mut wide = Owned::unset(&Self, &[to.memory.len() / to.dtype.size()], dtype)?;
        outside_pool(|| cpu::matmul(read(a), read(b), None, write(wide.dense())))?;
        self.copy(Input::View(wide.view()), &wide.layout, to)
    }

    fn unfold(&self, images: View<'_>, window: &Window, to: Dense<'_>) -> Result<()> {
        cpu::unfold(read(images), window, write(to));
        Ok(())
    }

    fn fold(&self, columns: View<'_>, window: &Window, to: Dense<'_>) -> Result<()> {
        cpu::fold(read(columns), window, write(to));
        Ok(())
    }

    fn max_pool(
        &self,
        images: View<'_>,
        window: &Window,
        values: Dense<'_>,
        pixels: Dense<'_>,
    ) -> Result<()> {
        cpu::max_pool(read(images), window, write(values), write(pixels));
        Ok(())
    }

    fn affine(&'static self, a: View<'_>, b: View<'_>, bias: View<'_>) -> Result<Option<Owned>> {
        fused::affine(a, b, bias).map(Some)
    }

    fn convolve(
        &'static self,
        sizes: &Convolution,
        rounding: Rounding,
        images: View<'_>,
        filters: View<'_>,
        bias: Option<View<'_>>,
    ) -> Result<Option<Owned>> {
        cpu::convolves(sizes)
            .then(|| fused::convolve(sizes, rounding, [images, filters], false, bias))
            .transpose()
    }

    fn image_gradients(
        &'static self,
        sizes: &Convolution,
        rounding: Rounding,
        upstream: View<'_>,
        filters: View<'_>,
    ) -> Result<Option<Owned>> {
        fused::image_gradients(sizes, rounding, upstream, filters)
    }

    fn filter_gradients(
        &'static self,
        sizes: &Convolution,
        rounding: Rounding,
        upstream: View<'_>,
        images: View<'_>,
    ) -> Result<Option<Owned>> {
        cpu::convolves(sizes).then(|| fused::filter_gradients(sizes, rounding, upstream, images)).transpose()
    }

    fn attend(&'static self, operands: Attention<'_>, rounding: Rounding) -> Result<Option<Owned>> {
        fused::attends(&operands).then(|| fused::attend(operands, rounding)).transpose()
    }

    fn attention_gradients(
        &'static self,
        operands: Attention<'_>,
        rounding: Rounding,
        upstream: View<'_>,
    ) -> Result<Option<[Owned; 3]>> {
        fused::attends(&operands)
            .then(|| fused::attention_gradients(operands, rounding, upstream))
            .transpose()
    }
}
