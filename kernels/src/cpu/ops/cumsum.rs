//! Running sums along an axis. Those of floats are kept in `f64`.

use crate::Axis;
use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::threads;
use crate::cpu::native::{Native, Working, with_native};
use crate::cpu::{Dense, View};

const TILE: usize = 512;

/// The running sums along the middle axis of the contiguous `from`, from its end if `reversed`.
pub fn cumsum(from: View<'_>, axis: Axis, reversed: bool, to: Dense<'_>) {
    with_native!(from.dtype, T => running_sums::<T>(from.elements(), axis, reversed, to.elements()));
}

fn running_sums<T: Native>(from: &[T], Axis { outer, len, inner }: Axis, reversed: bool, to: &mut [T]) {
    let size = threads::task_size(outer, len * inner) * len * inner;
    threads::for_each(from.chunks(size).zip(to.chunks_mut(size)), |(from, to)| {
        let blocks = from.chunks_exact(len * inner).zip(to.chunks_exact_mut(len * inner));
        if inner > 1 {
            return blocks.for_each(|(from, to)| down_columns(from, [len, inner], reversed, to));
        }
        if size_of::<T>() == 2 && len >= TILE / 8 {
            return blocks.for_each(|(from, to)| along_halves(from, reversed, to));
        }
        // With AVX, a conversion does not wait for what its register held before.
        autovectorize(
            #[inline(always)]
            move || {
                for (from, to) in blocks {
                    let terms = from.iter().zip(to);
                    if reversed { along_line(terms.rev()) } else { along_line(terms) }
                }
            },
        );
    });
}

/// The `terms` come with their places in the result.
#[inline(always)]
fn along_line<'a, T: Native>(terms: impl Iterator<Item = (&'a T, &'a mut T)>) {
    let mut sum = T::Wide::ZERO;
    for (&term, out) in terms {
        sum = sum.plus(T::Wide::load(term));
        *out = sum.store();
    }
}

/// Halves are converted a tile at a time, since one by one that would take as long as the sums.
fn along_halves<T: Native>(from: &[T], reversed: bool, to: &mut [T]) {
    let (mut buffer, mut sum) = ([0.0; TILE], 0.0);
    let mut tiles = from.chunks(TILE).zip(to.chunks_mut(TILE));
    while let Some((from, to)) = if reversed { tiles.next_back() } else { tiles.next() } {
        let values = &mut buffer[..from.len()];
        T::to_f32s(from, values);
        let add = |value: &mut f32| {
            sum += f64::from(*value);
            *value = sum as f32;
        };
        if reversed {
            values.iter_mut().rev().for_each(add)
        } else {
            values.iter_mut().for_each(add)
        }
        T::from_f32s(values, to);
    }
}

fn down_columns<T: Native>(from: &[T], [len, inner]: [usize; 2], reversed: bool, to: &mut [T]) {
    const COLUMNS: usize = 64;
    for column in (0..inner).step_by(COLUMNS) {
        let sums = &mut [T::Wide::ZERO; COLUMNS][..COLUMNS.min(inner - column)];
        for step in 0..len {
            let start = if reversed { len - 1 - step } else { step } * inner + column;
            for ((sum, &term), out) in sums.iter_mut().zip(&from[start..]).zip(&mut to[start..]) {
                *sum = sum.plus(T::Wide::load(term));
                *out = sum.store();
            }
        }
    }
}
