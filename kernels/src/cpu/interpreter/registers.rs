//! The interpreter's registers. Each is a chunk of plain numbers.

use std::cell::Cell;

use bytemuck::{Pod, cast_slice_mut};

use crate::cpu::machine::cache::CACHE_LINE;
use crate::cpu::take_front;

thread_local! {
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Memory for registers, with any contents. It goes back to its thread, in whose cache it stays.
pub(in crate::cpu) struct Room(Vec<u8>);

impl Room {
    pub(in crate::cpu) fn new() -> Self {
        Self(SPARE.try_with(Cell::take).unwrap_or_default())
    }

    pub(super) fn aligned(&mut self, bytes: usize) -> &mut [u8] {
        if self.0.len() < bytes + CACHE_LINE {
            self.0 = vec![0; bytes + CACHE_LINE];
        }
        let misalignment = self.0.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        &mut self.0[misalignment..]
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.0)));
    }
}

/// Those of one type.
pub(in crate::cpu) struct Registers<'a, U>(Vec<Register<'a, U>>);

struct Register<'a, U> {
    own: &'a mut [U],
    /// What it holds instead, if that is an input which is read where it lies.
    lent: Option<&'a [U]>,
}

impl<'a, U: Pod> Registers<'a, U> {
    /// `count` of `len` numbers, from the front of `memory`.
    pub(super) fn new(memory: &mut &'a mut [u8], count: usize, len: usize) -> Self {
        let all = cast_slice_mut::<_, U>(take_front(memory, count * len * size_of::<U>()));
        Self(all.chunks_exact_mut(len).map(|own| Register { own, lent: None }).collect())
    }

    #[inline(always)]
    pub(in crate::cpu) fn get(&self, register: usize) -> &[U] {
        let Register { own, lent } = &self.0[register];
        lent.unwrap_or(own)
    }

    /// For filling it. It has any contents.
    #[inline(always)]
    pub(in crate::cpu) fn get_mut(&mut self, register: usize) -> &mut [U] {
        let Register { own, lent } = &mut self.0[register];
        *lent = None;
        own
    }

    /// Makes it start with the first `len` of `values`. They are not copied if there are enough for all of it.
    #[inline(always)]
    pub(in crate::cpu) fn show(&mut self, register: usize, values: &'a [U], len: usize) {
        match values.get(..self.0[register].own.len()) {
            Some(enough) => self.0[register].lent = Some(enough),
            None => self.get_mut(register)[..len].copy_from_slice(&values[..len]),
        }
    }

    /// Takes a register's memory out, so that the others can be read while it is written.
    #[inline(always)]
    pub(super) fn take(&mut self, register: usize) -> &'a mut [U] {
        std::mem::take(&mut self.0[register].own)
    }

    #[inline(always)]
    pub(super) fn put_back(&mut self, register: usize, own: &'a mut [U]) {
        self.0[register].own = own;
    }
}
