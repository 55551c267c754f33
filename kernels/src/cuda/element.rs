//! Element functions and copies as kernels: each thread loads a pack, computes, and stores.

use smallvec::SmallVec;

use super::access::{Operand, Pattern, Walk};
use super::print::statements;
use super::taps::Taps;
use super::tile::{self, Tile};
use super::{BLOCK, Dense, Input, Kernel, Launch, c_type, emit, indent, index_type};
use crate::program::{ElementCode, Kind};
use crate::{DType, Dims, Layout, Precision, Summing};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    /// A function with its precision, or `None` for a copy.
    function: Option<(&'static ElementCode, Precision)>,
    /// The inputs, then the outputs.
    pattern: Pattern,
    share: Share,
}

/// What a thread takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Share {
    Pack,
    /// One element of a field function's results, or of the gradient that these taps add to.
    Single(Option<Box<Taps>>),
    /// A pack of each row of a group, over which it adds up these [`Summing::outputs`].
    Column {
        summed: u32,
    },
    /// A few elements of its block's tile.
    Tile {
        is_square: bool,
    },
}

/// Runs `code` on every element of `shape`. An output of `None` is not wanted.
pub fn map(
    code: &'static ElementCode,
    precision: Precision,
    shape: &[usize],
    inputs: &[Input<'_>],
    summing: Option<Summing>,
    outputs: &[Option<Dense>],
) -> Launch {
    let dense = Layout::contiguous(shape);
    let output = |index: usize| match (outputs[index], summing.filter(|summing| summing.includes(index))) {
        (None, _) => Operand::ABSENT,
        (Some(to), None) => Operand::memory(to.memory, to.dtype, &dense),
        // Seen as one row that repeats, a sum keeps packs from crossing the end of a row.
        (Some(to), Some(Summing { width, .. })) => {
            let strides: Dims =
                dense.strides().iter().map(|&stride| if stride < width { stride } else { 0 }).collect();
            Operand::memory(to.memory, to.dtype, &Layout::strided(shape, &strides, 0))
        }
    };
    let input = |input: &Input<'_>| match *input {
        Input::Output(index) => output(index),
        _ => Operand::input(input, |layout| layout.broadcast_to(shape)),
    };
    let operands: SmallVec<[_; 8]> = inputs.iter().map(input).chain((0..outputs.len()).map(output)).collect();
    launch(Some((code, precision)), shape, summing, &operands)
}

/// Writes `from`, broadcast and converted, to the elements of `to` that `region` names.
pub fn copy(from: Input<'_>, region: &Layout, to: Dense) -> Launch {
    let from = Operand::input(&from, |layout| layout.broadcast_to(region.shape()));
    launch(None, region.shape(), None, &[from, Operand::memory(to.memory, to.dtype, region)])
}

