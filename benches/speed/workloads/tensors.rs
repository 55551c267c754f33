//! The workloads on plain tensors. `scale` multiplies the length of the first axis.

use std::hint::black_box;

use situ::prelude::*;

use super::formulas::{self, EPS, Standardizer, gelu_tanh};
use super::operations::Shape::Plain;
use super::operations::{self, traffic};
use crate::array::{Array, mean};
use crate::case::{Case, Inputs};

pub const ROWS: usize = 4096;
pub const WIDTH: usize = 1024;

pub fn add_small(scale: usize) -> Result<Case> {
    let mut inputs = Inputs::default();
    let (a, b) = (inputs.normal::<f32>([16 * scale])?, inputs.normal::<f32>([16 * scale])?);
    let thousand_additions = move || {
        for _ in 1..1000 {
            drop(black_box((&a + &b)?));
        }
        &a + &b
    };
    Ok(Case::with_formula("add_small", inputs, None, thousand_additions, |terms, i| {
        terms[0].at(i) + terms[1].at(i)
    }))
}

pub fn matmul_2000(scale: usize) -> Result<Case> {
    operations::matmul::<f32>(Plain(&[2000 * scale, 2000]), Plain(&[2000, 2000]))
}

pub fn softmax(scale: usize) -> Result<Case> {
    operations::softmax::<f32>(Plain(&[ROWS * scale, WIDTH]), 1)
}

/// A matrix, with a weight and a bias for each column.
fn affine_inputs(scale: usize) -> Result<(Inputs, [Tensor<Auto>; 3])> {
    let mut inputs = Inputs::default();
    let tensors = [inputs.normal([ROWS * scale, WIDTH])?, inputs.normal([WIDTH])?, inputs.normal([WIDTH])?];
    Ok((inputs, tensors))
}

#[device_fn]
#[allow(clippy::excessive_precision, reason = "the same digits as in the peers' workloads")]
fn gelu_of_affine(x: f32, w: f32, b: f32) -> f32 {
    let u = x * w + b;
    0.5 * u * (1.0 + (0.7978845608 * (u + 0.044715 * u * u * u)).tanh())
}

pub fn chain(scale: usize) -> Result<Case> {
    let (inputs, [x, w, b]) = affine_inputs(scale)?;
    let work = traffic::<f32>(2 * x.len());
    let formula = |inputs: &[Array], i| gelu_tanh(inputs[0].at(i) * inputs[1].at(i) + inputs[2].at(i));
    Ok(Case::with_formula("chain", inputs, work, move || gelu_of_affine::map(&x, &w, &b), formula))
}

/// A function of the affine inputs, and its three gradients. `check` gets those inputs and the upstream gradient.
fn gradients(
    operation: &str,
    scale: usize,
    function: fn(&[Tensor<Auto>; 3]) -> Result<Tensor<Auto>>,
    check: fn([&Array; 4], &[Array]) -> Result<()>,
) -> Result<Case> {
    let (mut inputs, tensors) = affine_inputs(scale)?;
    let upstream = inputs.normal::<f32>(tensors[0].shape())?;
    // Forward reads the matrix and writes the result. Backward reads it and the upstream, and writes a gradient.
    let work = traffic::<f32>(5 * upstream.len());
    let tensors = tensors.map(|tensor| tensor.requires_grad());
    let call = move || {
        let (gradients, [x, w, b]) = (function(&tensors)?.backward_with(&upstream)?, &tensors);
        Ok([gradients.get(x)?, gradients.get(w)?, gradients.get(b)?])
    };
    Ok(Case::new(operation, inputs, work, call, move |inputs, results| {
        let inputs = inputs.arrays()?;
        check(std::array::from_fn(|i| &inputs[i]), results)
    }))
}

/// The sum of `term(position)` down one column of `matrix`.
fn column_sum(matrix: &Array, column: usize, term: impl Fn(usize) -> f64) -> f64 {
    (column..matrix.values.len()).step_by(WIDTH).map(term).sum()
}

pub fn chain_grad(scale: usize) -> Result<Case> {
    let function = |[x, w, b]: &[Tensor<Auto>; 3]| gelu_of_affine::map(x, w, b);
    gradients("chain_grad", scale, function, |[x, w, b, upstream], results| {
        let by_affine = |i| {
            let u = x.at(i) * w.at(i) + b.at(i);
            upstream.at(i) * (gelu_tanh(u + 1e-6) - gelu_tanh(u - 1e-6)) / 2e-6
        };
        results[0].matches_formula(|i| by_affine(i) * w.at(i))?;
        results[1].matches_formula(|column| column_sum(x, column, |i| by_affine(i) * x.at(i)))?;
        results[2].matches_formula(|column| column_sum(x, column, by_affine))
    })
}

pub fn layer_norm_grad(scale: usize) -> Result<Case> {
    let function = |[x, w, b]: &[Tensor<Auto>; 3]| x.layer_norm(w, b, EPS);
    gradients("layer_norm_grad", scale, function, |[x, w, _, upstream], results| {
        let rows: Vec<_> = (0..x.shape[0]).map(|row| Standardizer::of_row(x, row * WIDTH)).collect();
        let standard = |i: usize| rows[i / WIDTH].apply(x.at(i));
        let by_standard = |i| upstream.at(i) * w.at(i);
        results[0].matches_formula(|i| {
            let row = || (0..WIDTH).map(|column| i - i % WIDTH + column);
            let (shift, tilt) =
                (mean(row().map(by_standard)), mean(row().map(|j| by_standard(j) * standard(j))));
            rows[i / WIDTH].factor * (by_standard(i) - shift - standard(i) * tilt)
        })?;
        results[1].matches_formula(|column| column_sum(x, column, |i| upstream.at(i) * standard(i)))?;
        results[2].matches_formula(|column| column_sum(x, column, |i| upstream.at(i)))
    })
}

#[device_fn]
fn own_softmax(x: Row) -> Row {
    let powers = (x - x.max()).exp();
    powers / powers.sum()
}

pub fn user_softmax() -> Result<Case> {
    let formula = |x: &Array, i| formulas::softmax(x, 1, i);
    operations::unary::<f32>("softmax 1", Plain(&[ROWS, WIDTH]), |x| own_softmax::map(x), formula)
}

#[device_fn]
fn rms_norm(x: Row, weight: Row, eps: f32) -> Row {
    x * ((x * x).mean() + eps).sqrt().recip() * weight
}

pub fn user_rms_norm() -> Result<Case> {
    let (inputs, [x, weight, _]) = affine_inputs(1)?;
    let work = traffic::<f32>(2 * x.len());
    let formula = |inputs: &[Array], i| {
        inputs[0].at(i) / (mean(inputs[0].line(1, i).map(|x| x * x)) + EPS).sqrt() * inputs[1].at(i)
    };
    Ok(Case::with_formula("rms_norm", inputs, work, move || rms_norm::map(&x, &weight, EPS), formula))
}
