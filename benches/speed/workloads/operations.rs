//! Cases of one built-in operation, for any shape, layout and float type.

use situ::Float;
use situ::prelude::*;

use super::formulas::{self, EPS, Standardizer};
use crate::array::Array;
use crate::case::{Case, Checked, Inputs, Work};

/// The shape and layout of a random input.
#[derive(Clone, Copy)]
pub enum Shape<'a> {
    Plain(&'a [usize]),
    /// A matrix of this shape whose columns are contiguous.
    Transposed([usize; 2]),
}

fn draw<E: Float>(inputs: &mut Inputs, shape: Shape<'_>) -> Result<Tensor<Auto, E>> {
    match shape {
        Shape::Plain(shape) => inputs.normal(shape),
        Shape::Transposed(shape) => inputs.in_order(&Tensor::randn(shape)?, &[1, 0]),
    }
}

/// Reading or writing so many elements.
pub fn traffic<E>(elements: usize) -> Work {
    Work::Bytes(elements * size_of::<E>())
}

/// An operation of one tensor, whose result has the same shape.
pub fn unary<E: Float + Checked>(
    operation: impl Into<String>,
    shape: Shape<'_>,
    call: impl Fn(&Tensor<Auto, E>) -> Result<Tensor<Auto, E>> + 'static,
    formula: impl Fn(&Array, usize) -> f64 + 'static,
) -> Result<Case> {
    let mut inputs = Inputs::default();
    let x = draw(&mut inputs, shape)?;
    let work = traffic::<E>(2 * x.len());
    Ok(Case::with_formula(operation, inputs, work, move || call(&x), move |inputs, i| formula(&inputs[0], i)))
}

pub fn contiguous(shape: Shape<'_>) -> Result<Case> {
    unary::<f32>("contiguous", shape, Tensor::contiguous, Array::at)
}

pub fn gelu<E: Float + Checked>(shape: Shape<'_>) -> Result<Case> {
    let formula = |x: f64| 0.5 * x * libm::erfc(-x / 2_f64.sqrt());
    unary::<E>("gelu", shape, Tensor::gelu, move |x, i| formula(x.at(i)))
}

pub fn softmax<E: Float + Checked>(shape: Shape<'_>, axis: usize) -> Result<Case> {
    let formula = move |x: &Array, i| formulas::softmax(x, axis, i);
    unary::<E>(format!("softmax {axis}"), shape, move |x| x.softmax(axis as isize), formula)
}

/// `right` may lack leading axes.
pub fn add<E: Float + Checked>(left: Shape<'_>, right: Shape<'_>) -> Result<Case> {
    let mut inputs = Inputs::default();
    let (a, b) = (draw::<E>(&mut inputs, left)?, draw::<E>(&mut inputs, right)?);
    let work = traffic::<E>(2 * a.len() + b.len());
    Ok(Case::with_formula("add", inputs, work, move || &a + &b, |terms, i| terms[0].at(i) + terms[1].at(i)))
}

pub fn layer_norm<E: Float + Checked>(matrix: Shape<'_>) -> Result<Case> {
    let mut inputs = Inputs::default();
    let x = draw::<E>(&mut inputs, matrix)?;
    let (weight, bias) = (inputs.normal::<E>([x.dim(1)?])?, inputs.normal::<E>([x.dim(1)?])?);
    let work = traffic::<E>(2 * x.len());
    let formula = |inputs: &[Array], i| {
        Standardizer::of_row(&inputs[0], i).apply(inputs[0].at(i)) * inputs[1].at(i) + inputs[2].at(i)
    };
    Ok(Case::with_formula("layer_norm", inputs, work, move || x.layer_norm(&weight, &bias, EPS), formula))
}

pub fn sum(shape: &[usize], axis: usize) -> Result<Case> {
    reduction("sum", shape, axis, Tensor::sum, |total, x| total + x)
}

pub fn max(shape: &[usize], axis: usize) -> Result<Case> {
    reduction("max", shape, axis, Tensor::max, f64::max)
}

fn reduction(
    operation: &str,
    shape: &[usize],
    axis: usize,
    call: fn(&Tensor<Auto>, isize) -> Result<Tensor<Auto>>,
    join: fn(f64, f64) -> f64,
) -> Result<Case> {
    let mut inputs = Inputs::default();
    let x = inputs.normal(shape)?;
    let (len, stride, work) =
        (shape[axis], shape[axis + 1..].iter().product::<usize>(), traffic::<f32>(x.len()));
    let formula = move |inputs: &[Array], i: usize| {
        inputs[0].line(axis, i / stride * len * stride + i % stride).reduce(join).unwrap_or(f64::NAN)
    };
    Ok(Case::with_formula(
        format!("{operation} {axis}"),
        inputs,
        work,
        move || call(&x, axis as isize),
        formula,
    ))
}

/// With a vector on either side, memory is what bounds it.
pub fn matmul<E: Float + Checked>(left: Shape<'_>, right: Shape<'_>) -> Result<Case> {
    let mut inputs = Inputs::default();
    let (a, b) = (draw::<E>(&mut inputs, left)?, draw::<E>(&mut inputs, right)?);
    let work = match a.rank().min(b.rank()) {
        1 => traffic::<E>(a.len() + b.len()),
        _ => Work::Flop(2 * a.len() * b.dim(-1)?),
    };
    let formula = |sides: &[Array], i| formulas::matmul(&sides[0], &sides[1], i);
    Ok(Case::with_formula("matmul", inputs, work, move || a.matmul(&b), formula))
}

pub fn conv2d([batch, channels, height, width]: [usize; 4], filters: usize, size: usize) -> Result<Case> {
    let mut inputs = Inputs::default();
    let images = inputs.normal::<f32>([batch, channels, height, width])?;
    let weight = inputs.normal::<f32>([filters, channels, size, size])?;
    let work = Work::Flop(2 * weight.len() * batch * (height - size + 1) * (width - size + 1));
    let formula = |inputs: &[Array], i| formulas::conv2d(&inputs[0], &inputs[1], i);
    Ok(Case::with_formula("conv2d", inputs, work, move || images.conv2d(&weight), formula))
}
