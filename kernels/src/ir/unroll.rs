//! Writes out the rounds of loops that read a field. Each read is then an instruction, whose indices may be constants.

use std::ops::Range;

use super::fold::folded;
use super::simplify::simplify;
use super::{Function, Instruction, Op, Operands, Type, Var};

/// The most rounds of a loop, with those of the loops inside it. Deriving a gradient takes the square of the reads.
const MOST_ROUNDS: usize = 512;

impl Function {
    /// This function without the loops that read a field and whose end is certain, given the integers that are `known`.
    pub(crate) fn unrolled(&self, known: &dyn Fn(&Op) -> Option<i64>) -> Self {
        let source = self.rewritten(&mut |tracer, op, _| Some(tracer.emit(Op::Int(known(op)?), &[])));
        let mut writer = Writer { source: &source.0, state: State::default(), rounds: 0 };
        writer.state.renamed.resize(source.0.len(), Var(0));
        let mut next = 0;
        while next < source.0.len() {
            let (before, statement) =
                (writer.starts_a_loop(next).then(|| writer.state.clone()), writer.statement(next));
            writer.rounds = 0;
            if let (None, Some(before)) = (writer.write_out(statement.clone()), before) {
                writer.state = before;
                writer.keep(statement.clone());
            }
            next = statement.end;
        }
        simplify(&writer.state.written)
    }

    /// The integer parameters and the sizes that decide when its loops end.
    pub(crate) fn loop_controls(&self) -> Vec<Op> {
        let tests = self.rewritten(&mut |tracer, op, operands| {
            if *op == Op::StayInLoop {
                tracer.emit(Op::Write(0), operands);
            }
            matches!(op, Op::Write(_)).then(|| operands[0])
        });
        let ops = tests.0.into_iter().map(|instruction| instruction.op);
        ops.filter(|op| matches!(op, Op::ReadInt(_) | Op::Size { .. })).collect()
    }
}

#[derive(Clone, Default)]
struct State {
    written: Vec<Instruction>,
    /// For each of those, the constant that it holds now, if any.
    constants: Vec<Option<Op>>,
    /// What each instruction of the source has become in the latest round.
    renamed: Vec<Var>,
}

struct Writer<'a> {
    source: &'a [Instruction],
    state: State,
    rounds: usize,
}

impl Writer<'_> {
    fn starts_a_loop(&self, number: usize) -> bool {
        self.source[number].op == Op::OpenLoop
    }

    /// The instruction of this number, or the whole loop that it opens.
    fn statement(&self, start: usize) -> Range<usize> {
        let mut depth = 0;
        let is_last = |Instruction { op, .. }: &Instruction| {
            depth += i32::from(*op == Op::OpenLoop) - i32::from(*op == Op::CloseLoop);
            depth == 0
        };
        start..start + 1 + self.source[start..].iter().position(is_last).expect("every loop is closed")
    }

    /// Writes a statement without the loops in it that read, or gives up.
    fn write_out(&mut self, statement: Range<usize>) -> Option<()> {
        let reads = self.source[statement.clone()].iter().any(|part| matches!(part.op, Op::Fetch(_)));
        match (self.starts_a_loop(statement.start), reads) {
            (false, _) => self.copy(statement.start),
            (true, false) => self.keep(statement),
            (true, true) => while self.round(statement.start + 1..statement.end - 1)? {},
        }
        Some(())
    }

    /// Writes one round, and says whether there may be another. A lane that has left is masked, and needs no jump.
    fn round(&mut self, body: Range<usize>) -> Option<bool> {
        let mut next = body.start;
        while next < body.end {
            let (statement, Instruction { op, operands }) = (self.statement(next), &self.source[next]);
            next = statement.end;
            if *op != Op::StayInLoop {
                self.write_out(statement)?;
            } else if self.state.constants[self.state.renamed[operands[0].0].0] == Some(Op::Mask(false)) {
                return Some(false);
            }
        }
        self.rounds += 1;
        (self.rounds <= MOST_ROUNDS).then_some(true)
    }

    /// Writes a loop as it is. Nothing is known of what it computes or stores.
    fn keep(&mut self, whole: Range<usize>) {
        for number in whole {
            let (op, operands) = self.renamed(number);
            if let Op::Store(_) = op {
                self.state.constants[operands[0].0] = None;
            }
            self.state.renamed[number] = self.push(op, operands, None);
        }
    }

    /// Writes an instruction that is in no loop now.
    fn copy(&mut self, number: usize) {
        let (op, mut operands) = self.renamed(number);
        let constant_of = |var: Var| self.state.constants[var.0].clone();
        let constant = match op {
            Op::Int(_) | Op::Mask(_) => Some(op.clone()),
            Op::Copy(_) => constant_of(operands[0]),
            Op::Store(_) => {
                self.state.constants[operands[0].0] = constant_of(operands[1]);
                None
            }
            // Only the reads in loops are counted. The others may be merged, whichever lanes they are for.
            Op::Fetch(_) => {
                operands[0] = self.push(Op::Mask(true), Operands::new(), None);
                None
            }
            _ => {
                let (unknown, constants) = (&Op::Copy(Type::Int), &self.state.constants);
                let maker = |var: &Var| constants[var.0].as_ref().unwrap_or(unknown);
                folded(&op, &Vec::from_iter(operands.iter().map(maker)))
            }
        };
        self.state.renamed[number] = self.push(op, operands, constant);
    }

    fn renamed(&self, number: usize) -> (Op, Operands) {
        let Instruction { op, operands } = &self.source[number];
        (op.clone(), operands.iter().map(|var| self.state.renamed[var.0]).collect())
    }

    fn push(&mut self, op: Op, operands: Operands, constant: Option<Op>) -> Var {
        self.state.written.push(Instruction { op, operands });
        self.state.constants.push(constant);
        Var(self.state.written.len() - 1)
    }
}
