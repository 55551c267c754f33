//! A second loop for the cheapest functions of integers, in the width that those are stored in.
//!
//! Integer lanes have 64 bits, so a vector would hold an eighth of the bytes that fit it. Here the compiler sees the widening,
//! the plain function and the narrowing together, and drops the first and the last.

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::cpu::machine::isa::{Vectorized, dispatch_body};
use crate::cpu::machine::simd::Simd;
use crate::cpu::machine::threads;
use crate::cpu::native::Native;
use crate::cpu::{Dense, Input};
use crate::program::{Body, Kind};
use crate::{DType, Scalar};

/// The elements of one call of the loop, for which a number is spread out.
const TILE: usize = 512;

/// Computes the bytes of results from as many elements of each operand.
type TileFn<T> = fn([&[T]; 2], &mut [u8]);

pub(crate) fn run_on_integers<B: Body>(inputs: &[Input<'_>], to: Dense<'_>) -> bool {
    fn run<B: Body, T: Native>(operands: [&[T]; 2], to: &mut [u8]) {
        // As for `f64`, there is no copy for wider vectors than AVX2's, which already wait for the cache.
        dispatch_body::<f64, _>(Loop::<B, T> { operands, to, body: PhantomData });
    }
    let dtype =
        inputs.iter().find_map(|input| if let Input::View(view) = input { Some(view.dtype) } else { None });
    let Some(dtype) = dtype.filter(|&dtype| to.dtype == if gives_flags::<B>() { DType::Bool } else { dtype })
    else {
        return false;
    };
    match dtype {
        DType::U8 => in_tiles(inputs, to, run::<B, u8>),
        DType::I32 => in_tiles(inputs, to, run::<B, i32>),
        DType::U32 => in_tiles(inputs, to, run::<B, u32>),
        DType::I64 => in_tiles(inputs, to, run::<B, i64>),
        _ => false,
    }
}

const fn gives_flags<B: Body>() -> bool {
    matches!(B::OUTPUTS, [Kind::Bool])
}

#[derive(Clone, Copy)]
enum Operand<'a, T> {
    Each(&'a [T]),
    Number(T),
}

fn in_tiles<T: Native>(inputs: &[Input<'_>], to: Dense<'_>, run: TileFn<T>) -> bool {
    let (len, size, mut operands) = (to.len(), to.dtype.size(), [Operand::Number(T::zeroed()); 2]);
    for (operand, input) in operands.iter_mut().zip(inputs) {
        *operand = match *input {
            Input::View(view) if view.dtype == T::DTYPE && view.layout.is_run_of(len) => {
                Operand::Each(&cast_slice(view.memory)[view.layout.offset()..])
            }
            Input::Number(Scalar::Int(number)) if T::from_i64(number).to_i64() == number => {
                Operand::Number(T::from_i64(number))
            }
            _ => return false,
        };
    }
    // A simple element is one of at least four bytes.
    let together = size_of::<u32>().div_ceil(size_of::<T>());
    let per_task = (threads::task_size(len / together, 1) * together).next_multiple_of(TILE);
    threads::for_each(to.memory.chunks_mut(per_task * size).enumerate(), |(task, to)| {
        let mut spread = [[T::zeroed(); TILE]; 2];
        for (spread, operand) in spread.iter_mut().zip(&operands) {
            if let Operand::Number(number) = *operand {
                spread.fill(number);
            }
        }
        for (start, to) in (task * per_task..).step_by(TILE).zip(to.chunks_mut(TILE * size)) {
            let part =
                |i: usize| if let Operand::Each(all) = operands[i] { &all[start..] } else { &spread[i][..] };
            run([part(0), part(1)], to);
        }
    });
    true
}

struct Loop<'a, B, T> {
    operands: [&'a [T]; 2],
    to: &'a mut [u8],
    body: PhantomData<B>,
}

impl<B: Body, T: Native> Vectorized for Loop<'_, B, T> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let [a, b] = self.operands;
        if const { gives_flags::<B>() } {
            fill::<B, T, u8>(a, b, self.to);
        } else {
            fill::<B, T, T>(a, b, cast_slice_mut(self.to));
        }
    }
}

#[inline(always)]
fn fill<B: Body, T: Native, U: Native>(a: &[T], b: &[T], to: &mut [U]) {
    for ((to, a), b) in to.iter_mut().zip(a).zip(b) {
        *to = U::from_i64(B::of_integers([a.to_i64(), b.to_i64()]));
    }
}
