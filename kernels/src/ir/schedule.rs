//! A function with registers in place of results, and jumps in place of loops.

use super::{Function, Instruction, Op, Source, Type, Var};

/// An operation on registers. Each type has registers of its own.
#[derive(Debug)]
pub(crate) struct Step {
    pub op: Op,
    /// A register, or for the ends of a loop the number of the step to jump to.
    pub to: usize,
    pub from: [usize; 3],
    /// For sums, differences and products of which each feeds only the next: what is done to the first operand, and with which
    /// register. Nothing between them has to be stored.
    pub links: Vec<(Link, usize)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Link {
    Add,
    Sub,
    /// The register, less the value so far.
    SubFrom,
    Mul,
}

impl Link {
    /// What `op` does to its operand of this number.
    fn of(op: &Op, operand: usize) -> Option<Self> {
        match (op, operand) {
            (Op::Add, _) => Some(Self::Add),
            (Op::Mul, _) => Some(Self::Mul),
            (Op::Sub, 0) => Some(Self::Sub),
            (Op::Sub, _) => Some(Self::SubFrom),
            _ => None,
        }
    }
}

/// A register that is filled before the steps run, or read after them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Port<Name> {
    pub name: Name,
    pub of: Type,
    pub register: usize,
}

/// Registers are used again as soon as they are free, so that all stay in the cache. Those of constants, inputs and
/// what is the same along a row are never written by a step, and no step writes one that it reads.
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
        let variations = variations(instructions, is_of_a_row);
        let is_kept = Vec::from_iter(variations.iter().map(|&variation| variation != Variation::Element));
        let mut uses = vec![0; instructions.len()];
        instructions.iter().flat_map(|instruction| &instruction.operands).for_each(|var| uses[var.0] += 1);
        // The result of the last step, while another may be linked to that.
        let mut open_end = None;
        for (number, mut ending) in endings(instructions, &is_kept).into_iter().enumerate() {
            let (Instruction { op, operands }, variation) = (&instructions[number], variations[number]);
            for var in operands.iter().filter(|var| variations[var.0] == Variation::Row && !is_kept[number]) {
                let Port { of, register, .. } = registers[var.0];
                if !schedule.same_along_a_row.contains(&(of, register)) {
                    schedule.same_along_a_row.push((of, register));
                }
            }
            let from = std::array::from_fn(|i| operands.get(i).map_or(0, |var| registers[var.0].register));
            let linked = operands.iter().position(|&var| Some(var) == open_end);
            let linked = linked.and_then(|operand| Some((operand, Link::of(op, operand)?)));
            let is_step = !is_kept[number] && !matches!(op, Op::Read(_) | Op::ReadInt(_));
            if is_step {
                open_end = (Link::of(op, 0).is_some() && uses[number] == 1).then_some(Var(number));
            }
            let (of, mut to) = (op.result().unwrap_or(Type::Mask), 0);
            if let Some((operand, _)) = linked {
                to = from[operand];
                ending.retain(|&ended| ended != operands[operand].0);
            } else if op.result().is_some() {
                let count = &mut schedule.registers[of as usize];
                let used_before = if is_step { free[of as usize].pop() } else { None };
                to = used_before.unwrap_or_else(|| std::mem::replace(count, *count + 1));
            }
            registers.push(Port { name: (), of, register: to });
            for Port { of, register, .. } in ending.into_iter().map(|number| registers[number]) {
                free[of as usize].push(register);
            }
            if let Some(((operand, link), last)) = linked.zip(schedule.steps.last_mut()) {
                last.links.push((link, from[1 - operand]));
                continue;
            }
            let links = Vec::from_iter(Link::of(op, 0).map(|link| (link, from[1])));
            let (step, next) = (Step { op: op.clone(), to, from, links }, schedule.steps.len());
            match *op {
                _ if variation == Variation::None => schedule.constants.push(step),
                Op::Read(name) => schedule.inputs.push(Port { name, of, register: to }),
                Op::ReadInt(number) => {
                    schedule.inputs.push(Port { name: Source::Input(number), of, register: to })
                }
                Op::Write(name) => {
                    schedule.outputs.push(Port { name, of: registers[operands[0].0].of, register: from[0] })
                }
                Op::Store(of) => {
                    schedule.steps.push(Step { op: Op::Copy(of), to: from[0], from: [from[1], 0, 0], ..step })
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
                _ if variation == Variation::Row => schedule.once_for_a_row.push(step),
                _ => schedule.steps.push(step),
            }
        }
        schedule
    }
}

/// What a result differs by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Variation {
    None,
    Row,
    Element,
}

fn variations(instructions: &[Instruction], is_of_a_row: &dyn Fn(Source) -> bool) -> Vec<Variation> {
    let of_source = |source| if is_of_a_row(source) { Variation::Row } else { Variation::Element };
    let mut variations = Vec::<Variation>::new();
    for Instruction { op, operands } in instructions {
        variations.push(match *op {
            Op::Read(source) => of_source(source),
            Op::ReadInt(number) => of_source(Source::Input(number)),
            Op::Load { input, .. } => of_source(Source::Input(input)).max(variations[operands[0].0]),
            // A variable may be stored to later.
            Op::Copy(_) => Variation::Element,
            _ if op.result().is_none() => Variation::Element,
            _ => operands.iter().map(|var| variations[var.0]).max().unwrap_or(Variation::None),
        });
    }
    variations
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
