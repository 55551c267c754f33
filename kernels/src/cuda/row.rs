//! Row functions as kernels. A team of threads takes a group of rows, and runs all passes on each.
//!
//! Later passes read the row again, which the GPU's caches make cheap. A few long rows are each split over many blocks.
//! Those cannot wait for one another, so each pass is then a launch, which first joins the parts of the earlier ones.

use smallvec::SmallVec;

use super::access::{Operand, Pattern, Walk};
use super::print::{real_literal, statements};
use super::{
    Address, BLOCK, ENOUGH_THREADS, Input, Kernel, Launch, Plan, WARP, c_type, emit, indent, index_type,
};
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
    team: Team,
}

/// The threads that share a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Team {
    /// Some or all of a warp.
    Lanes,
    Block,
    Blocks,
}

const WIDEST_FOR_A_WARP: usize = 32 * WARP;

/// The rows that one team takes.
pub fn row_group(rows: usize, width: usize, is_summed: bool) -> usize {
    // A summed output costs a row of memory for each group, so there are only as many as keep the GPU busy.
    let groups = ENOUGH_THREADS / 4 / if width <= WIDEST_FOR_A_WARP { WARP } else { BLOCK };
    if is_summed { rows.div_ceil(groups).max(4).min(rows) } else { 1 }
}

/// The team for rows of `shape`, and its number of threads.
fn team_for(shape: RowShape<'_>, pack: usize) -> (Team, usize) {
    const LEAST_FOR_A_THREAD: usize = 32;
    const LEAST_BLOCKS: usize = 4;
    let blocks = (ENOUGH_THREADS / BLOCK / shape.groups()).min(shape.width() / (BLOCK * LEAST_FOR_A_THREAD));
    match shape.width() {
        width @ ..=WIDEST_FOR_A_WARP => (Team::Lanes, width.div_ceil(pack).next_power_of_two().min(WARP)),
        _ if blocks < LEAST_BLOCKS => (Team::Block, BLOCK),
        // A block joins the parts with a thread for each.
        _ => (Team::Blocks, blocks.min(BLOCK) * BLOCK),
    }
}

fn reductions_in(pass: &PassCode) -> usize {
    pass.sinks.iter().filter(|sink| matches!(sink, Sink::Reduce(_))).count()
}

/// The reductions of all passes, in their order: where those of each begin, and how many there are.
fn slots(program: &RowProgram) -> (Vec<usize>, usize) {
    let (passes, mut total) = (program.schedule().map(|(_, pass)| pass).chain([&program.last]), 0);
    let firsts = passes
        .map(reductions_in)
        .map(|count| {
            total += count;
            total - count
        })
        .collect();
    (firsts, total)
}

