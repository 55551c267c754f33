//! Turns the syntax tree of a kernel into [`Step`]s.
//!
//! Everything that can be decided before a launch is decided here: names become register slots, each
//! arithmetic instruction becomes a loop over lanes specialised to its types, and calls are inlined.

mod access;
mod ampere;
mod bitwise;
mod collective;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod names;
mod opcode;

use std::collections::HashMap;

use self::names::{Scope, Symbol};
use self::opcode::Opcode;
use crate::kernel::{Action, Guard, Label, Space, Step};
use crate::lanes::{Lanes, Mask, Slot, Value, lanes_in};
use crate::ptx::{File, Function, Instruction, Operand, PtxError, Statement};
use crate::{Global, Kernel, Parameter};

/// The error is a message; [`kernel`] adds the line.
type Result<T = ()> = std::result::Result<T, String>;

pub(crate) fn kernel<'a>(
    file: &'a File<'a>,
    globals: &'a [Global],
    entry: &'a Function<'a>,
) -> std::result::Result<Kernel, PtxError> {
    let mut lowering = Lowering {
        file,
        globals,
        kernel: Kernel {
            name: entry.name.into(),
            max_threads: entry.max_block.map(|block| block.into_iter().map(u64::from).product()),
            required_block: entry.required_block,
            ..Kernel::default()
        },
        scopes: Vec::new(),
        literals: HashMap::new(),
        shared: HashMap::new(),
        calls: Vec::new(),
        carry: None,
        line: 0,
        guard: None,
        begins_instruction: false,
    };
    match lowering.entry(entry) {
        Ok(()) => Ok(lowering.kernel),
        Err(message) => {
            Err(PtxError { line: lowering.line, message: format!("{message}, in `{}`", entry.name) })
        }
    }
}

struct Lowering<'a> {
    file: &'a File<'a>,
    globals: &'a [Global],
    kernel: Kernel,
    /// The open blocks of the function being lowered, innermost last.
    scopes: Vec<Scope<'a>>,
    literals: HashMap<u64, Slot>,
    /// The address of each shared variable, which every inlined copy of a function has in common.
    shared: HashMap<&'a str, u64>,
    /// The functions being inlined, each with the label that its `ret` jumps to.
    calls: Vec<(&'a str, Label)>,
    carry: Option<Slot>,
    /// The line and guard of the current instruction, which all its steps inherit.
    line: u32,
    guard: Option<Guard>,
    /// Whether it has no step yet.
    begins_instruction: bool,
}

impl<'a> Lowering<'a> {
    fn entry(&mut self, entry: &'a Function<'a>) -> Result {
        let mut scope = Scope::default();
        let mut end = 0usize;
        for parameter in &entry.parameters {
            let offset = end.next_multiple_of(parameter.align);
            end = offset + parameter.size;
            self.kernel.parameters.push(Parameter { offset, size: parameter.size });
            scope.define(parameter.name, Symbol::Variable(Space::Parameter, offset as u64));
        }
        self.scopes.push(scope);
        self.block(&entry.body)?;
        self.guard = None;
        self.emit(Action::Exit);
        Ok(())
    }

    fn block(&mut self, statements: &'a [Statement<'a>]) -> Result {
        self.open_scope(statements);
        for statement in statements {
            match statement {
                Statement::Block(inner) => self.block(inner)?,
                Statement::Label(name) => {
                    let label = self.label(name)?;
                    self.place(label);
                }
                Statement::Instruction(instruction) => self.instruction(instruction)?,
                _declaration => {}
            }
        }
        self.scopes.pop();
        Ok(())
    }

    fn instruction(&mut self, instruction: &'a Instruction<'a>) -> Result {
        self.line = instruction.line;
        self.begins_instruction = true;
        self.guard = match instruction.guard {
            None => None,
            Some(Operand::Not(name)) => Some(Guard { predicate: self.named(name)?, negated: true }),
            Some(ref operand) => Some(Guard { predicate: self.source(operand)?, negated: false }),
        };
        let op = &mut Opcode::new(instruction);
        match op.name {
            "ld" | "ldu" | "st" => self.load_or_store(op),
            "atom" | "red" => self.atomic(op),
            "mma" | "ldmatrix" | "cp" => self.ampere(op),
            "cvta" => self.convert_address(op),
            "mov" => self.mov(op),
            "cvt" => self.convert(op),
            "setp" | "set" => self.compare(op),
            "selp" => self.select(op),
            "testp" => self.classify(op),
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" => self.control(op),
            "bar" | "barrier" => self.barrier(op),
            "shfl" | "vote" | "redux" | "activemask" => self.collective(op),
            // Threads take turns on one host thread, so memory is always in order already.
            "membar" | "fence" => return Ok(()),
            "and" | "or" | "xor" | "not" | "lop3" | "shl" | "shr" | "shf" | "bfe" | "bfi" | "prmt"
            | "clz" | "popc" | "brev" | "bfind" => self.bitwise(op),
            _ if op.is_float() => self.float(op),
            _ => self.integer(op),
        }?;
        op.finish()
    }

    fn emit(&mut self, action: Action) {
        let begins_instruction = std::mem::take(&mut self.begins_instruction);
        self.kernel.steps.push(Step { line: self.line, begins_instruction, guard: self.guard, action });
    }

    /// Emits `result = f(sources)` for every active lane.
    ///
    /// The executor's speed comes from here: `f` is inlined into a loop of fixed length that the compiler
    /// can vectorise, so one indirect call serves 32 threads.
    fn compute<T: Value, R: Value, const N: usize>(
        &mut self,
        result: Slot,
        sources: [Slot; N],
        f: impl Fn([T; N]) -> R + Send + Sync + 'static,
    ) {
        self.emit(Action::Compute(Box::new(move |registers: &mut [Lanes], mask| {
            if mask == Mask::MAX {
                let inputs = sources.map(|slot| &registers[slot]);
                let mut output = Lanes::default();
                for (lane, output) in output.iter_mut().enumerate() {
                    *output = f(inputs.map(|input| T::from_lane(input[lane]))).to_lane();
                }
                registers[result] = output;
            } else {
                for lane in lanes_in(mask) {
                    registers[result][lane] =
                        f(sources.map(|slot| T::from_lane(registers[slot][lane]))).to_lane();
                }
            }
        })));
    }

    /// Lowers an instruction of the usual shape: one result, then `N` sources.
    fn map<T: Value, R: Value, const N: usize>(
        &mut self,
        op: &Opcode<'a>,
        f: impl Fn([T; N]) -> R + Send + Sync + 'static,
    ) -> Result {
        let (result, sources) = self.result_and_sources(op)?;
        self.compute(result, sources, f);
        Ok(())
    }

    fn result_and_sources<const N: usize>(&mut self, op: &Opcode<'a>) -> Result<(Slot, [Slot; N])> {
        Ok((self.result(op.operand(0)?)?, self.sources(op)?))
    }

    /// The operands after the first, of which there must be `N`.
    fn sources<const N: usize>(&mut self, op: &Opcode<'a>) -> Result<[Slot; N]> {
        let slots =
            op.operands.iter().skip(1).map(|operand| self.source(operand)).collect::<Result<Vec<_>>>()?;
        slots.try_into().map_err(|_| op.unsupported())
    }
}
