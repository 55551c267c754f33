//! Products along the middle axis of contiguous floats, in `f64`. No gradient divides, so a factor may be 0.

use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::threads;
use crate::cpu::vector::Compute;
use crate::cpu::{Dense, View};
use crate::{Axis, DType};

/// The product up to each element.
pub fn cumprod(factors: View<'_>, axis: Axis, to: Dense<'_>) {
    match to.dtype {
        DType::F64 => multiply::<f64>(factors.elements(), axis, to.elements()),
        _ => multiply::<f32>(factors.elements(), axis, to.elements()),
    }
}

fn multiply<T: Compute>(factors: &[T], Axis { outer, len, inner }: Axis, to: &mut [T]) {
    let size = threads::task_size(outer, len * inner) * len * inner;
    threads::for_each(to.chunks_mut(size).zip(factors.chunks(size)), |(to, factors)| {
        if inner == 1 {
            // With AVX, a conversion does not wait for what its register held before.
            return autovectorize(
                #[inline(always)]
                move || {
                    for (to, factors) in to.chunks_exact_mut(len).zip(factors.chunks_exact(len)) {
                        let mut product = 1.0;
                        for (to, factor) in to.iter_mut().zip(factors) {
                            product *= factor.to_f64();
                            *to = T::from_f64(product);
                        }
                    }
                },
            );
        }
        let mut products = vec![1.0; inner];
        for (to, factors) in to.chunks_exact_mut(len * inner).zip(factors.chunks_exact(len * inner)) {
            products.fill(1.0);
            for (to, factors) in to.chunks_exact_mut(inner).zip(factors.chunks_exact(inner)) {
                for ((product, factor), to) in products.iter_mut().zip(factors).zip(to) {
                    *product *= factor.to_f64();
                    *to = T::from_f64(*product);
                }
            }
        }
    });
}

/// From the gradient of the product of each line, or if it `is_running` of [`cumprod`], to that of the `factors`.
pub fn product_gradients(factors: View<'_>, upstream: View<'_>, axis: Axis, is_running: bool, to: Dense<'_>) {
    match to.dtype {
        DType::F64 => {
            pull_back::<f64>(factors.elements(), upstream.elements(), axis, is_running, to.elements())
        }
        _ => pull_back::<f32>(factors.elements(), upstream.elements(), axis, is_running, to.elements()),
    }
}

/// A factor's gradient is the product of those before it, times what the products from it on get through those after it.
fn pull_back<T: Compute>(factors: &[T], upstream: &[T], axis: Axis, is_running: bool, to: &mut [T]) {
    /// The products before a factor are kept for so many at a time, and otherwise only where such a stretch begins.
    const STRETCH: usize = 1024;
    let Axis { outer, len, inner } = axis;
    let (results, per_task) = (upstream.len() / outer, threads::task_size(outer, len * inner));
    threads::for_each(to.chunks_mut(per_task * len * inner).enumerate(), |(task, to)| {
        let (mut starts, mut before) = (Vec::new(), [0.0; STRETCH]);
        for (block, column) in (0..to.len() / len).map(|line| (line / inner, line % inner)) {
            let (outer, to) = (task * per_task + block, &mut to[block * len * inner..]);
            let (factors, upstream) = (&factors[outer * len * inner..], &upstream[outer * results..]);
            let factor = |step: usize| factors[step * inner + column].to_f64();
            starts.clear();
            starts.extend((0..len).step_by(STRETCH).scan(1.0, |product, start| {
                (start.saturating_sub(STRETCH)..start).for_each(|step| *product *= factor(step));
                Some((start, *product))
            }));
            let mut after = if is_running { 0.0 } else { upstream[column].to_f64() };
            for &(start, mut product) in starts.iter().rev() {
                let steps = start..len.min(start + STRETCH);
                for step in steps.clone() {
                    before[step - start] = product;
                    product *= factor(step);
                }
                for step in steps.rev() {
                    if is_running {
                        after += upstream[step * inner + column].to_f64();
                    }
                    to[step * inner + column] = T::from_f64(before[step - start] * after);
                    after *= factor(step);
                }
            }
        }
    });
}
