//! Makes a trace as short as a compiler would, without changing a bit of its results.
//!
//! A body asks for much that it does not need: a mask for each statement, products with 1, and in a row function all
//! that belongs to the other passes.

use std::collections::HashMap;

use super::fold::folded;
use super::{Function, Instruction, Op, Operands, Type, Var};

const ONE: u64 = 1_f64.to_bits();

/// `traced` may use any `Copy` as a variable, and any variable as an operand.
pub(super) fn simplify(traced: &[Instruction]) -> Function {
    let (is_carried, mut builder) = (carried_variables(traced), Builder::default());
    // What each result has become. For a variable that no loop carries, that is its latest value.
    let mut renamed: Vec<Var> = Vec::with_capacity(traced.len());
    for (Instruction { op, operands }, &is_variable) in traced.iter().zip(&is_carried) {
        let read = |var: &Var| match traced[var.0].op {
            Op::Copy(of) if is_carried[var.0] => builder.load(of, renamed[var.0]),
            _ => renamed[var.0],
        };
        let values: Operands = operands[usize::from(matches!(op, Op::Store(_)))..].iter().map(read).collect();
        let result = match *op {
            Op::Copy(of) if is_variable => builder.declare(of, values[0]),
            Op::Copy(_) => values[0],
            Op::Store(of) if is_carried[operands[0].0] => {
                builder.store(of, renamed[operands[0].0], values[0])
            }
            Op::Store(_) => std::mem::replace(&mut renamed[operands[0].0], values[0]),
            Op::OpenLoop | Op::CloseLoop => builder.cross(op),
            Op::Write(_) | Op::Deposit(_) | Op::StayInLoop => builder.push(op.clone(), &values),
            _ => builder.value(op.clone(), values),
        };
        renamed.push(result);
    }
    without_unused(builder.instructions)
}

/// Whether each instruction is a variable that is stored to in a loop which began after it.
fn carried_variables(traced: &[Instruction]) -> Vec<bool> {
    let (mut is_carried, mut loops) = (vec![false; traced.len()], Vec::new());
    for (number, Instruction { op, operands }) in traced.iter().enumerate() {
        match op {
            Op::OpenLoop => loops.push(number),
            Op::CloseLoop => _ = loops.pop(),
            Op::Store(_) => {
                is_carried[operands[0].0] |= loops.last().is_some_and(|&start| start > operands[0].0)
            }
            _ => {}
        }
    }
    is_carried
}

#[derive(Default)]
struct Builder {
    instructions: Vec<Instruction>,
    /// The values that have been computed, and are still in scope.
    computed: HashMap<Instruction, Var>,
    /// What variables hold, as far as that is known since the start or end of a loop.
    contents: HashMap<Var, Var>,
    /// Where each open loop began.
    loops: Vec<Var>,
}

impl Builder {
    fn push(&mut self, op: Op, operands: &[Var]) -> Var {
        self.instructions.push(Instruction { op, operands: Operands::from_slice(operands) });
        Var(self.instructions.len() - 1)
    }

    fn declare(&mut self, of: Type, value: Var) -> Var {
        let variable = self.push(Op::Copy(of), &[value]);
        self.contents.insert(variable, value);
        variable
    }

    fn store(&mut self, of: Type, variable: Var, value: Var) -> Var {
        self.contents.insert(variable, value);
        self.push(Op::Store(of), &[variable, value])
    }

    fn load(&mut self, of: Type, variable: Var) -> Var {
        let known = self.contents.get(&variable).copied();
        let value = known.unwrap_or_else(|| self.push(Op::Copy(of), &[variable]));
        self.contents.insert(variable, value);
        value
    }

    /// Enters or leaves a loop.
    fn cross(&mut self, op: &Op) -> Var {
        let border = self.push(op.clone(), &[]);
        self.contents.clear();
        if *op == Op::OpenLoop {
            self.loops.push(border);
        } else if let Some(start) = self.loops.pop() {
            self.computed.retain(|_, value| value.0 < start.0);
        }
        border
    }

