//! Reductions and running sums. A long axis is split into parts, so that a few lines still fill the GPU.

use super::columns::Split;
use super::fixed::{Source, source, wide, words};
use super::{ACCESS_BYTES, Address, BLOCK, Dense, ENOUGH_THREADS, Launch, Plan, View, WARP};
use crate::{Axis, DType, Layout, Reducer};

const REDUCE: Source = source!("reduce": "team", "columns", "reduce");
const CUMSUM: Source = source!("cumsum": "cumsum");
const SUM_OF_SQUARES: Source = source!("sum_of_squares": "team", "sum_of_squares");

/// Fewer parts would not make up for the launches that they take.
const LEAST_PARTS: usize = 4;

/// One launch over `[outer, len, inner]`.
struct Pass<'a> {
    reducer: Reducer,
    from: View<'a>,
    split: Split,
}

impl<'a> Pass<'a> {
    fn new(reducer: Reducer, from: View<'a>) -> Self {
        /// Packs are for shapes with at least so many of them, which spares small ones a kernel of their own.
        const LEAST_PACKS: usize = 8;
        let (axis, size) = (Axis::of(from.layout.shape(), 1), from.dtype.size());
        let is_across = axis.inner > 1 && from.layout.strides()[1] != 1;
        let (packed, pack) =
            if is_across { (2, (ACCESS_BYTES / size).min(4)) } else { (1, (ACCESS_BYTES / size).min(8)) };
        let allows_pack = |(number, (len, stride)): (usize, (usize, usize))| match number == packed {
            true => stride == 1 && len >= LEAST_PACKS * pack && (!is_across || len.is_multiple_of(pack)),
            false => len == 1 || stride.is_multiple_of(pack),
        };
        let packs = from.first().is_multiple_of((pack * size) as u64)
            && from.layout.axes().enumerate().all(allows_pack);
        Self { reducer, from, split: Split::new(axis, size, if packs { pack } else { 1 }, is_across) }
    }

    /// `positions` are those that an earlier pass has found, and those that this one finds. Any address may be 0.
    fn launch(&self, to: Dense, positions: [Address; 2], divisor: usize) -> Launch {
        let Self { reducer, from, split } = *self;
        let is_half = from.dtype.size() == 2;
        let kernel = (REDUCE.reaching(from.layout.span().max(from.layout.len())))
            .typedef("In", from.dtype)
            .typedef("Out", to.dtype)
            .typedef("Wide", wide(from.dtype))
            .typedef("Recent", if is_half { DType::F32 } else { wide(from.dtype) })
            .define("SEARCH", !matches!(reducer, Reducer::Sum | Reducer::Mean))
            .define("LARGEST", matches!(reducer, Reducer::Max | Reducer::ArgMax));
        let mut arguments = words![from.first(), positions[0], to.memory, positions[1]];
        arguments.extend(from.layout.strides().iter().map(|&stride| stride as u64));
        arguments.push((divisor as f64).to_bits());
        split.launch(kernel, arguments)
    }

    /// The layout of its results.
    fn layout(&self) -> Layout {
        Layout::contiguous(&[self.split.axis.outer, self.split.parts, self.split.axis.inner])
    }
}

/// Reduces the middle axis of `from`, whose layout is `[outer, len, inner]`, in one launch or two.
pub fn reduce(plan: &mut Plan, reducer: Reducer, from: View<'_>, to: Dense) {
    // The rows of a transposed matrix are columns.
    let turned = from.layout.transpose(0, 2);
    let is_turned = matches!((from.layout.shape(), from.layout.strides()), ([(2..), _, 1], [1, (2..), _]));
    let mut first = Pass::new(reducer, if is_turned { View { layout: &turned, ..from } } else { from });
    let finds_positions = matches!(reducer, Reducer::ArgMax | Reducer::ArgMin);
    let (values, positions) =
        if finds_positions { (Dense { memory: 0, dtype: from.dtype }, to.memory) } else { (to, 0) };
    let divisor = if reducer == Reducer::Mean { first.split.axis.len } else { 1 };
    let parts = first.split.parts_to_fill();
    if parts < LEAST_PARTS {
        return plan.push(first.launch(values, [0, positions], divisor));
    }
    first.split = first.split.in_parts(parts);
    let layout = &first.layout();
    let partials = plan.scratch(layout.len(), wide(from.dtype));
    let found = if finds_positions { plan.scratch(layout.len(), DType::I64).memory } else { 0 };
    plan.push(first.launch(partials, [0, found], 1));
    plan.push(Pass::new(reducer, partials.view(layout)).launch(values, [found, positions], divisor));
}

