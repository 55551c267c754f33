//! The primitives on a GPU: buffers become addresses, and the kernels are queued.

use std::any::Any;

use situ_kernels::cuda::{self, Address, Launch, Partials};
use situ_kernels::{self as kernels, Axis, DType, Indexing, Layout, Reduced, Reducer, Window};

use super::Gpu;
use crate::Result;
use crate::backend::{Allocation, Backend, Copying, Dense, Few, Input, Map, MapRows, RowOutput, View};
use crate::memory::{Accounts, Memory};

fn read(view: View<'_>) -> kernels::View<'_, Address> {
    view.with_memory(Allocation::address)
}

fn write(dense: Dense<'_>) -> kernels::Dense<Address> {
    dense.with_memory(|buffer| buffer.address())
}

fn read_all<'a>(inputs: &[Input<'a>]) -> Few<kernels::Input<'a, Address>> {
    inputs.iter().map(|input| input.with_memory(Allocation::address)).collect()
}

fn plan(call: &Map<'_>, outputs: &mut [Option<Dense<'_>>]) -> Launch {
    let outputs: Few<_> =
        outputs.iter_mut().map(|output| output.as_mut().map(|dense| write(dense.reborrow()))).collect();
    cuda::map(call.code, call.precision, call.shape, &read_all(call.inputs), call.summing, &outputs)
}

impl Accounts for Gpu {
    fn memory(&self) -> Memory {
        self.memory.memory()
    }

    fn set_limit(&self, limit: Option<usize>) -> Result<()> {
        self.memory.set_limit(limit)
    }

    fn empty_cache(&self) -> Result<()> {
        self.in_flight.drain()?;
        self.pinned.empty_cache()?;
        self.memory.empty_cache()
    }

    fn reset_peak(&self) {
        self.memory.reset_peak();
    }
}

impl Backend for Gpu {
    fn pool(&self) -> &dyn Accounts {
        self
    }

    fn allocate(&'static self, count: usize, dtype: DType) -> Result<Allocation> {
        self.memory.lease(count, dtype.size()).map(Allocation::Device)
    }

    fn synchronize(&self) -> Result<()> {
        self.compute.context.synchronize()
    }

    /// They should fill the GPU with work.
    fn piece_budget(&self) -> usize {
        1 << 24
    }

    fn upload(&'static self, from: &[u8], to: &mut Allocation) -> Result<()> {
        self.clock.timing(false, || self.queue_upload(from, to.address()))
    }

    fn download(&self, from: View<'_>, to: &mut [u8]) -> Result<()> {
        self.clock.timing(false, || self.making_room(|| self.compute.download(read(from).first(), to)))
    }

    fn start_upload(&'static self, from: &[u8], to: &mut Allocation) -> Result<Option<Box<dyn Copying>>> {
        Ok(Some(Box::new(self.upload_aside(from, to.address())?)))
    }

    fn start_download(&'static self, from: View<'_>, to: &mut [u8]) -> Result<Option<Box<dyn Copying>>> {
        Ok(Some(Box::new(self.download_aside(read(from).first(), to.len())?)))
    }

    fn copy_from(&self, source: &dyn Backend, from: View<'_>, to: &mut Allocation) -> Result<Option<()>> {
        let peer = (source as &dyn Any).downcast_ref();
        peer.map(|peer| {
            self.clock.timing(false, || self.copy_from_peer(peer, read(from).first(), to.address(), to.len()))
        })
        .transpose()
    }

    fn copy(&self, from: Input<'_>, region: &Layout, to: Dense<'_>) -> Result<()> {
        self.launch(cuda::copy(from.with_memory(Allocation::address), region, write(to)))
    }

    fn copy_all(&self, parts: &mut dyn Iterator<Item = (View<'_>, Layout)>, to: Dense<'_>) -> Result<()> {
        let to = write(to);
        let launches = parts.map(|(from, region)| cuda::copy(kernels::Input::View(read(from)), &region, to));
        cuda::batch(launches).into_iter().try_for_each(|launch| self.launch(launch))
    }

    fn map(&self, call: &Map<'_>, outputs: &mut [Option<Dense<'_>>]) -> Result<()> {
        self.launch(plan(call, outputs))
    }

