//! The compiled loop of an element function, over plain slices.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use crate::cpu::machine::cache::{STREAM_AHEAD, prefetch};
use crate::cpu::machine::isa::{Vectorized, dispatch_body};
use crate::cpu::machine::simd::{MAX_LANES, Numbers, Simd};
use crate::cpu::vector::{Compute, Floats, Vector};
use crate::program::loops::{Column, Extent};
use crate::program::{Kind, MAX_PORTS, Ports, Program};

pub(crate) fn run_tile<P: Program, T: Compute>(
    extent: &Extent<'_>,
    inputs: &[Column<'_>],
    outputs: &mut [&mut [u8]],
) {
    dispatch_body::<T, _>(Tile::<P, T> { extent, inputs, outputs, program: PhantomData });
}

struct Tile<'a, 'b, P, T> {
    extent: &'a Extent<'a>,
    inputs: &'a [Column<'a>],
    outputs: &'a mut [&'b mut [u8]],
    program: PhantomData<(P, T)>,
}

impl<P: Program, T: Compute> Vectorized for Tile<'_, '_, P, T> {
    const IS_COSTLY: bool = P::IS_COSTLY;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (lanes, &Extent { len, runs, .. }) = (Vector::<S, T>::new(simd), self.extent);
        let mut cursor = Cursor::<P, S, T>::new(simd, self.extent, self.inputs, self.outputs);
        for _ in 0..runs {
            let mut start = 0;
            while start < len {
                // The last vector ends with the run, and so may overlap the one before it.
                cursor.at = start.min(len - Vector::<S, T>::LANES);
                P::run(lanes, &mut cursor);
                start += Vector::<S, T>::LANES;
            }
            cursor.go_to_next_run(len);
        }
    }
}

/// A place in all tiles of a call. Their lengths are checked once, since a check of each access would take more
/// instructions than most functions do.
///
/// A whole vector from `at` on lies inside one of the runs, whenever a port is used.
struct Cursor<'a, P, S, T> {
    lanes: Vector<S, T>,
    at: usize,
    /// The first element of each input, and a mask for `at`: all ones, or zero for a uniform one.
    inputs: [(*const u8, usize); 2 * MAX_PORTS],
    /// The elements from one run of each input to the next.
    steps: [usize; 2 * MAX_PORTS],
    outputs: [*mut u8; MAX_PORTS],
    borrow: PhantomData<&'a mut P>,
}

impl<'a, P: Program, S: Simd, T: Compute> Cursor<'a, P, S, T> {
    #[inline(always)]
    fn new(
        simd: S,
        &Extent { len, runs, steps }: &Extent<'_>,
        inputs: &'a [Column<'_>],
        outputs: &'a mut [&mut [u8]],
    ) -> Self {
        let holds = |memory: &[u8], kind: Kind, step: usize, len: usize| {
            let (size, end) =
                (Self::size_of(kind), runs.wrapping_sub(1).saturating_mul(step).saturating_add(len));
            memory.len() / size >= end && memory.as_ptr().addr().is_multiple_of(size)
        };
        assert!(len >= MAX_LANES);
        let mut cursor = Self {
            lanes: Vector::new(simd),
            at: 0,
            inputs: [(std::ptr::null(), 0); _],
            steps: [0; _],
            outputs: [std::ptr::null_mut(); _],
            borrow: PhantomData,
        };
        for (i, output) in outputs[..P::OUTPUTS.len()].iter_mut().enumerate() {
            assert!(holds(output, P::OUTPUTS[i], len, len));
            cursor.outputs[i] = output.as_mut_ptr();
        }
        for (i, &input) in inputs[..P::INPUTS.len()].iter().enumerate() {
            let (kind, step) = (P::INPUTS[i], steps.get(i).copied().unwrap_or(0));
            cursor.steps[i] = step;
            cursor.inputs[i] = match input {
                Column::Each(memory) if holds(memory, kind, step, len) => (memory.as_ptr(), usize::MAX),
                Column::Uniform(memory) if holds(memory, kind, step, MAX_LANES) => (memory.as_ptr(), 0),
                Column::Output(index)
                    if P::OUTPUTS[index] == kind && runs == 1 && len.is_multiple_of(MAX_LANES) =>
                {
                    (cursor.outputs[index], usize::MAX)
                }
                _ => unreachable!("a tile has the length and the type of its port"),
            };
        }
        cursor
    }

    #[inline(always)]
    fn size_of(kind: Kind) -> usize {
        if kind == Kind::Int { size_of::<i64>() } else { size_of::<T>() }
    }

    #[inline(always)]
    fn go_to_next_run(&mut self, len: usize) {
        for (i, &kind) in P::INPUTS.iter().enumerate() {
            self.inputs[i].0 = self.inputs[i].0.wrapping_add(self.steps[i].wrapping_mul(Self::size_of(kind)));
        }
        for (i, &kind) in P::OUTPUTS.iter().enumerate() {
            self.outputs[i] = self.outputs[i].wrapping_add(len * Self::size_of(kind));
        }
    }

    /// Asks for what comes some way after `here`. Narrow vectors are too slow to wait for memory.
    #[inline(always)]
    fn ask_ahead(here: &[T]) {
        if const { Vector::<S, T>::LANES * size_of::<T>() >= 32 } {
            prefetch(here.as_ptr().wrapping_byte_add(STREAM_AHEAD));
        }
    }

    /// The elements of an input here. `U` is `T` or `i64`.
    #[inline(always)]
    fn input<U>(&self, index: usize) -> &[U] {
        assert!(size_of::<U>() == size_of::<T>() || P::INPUTS[index] == Kind::Int);
        let (first, mask) = self.inputs[..P::INPUTS.len()][index];
        // SAFETY: `new` checked that the input is aligned and has whole vectors of its kind wherever `at` can be.
        // `U` is no larger than that kind, and any bits are a value of it.
        unsafe { std::slice::from_raw_parts(first.cast::<U>().add(self.at & mask), Vector::<S, T>::LANES) }
    }

    /// The elements of an output here. `U` is `T` or `i64`.
    #[inline(always)]
    fn output<U>(&mut self, index: usize) -> &mut [U] {
        assert!(size_of::<U>() == size_of::<T>() || P::OUTPUTS[index] == Kind::Int);
        let first = self.outputs[..P::OUTPUTS.len()][index];
        // SAFETY: As in `input`. The outputs are borrowed mutably for as long as the cursor lives.
        unsafe { std::slice::from_raw_parts_mut(first.cast::<U>().add(self.at), Vector::<S, T>::LANES) }
    }
}

impl<S: Simd, P: Program, T: Compute> Ports<Vector<S, T>> for Cursor<'_, P, S, T> {
    #[inline(always)]
    fn real(&mut self, index: usize) -> Floats<S, T> {
        Self::ask_ahead(self.input(index));
        Numbers::load(self.lanes.0, self.input(index))
    }

    #[inline(always)]
    fn int(&mut self, index: usize) -> [S::I64s; 2] {
        self.lanes.load_ints(self.input(index))
    }

    #[inline(always)]
    fn set_real(&mut self, index: usize, value: Floats<S, T>) {
        Self::ask_ahead(self.output(index));
        value.store(self.output(index));
    }

    #[inline(always)]
    fn set_int(&mut self, index: usize, value: [S::I64s; 2]) {
        let lanes = self.lanes;
        lanes.store_ints(value, self.output(index));
    }
}
