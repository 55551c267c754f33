//! The compiled loop of an element function, over plain slices.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use crate::cpu::machine::cache::{STREAM_AHEAD, prefetch};
use crate::cpu::machine::isa::{Vectorized, dispatch_body};
use crate::cpu::machine::simd::{MAX_LANES, Numbers, Simd};
use crate::cpu::vector::{Compute, Floats, Vector};
use crate::program::loops::Column;
use crate::program::{Kind, MAX_PORTS, Ports, Program};

pub(crate) fn run_tile<P: Program, T: Compute>(len: usize, inputs: &[Column<'_>], outputs: &mut [&mut [u8]]) {
    dispatch_body::<T, false>(Tile::<P, T> { len, inputs, outputs, program: PhantomData });
}

struct Tile<'a, 'b, P, T> {
    len: usize,
    inputs: &'a [Column<'a>],
    outputs: &'a mut [&'b mut [u8]],
    program: PhantomData<(P, T)>,
}

impl<P: Program, T: Compute> Vectorized for Tile<'_, '_, P, T> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (lanes, len) = (Vector::<S, T>::new(simd), self.len);
        let mut cursor = Cursor::<P, S, T>::new(simd, len, self.inputs, self.outputs);
        while cursor.at < len {
            P::run(lanes, &mut cursor);
            cursor.at += Vector::<S, T>::LANES;
        }
    }
}

/// A place in all tiles of a call. Their lengths are checked once, since a check of each access would take more
/// instructions than most functions do.
///
/// `at` is a multiple of the lanes below the length of the tile, whenever a port is used.
struct Cursor<'a, P, S, T> {
    lanes: Vector<S, T>,
    at: usize,
    /// The first element of each input, and a mask for `at`: all ones, or zero for a uniform one.
    inputs: [(*const u8, usize); 2 * MAX_PORTS],
    outputs: [*mut u8; MAX_PORTS],
    borrow: PhantomData<&'a mut P>,
}

impl<'a, P: Program, S: Simd, T: Compute> Cursor<'a, P, S, T> {
    #[inline(always)]
    fn new(simd: S, len: usize, inputs: &'a [Column<'_>], outputs: &'a mut [&mut [u8]]) -> Self {
        let holds = |memory: &[u8], kind: Kind, len: usize| {
            let size = if kind == Kind::Int { size_of::<i64>() } else { size_of::<T>() };
            memory.len() / size >= len && memory.as_ptr().addr().is_multiple_of(size)
        };
        assert!(len.is_multiple_of(MAX_LANES));
        let mut cursor = Self {
            lanes: Vector::new(simd),
            at: 0,
            inputs: [(std::ptr::null(), 0); _],
            outputs: [std::ptr::null_mut(); _],
            borrow: PhantomData,
        };
        for (i, output) in outputs[..P::OUTPUTS.len()].iter_mut().enumerate() {
            assert!(holds(output, P::OUTPUTS[i], len));
            cursor.outputs[i] = output.as_mut_ptr();
        }
        for (i, &input) in inputs[..P::INPUTS.len()].iter().enumerate() {
            cursor.inputs[i] = match input {
                Column::Each(memory) if holds(memory, P::INPUTS[i], len) => (memory.as_ptr(), usize::MAX),
                Column::Uniform(memory) if holds(memory, P::INPUTS[i], MAX_LANES) => (memory.as_ptr(), 0),
                Column::Output(index) if P::OUTPUTS[index] == P::INPUTS[i] => {
                    (cursor.outputs[index], usize::MAX)
                }
                _ => unreachable!("a tile has the length and the type of its port"),
            };
        }
        cursor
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