    fn value(&mut self, op: Op, operands: Operands) -> Var {
        let instruction = match self.evaluate(&op, &operands) {
            Some(Known::Same(value)) => return value,
            Some(Known::Constant(op)) => Instruction { op, operands: Operands::new() },
            None => Instruction { op, operands },
        };
        let next = Var(self.instructions.len());
        let value = *self.computed.entry(instruction.clone()).or_insert(next);
        if value == next {
            self.instructions.push(instruction);
        }
        value
    }

    /// The result of `op`, if it needs no computing.
    fn evaluate(&self, op: &Op, operands: &[Var]) -> Option<Known> {
        use Op::*;
        let makers: Vec<_> = operands.iter().map(|var| &self.instructions[var.0].op).collect();
        let same = |index: usize| Some(Known::Same(operands[index]));
        let parts = |index: usize| &self.instructions[operands[index].0].operands;
        if let Some(constant) = folded(op, &makers) {
            return Some(Known::Constant(constant));
        }
        match (op, &makers[..]) {
            (Mul | Div, [_, Real(ONE)]) | (IntAdd, [_, Int(0)]) => same(0),
            (Mul, [Real(ONE), _]) | (IntAdd, [Int(0), _]) => same(1),
            (And | Or, [_, Mask(_)]) => same(0),
            (And | Or, [Mask(_), _]) => same(1),
            (And | Or, _) if self.are_opposite(operands[0], operands[1]) => {
                Some(Known::Constant(Mask(*op == Or)))
            }
            // The two sides of a branch, as they meet again.
            (Or, [And, And]) if parts(0)[0] == parts(1)[0] && self.are_opposite(parts(0)[1], parts(1)[1]) => {
                Some(Known::Same(parts(0)[0]))
            }
            (Select | IntSelect, [Mask(value), ..]) => same(if *value { 1 } else { 2 }),
            (Select | IntSelect, _) if operands[1] == operands[2] => same(1),
            (Guard, [_, Mask(false), _]) => same(2),
            (Detach, [Detach | Real(_)]) => same(0),
            _ => None,
        }
    }

    fn are_opposite(&self, a: Var, b: Var) -> bool {
        let negates = |a: Var, b| matches!(&self.instructions[a.0], Instruction { op: Op::Not, operands } if operands[0] == b);
        negates(a, b) || negates(b, a)
    }
}

enum Known {
    Same(Var),
    Constant(Op),
}

/// Only the instructions that some output depends on.
fn without_unused(mut instructions: Vec<Instruction>) -> Function {
    let (mut innermost, mut open) = (Vec::new(), Vec::new());
    for (number, instruction) in instructions.iter().enumerate() {
        innermost.push(if instruction.op == Op::CloseLoop { open.pop() } else { open.last().copied() });
        open.extend((instruction.op == Op::OpenLoop).then_some(number));
    }
    // A round of a loop uses what comes later in the round before it, so one sweep may not find everything.
    let (mut is_used, mut has_grown) = (vec![false; instructions.len()], true);
    while std::mem::take(&mut has_grown) {
        for (number, Instruction { op, operands }) in instructions.iter().enumerate().rev() {
            let counts = match op {
                Op::Write(_) | Op::Deposit(_) => true,
                Op::Store(_) => is_used[operands[0].0],
                Op::StayInLoop | Op::CloseLoop => innermost[number].is_some_and(|start| is_used[start]),
                _ => is_used[number],
            };
            if counts {
                for needed in operands.iter().map(|var| var.0).chain(innermost[number]).chain([number]) {
                    has_grown |= !std::mem::replace(&mut is_used[needed], true);
                }
            }
        }
    }
    let (mut numbers, mut kept) = (Vec::new(), 0);
    instructions.retain_mut(|instruction| {
        let is_used = is_used[numbers.len()];
        instruction.operands.iter_mut().for_each(|var| *var = numbers[var.0]);
        numbers.push(Var(kept));
        kept += usize::from(is_used);
        is_used
    });
    Function(instructions)
}
