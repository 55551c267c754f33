//! Products along the middle axis of contiguous floats, in `f64`. No gradient divides, so a factor may be 0.

use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::machine::threads;
use crate::cpu::vector::Compute;
use crate::cpu::{Dense, View};
use crate::{Axis, DType};

/// The product of each line, or if it `is_running` that up to each element.
pub fn products(factors: View<'_>, axis: Axis, is_running: bool, to: Dense<'_>) {
    match to.dtype {
        DType::F64 => multiply::<f64>(factors.elements(), axis, is_running, to.elements()),
        _ => multiply::<f32>(factors.elements(), axis, is_running, to.elements()),
    }
}

fn multiply<T: Compute>(factors: &[T], Axis { outer, len, inner }: Axis, is_running: bool, to: &mut [T]) {
    let (results, per_task) = (to.len() / outer, threads::task_size(outer, len * inner));
    let tasks = to.chunks_mut(per_task * results).zip(factors.chunks(per_task * len * inner));
    threads::for_each(tasks, |(to, factors)| {
        let mut products = vec![1.0; inner];
        for (to, factors) in to.chunks_exact_mut(results).zip(factors.chunks_exact(len * inner)) {
            match (inner, is_running) {
                (1, false) => to[0] = T::from_f64(product(factors)),
                (1, true) => {
                    let mut product = 1.0;
                    for (to, factor) in to.iter_mut().zip(factors) {
                        product *= factor.to_f64();
                        *to = T::from_f64(product);
                    }
                }
                _ => {
                    products.fill(1.0);
                    for (step, factors) in factors.chunks_exact(inner).enumerate() {
                        let to = &mut to[if is_running { step * inner } else { 0 }..];
                        for ((product, factor), to) in products.iter_mut().zip(factors).zip(to) {
                            *product *= factor.to_f64();
                            *to = T::from_f64(*product);
                        }
                    }
                }
            }
        }
    });
}

fn product<T: Compute>(factors: &[T]) -> f64 {
    let (groups, rest) = factors.as_chunks::<{ 2 * MAX_LANES }>();
    let mut product = rest.iter().map(|factor| factor.to_f64()).product();
    autovectorize(
        #[inline(always)]
        || {
            let mut lanes = [1.0; 2 * MAX_LANES];
            for group in groups {
                lanes.iter_mut().zip(group).for_each(|(lane, factor)| *lane *= factor.to_f64());
            }
            for half in [16, 8, 4, 2, 1] {
                (0..half).for_each(|lane| lanes[lane] *= lanes[lane + half]);
            }
            product *= lanes[0];
        },
    );
    product
}

/// From the gradient of [`products`] to that of its `factors`.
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
