//! Reductions over several axes, products, and the reductions that are built from others.

use situ::{Device, Float, Numeric, Result, Tensor, f16};

use super::reductions::{along_each_axis, variance};
use crate::harness::Values::{Few, RarelySpecial};
use crate::harness::{Case, Sample, assert_close, case, tables, vector};
use crate::reference::{Array, Real, resolve};
use crate::support::on_every_device;

tables!(sums: numbers, moments: floats, extremes: elements, products: numbers, lengths: floats);
on_every_device!(
    long_products_have_their_gradients,
    no_step_overflows_where_the_result_does_not,
    a_length_of_zero_has_the_gradient_zero
);

const BLOCK: &[usize] = &[2, 3, 4, 5];

pub fn over(x: &Array, axes: &[isize], keeps_axes: bool, function: &dyn Fn(&[Real]) -> Real) -> Array {
    let is_reduced =
        |axis: &usize| axes.is_empty() || axes.iter().any(|&named| resolve(named, x.rank()) == *axis);
    let (reduced, others): (Vec<_>, Vec<_>) = (0..x.rank()).partition(is_reduced);
    let sizes = |axes: &[usize]| axes.iter().map(|&axis| x.shape[axis]).collect::<Vec<_>>();
    let lines = [sizes(&others), vec![sizes(&reduced).iter().product()]].concat();
    let result = x.permute(&[others, reduced].concat()).reshape(&lines).reduce(-1, function);
    let kept: Vec<_> = (0..x.rank()).map(|axis| if is_reduced(&axis) { 1 } else { x.shape[axis] }).collect();
    if keeps_axes { result.reshape(&kept) } else { result }
}

/// The cases of both methods, on axes that lie side by side and apart, and on all. `$empty` is reduced as well.
macro_rules! over_axes {
    ($over:ident, $keep:ident, $values:expr, $empty:expr, $function:expr) => {
        [
            case!(|x| x.$keep([0, -1, 2]), over(x, &[0, -1, 2], true, $function))
                .of($values)
                .on_each(&[BLOCK, $empty]),
            case!(|x| x.$over([2, 1]), over(x, &[2, 1], false, $function))
                .of($values)
                .on_each(&[BLOCK, $empty]),
            case!(|x| x.$over([0, 2]), over(x, &[0, 2], false, $function))
                .on(&[BLOCK])
                .of(RarelySpecial)
                .on(&[BLOCK]),
            case!(|x| x.$keep([]), over(x, &[], true, $function)).on_each(&[BLOCK, &[]]),
            case!(|x| x.$keep([-1]), over(x, &[-1], true, $function)).on_each(&[BLOCK, &[]]),
        ]
    };
}

const NO_TERMS: &[usize] = &[2, 3, 0, 5];

fn sums<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    over_axes!(sum_over, sum_keep, Few, NO_TERMS, &Real::sum).into()
}

fn moments<D: Device, E: Float + Sample>() -> Vec<Case> {
    let means = over_axes!(mean_over, mean_keep, Few, NO_TERMS, &Real::mean);
    means.into_iter().chain(over_axes!(var_over, var_keep, Few, NO_TERMS, &variance)).collect()
}

fn extremes<D: Device, E: Sample>() -> Vec<Case> {
    let largest = over_axes!(max_over, max_keep, Few, &[1, 1, 1, 1], &|line| Real::extreme(line, 1.0));
    largest
        .into_iter()
        .chain(over_axes!(min_over, min_keep, Few, &[1, 1, 1, 1], &|line| Real::extreme(line, -1.0)))
        .collect()
}

fn running_products(line: &[Real]) -> Vec<Real> {
    let multiply = |product: &mut Real, &factor: &Real| {
        *product = *product * factor;
        Some(*product)
    };
    line.iter().scan(Real::constant(1.0), multiply).collect()
}

