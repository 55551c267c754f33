//! The tiles of an element function, fed to the interpreter.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::cpu::interpreter::{Interpreter, Registers, Room};
use crate::cpu::pieces;
use crate::cpu::vector::Compute;
use crate::ir::{Port, Schedule, Source, Type};
use crate::program::loops::Column;

/// What a compiled loop would do.
pub(super) fn interpret_tile<T: Compute>(
    schedule: &Schedule,
    len: usize,
    inputs: &[Column<'_>],
    outputs: &mut [&mut [u8]],
) {
    let mut room = Room::new();
    let mut interpreter = Interpreter::<T>::new(schedule, &mut room);
    for chunk in pieces(len, interpreter.len) {
        for &Port { name, of, register } in &schedule.inputs {
            let Source::Input(input) = name else { unreachable!("an element function has no row") };
            match of {
                Type::Int => feed(&mut interpreter.ints, register, inputs[input], outputs, chunk.clone()),
                _ => feed(&mut interpreter.reals, register, inputs[input], outputs, chunk.clone()),
            }
        }
        interpreter.run(chunk.len());
        for &Port { name, of, register } in &schedule.outputs {
            match of {
                Type::Int => hand_over(interpreter.ints.get(register), outputs[name], chunk.clone()),
                _ => hand_over(interpreter.reals.get(register), outputs[name], chunk.clone()),
            }
        }
    }
}

fn feed<'a, U: Pod>(
    registers: &mut Registers<'a, U>,
    register: usize,
    column: Column<'a>,
    outputs: &[&mut [u8]],
    chunk: Range<usize>,
) {
    match column {
        Column::Each(memory) => registers.show(register, &cast_slice(memory)[chunk.start..], chunk.len()),
        Column::Output(output) => {
            registers.get_mut(register)[..chunk.len()].copy_from_slice(&cast_slice(outputs[output])[chunk]);
        }
        Column::Uniform(_) if chunk.start > 0 => {}
        Column::Uniform(memory) => registers.get_mut(register).fill(cast_slice(memory)[0]),
    }
}

fn hand_over<U: Pod>(values: &[U], output: &mut [u8], chunk: Range<usize>) {
    cast_slice_mut(output)[chunk.clone()].copy_from_slice(&values[..chunk.len()]);
}
