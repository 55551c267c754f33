//! The tiles of an element function, fed to the interpreter.

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::cpu::interpreter::{CHUNK, Interpreter};
use crate::cpu::machine::isa::{Vectorized, dispatch_body};
use crate::cpu::machine::simd::{Numbers, Simd};
use crate::cpu::pieces;
use crate::cpu::vector::{Compute, Vector};
use crate::ir::{Port, Schedule, Source, Type};
use crate::program::loops::Column;

/// What a compiled loop would do.
pub(super) fn interpret_tile<T: Compute>(
    schedule: &Schedule,
    len: usize,
    inputs: &[Column<'_>],
    outputs: &mut [&mut [u8]],
) {
    dispatch_body::<T, true>(Tile::<T> { schedule, len, inputs, outputs, real: PhantomData });
}

struct Tile<'a, 'b, T> {
    schedule: &'a Schedule,
    len: usize,
    inputs: &'a [Column<'a>],
    outputs: &'a mut [&'b mut [u8]],
    real: PhantomData<T>,
}

impl<T: Compute> Vectorized for Tile<'_, '_, T> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (lanes, width) = (Vector::<S, T>::new(simd), Vector::<S, T>::LANES);
        let mut interpreter = Interpreter::new(lanes, self.schedule);
        for chunk in pieces(self.len, CHUNK * width) {
            for &Port { name, of, register } in &self.schedule.inputs {
                let Source::Input(input) = name else { unreachable!("an element function has no row") };
                let (memory, range) = match self.inputs[input] {
                    Column::Each(memory) => (memory, chunk.clone()),
                    Column::Output(output) => (&*self.outputs[output], chunk.clone()),
                    Column::Uniform(_) if chunk.start > 0 => continue,
                    Column::Uniform(memory) if of == Type::Int => {
                        interpreter.ints[register] = [lanes.load_ints(cast_slice(memory)); CHUNK];
                        continue;
                    }
                    Column::Uniform(memory) => {
                        interpreter.reals[register] =
                            [Numbers::load(simd, &cast_slice::<_, T>(memory)[..width]); CHUNK];
                        continue;
                    }
                };
                if of == Type::Int {
                    for (to, from) in interpreter.ints[register]
                        .iter_mut()
                        .zip(cast_slice(memory)[range].chunks_exact(width))
                    {
                        *to = lanes.load_ints(from);
                    }
                } else {
                    for (to, from) in interpreter.reals[register]
                        .iter_mut()
                        .zip(cast_slice::<_, T>(memory)[range].chunks_exact(width))
                    {
                        *to = Numbers::load(simd, from);
                    }
                }
            }
            interpreter.run(chunk.len() / width);
            for &Port { name, of, register } in &self.schedule.outputs {
                let memory = &mut *self.outputs[name];
                if of == Type::Int {
                    for (&from, to) in interpreter.ints[register]
                        .iter()
                        .zip(cast_slice_mut(memory)[chunk.clone()].chunks_exact_mut(width))
                    {
                        lanes.store_ints(from, to);
                    }
                } else {
                    for (from, to) in interpreter.reals[register]
                        .iter()
                        .zip(cast_slice_mut::<_, T>(memory)[chunk.clone()].chunks_exact_mut(width))
                    {
                        from.store(to);
                    }
                }
            }
        }
    }
}