/// `Few` has zeros, and the lines are so short that no integer passes what the reference holds exactly.
fn products<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    let product = |line: &[Real]| running_products(line).pop().unwrap_or(Real::constant(1.0));
    let along = |axis: isize| {
        [
            case!(|x| x.prod(axis), x.reduce(axis, &product)),
            case!(|x| x.cumprod(axis), x.map_lines(axis, &running_products)),
        ]
        .map(|case| {
            case.given(&axis)
                .of(Few)
                .on_each(&[&[6, 3, 7], &[], &[0, 2], &[11]])
                .of(RarelySpecial)
                .on(&[&[5, 5]])
        })
    };
    [0, -1].into_iter().flat_map(along).collect()
}

fn logsumexp(line: &[Real]) -> Real {
    Real::sum(&line.iter().map(|x| x.exp()).collect::<Vec<_>>()).ln()
}

/// The square root, which at its corner takes the slope 0. A line that is broadcast has no spread but rounding.
fn root(x: Real) -> Real {
    if x.value < 1e-20 { Real::ZERO } else { x.sqrt() }
}

fn lengths<D: Device, E: Float + Sample>() -> Vec<Case> {
    let length = |line: &[Real]| root(line.iter().fold(Real::ZERO, |sum, &x| sum + x * x));
    along_each_axis(true, &|axis| {
        vec![
            case!(|x| x.std(axis), x.reduce(axis, &|line| root(variance(line)))),
            case!(|x| x.norm(axis), x.reduce(axis, &length)),
            case!(|x| x.logsumexp(axis), x.reduce(axis, &logsumexp)),
        ]
    })
}

fn no_step_overflows_where_the_result_does_not<D: Device>() -> Result<()> {
    let (large, hidden) = (vector::<D, f32>(&[1000.0, 1000.0])?, vector::<D, f32>(&[f32::NEG_INFINITY; 2])?);
    assert_close(&large.logsumexp(0)?, &[1000.0 + 2_f64.ln()]);
    assert_close(&hidden.logsumexp(0)?, &[f64::NEG_INFINITY]);
    assert_close(&vector::<D, f32>(&[1e30, 1e-30, 1e30, 1e-30])?.prod(0)?, &[1.0]);
    let halves = vector::<D, f16>(&[3000.0, -4000.0].map(f16::from_f32))?;
    assert_close(&halves.norm(0)?, &[5000.0]);
    assert_close(&halves.std(0)?, &[7000.0 / 2_f64.sqrt()]);
    assert_close(
        &Tensor::<D, f16>::full([40, 1, 2], f16::MAX)?.broadcast_to([40, 2, 2])?.mean_over([0, 2])?,
        &[65_504.0; 2],
    );
    Ok(())
}

fn a_length_of_zero_has_the_gradient_zero<D: Device>() -> Result<()> {
    let x = Tensor::<D>::zeros([3])?.requires_grad();
    assert_close(&(x.norm(0)? + x.std(0))?.backward()?.get(&x)?, &[0.0; 3]);
    Ok(())
}

/// Long enough for whole vectors, and for more than one stretch of the CPU's backward pass.
fn long_products_have_their_gradients<D: Device>() -> Result<()> {
    const LEN: usize = 2100;
    let factors: Vec<_> = (0..LEN).map(|i| 1.0 + (i as f64).sin() / 8.0).collect();
    let running: Vec<_> = running_products(&Vec::from_iter(factors.iter().copied().map(Real::constant)))
        .iter()
        .map(|x| x.value)
        .collect();
    let x = vector::<D, f64>(&factors)?.requires_grad();
    let (total, so_far) = (x.prod(0)?, x.cumprod(0)?);
    assert_close(&total, &running[LEN - 1..]);
    assert_close(&so_far, &running);
    assert_close(
        &total.backward()?.get(&x)?,
        &Vec::from_iter(factors.iter().map(|factor| running[LEN - 1] / factor)),
    );
    let slopes = Vec::from_iter((0..LEN).map(|i| running[i..].iter().sum::<f64>() / factors[i]));
    assert_close(&so_far.sum_all()?.backward()?.get(&x)?, &slopes);
    Ok(())
}