/// Runs `program` on every row of `shape`.
///
/// `reduced` is `[rows, reductions]` in the precision of the call. A backward program reads it; a forward
/// one writes it unless it is 0.
pub fn map_rows(
    plan: &mut Plan,
    program: &'static RowProgram,
    precision: Precision,
    shape: RowShape<'_>,
    inputs: &[Input<'_>],
    reduced: Address,
    outputs: &[RowOutput<Address>],
) {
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
        let own = if kind == Kind::Row { shape.layout() } else { Layout::contiguous(shape.leading()) };
        operands.push(match *output {
            RowOutput::Dense(to) => Operand::memory(to.memory, to.dtype, &arrange(kind, &own)),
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
    let (pattern, mut arguments) = Walk::new(shape.shape, 1, &operands).finish(summed == 0);
    let (team, threads) = team_for(shape, pattern.pack);
    let (mut partials, mut launches) = (0, 1);
    if team == Team::Blocks {
        partials = plan.scratch(shape.rows() * slots(program).1 * threads / BLOCK, DType::F64).memory;
        launches += program.reductions() + usize::from(reductions_in(&program.last) > 0);
    }
    arguments.extend([reduced, partials, shape.rows() as u64, shape.group as u64, threads as u64]);
    let variant = super::Variant::Row(Variant { program, precision, pattern, summed, team });
    for turn in 0..launches as u64 {
        let arguments = arguments.iter().copied().chain([turn]).collect();
        plan.push(Launch::new(variant.clone(), shape.groups() * threads, arguments));
    }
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
        team: Team::Lanes,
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
        let (first_slots, slots) = slots(program);
        for (turn, (stage, pass)) in program.schedule().enumerate() {
            let result = match (program.is_backward, pass.sinks.len()) {
                (false, _) => format!(
                    "reduced[{stage}] = t0;\nif (saved && lane == 0) saved[row * REDUCTIONS + {stage}] = t0;"
                ),
                (true, 1) => format!("cotangent[{stage}] = t0;"),
                (true, _) => format!("cotangent[{stage}] = t0 / (t1 > 1 ? t1 : 1);"),
            };
            emit!(body, "{{\n{}}}", indent(&(self.pass(pass, turn, first_slots[turn]) + &result), 1));
        }
        body += &self.pass(&program.last, program.reductions(), first_slots[program.reductions()]);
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
        let (team_number, lane) = match self.team {
            Team::Lanes => {
                ("(u64)blockIdx.x * (blockDim.x / lanes) + threadIdx.x / lanes", "threadIdx.x % lanes")
            }
            Team::Block => ("blockIdx.x", "threadIdx.x"),
            Team::Blocks => ("blockIdx.x / parts", "blockIdx.x % parts * TEAM + threadIdx.x"),
        };
        format!(
            "{team_source}
typedef {real} real;
typedef {total} total;
typedef {index} index;
#define PACK {pack}
#define TEAM {team}
#define REDUCTIONS {reductions}
#define SLOTS {slots}

KERNEL {name}(
    {parameters},
    real* saved, f64* partials, u64 rows, u64 group, u64 threads, u64 turn) {{
    u32 lanes = threads, parts = lanes / TEAM;
    u64 team = {team_number};
    index lane = {lane}, width = n{last};
    for (u64 row = team * group; row < min(rows, (team + 1) * group); row++) {{
{body}    }}
}}
",
            team_source = include_str!("source/team.cu"),
            real = c_type(self.precision.dtype()),
            // A lane of a warp adds at most 32 terms; in a block there is no limit.
            total = if self.team == Team::Lanes { "real" } else { "f64" },
            index = index_type(self.pattern.is_wide),
            pack = self.pattern.pack,
            team = if self.team == Team::Lanes { WARP } else { BLOCK },
            reductions = program.reductions(),
            name = self.name(),
            parameters = self.pattern.parameters(),
            body = indent(&body, 2),
        )
    }

    /// One walk along the row. It stores the rows, and leaves each other sink `i` in `t{i}`.
    ///
    /// If the row is split, the walk is made by the launch of this `turn`, whose reductions have the slots from `slot`.
    fn pass(&self, pass: &PassCode, turn: usize, mut slot: usize) -> String {
        let (pattern, inputs, last) = (&self.pattern, self.program.inputs.len(), self.pattern.rank - 1);
        let [mut before, mut loads, mut compute, mut keep, mut stores, mut after, mut leave, mut take] =
            [const { String::new() }; 8];
        emit!(compute, "index position = i{last} + j;");
        for k in 0..inputs {
            let (load, element) = pattern.load(k, "count");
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
                    emit!(stores, "store({}, a{k}, count);", pattern.address(k));
                }
                (Sink::Once, _) => {
                    emit!(before, "real t{i} = {start};");
                    emit!(keep, "t{i} = y{i};");
                }
                (Sink::Reduce(reducer), _) => {
                    let (kept, join, divide) = match reducer {
                        RowReducer::Mean => ("f64", RowReducer::Sum, " / width"),
                        RowReducer::Sum => ("total", reducer, ""),
                        _ => ("real", reducer, ""),
                    };
                    let joined = format!("t{i} = across_team<TEAM>(t{i}, {join:?}(), lanes)");
                    let partials = format!("partials + (row * SLOTS + {slot}) * parts");
                    emit!(before, "{kept} t{i} = {start};");
                    emit!(keep, "t{i} = {join:?}()(t{i}, ({kept})y{i});");
                    emit!(after, "{joined}{divide};");
                    emit!(leave, "{joined};\nif (threadIdx.x == 0) ({partials})[lane / TEAM] = t{i};");
                    emit!(take, "if (threadIdx.x < parts) t{i} = ({partials})[threadIdx.x];");
                    slot += 1;
                }
            }
        }
        let end = if pass.sinks.iter().all(|&sink| sink == Sink::Once) { "1" } else { "width" };
        let count =
            if pattern.is_ragged { format!("min(width - i{last}, (index)PACK)") } else { "PACK".into() };
        let walk = format!(
            "for (index i{last} = lane * PACK; i{last} < {end}; i{last} += lanes * PACK) {{
    int count = {count};
{loads}    #pragma unroll
    for (int j = 0; j < PACK; j++) {{
        if (j >= count) break;
{compute}    }}
{stores}}}
",
            loads = indent(&loads, 1),
            compute =
                indent(&(compute + &statements(&pass.trace.get().function.executable(false)) + &keep), 2),
            stores = indent(&stores, 1),
        );
        match self.team == Team::Blocks && !leave.is_empty() {
            true => format!(
                "{before}if (turn == {turn}) {{\n{}    continue;\n}}\n{take}{after}",
                indent(&(walk + &leave), 1)
            ),
            false => before + &walk + &after,
        }
    }
}