    fn map_all(&self, calls: &mut [(Map<'_>, Few<Option<Dense<'_>>>)]) -> Result<()> {
        let launches = cuda::batch(calls.iter_mut().map(|(call, outputs)| plan(call, outputs)));
        launches.iter().try_for_each(|launch| self.function(&launch.kernel).map(drop))?;
        launches.into_iter().try_for_each(|launch| self.launch(launch))
    }

    fn row_group(&self, rows: usize, width: usize, is_summed: bool) -> usize {
        cuda::row_group(rows, width, is_summed)
    }

    fn map_rows(
        &self,
        call: &MapRows<'_>,
        reduced: Reduced<&Allocation, &mut Allocation>,
        outputs: &mut [RowOutput<'_>],
    ) -> Result<()> {
        let outputs: Few<_> =
            outputs.iter_mut().map(|output| output.with_memory(|buffer| buffer.address())).collect();
        let reduced = match reduced {
            Reduced::Forget => 0,
            Reduced::Save(buffer) => buffer.address(),
            Reduced::Saved(buffer) => buffer.address(),
        };
        self.launch(cuda::map_rows(
            call.program,
            call.precision,
            call.shape,
            &read_all(call.inputs),
            reduced,
            &outputs,
        ))
    }

    fn reduce(&'static self, reducer: Reducer, from: View<'_>, to: Dense<'_>) -> Result<()> {
        let axis = Axis::of(from.layout.shape(), 1);
        let words = Some(cuda::reduce_parts(reducer, axis))
            .filter(|&parts| parts > 1)
            .map(|parts| axis.outer * parts * axis.inner);
        let room = words.map(|words| self.allocate(2 * words, DType::I64)).transpose()?;
        let partials = room.as_ref().map(|room| Partials {
            values: room.address(),
            positions: room.address() + room.len() as u64 / 2,
        });
        cuda::reduce(reducer, read(from), partials, write(to))
            .into_iter()
            .try_for_each(|launch| self.launch(launch))
    }

    fn cumsum(&self, from: View<'_>, axis: Axis, reversed: bool, to: Dense<'_>) -> Result<()> {
        self.launch(cuda::cumsum(read(from), axis, reversed, write(to)))
    }

    fn gather(&self, table: View<'_>, ids: View<'_>, indexing: Indexing, to: Dense<'_>) -> Result<()> {
        self.launch(cuda::gather(read(table), read(ids), indexing, write(to)))
    }

    fn scatter_add(
        &self,
        values: View<'_>,
        ids: View<'_>,
        indexing: Indexing,
        table: Dense<'_>,
    ) -> Result<()> {
        self.launch(cuda::scatter_add(read(values), read(ids), indexing, write(table)))
    }

    fn multiplies(&self, dtype: DType, layout: &Layout) -> bool {
        self.blas.accepts(dtype, layout)
    }

    fn matmul(&self, a: View<'_>, b: View<'_>, to: Dense<'_>) -> Result<()> {
        let to = write(to);
        self.clock.timing(true, || self.making_room(|| self.blas.matmul(read(a), read(b), to)))?;
        self.queued()
    }

    fn unfold(&self, images: View<'_>, window: &Window, to: Dense<'_>) -> Result<()> {
        self.launch(cuda::unfold(read(images), window, write(to)))
    }

    fn fold(&self, columns: View<'_>, window: &Window, to: Dense<'_>) -> Result<()> {
        self.launch(cuda::fold(read(columns), window, write(to)))
    }

    fn max_pool(
        &self,
        images: View<'_>,
        window: &Window,
        values: Dense<'_>,
        pixels: Dense<'_>,
    ) -> Result<()> {
        self.launch(cuda::max_pool(read(images), window, write(values), write(pixels)))
    }
}
