//! A second loop for the cheapest functions, which converts halves as it goes.
//!
//! Other functions have their halves staged as tiles of `f32`. For these, that would take twice as long as the rest.

use std::marker::PhantomData;

use bytemuck::cast_slice;
use half::{bf16, f16};

use crate::DType;
use crate::cpu::halves::{Half, LINE};
use crate::cpu::machine::cache::{STREAM_AHEAD, prefetch};
use crate::cpu::machine::isa::{Vectorized, dispatch_body};
use crate::cpu::machine::simd::{Numbers, Simd};
use crate::cpu::machine::threads;
use crate::cpu::native::Working;
use crate::cpu::vector::Vector;
use crate::cpu::{Dense, Input};
use crate::program::{Ports, Program};

const MAX_INPUTS: usize = 2;

pub(crate) fn run_converting<P: Program>(inputs: &[Input<'_>], to: Dense<'_>) -> bool {
    fn run<P: Program, H: Half>(operands: Operands<'_, H>, to: &mut [H]) {
        dispatch_body::<f32, _>(Loop::<P, H> { operands, to, program: PhantomData });
    }
    match to.dtype {
        DType::F16 => in_tasks(inputs, to.elements(), run::<P, f16>),
        DType::BF16 => in_tasks(inputs, to.elements(), run::<P, bf16>),
        _ => false,
    }
}

#[derive(Clone, Copy)]
enum Operand<'a, H> {
    Each(&'a [H]),
    Number(f32),
}

type Operands<'a, H> = [Operand<'a, H>; MAX_INPUTS];

fn in_tasks<H: Half>(inputs: &[Input<'_>], to: &mut [H], run: fn(Operands<'_, H>, &mut [H])) -> bool {
    let (len, mut operands) = (to.len(), [Operand::Number(0.0); MAX_INPUTS]);
    for (operand, input) in operands.iter_mut().zip(inputs) {
        *operand = match *input {
            Input::View(view) if view.dtype == H::DTYPE && view.layout.is_run_of(len) => {
                Operand::Each(&cast_slice(view.memory)[view.layout.offset()..])
            }
            Input::Number(number) => Operand::Number(f32::from_scalar(number)),
            _ => return false,
        };
    }
    let Some(last) = len.checked_sub(LINE) else { return false };
    let run_from = |start: usize, to: &mut [H]| {
        let part =
            |operand| if let Operand::Each(all) = operand { Operand::Each(&all[start..]) } else { operand };
        run(operands.map(part), to);
    };
    let per_task = threads::task_size(len, 1).next_multiple_of(LINE);
    threads::for_each(to.chunks_mut(per_task).enumerate(), |(task, to)| run_from(task * per_task, to));
    // What is left after the whole lines is done by one that overlaps them.
    run_from(last, &mut to[last..]);
    true
}

/// Computes the whole lines of `to`.
struct Loop<'a, P, H> {
    operands: Operands<'a, H>,
    to: &'a mut [H],
    program: PhantomData<P>,
}

impl<P: Program, H: Half> Vectorized for Loop<'_, P, H> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let lanes = S::F32s::LEN;
        for (line, to) in self.to.as_chunks_mut::<LINE>().0.iter_mut().enumerate() {
            let mut inputs = [[0.0; LINE]; MAX_INPUTS];
            for (operand, wide) in self.operands.iter().zip(&mut inputs).take(P::INPUTS.len()) {
                match *operand {
                    Operand::Each(all) => {
                        let halves = &all[line * LINE..][..LINE];
                        prefetch(halves.as_ptr().wrapping_byte_add(STREAM_AHEAD));
                        for at in (0..LINE / lanes).map(|vector| vector * lanes) {
                            H::load(simd, &halves[at..at + lanes]).store(&mut wide[at..at + lanes]);
                        }
                    }
                    Operand::Number(number) => *wide = [number; LINE],
                }
            }
            prefetch(to.as_ptr().wrapping_byte_add(STREAM_AHEAD));
            for (i, to) in to.chunks_exact_mut(lanes).enumerate() {
                P::run(Vector::<S, f32>::new(simd), &mut Cursor { simd, inputs: &inputs, at: i * lanes, to });
            }
        }
    }
}

/// One vector of a line. The compiler keeps the inputs in registers.
struct Cursor<'a, S, H> {
    simd: S,
    inputs: &'a [[f32; LINE]; MAX_INPUTS],
    at: usize,
    to: &'a mut [H],
}

impl<S: Simd, H: Half> Ports<Vector<S, f32>> for Cursor<'_, S, H> {
    #[inline(always)]
    fn real(&mut self, index: usize) -> S::F32s {
        Numbers::load(self.simd, &self.inputs[index][self.at..self.at + S::F32s::LEN])
    }

    #[inline(always)]
    fn set_real(&mut self, _: usize, value: S::F32s) {
        H::store(self.simd, value, self.to);
    }

    fn int(&mut self, _: usize) -> [S::I64s; 2] {
        unreachable!("a cheap function has only floats")
    }

    fn set_int(&mut self, _: usize, _: [S::I64s; 2]) {
        unreachable!("a cheap function has only floats")
    }
}