/// The running sums along the middle axis of the contiguous `from`, from its end if `reversed`.
pub fn cumsum(plan: &mut Plan, from: View<'_>, axis: Axis, reversed: bool, to: Dense) {
    /// What each thread reads of a part. With less, the totals would be much of the traffic.
    const LEAST_BYTES: usize = 128;
    let Axis { outer, len, inner } = axis;
    // A warp takes a few columns together. With more, neighbouring threads have neighbouring lines.
    let is_narrow = inner <= WARP / 2 && len * inner > 4;
    let (team, teams, steps) =
        if is_narrow { (WARP, outer, len / (WARP / inner)) } else { (1, outer * inner, len) };
    let wanted = (ENOUGH_THREADS / (teams * team)).min(steps * from.dtype.size() / LEAST_BYTES);
    let (mut carries, mut parts, mut part_len) = (0, 1, len);
    if wanted >= LEAST_PARTS {
        let whole = Layout::contiguous(&[outer, len, inner]).starting_at(from.layout.offset());
        let mut totals = Pass::new(Reducer::Sum, View { layout: &whole, ..from });
        totals.split = totals.split.in_parts(wanted);
        let layout = &totals.layout();
        let [of_parts, running] = [(); 2].map(|()| plan.scratch(layout.len(), wide(from.dtype)));
        plan.push(totals.launch(of_parts, [0, 0], 1));
        cumsum(plan, of_parts.view(layout), Axis::of(layout.shape(), 1), reversed, running);
        (carries, parts, part_len) = (running.memory, totals.split.parts, totals.split.part_len);
    }
    let kernel = (CUMSUM.reaching(from.layout.len()))
        .typedef("In", from.dtype)
        .typedef("Out", to.dtype)
        .typedef("Wide", wide(from.dtype))
        .define("TEAM", team);
    let arguments =
        words![from.first(), to.memory, carries, len, inner, parts, part_len, teams * parts, reversed];
    plan.push(kernel.launch(teams * parts * team, arguments));
}

/// The sum of the squares of all elements of the contiguous `tensors`, as one `f64`.
pub fn sum_of_squares(plan: &mut Plan, tensors: &[View<'_>], to: Dense) {
    /// The tensors of a launch, whose parameters may take 4 KiB.
    const SLOTS: usize = 128;
    /// The elements of a block.
    const CHUNK: usize = 32 * BLOCK;
    let blocks_of = |tensor: &View<'_>| tensor.layout.len().div_ceil(CHUNK);
    let layout = &Layout::contiguous(&[1, tensors.iter().map(blocks_of).sum(), 1]);
    let sums = plan.scratch(layout.len(), DType::F64);
    let mut next = sums.memory;
    for dtype in DType::ALL {
        let alike: Vec<_> = tensors.iter().filter(|tensor| tensor.dtype == dtype).collect();
        for group in alike.chunks(SLOTS) {
            let (mut arguments, mut blocks) = (words![next], 0);
            for tensor in group {
                arguments.extend(words![tensor.first(), tensor.layout.len(), blocks]);
                blocks += blocks_of(tensor);
            }
            // A slot without a tensor begins after the last block.
            arguments.resize(1 + 3 * SLOTS, u64::MAX);
            let kernel =
                SUM_OF_SQUARES.reaching(0).typedef("In", dtype).define("SLOTS", SLOTS).define("CHUNK", CHUNK);
            plan.push(kernel.launch(blocks * BLOCK, arguments));
            next += (blocks * size_of::<f64>()) as u64;
        }
    }
    reduce(plan, Reducer::Sum, sums.view(layout), to);
}
