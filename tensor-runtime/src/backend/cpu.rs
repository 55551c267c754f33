//! The processor: buffers become slices, and the kernels run at once.

use situ_kernels::cpu::Shortage;
use situ_kernels::{self as kernels, Axis, Convolution, DType, Fold, Indexing, Layout, Reduced, Window, cpu};

use super::{Attention, Backend, Buffer, Dense, Few, Fused, Input, Map, MapRows, RowOutput, View};
use crate::Result;
use crate::memory::{Accounts, HOST, HostBuffer, outside_pool};

pub(crate) struct CpuBackend;

fn read(view: View<'_>) -> kernels::View<'_, &[u8]> {
    view.with_memory(Buffer::host)
}

fn write(dense: Dense<'_>) -> kernels::Dense<&mut [u8]> {
    dense.with_memory(Buffer::host_mut)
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
    let mut all: Few<_> = inputs.iter().map(|input| input.with_memory(Buffer::host)).collect();
    for (index, copy) in &turned {
        all[*index] = kernels::Input::View(copy.view());
    }
    outside_pool(|| work(&all))
}

/// Contiguous elements that a kernel needs for a moment.
struct Temporary {
    buffer: HostBuffer,
    dtype: DType,
    layout: Layout,
}

impl Temporary {
    fn new(shape: &[usize], dtype: DType) -> Result<Self> {
        let layout = Layout::contiguous(shape);
        Ok(Self { buffer: HOST.lease(layout.len(), dtype.size())?, dtype, layout })
    }

    fn view(&self) -> kernels::View<'_, &[u8]> {
        kernels::View { memory: self.buffer.bytes(), dtype: self.dtype, layout: &self.layout }
    }
}

fn copied(from: View<'_>, dtype: DType) -> Result<Temporary> {
    let mut copy = Temporary::new(from.layout.shape(), dtype)?;
    cpu::copy(
        kernels::Input::View(read(from)),
        &copy.layout,
        kernels::Dense { memory: copy.buffer.bytes_mut(), dtype },
    );
    Ok(copy)
}

/// Calls `work` with the contiguous `ids` as `i64`.
fn with_wide_ids(ids: View<'_>, work: impl FnOnce(kernels::View<'_, &[u8]>)) -> Result<()> {
    if ids.dtype == DType::I64 {
        work(read(ids));
    } else {
        work(copied(ids, DType::I64)?.view());
    }
    Ok(())
}

impl Backend for CpuBackend {
    fn pool(&self) -> &dyn Accounts {
        &HOST
    }

    fn allocate(&'static self, count: usize, dtype: DType) -> Result<Buffer> {
        HOST.lease(count, dtype.size()).map(Buffer::Host)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn copy(&self, from: Input<'_>, place: &Layout, to: Dense<'_>) -> Result<()> {
        cpu::copy(from.with_memory(Buffer::host), place, write(to));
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
        mut reduced: Reduced<&Buffer, &mut Buffer>,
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

    fn reduce(&'static self, fold: Fold, from: View<'_>, mut to: Dense<'_>) -> Result<()> {
        outside_pool(|| cpu::reduce(fold, read(from), write(to.reborrow())))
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
        let mut wide = Temporary::new(&[to.memory.len() / to.dtype.size()], dtype)?;
        outside_pool(|| {
            cpu::matmul(read(a), read(b), None, kernels::Dense { memory: wide.buffer.bytes_mut(), dtype })
        })?;
        cpu::copy(kernels::Input::View(wide.view()), &wide.layout, write(to));
        Ok(())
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

    fn fused(&self) -> Option<&dyn Fused> {
        Some(self)
    }
}

impl Fused for CpuBackend {
    fn affine(&self, a: View<'_>, b: View<'_>, bias: View<'_>, mut to: Dense<'_>) -> Result<()> {
        outside_pool(|| cpu::matmul(read(a), read(b), Some(read(bias)), write(to.reborrow())))
    }

    fn convolves(&self, sizes: &Convolution) -> bool {
        cpu::convolves(sizes)
    }

    fn ignores_padding(&self, filters: View<'_>) -> bool {
        cpu::ignores_padding(read(filters))
    }

    fn convolve(
        &self,
        sizes: &Convolution,
        images: View<'_>,
        filters: View<'_>,
        is_flipped: bool,
        bias: Option<View<'_>>,
        mut to: Dense<'_>,
    ) -> Result<()> {
        outside_pool(|| {
            cpu::convolve(
                sizes,
                read(images),
                read(filters),
                is_flipped,
                bias.map(read),
                write(to.reborrow()),
            )
        })
    }

    fn filter_gradient_parts(&self, sizes: &Convolution, batch: usize) -> usize {
        cpu::filter_gradient_parts(sizes, batch)
    }

    fn filter_gradients(
        &self,
        sizes: &Convolution,
        images: View<'_>,
        upstream: View<'_>,
        mut to: Dense<'_>,
    ) -> Result<()> {
        outside_pool(|| cpu::filter_gradients(sizes, read(images), read(upstream), write(to.reborrow())))
    }

    fn attends(&self, len: usize, width: usize) -> bool {
        cpu::attends(len, width)
    }

    fn attend(&self, operands: Attention<'_>, mut to: Dense<'_>) -> Result<()> {
        let operands = operands.with_memory(Buffer::host);
        outside_pool(|| cpu::attend(&operands, write(to.reborrow())))
    }

    fn attention_gradients(
        &self,
        operands: Attention<'_>,
        upstream: View<'_>,
        to: [Dense<'_>; 3],
    ) -> Result<()> {
        let (operands, mut to) = (operands.with_memory(Buffer::host), to.map(write));
        outside_pool(|| {
            cpu::attention_gradients(&operands, read(upstream), to.each_mut().map(|to| to.reborrow()))
        })
    }
}
