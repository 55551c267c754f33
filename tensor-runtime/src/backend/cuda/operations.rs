//! The primitives on a GPU: buffers become addresses, and the kernels are queued.

use std::any::Any;

use situ_kernels::cuda::{self, Address, AttentionKernels, ChannelSums, FieldStep, Launch, Windows};
use situ_kernels::{self as kernels, Axis, DType, Dims, Indexing, Layout, Reduced, Reducer, Window};

use super::fast_paths::Case;
use super::graph::Recorder;
use super::{Gpu, blas, read, write};
use crate::Result;
use crate::backend::prepared::Prepared;
use crate::backend::{
    Allocation, Attention, AttentionBackward, Backend, Convolve, Copying, Dense, Few, FieldCall,
    IMAGES_BY_PIXEL, Input, Map, MapRows, Owned, Replay, Rounding, RowOutput, View, has_channels_innermost,
    pooled_shape,
};
use crate::memory::{Accounts, Memory};

/// The order in memory in which to work on `images`, and the number of channels if those are innermost there.
fn order_of(images: &Layout) -> (Dims, Option<usize>) {
    if has_channels_innermost(images) {
        return (IMAGES_BY_PIXEL.into(), Some(images.shape()[1]));
    }
    ((0..images.rank()).collect(), None)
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
        self.queue.stream()?;
        self.queue.in_flight.drain()?;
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
        self.queue.stream()?.context.synchronize()
    }

    /// They should fill the GPU with work.
    fn piece_budget(&self) -> usize {
        1 << 24
    }

    /// The quick kernels of cuBLAS need rows that begin at multiples of 16 bytes. Narrow ones would grow too much.
    fn row_alignment(&self, width: usize) -> usize {
        if width >= 64 { 8 } else { 1 }
    }

    fn replay(&'static self) -> Option<Box<dyn Replay>> {
        Some(Box::new(Recorder::new(self)))
    }

    fn upload(&'static self, from: &[u8], to: &mut Allocation) -> Result<()> {
        self.clock.timing(false, || self.queue_upload(from, to.address()))
    }

    fn download(&self, from: View<'_>, to: &mut [u8]) -> Result<()> {
        let stream = self.queue.stream()?;
        self.clock.timing(false, || self.making_room(|| stream.download(read(from).first(), to)))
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
        launches.iter().try_for_each(|launch| self.function(launch).map(drop))?;
        launches.into_iter().try_for_each(|launch| self.launch(launch))
    }

    fn map_fields(&'static self, call: FieldCall<'_>, outputs: &mut [Dense<'_>]) -> Result<()> {
        let inputs = read_all(call.inputs);
        let outputs: Few<_> = outputs.iter_mut().map(|output| write(output.reborrow())).collect();
        let call = call.with_inputs(&inputs);
        FieldStep::all(call.code)
            .into_iter()
            .try_for_each(|step| self.run(|plan| step.plan(plan, &call, &outputs)))
    }

    fn row_group(&self, rows: usize, width: usize, is_summed: bool) -> usize {
        cuda::row_group(rows, width, is_summed)
    }

    fn map_rows(
        &'static self,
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
        // A team reads along its row, so a large transpose is first turned in tiles, if there is room.
        let turn = |input: &Input<'_>| match *input {
            Input::View(view) if view.layout.is_crosswise() => {
                Owned::copy_of(self, view, Layout::contiguous(view.layout.shape()), view.dtype).ok()
            }
            _ => None,
        };
        let (turned, mut inputs): (Few<_>, _) =
            (call.inputs.iter().map(turn).collect(), read_all(call.inputs));
        for (input, copy) in
            inputs.iter_mut().zip(&turned).filter_map(|(input, copy)| Some((input, copy.as_ref()?)))
        {
            *input = kernels::Input::View(read(copy.view()));
        }
        self.run(|plan| {
            cuda::map_rows(plan, call.program, call.precision, call.shape, &inputs, reduced, &outputs)
        })
    }

    fn reduce(&'static self, reducer: Reducer, from: View<'_>, to: Dense<'_>) -> Result<()> {
        let to = write(to);
        self.run(|plan| cuda::reduce(plan, reducer, read(from), to))
    }

    fn cumsum(&'static self, from: View<'_>, axis: Axis, reversed: bool, to: Dense<'_>) -> Result<()> {
        let to = write(to);
        self.run(|plan| cuda::cumsum(plan, read(from), axis, reversed, to))
    }

    fn channel_sums(
        &'static self,
        x: View<'_>,
        centres: View<'_>,
        upstream: Option<View<'_>>,
    ) -> Result<Owned> {
        let (order, channels) = order_of(x.layout);
        let axis = Axis::of(
            x.layout.select_axes(order.iter().copied()).shape(),
            if channels.is_some() { 3 } else { 1 },
        );
        let prepare = |view| Prepared::new(self, view).in_order(view.dtype, &order);
        let (x, upstream) = (prepare(x)?, upstream.map(prepare).transpose()?);
        let kernel =
            ChannelSums::new(read(x.view()), upstream.as_ref().map(|upstream| read(upstream.view())), axis);
        let sums = Owned::unset_as(
            self,
            Layout::in_order(&[axis.len, kernel.parts(), 2], [0, 2, 1].into_iter(), 1),
            DType::F64,
        )?;
        self.launch(kernel.launch(read(centres), sums.allocation.address())).map(|()| sums)
    }

    fn sort(&'static self, rows: View<'_>, is_descending: bool, count: usize) -> Result<Owned> {
        let (last, shape) = (rows.layout.rank() - 1, rows.layout.shape());
        let sorted = cuda::sorted_count(shape[last], count);
        let positions = Owned::unset(self, rows.layout.narrow(last, 0, sorted).shape(), DType::I64)?;
        let rows = Prepared::new(self, rows).contiguous(rows.dtype)?;
        self.run(|plan| {
            cuda::sort(plan, read(rows.view()), is_descending, sorted, positions.allocation.address())
        })?;
        Ok(Owned { layout: positions.layout.narrow(last, 0, count), ..positions })
    }

    fn gather(&self, table: View<'_>, ids: View<'_>, indexing: Indexing, to: Dense<'_>) -> Result<()> {
        self.launch(cuda::gather(read(table), read(ids), indexing, write(to)))
    }

    fn scatter_add(
        &'static self,
        values: View<'_>,
        ids: View<'_>,
        indexing: Indexing,
        table: Dense<'_>,
    ) -> Result<()> {
        let table = write(table);
        self.run(|plan| cuda::scatter_add(plan, read(values), read(ids), indexing, table))
    }

    fn unfold(&self, images: View<'_>, &window: &Window, to: Dense<'_>) -> Result<()> {
        self.launch(Windows { window, channels: None }.unfold(read(images), write(to)))
    }

    fn fold(&self, columns: View<'_>, &window: &Window, to: Dense<'_>) -> Result<()> {
        self.launch(Windows { window, channels: None }.fold(read(columns), write(to)))
    }

    fn max_pool(&'static self, images: View<'_>, &window: &Window) -> Result<[Owned; 2]> {
        let ((order, channels), dtype) = (order_of(images.layout), images.dtype);
        let (windows, layout) = (
            Windows { window, channels },
            Layout::in_order(&pooled_shape(images, &window), order.iter().copied(), 1),
        );
        let images = Prepared::new(self, images).in_order(dtype, &order)?;
        let (mut values, pixels) = (
            Owned::unset_as(self, layout.clone(), dtype)?,
            Owned::unset_as(self, layout, windows.pixel_type())?,
        );
        self.launch(windows.max_pool(
            read(images.view()),
            write(values.dense()),
            pixels.allocation.address(),
        ))?;
        Ok([values, pixels])
    }

    fn max_pool_gradient(
        &'static self,
        upstream: View<'_>,
        pixels: View<'_>,
        &window: &Window,
        dtype: DType,
    ) -> Result<Option<Owned>> {
        let ((order, channels), leading) = (order_of(pixels.layout), pixels.layout.rank() - 2);
        let shape: Dims = pixels.layout.shape()[..leading].iter().chain(&window.image).copied().collect();
        let upstream = Prepared::new(self, upstream).in_order(upstream.dtype, &order)?;
        let mut images = Owned::unset_as(self, Layout::in_order(&shape, order.into_iter(), 1), dtype)?;
        let launch = Windows { window, channels }.max_pool_gradient(
            read(upstream.view()),
            read(pixels).first(),
            write(images.dense()),
        );
        self.launch(launch).map(|()| Some(images))
    }

    fn multiplies(&self, dtype: DType, layout: &Layout) -> bool {
        blas::accepts(self.capability, dtype, layout)
    }

    fn matmul(&'static self, a: View<'_>, b: View<'_>, dtype: DType) -> Result<Owned> {
        self.product(a, b, dtype)
    }

    fn affine(
        &'static self,
        a: View<'_>,
        b: View<'_>,
        bias: View<'_>,
        dtype: DType,
    ) -> Result<Option<Owned>> {
        let case =
            Case::Epilogue { factors: a.dtype, result: if dtype == a.dtype { dtype } else { DType::F32 } };
        let fits = a.layout.rank() == 2 && a.dtype != DType::F64 && self.may_take(case)?;
        if fits { self.product_with_bias([a, b, bias], dtype) } else { Ok(None) }
    }

    fn has_channels_last(&self) -> bool {
        true
    }

    fn convolve(&'static self, call: &Convolve<'_>, dtype: DType) -> Result<Option<Owned>> {
        self.convolution(call, dtype).map(Some)
    }

    /// Only where the result is halves: the kernels round the weights before they are normalised, which would show in `f32`.
    fn attend(
        &'static self,
        operands: Attention<'_>,
        rounding: Rounding,
        dtype: DType,
    ) -> Result<Option<(Owned, Option<Owned>)>> {
        match AttentionKernels::of(&operands, dtype) {
            Some(kernels) if rounding == Some(dtype) && self.may_take(Case::Attention(kernels))? => {
                self.attend_with(kernels, operands).map(|[result, softmaxes]| Some((result, Some(softmaxes))))
            }
            _ => Ok(None),
        }
    }

    fn attention_gradients(
        &'static self,
        operands: Attention<'_>,
        _: Rounding,
        backward: &AttentionBackward<'_>,
    ) -> Result<Option<Few<Owned>>> {
        let known =
            backward.kept.and_then(|kept| Some((kept, AttentionKernels::of(&operands, kept[0].dtype)?)));
        known
            .map(|(kept, kernels)| self.attention_gradients_with(kernels, operands, kept, backward))
            .transpose()
    }

    fn sum_of_squares(&'static self, tensors: &[View<'_>]) -> Result<Option<Owned>> {
        let (tensors, mut sum): (Vec<_>, _) =
            (tensors.iter().copied().map(read).collect(), Owned::unset(self, &[], DType::F64)?);
        let to = write(sum.dense());
        self.run(|plan| cuda::sum_of_squares(plan, &tensors, to)).map(|()| Some(sum))
    }
}
