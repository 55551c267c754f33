//! Weighted sums of a few positions along an axis, which is what resizing and adaptive pooling are.

use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::threads;
use crate::cpu::vector::Compute;
use crate::cpu::{Dense, View};
use crate::{Axis, DType};

/// Along the middle axis of the contiguous `from`, position `i` of the result is the sum of `weights[tap, i]` times position
/// `ids[tap, i]`. A negative id is no tap. If it `is_transposed`, position `i` is added to those instead.
pub fn blend(from: View<'_>, axis: Axis, [ids, weights]: [View<'_>; 2], is_transposed: bool, to: Dense<'_>) {
    let count = ids.layout.shape()[1];
    match to.dtype {
        DType::F64 => run::<f64>(
            from.elements(),
            axis,
            (ids.elements(), weights.elements(), count),
            is_transposed,
            to.elements(),
        ),
        _ => run::<f32>(
            from.elements(),
            axis,
            (ids.elements(), weights.elements(), count),
            is_transposed,
            to.elements(),
        ),
    }
}

fn run<T: Compute>(
    from: &[T],
    Axis { outer, len, inner }: Axis,
    (ids, weights, count): (&[i64], &[T], usize),
    is_transposed: bool,
    to: &mut [T],
) {
    let results = to.len() / outer;
    let per_task = threads::task_size(outer, ids.len() * inner);
    threads::for_each(
        to.chunks_mut(per_task * results).zip(from.chunks(per_task * len * inner)),
        |(to, from)| {
            autovectorize(
                #[inline(always)]
                || {
                    for (to, from) in to.chunks_exact_mut(results).zip(from.chunks_exact(len * inner)) {
                        to.fill(T::ZERO);
                        for (ids, weights) in ids.chunks_exact(count).zip(weights.chunks_exact(count)) {
                            add_tap(from, inner, ids, weights, is_transposed, to);
                        }
                    }
                },
            );
        },
    );
}

#[inline(always)]
fn add_tap<T: Compute>(
    from: &[T],
    inner: usize,
    ids: &[i64],
    weights: &[T],
    is_transposed: bool,
    to: &mut [T],
) {
    let taps = ids.iter().map(|&id| id as usize).zip(weights);
    match (inner, is_transposed) {
        (1, false) => {
            for ((id, &weight), sum) in taps.zip(to) {
                if let Some(&term) = from.get(id) {
                    *sum += weight * term;
                }
            }
        }
        (1, true) => {
            for ((id, &weight), &term) in taps.zip(from) {
                if let Some(sum) = to.get_mut(id) {
                    *sum += weight * term;
                }
            }
        }
        _ => {
            for (position, (id, &weight)) in taps.enumerate().filter(|(_, (id, _))| id.cast_signed() >= 0) {
                let [source, target] = if is_transposed { [position, id] } else { [id, position] };
                for (sum, &term) in
                    to[target * inner..][..inner].iter_mut().zip(&from[source * inner..][..inner])
                {
                    *sum += weight * term;
                }
            }
        }
    }
}
