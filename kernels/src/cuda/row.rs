//! Row functions as kernels. A team of threads takes a group of rows, and runs all passes on each.
//!
//! Later passes read the row again, which the GPU's caches make cheap.

use smallvec::SmallVec;

use super::access::{Operand, Pattern, Walk};
use super::print::{real_literal, statements};
use super::{Address, BLOCK, ENOUGH_THREADS, Input, Kernel, Launch, WARP, c_type, emit, indent, index_type};
use crate::program::{Kind, PassCode, RowProgram, RowReducer, Sink};
use crate::{DType, Dims, Layout, Precision, RowOutput, RowShape};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    program: &'static RowProgram,
    precision: Precision,
    /// The inputs, then the outputs.
    pattern: Pattern,
    /// A bit for each output that is summed over a group.
    summed: u32,
    team: usize,
}

fn team_for(width: usize) -> usize {
    if width <= 1024 { WARP } else { BLOCK }
}

/// The rows that one team takes.
pub fn row_group(rows: usize, width: usize, is_summed: bool) -> usize {
    // A summed output costs a row of memory for each group, so there are only as many as fill the GPU.
    if is_summed { rows.div_ceil(ENOUGH_THREADS / team_for(width)).max(4).min(rows) } else { 1 }
}

/// Runs `program` on every row of `shape`.
///
/// `reduced` is `[rows, reductions]` in the precision of the call. A backward program reads it; a forward
/// one writes it unless it is 0.
pub fn map_rows(
    program: &'static RowProgram,
    precision: Precision,
    shape: RowShape<'_>,
    inputs: &[Input<'_>],
    reduced: Address,
    outputs: &[RowOutput<Address>],
) -> Launch {
    // A number for each row is a row that repeats it.
    let arrange = |kind: Kind, layout: &Layout| match kind {
        Kind::Row => layout.broadcast_to(shape.shape),
        _ => {
            let mut strides = Dims::from_slice(layout.broadcast_to(shape.leading()).strides());
            strides.push(0);
            Layout::strided(shape.shape, &strides, layout.offset())
        }
    };
    let mut operands: SmallVec<[_; 8]> = inputs
        .iter()
        .zip(program.inputs)
        .map(|(x, &kind)| Operand::input(x, |layout| arrange(kind, layout)))
        .collect();
    let mut summed = 0;
    for (i, (output, &kind)) in outputs.iter().zip(program.outputs).enumerate() {
        let own_shape = if kind == Kind::Row { shape.shape } else { shape.leading() };
        operands.push(match *output {
            RowOutput::Dense(to) => {
                Operand::memory(to.memory, to.dtype, &arrange(kind, &Layout::contiguous(own_shape)))
            }
            RowOutput::Summed(sums) => {
                summed |= 1 << i;
                Operand::memory(
                    sums,
                    precision.dtype(),
                    &arrange(kind, &Layout::contiguous(&[shape.width()])),
                )
            }
            RowOutput::Unwanted => Operand::ABSENT,
        });
    }
    let (pattern, mut arguments) = Walk::new(shape.shape, 1, &operands).finish();
    arguments.extend([reduced, shape.rows() as u64, shape.group as u64]);
    let team = team_for(shape.width());
    let variant = Variant { program, precision, pattern, summed, team };
    Launch::new(super::Variant::Row(variant), shape.groups() * team, arguments)
}

/// The kernel that `program` becomes for contiguous `f32` tensors with short rows.
pub fn row_source(program: &'static RowProgram) -> String {
    let dtypes = program.inputs.iter().chain(program.outputs).map(|&kind| (DType::F32, kind != Kind::Row));
    let pattern = Pattern::typical(dtypes, 1);
    Kernel(super::Variant::Row(Variant {
        program,
        precision: Precision::Single,
        pattern,
        summed: 0,
        team: WARP,
    }))
    .source()
}

impl Variant {
    pub(super) fn name(&self) -> String {
        super::entry_name(self.program.name, if self.program.is_backward { "_backward" } else { "" })
    }

    pub(super) fn source(&self) -> String {
        let (program, last) = (self.program, self.pattern.rank - 1);
        let mut body = Pattern::split("row", last);
        emit!(body, "real reduced[REDUCTIONS + 1], cotangent[REDUCTIONS + 1];");
        if program.is_backward {
            emit!(body, "for (int r = 0; r < REDUCTIONS; r++) reduced[r] = saved[row * REDUCTIONS + r];");
        }
        for (stage, pass) in program.schedule() {
            let result = match (program.is_backward, pass.sinks.len()) {
                (false, _) => format!(
                    "reduced[{stage}] = t0;\nif (saved && lane == 0) saved[row * REDUCTIONS + {stage}] = t0;"
                ),
                (true, 1) => format!("cotangent[{stage}] = t0;"),
                (true, _) => format!("cotangent[{stage}] = t0 / (t1 > 1 ? t1 : 1);"),
            };
            emit!(body, "{{\n{}}}", indent(&(self.pass(pass) + &result), 1));
        }
        body += &self.pass(&program.last);
        for (i, sink) in program.last.sinks.iter().enumerate() {
            let k = program.inputs.len() + i;
            if *sink != Sink::Row && self.pattern.stored_type(k).is_some() {
                emit!(
                    body,
                    "if (lane == 0) {{ index i{last} = 0; put(*({}), t{i}); }}",
                    self.pattern.address(k)
                );
            }
        }
        format!(
            "{team_source}
typedef {real} real;
typedef {total} total;
typedef {index} index;
#define PACK {pack}
#define TEAM {team}
#define REDUCTIONS {reductions}

KERNEL {name}(
    {parameters},
    real* saved, u64 rows, u64 group) {{
    u64 thread = (u64)blockIdx.x * blockDim.x + threadIdx.x, team = thread / TEAM;
    index lane = thread % TEAM, width = n{last};
    for (u64 row = team * group; row < min(rows, (team + 1) * group); row++) {{
{body}    }}
}}
",
            team_source = include_str!("source/team.cu"),
            real = c_type(self.precision.dtype()),
            // A lane of a warp adds at most 32 terms; in a block there is no limit.
            total = if self.team == WARP { "real" } else { "f64" },
            index = index_type(self.pattern.is_wide),
            pack = self.pattern.pack,
            team = self.team,
            reductions = program.reductions(),
            name = self.name(),
            parameters = self.pattern.parameters(),
            body = indent(&body, 2),
        )
    }

    /// One walk along the row. It stores the rows, and leaves each other sink `i` in `t{i}`.
    fn pass(&self, pass: &PassCode) -> String {
        let (pattern, inputs, last) = (&self.pattern, self.program.inputs.len(), self.pattern.rank - 1);
        let [mut before, mut loads, mut compute, mut keep, mut stores, mut after] =
            [const { String::new() }; 6];
        emit!(compute, "index position = i{last} + j;");
        for k in 0..inputs {
            let (load, element) = pattern.load(k, "PACK");
            loads += &load;
            emit!(compute, "real x{k} = {element};");
        }
        for (i, &sink) in pass.sinks.iter().enumerate() {
            let k = inputs + i;
            let start =
                real_literal(if let Sink::Reduce(reduction) = sink { reduction.identity() } else { 0.0 });
            emit!(compute, "real y{i} = {start};");
            match (sink, sink == Sink::Row && pattern.stored_type(k).is_some()) {
                (Sink::Row, false) => {}
                (Sink::Row, true) if self.summed & (1 << i) != 0 => {
                    emit!(loads, "real* sums{k} = p{k} + team * width + i{last};");
                    emit!(
                        loads,
                        "auto a{k} = row == team * group ? repeat<PACK>((real)0) : load<PACK>(sums{k}, PACK);"
                    );
                    emit!(keep, "a{k}.at[j] += y{i};");
                    emit!(stores, "store(sums{k}, a{k}, PACK);");
                }
                (Sink::Row, true) => {
                    emit!(loads, "Pack<{}, PACK> a{k};", pattern.stored_type(k).unwrap_or_default());
                    emit!(keep, "put(a{k}.at[j], y{i});");
                    emit!(stores, "store({}, a{k}, PACK);", pattern.address(k));
                }
                (Sink::Once, _) => {
                    emit!(before, "real t{i} = {start};");
                    emit!(keep, "t{i} = y{i};");
                }
                (Sink::Reduce(RowReducer::Mean), _) => {
                    emit!(before, "f64 t{i} = 0;");
                    emit!(keep, "t{i} += y{i};");
                    emit!(after, "t{i} = across_team<TEAM>(t{i}, Sum()) / width;");
                }
                (Sink::Reduce(reduction), _) => {
                    let kept = if reduction == RowReducer::Sum { "total" } else { "real" };
                    emit!(before, "{kept} t{i} = {start};");
                    emit!(keep, "t{i} = {reduction:?}()(t{i}, ({kept})y{i});");
                    emit!(after, "t{i} = across_team<TEAM>(t{i}, {reduction:?}());");
                }
            }
        }
        let end = if pass.sinks.iter().all(|&sink| sink == Sink::Once) { "1" } else { "width" };
        format!(
            "{before}for (index i{last} = lane * PACK; i{last} < {end}; i{last} += TEAM * PACK) {{
{loads}    #pragma unroll
    for (int j = 0; j < PACK; j++) {{
{compute}    }}
{stores}}}
{after}",
            loads = indent(&loads, 1),
            compute =
                indent(&(compute + &statements(&pass.trace.get().function.executable(false)) + &keep), 2),
            stores = indent(&stores, 1),
        )
    }
}
