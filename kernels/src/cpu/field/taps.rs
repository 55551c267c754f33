//! Reading and adding at constant offsets. Inside its axis a tap is a run of memory, and only the rim looks at the edge.

use std::ops::Range;

use bytemuck::cast_slice;

use crate::cpu::View;
use crate::cpu::interpreter::Registers;
use crate::cpu::machine::isa::autovectorize;
use crate::cpu::native::with_native;
use crate::cpu::reader::read_run;
use crate::cpu::vector::Compute;
use crate::field::MAX_RANK;
use crate::program::FieldCall;
use crate::program::field::Offset;
use crate::{Field, Layout};

/// The elements of a chunk that lie in one row.
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// The number of the first in the chunk, and in the call.
    pub at: usize,
    pub start: usize,
    pub len: usize,
    /// Its indices along the last axes.
    pub position: [usize; MAX_RANK],
}

/// The last `MAX_RANK` of `values`, after `filler` if there are fewer.
pub(super) fn last_axes(values: &[usize], filler: usize) -> [usize; MAX_RANK] {
    std::array::from_fn(|axis| {
        (axis + values.len()).checked_sub(MAX_RANK).map_or(filler, |axis| values[axis])
    })
}

/// The indexed axes of a field. Entries before these mean nothing.
pub(super) struct Plane {
    field: Field,
    sizes: [usize; MAX_RANK],
    strides: [usize; MAX_RANK],
}

impl Plane {
    fn new(field: Field, layout: &Layout) -> Self {
        Self { field, sizes: last_axes(layout.shape(), 1), strides: last_axes(layout.strides(), 0) }
    }

    pub(super) fn contiguous(field: Field, shape: &[usize]) -> Self {
        Self::new(field, &Layout::contiguous(shape))
    }

    fn axes(&self) -> Range<usize> {
        MAX_RANK - self.field.rank()..MAX_RANK
    }

    /// Calls `visit` with parts of `run`, and with where the tap finds the first element of each, unless it reads 0.
    #[inline(always)]
    fn for_each_part(&self, run: &Run, offset: &Offset, mut visit: impl FnMut(Range<usize>, Option<usize>)) {
        const LAST: usize = MAX_RANK - 1;
        let place = |axis: usize, step: usize| {
            let index = (run.position[axis] + step) as i64 + offset[axis];
            Some(self.field.edge.resolve(index, self.sizes[axis] as i64)? as usize * self.strides[axis])
        };
        let Some(row) = (self.axes().start..LAST).try_fold(0, |row, axis| Some(row + place(axis, 0)?)) else {
            return visit(0..run.len, None);
        };
        let first = run.position[LAST] as i64 + offset[LAST];
        let [start, end] =
            [-first, self.sizes[LAST] as i64 - first].map(|step| step.clamp(0, run.len as i64) as usize);
        if start < end {
            visit(start..end, place(LAST, start).map(|column| row + column));
        }
        for step in (0..start).chain(end..run.len) {
            visit(step..step + 1, place(LAST, step).map(|column| row + column));
        }
    }

    /// Adds the `terms` of a chunk at `offset` from their own places, as far as those lie in `sums`, which begin at `first`.
    pub(super) fn deposit<T: Compute>(
        &self,
        runs: &[Run],
        offset: &Offset,
        terms: &[T],
        sums: &mut [T],
        first: usize,
    ) {
        for run in runs {
            let origin =
                run.start - self.axes().map(|axis| run.position[axis] * self.strides[axis]).sum::<usize>();
            self.for_each_part(run, offset, |part, place| {
                let Some(start) = place.map(|place| origin + place) else { return };
                let (skipped, at) = (first.saturating_sub(start), start.saturating_sub(first));
                if let Some((terms, sums)) = terms[run.at..][part].get(skipped..).zip(sums.get_mut(at..)) {
                    add(terms, sums);
                }
            });
        }
    }
}

/// Adds as many `terms` as there are `sums` for.
#[inline(always)]
pub(super) fn add<T: Compute>(terms: &[T], sums: &mut [T]) {
    if let ([term], [sum, ..]) = (terms, &mut *sums) {
        return *sum += *term;
    }
    autovectorize(
        #[inline(always)]
        || sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += term),
    );
}

/// A `Near` that is read.
pub(super) struct Source<'a> {
    view: View<'a>,
    plane: Plane,
    origins: Layout,
}

impl<'a> Source<'a> {
    pub(super) fn new(call: &FieldCall<'a, &'a [u8]>, input: usize) -> Self {
        let layout = call.layout(input);
        let origins = call.origins(input, &layout).merged();
        Self { view: call.view(input), plane: Plane::new(call.code.field(input), &layout), origins }
    }

    /// Gives each of `taps`, which are registers and offsets, its elements for a chunk. If that is one run of whole vectors,
    /// it `may_lend`.
    pub(super) fn read<'r, T: Compute>(
        &self,
        runs: &[Run],
        taps: &[(usize, Offset)],
        may_lend: bool,
        registers: &mut Registers<'r, T>,
    ) where
        'a: 'r,
    {
        let (View { memory, dtype, .. }, stride) = (self.view, self.plane.strides[MAX_RANK - 1]);
        let plain: Option<&[T]> = (dtype == T::DTYPE && stride <= 1).then(|| cast_slice(memory));
        for run in runs {
            let origin = self.origins.offset_of(run.start);
            for &(register, ref offset) in taps {
                self.plane.for_each_part(run, offset, |part, place| {
                    let is_whole = may_lend && part.len() == run.len;
                    if let (Some(stored), Some(place), true) = (plain, place, is_whole && stride == 1) {
                        return registers.show(register, &stored[origin + place..], run.len);
                    }
                    match (
                        &mut registers.get_mut(register)[run.at..][part],
                        place.map(|place| origin + place),
                        plain,
                    ) {
                        (to, None, _) => to.fill(T::ZERO),
                        ([to], Some(at), Some(stored)) => *to = stored[at],
                        (to, Some(at), Some(stored)) if stride == 1 => {
                            to.copy_from_slice(&stored[at..][..to.len()])
                        }
                        (to, Some(at), _) => {
                            with_native!(dtype, U => read_run(&cast_slice::<_, U>(memory)[at..], stride, to))
                        }
                    }
                });
            }
        }
    }
}
