//! Runs a traced function, one operation at a time on a chunk of vectors. The arithmetic is that of the compiled loops.
//!
//! It serves whatever has no loop: field functions, derivatives of derivatives, gradients that need their guards, and
//! debug builds.

mod registers;
mod steps;

pub(super) use self::registers::{Registers, Room};
use self::steps::Steps;
use super::View;
use super::machine::isa::{dispatch, lanes};
use super::vector::Compute;
use crate::ir::{Schedule, Step, Type};

/// The vectors in a register: enough to outweigh the choice of an operation, and few enough that the registers stay in
/// the cache and that a loop seldom waits for a slow lane.
pub(super) const CHUNK: usize = 32;

/// The numbers in a register.
pub(super) fn chunk_len<T: Compute>() -> usize {
    CHUNK * lanes::<T>()
}

pub(super) struct Interpreter<'a, T> {
    pub schedule: &'a Schedule,
    /// For each input that is loaded from, its memory.
    pub tables: Vec<Option<View<'a>>>,
    pub reals: Registers<'a, T>,
    pub ints: Registers<'a, i64>,
    /// As the numbers 0 and 1, since logic on the vector library's masks is a call where debug assertions are on.
    masks: Registers<'a, T>,
    /// [`chunk_len`].
    pub len: usize,
}

impl<'a, T: Compute> Interpreter<'a, T> {
    pub(super) fn new(schedule: &'a Schedule, room: &'a mut Room) -> Self {
        let (len, count) = (chunk_len::<T>(), |of: Type| schedule.registers[of as usize]);
        let floats = count(Type::Real) + count(Type::Mask);
        let memory = &mut room.aligned(len * (floats * size_of::<T>() + count(Type::Int) * size_of::<i64>()));
        let mut interpreter = Self {
            schedule,
            tables: Vec::new(),
            reals: Registers::new(memory, count(Type::Real), len),
            ints: Registers::new(memory, count(Type::Int), len),
            masks: Registers::new(memory, count(Type::Mask), len),
            len,
        };
        interpreter.execute(&schedule.constants, len);
        interpreter
    }

    /// Computes the first `len` numbers of the outputs' registers from those of the inputs'. They are whole vectors.
    pub(super) fn run(&mut self, len: usize) {
        self.execute(&self.schedule.steps, len);
    }

    /// What must come before `run` if the schedule has rows. If the chunk `is_one_row`, it holds for that row's other chunks.
    pub(super) fn start_rows(&mut self, len: usize, is_one_row: bool) {
        fn spread<U: bytemuck::Pod>(registers: &mut Registers<'_, U>, register: usize) {
            let first = registers.get(register)[0];
            registers.get_mut(register).fill(first);
        }
        self.execute(&self.schedule.once_for_a_row, if is_one_row { self.len / CHUNK } else { len });
        for &(of, register) in self.schedule.same_along_a_row.iter().filter(|_| is_one_row) {
            match of {
                Type::Real => spread(&mut self.reals, register),
                Type::Int => spread(&mut self.ints, register),
                Type::Mask => spread(&mut self.masks, register),
            }
        }
    }

    #[inline(never)]
    fn execute(&mut self, steps: &[Step], len: usize) {
        if !steps.is_empty() {
            dispatch(Steps { interpreter: self, steps, len });
        }
    }
}
