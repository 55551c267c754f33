//! The kernels that are written by hand, in `source/`, and specialised by a few definitions.

use smallvec::smallvec;

use super::{
    Address, Arguments, BLOCK, Dense, ENOUGH_THREADS, Launch, View, WARP, c_type, index_type,
    needs_wide_index,
};
use crate::{Axis, DType, Indexing, Layout, Reducer, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Routine {
    Sum { team: usize, abreast: usize },
    Search { team: usize, largest: bool },
    Cumsum { team: usize },
    Gather { rank: usize },
    ScatterAdd,
    Unfold,
    Fold,
    MaxPool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    routine: Routine,
    input: DType,
    output: DType,
    is_wide: bool,
}

impl Variant {
    pub(super) fn name(&self) -> String {
        let name = match self.routine {
            Routine::Sum { .. } | Routine::Search { .. } => "reduce",
            Routine::Cumsum { .. } => "cumsum",
            Routine::Gather { .. } => "gather",
            Routine::ScatterAdd => "scatter_add",
            Routine::Unfold => "unfold",
            Routine::Fold => "fold",
            Routine::MaxPool => "max_pool",
        };
        super::entry_name(name, "")
    }

    pub(super) fn source(&self) -> String {
        let (reduce, window) = (include_str!("source/reduce.cu"), include_str!("source/window.cu"));
        let (definitions, text) = match self.routine {
            Routine::Sum { team, abreast } => {
                (format!("#define TEAM {team}\n#define ABREAST {abreast}\n"), reduce)
            }
            Routine::Search { team, largest } => (
                format!(
                    "#define TEAM {team}\n#define ABREAST 1\n#define SEARCH 1\n#define LARGEST {largest}\n"
                ),
                reduce,
            ),
            Routine::Cumsum { team } => (format!("#define TEAM {team}\n"), include_str!("source/cumsum.cu")),
            Routine::Gather { rank } => {
                let axes: String = (0..rank).map(|axis| format!(" DO({axis})")).collect();
                (format!("#define EACH_AXIS(DO){axes}\n"), include_str!("source/gather.cu"))
            }
            Routine::ScatterAdd => (String::new(), include_str!("source/scatter_add.cu")),
            Routine::Unfold => ("#define UNFOLD 1\n".into(), window),
            Routine::Fold => ("#define FOLD 1\n".into(), window),
            Routine::MaxPool => (String::new(), window),
        };
        format!(
            "typedef {} In;\ntypedef {} Out;\ntypedef {} Wide;\ntypedef {} index;\n#define NAME {}\n{definitions}\n{text}",
            c_type(self.input),
            c_type(self.output),
            c_type(wide(self.input)),
            index_type(self.is_wide),
            self.name(),
        )
    }
}

/// The type that long sums of `dtype` are kept in.
fn wide(dtype: DType) -> DType {
    if dtype.is_float() { DType::F64 } else { DType::I64 }
}

/// One type of each size, so that kernels which only move elements are shared.
fn bits(dtype: DType) -> DType {
    match dtype.size() {
        1 => DType::U8,
        2 => DType::F16,
        4 => DType::U32,
        _ => DType::I64,
    }
}

/// A launch of `threads` threads, in which no position passes `reach`.
fn launch(
    routine: Routine,
    [input, output]: [DType; 2],
    reach: usize,
    threads: usize,
    arguments: Arguments,
) -> Launch {
    let variant = Variant { routine, input, output, is_wide: needs_wide_index(reach.max(threads)) };
    Launch::new(super::Variant::Fixed(variant), threads, arguments)
}

fn with_sizes<const N: usize>(mut arguments: Arguments, sizes: [usize; N]) -> Arguments {
    arguments.extend(sizes.map(|size| size as u64));
    arguments
}

/// A warp walks along an axis whose elements are neighbours. Otherwise each thread has its own line.
fn team_for(axis: Axis) -> usize {
    if axis.inner == 1 && axis.len > 4 { WARP } else { 1 }
}

/// `team_for` a reduction. The threads of a block also share a few columns of a sum, if one for each would leave the GPU idle.
fn reducing_team(reducer: Reducer, axis: Axis) -> usize {
    let is_sum = matches!(reducer, Reducer::Sum | Reducer::Mean);
    let is_tall = axis.len >= WARP && axis.outer * axis.inner < ENOUGH_THREADS / 4;
    if is_sum && is_tall { WARP } else { team_for(axis) }
}

/// Into how many parts to split `axis` so that the GPU is busy. More than one needs [`Partials`].
pub fn reduce_parts(reducer: Reducer, axis: Axis) -> usize {
    const LEAST_FOR_A_THREAD: usize = 64;
    let team = reducing_team(reducer, axis);
    let wanted =
        (ENOUGH_THREADS / (axis.outer * axis.inner * team)).min(axis.len / (team * LEAST_FOR_A_THREAD));
    // Fewer would not make up for the second launch.
    if wanted < 4 { 1 } else { axis.len.div_ceil(axis.len.div_ceil(wanted)) }
}

/// Room for the first step of a reduction in parts: two buffers of `[outer, parts, inner]` 8-byte words.
#[derive(Clone, Copy, Debug)]
pub struct Partials {
    /// The result of each part.
    pub values: Address,
    /// Where in the axis each was found.
    pub positions: Address,
}

/// Reduces the middle axis of `from`, whose layout is `[outer, len, inner]`, in one launch or two.
pub fn reduce(reducer: Reducer, from: View<'_>, partials: Option<Partials>, to: Dense) -> Vec<Launch> {
    let axis = Axis::of(from.layout.shape(), 1);
    let step = |from: View<'_>,
                from_positions,
                parts: usize,
                (values, positions): (Dense, Address),
                divisor: usize| {
        let (axis, strides) = (Axis::of(from.layout.shape(), 1), from.layout.strides());
        let (team, outputs) = (reducing_team(reducer, axis), axis.outer * parts * axis.inner);
        let routine = match reducer {
            Reducer::Sum | Reducer::Mean => {
                Routine::Sum { team, abreast: if team > 1 && axis.inner > 1 { BLOCK / team } else { 1 } }
            }
            _ => Routine::Search { team, largest: matches!(reducer, Reducer::Max | Reducer::ArgMax) },
        };
        let sizes = [
            strides[0],
            strides[1],
            strides[2],
            axis.len,
            axis.inner,
            parts,
            axis.len.div_ceil(parts),
            outputs,
        ];
        let mut arguments =
            with_sizes(smallvec![from.first(), from_positions, values.memory, positions], sizes);
        arguments.push((divisor as f64).to_bits());
        launch(
            routine,
            [from.dtype, values.dtype],
            from.layout.span().max(axis.len),
            outputs * team,
            arguments,
        )
    };
    let wants_positions = matches!(reducer, Reducer::ArgMax | Reducer::ArgMin);
    let result = if wants_positions { (Dense { memory: 0, dtype: from.dtype }, to.memory) } else { (to, 0) };
    let divisor = if reducer == Reducer::Mean { axis.len } else { 1 };
    let Some(Partials { values, positions }) = partials else {
        return vec![step(from, 0, 1, result, divisor)];
    };
    let (parts, dtype, positions) =
        (reduce_parts(reducer, axis), wide(from.dtype), if wants_positions { positions } else { 0 });
    let layout = &Layout::contiguous(&[axis.outer, parts, axis.inner]);
    vec![
        step(from, 0, parts, (Dense { memory: values, dtype }, positions), 1),
        step(View { memory: values, dtype, layout }, positions, 1, result, divisor),
    ]
}

/// The running sums along the middle axis of the contiguous `from`, from its end if `reversed`.
pub fn cumsum(from: View<'_>, axis: Axis, reversed: bool, to: Dense) -> Launch {
    let (team, lines) = (team_for(axis), axis.outer * axis.inner);
    let arguments =
        with_sizes(smallvec![from.first(), to.memory], [axis.len, axis.inner, lines, reversed.into()]);
    launch(Routine::Cumsum { team }, [from.dtype, to.dtype], from.layout.len(), lines * team, arguments)
}

/// Picks `[outer, count, inner]` elements from `table`, which is read where it lies. The ids are contiguous.
pub fn gather(table: View<'_>, ids: View<'_>, indexing: Indexing, to: Dense) -> Launch {
    /// The axes that a contiguous table may need. With never fewer, all such tables share one kernel.
    const LEAST_RANK: usize = 3;
    let Indexing { table: Axis { inner, .. }, count, per_element, .. } = indexing;
    let (origins, stride) = indexing.origins(table.layout);
    let (rank, total) = (origins.rank().max(LEAST_RANK), origins.len());
    let arguments = with_sizes(
        smallvec![table.first(), ids.first(), to.memory],
        [stride, count, inner, per_element.into(), total],
    );
    let axes = origins.axes().rev().chain(std::iter::repeat((1, 0))).take(rank);
    let arguments = axes.fold(arguments, |arguments, axis| with_sizes::<2>(arguments, axis.into()));
    launch(Routine::Gather { rank }, [ids.dtype, bits(to.dtype)], table.layout.span(), total, arguments)
}

/// Adds `[outer, count, inner]` values to `table`, in the order of the ids. All operands are contiguous.
pub fn scatter_add(values: View<'_>, ids: View<'_>, indexing: Indexing, table: Dense) -> Launch {
    let Indexing { table: Axis { outer, len, inner }, count, per_element, .. } = indexing;
    // More parts than ids would only add threads that find nothing to do.
    let part_len = len.div_ceil((ENOUGH_THREADS / (outer * inner)).clamp(1, count));
    let parts = len.div_ceil(part_len);
    let total = outer * parts * inner;
    let sizes = [len, count, inner, per_element.into(), parts, part_len, total];
    let arguments = with_sizes(smallvec![values.first(), ids.first(), table.memory], sizes);
    launch(Routine::ScatterAdd, [ids.dtype, table.dtype], outer * len.max(count) * inner, total, arguments)
}

fn slide(
    routine: Routine,
    dtype: DType,
    from: View<'_>,
    window: &Window,
    to: [Address; 2],
    total: usize,
) -> Launch {
    let mut arguments = smallvec![from.first(), to[0], to[1], total as u64];
    let mut reach = from.layout.len();
    for side in 0..2 {
        let Window { image, kernel, stride, padding, dilation, output } = window;
        let sizes = [image, kernel, stride, padding, dilation, output].map(|pair| pair[side]);
        reach = sizes.into_iter().fold(reach.max(image[side] + 2 * padding[side]), usize::max);
        arguments = with_sizes(arguments, sizes);
    }
    launch(routine, [dtype; 2], reach, total, arguments)
}

/// From contiguous `[images, height, width]` to `[images, taps, windows]`, with zeros for the padding.
pub fn unfold(images: View<'_>, window: &Window, to: Dense) -> Launch {
    let total = images.layout.len() / window.pixels() * window.taps() * window.positions();
    slide(Routine::Unfold, bits(to.dtype), images, window, [to.memory, 0], total)
}

/// The transpose of [`unfold`]: each pixel gets the sum of the taps that cover it.
pub fn fold(columns: View<'_>, window: &Window, to: Dense) -> Launch {
    let total = columns.layout.len() / (window.taps() * window.positions()) * window.pixels();
    slide(Routine::Fold, to.dtype, columns, window, [to.memory, 0], total)
}

/// The largest value in each window, and as an `i64` the first pixel that has it.
pub fn max_pool(images: View<'_>, window: &Window, values: Dense, pixels: Dense) -> Launch {
    let total = images.layout.len() / window.pixels() * window.positions();
    slide(Routine::MaxPool, values.dtype, images, window, [values.memory, pixels.memory], total)
}
