//! A function with registers in place of results, and jumps in place of loops.

use super::{Function, Instruction, Op, Source, Type, Var};

/// An operation on registers. Each type has registers of its own.
#[derive(Debug)]
pub(crate) struct Step {
    pub op: Op,
    /// A register, or for the ends of a loop the number of the step to jump to.
    pub to: usize,
    pub from: [usize; 3],
}

/// A register that is filled before the steps run, or read after them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Port<Name> {
    pub name: Name,
    pub of: Type,
    pub register: usize,
}

/// Registers are used again as soon as they are free, so that all stay in the cache. Those of constants, inputs and
/// what is the same along a row are never written by a step.
#[derive(Debug, Default)]
pub(crate) struct Schedule {
    /// How many there are of each type.
    pub registers: [usize; 3],
    pub constants: Vec<Step>,
    pub inputs: Vec<Port<Source>>,
    pub once_for_a_row: Vec<Step>,
    /// The registers that are the same along a row, and that are needed for each element.
    pub same_along_a_row: Vec<(Type, usize)>,
    pub steps: Vec<Step>,
    pub outputs: Vec<Port<usize>>,
}

impl Schedule {
    /// `is_of_a_row` says which sources have one number for each row.
    pub(crate) fn new(Function(instructions): &Function, is_of_a_row: &dyn Fn(Source) -> bool) -> Self {
        let (mut schedule, mut free) = (Self::default(), <[Vec<usize>; 3]>::default());
        let (mut registers, mut loops) = (Vec::<Port<()>>::new(), Vec::<(usize, Vec<usize>)>::new());
        let is_uniform = same_along_a_row(instructions, is_of_a_row);
        for (number, ending) in endings(instructions, &is_uniform).into_iter().enumerate() {
            let Instruction { op, operands } = &instructions[number];
            for var in operands.iter().filter(|var| is_uniform[var.0] && !is_uniform[number]) {
                let Port { of, register, .. } = registers[var.0];
                if !schedule.same_along_a_row.contains(&(of, register)) {
                    schedule.same_along_a_row.push((of, register));
                }
            }
            let from = std::array::from_fn(|i| operands.get(i).map_or(0, |var| registers[var.0].register));
            for Port { of, register, .. } in ending.into_iter().map(|number| registers[number]) {
                free[of as usize].push(register);
            }
            let (of, mut to) = (op.result().unwrap_or(Type::Mask), 0);
            if op.result().is_some() {
                let count = &mut schedule.registers[of as usize];
                let used_before =
                    if operands.is_empty() || is_uniform[number] { None } else { free[of as usize].pop() };
                to = used_before.unwrap_or_else(|| std::mem::replace(count, *count + 1));
            }
            registers.push(Port { name: (), of, register: to });
            let (step, next) = (Step { op: op.clone(), to, from }, schedule.steps.len());
            match *op {
                Op::Real(_) | Op::Int(_) | Op::Mask(_) => schedule.constants.push(step),
                Op::Read(name) => schedule.inputs.push(Port { name, of, register: to }),
                Op::ReadInt(number) => {
                    schedule.inputs.push(Port { name: Source::Input(number), of, register: to })
                }
                Op::Write(name) => {
                    schedule.outputs.push(Port { name, of: registers[operands[0].0].of, register: from[0] })
                }
                Op::Store(of) => {
                    schedule.steps.push(Step { op: Op::Copy(of), to: from[0], from: [from[1], 0, 0] })
                }
                Op::OpenLoop => loops.push((next, Vec::new())),
                Op::StayInLoop => {
                    loops.last_mut().expect("it is in a loop").1.push(next);
                    schedule.steps.push(step);
                }
                Op::CloseLoop => {
                    let (start, exits) = loops.pop().expect("it has been opened");
                    exits.into_iter().for_each(|exit| schedule.steps[exit].to = next + 1);
                    schedule.steps.push(Step { to: start, ..step });
                }
                _ if is_uniform[number] => schedule.once_for_a_row.push(step),
                _ => schedule.steps.push(step),
            }
        }
        schedule
    }
}

/// Whether each instruction depends on the numbers of a row, and otherwise only on constants.
fn same_along_a_row(instructions: &[Instruction], is_of_a_row: &dyn Fn(Source) -> bool) -> Vec<bool> {
    let mut is_uniform = Vec::<bool>::new();
    for Instruction { op, operands } in instructions {
        let is_constant =
            |var: &Var| matches!(instructions[var.0].op, Op::Real(_) | Op::Int(_) | Op::Mask(_));
        is_uniform.push(match *op {
            Op::Read(source) => is_of_a_row(source),
            // A variable may be stored to later.
            Op::Copy(_) => false,
            _ => {
                op.result().is_some()
                    && operands.iter().any(|var| is_uniform[var.0])
                    && operands.iter().all(|var| is_uniform[var.0] || is_constant(var))
            }
        });
    }
    is_uniform
}

/// For each instruction, the results that nothing needs after it, and whose registers may be written again.
fn endings(instructions: &[Instruction], is_kept: &[bool]) -> Vec<Vec<usize>> {
    let (mut endings, mut is_needed_later) = (vec![Vec::new(); instructions.len()], is_kept.to_vec());
    let (mut loops, mut open) = (Vec::new(), Vec::new());
    for (number, Instruction { op, operands }) in instructions.iter().enumerate() {
        is_needed_later[number] |= operands.is_empty();
        match op {
            Op::OpenLoop => open.push(number),
            Op::CloseLoop => loops.extend(open.pop().map(|start| start..number)),
            Op::Write(_) => is_needed_later[operands[0].0] = true,
            _ => {}
        }
    }
    for (number, instruction) in instructions.iter().enumerate().rev() {
        for made in instruction.operands.iter().map(|var| var.0) {
            if !std::mem::replace(&mut is_needed_later[made], true) {
                // What was made before a loop is needed in its next round too.
                let around = loops.iter().filter(|round| round.contains(&number) && made < round.start);
                endings[around.map(|round| round.end).max().unwrap_or(number)].push(made);
            }
        }
    }
    endings
}