fn launch(
    function: Option<(&'static ElementCode, Precision)>,
    shape: &[usize],
    summing: Option<Summing>,
    operands: &[Operand],
) -> Launch {
    let (mut walk, len) = (Walk::new(shape, 0, operands), shape.iter().product::<usize>());
    let inputs = function.map_or(1, |(code, _)| code.inputs.len());
    let crossed = if summing.is_none() && len >= tile::AREA { walk.mark_crosswise(inputs) } else { None };
    let (pattern, mut arguments) = walk.finish(false);
    let (share, threads) = match (summing, crossed) {
        (Some(Summing { outputs, width, group }), _) => {
            arguments.extend([width as u64, group as u64]);
            (Share::Column { summed: outputs }, (len.div_ceil(width * group) * width).div_ceil(pattern.pack))
        }
        (_, Some([rows, columns])) => {
            let tile @ Tile([height, width]) = Tile::over([rows, columns]);
            arguments.extend([height as u64, width as u64]);
            let blocks = len / (rows * columns) * rows.div_ceil(height) * columns.div_ceil(width);
            (Share::Tile { is_square: tile.is_square() }, blocks * BLOCK)
        }
        _ => (Share::Pack, len.div_ceil(pattern.pack)),
    };
    Launch::new(super::Variant::Element(Variant { function, pattern, share }), threads, arguments)
}

/// Runs a lowered field function. Its reads are not aligned, and a pack of them would take many registers.
pub(super) fn launch_singly(
    code: &'static ElementCode,
    precision: Precision,
    shape: &[usize],
    operands: &[Operand],
    taps: Option<Taps>,
) -> Launch {
    let kept = taps.as_ref().map_or(0, |taps| taps.field.rank());
    let (pattern, arguments) = Walk::new(shape, kept, operands).finish_with(1);
    let variant =
        Variant { function: Some((code, precision)), pattern, share: Share::Single(taps.map(Box::new)) };
    Launch::new(super::Variant::Element(variant), shape.iter().product(), arguments)
}

pub(super) fn typical_type(kind: Kind) -> DType {
    match kind {
        Kind::Int => DType::I32,
        Kind::Bool => DType::Bool,
        Kind::Real | Kind::Row | Kind::Field(_) => DType::F32,
    }
}

/// The kernel that `code` becomes for contiguous `f32`, `i32` and `bool` tensors.
pub fn element_source(code: &'static ElementCode) -> String {
    let dtypes = code.inputs.iter().chain(code.outputs).map(|&kind| (typical_type(kind), false));
    let variant = Variant {
        function: Some((code, Precision::Single)),
        pattern: Pattern::typical(dtypes, 0),
        share: Share::Pack,
    };
    Kernel(super::Variant::Element(variant)).source()
}

/// The text of a kernel.
pub(super) struct Source {
    pub definitions: String,
    pub parameters: String,
    pub body: String,
}

impl Variant {
    pub(super) fn name(&self) -> String {
        super::entry_name(self.function.map_or("copy", |(code, _)| code.name), "")
    }

    pub(super) fn source(&self) -> String {
        let Source { definitions, parameters, body } = self.parts("blockIdx.x");
        format!("{definitions}\nKERNEL {}(\n    {parameters}) {{\n{}}}\n", self.name(), indent(&body, 1))
    }

    /// `block` is an expression for the number of a thread's block.
    pub(super) fn parts(&self, block: &str) -> Source {
        let pattern = &self.pattern;
        let inputs = self.function.map_or(1, |(code, _)| code.inputs.len());
        let (mut loads, elements): (String, Vec<_>) = (0..inputs).map(|k| pattern.load(k, "count")).unzip();
        let of_inputs = loads.clone();
        let [mut stores, mut sums, mut stores_of_sums] = <[String; 3]>::default();
        for k in inputs..pattern.operands.len() {
            match pattern.stored_type(k) {
                Some(_) if self.is_summed(k - inputs) => {
                    emit!(sums, "auto a{k} = repeat<PACK>((real)0);");
                    emit!(stores_of_sums, "store(p{k} + start, a{k}, PACK);");
                }
                Some(stored) => {
                    emit!(loads, "Pack<{stored}, PACK> a{k};");
                    emit!(stores, "store({}, a{k}, count);", pattern.address(k));
                }
                None => {}
            }
        }
        let (definitions, compute) = match self.function {
            Some((code, precision)) => self.call(code, precision, elements),
            // Equal types move as bits, which keeps the payload of a NaN.
            None if pattern.stored_type(0) == pattern.stored_type(1) => {
                (String::new(), "a1.at[j] = a0.at[j];".into())
            }
            None => (String::new(), format!("put(a1.at[j], {});", elements[0])),
        };
        let sizes: Vec<_> = (0..pattern.rank).map(|axis| format!("(index)n{axis}")).collect();
        let count = if pattern.is_ragged { "min(total - first, (index)PACK)" } else { "PACK" };
        let one_pack = format!(
            "int count = {count};
{loads}#pragma unroll
for (int j = 0; j < PACK; j++) {{
{}}}
{stores}",
            indent(&compute, 1),
        );
        let at_first = Pattern::split("first", pattern.rank) + &one_pack;
        let start = format!(
            "index start = ((index){block} * blockDim.x + threadIdx.x) * PACK, total = {};",
            sizes.join(" * ")
        );
        let (more_parameters, body) = match &self.share {
            Share::Single(Some(taps)) => (
                "",
                format!(
                    "{start}\n{}",
                    taps.body(pattern, &(of_inputs + &compute), definitions.lines().count())
                ),
            ),
            Share::Pack | Share::Single(None) => {
                ("", format!("{start}\nindex first = start;\nif (first >= total) return;\n{at_first}"))
            }
            Share::Column { .. } => (
                ",\n    u64 width, u64 group",
                format!(
                    "{start}
u64 top = start / width * group * width, end = min(top + group * width, (u64)total);
if (top >= total) return;
{sums}for (u64 first = top + start % width; first < end; first += width) {{
{}}}
{stores_of_sums}",
                    indent(&at_first, 1)
                ),
            ),
            &Share::Tile { is_square } => (
                ",\n    u64 tile_rows, u64 tile_columns",
                tile::body(pattern, is_square, &format!("(index){block}"), &one_pack),
            ),
        };
        let (index, pack) = (index_type(pattern.is_wide), pattern.pack);
        let edges = if let Share::Single(_) = self.share { include_str!("source/edges.cu") } else { "" };
        Source {
            definitions: format!("{edges}typedef {index} index;\n#define PACK {pack}\n{definitions}"),
            parameters: pattern.parameters() + more_parameters,
            body,
        }
    }

    fn is_summed(&self, output: usize) -> bool {
        matches!(self.share, Share::Column { summed } if summed >> output & 1 == 1)
    }

    /// The definition of the function, and the statements that call it on `arguments` and keep its results.
    fn call(&self, code: &ElementCode, precision: Precision, mut arguments: Vec<String>) -> (String, String) {
        let c_kind = |kind: &Kind| if *kind == Kind::Int { "i64" } else { "real" };
        let inputs = code.inputs.iter().enumerate().map(|(i, kind)| format!("{} x{i}", c_kind(kind)));
        let outputs = code.outputs.iter().enumerate().map(|(i, kind)| format!("{}& y{i}", c_kind(kind)));
        let definition = format!(
            "typedef {} real;\n\nINLINE void compute({}) {{\n{}}}\n",
            c_type(precision.dtype()),
            inputs.chain(outputs).collect::<Vec<_>>().join(", "),
            indent(&statements(&code.trace.get().function.executable(false)), 1),
        );
        let (mut results, mut puts) = (String::new(), String::new());
        for (i, kind) in code.outputs.iter().enumerate() {
            let k = code.inputs.len() + i;
            emit!(results, "{} y{i};", c_kind(kind));
            arguments.push(format!("y{i}"));
            if self.is_summed(i) {
                emit!(puts, "a{k}.at[j] += y{i};");
            } else if self.pattern.stored_type(k).is_some() {
                emit!(puts, "put(a{k}.at[j], y{i});");
            }
        }
        (definition, format!("{results}compute({});\n{puts}", arguments.join(", ")))
    }
}
