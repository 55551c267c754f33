//! The second derivative of an operation, against finite differences of its reference's gradient.
//!
//! With `y` the result and `w` an upstream gradient, the gradient of `w · y` is taken along some direction, and
//! differentiated again: by each input, and by `w`. Every third element of `w` is exactly 0, where a guard against
//! `0 × ∞` could hide a term.

use std::rc::Rc;

use situ::{Device, Result, Tensor};

use super::case::{Found, Operand, Reference};
use super::{Kind, Sample, read};
use crate::reference::{Array, Real, Tape};

const STEP: f64 = 1e-6;

/// From inputs, directions and `w` to those derivatives, and then the tracked gradient of each input.
pub(super) type Curvature = Box<dyn Fn(&[Operand], &[Operand], &[f64]) -> Result<Vec<Found>>>;

type Operation<D, E, R> = Rc<dyn Fn(&[Tensor<D, E>]) -> Result<Tensor<D, R>>>;

pub(super) fn of<D: Device, E: Sample, R: Sample>(operation: Operation<D, E, R>) -> Curvature {
    Box::new(move |inputs, directions, weights| {
        let tensors = inputs
            .iter()
            .map(|(array, layout)| layout.tensor(array).map(E::tracked))
            .collect::<Result<Vec<_>>>()?;
        let result = operation(&tensors)?.cast::<f64>()?;
        let weights = Tensor::<D, f64>::from_slice(weights, result.shape())?.requires_grad();
        let first = (&result * &weights)?.sum_all()?.backward_tracked()?;
        let mut along = weights.sum_all()?.mul(0)?;
        for (tensor, (direction, _)) in tensors.iter().zip(directions) {
            let direction = Tensor::<D, f64>::from_vec(direction.values(), tensor.shape())?;
            along = (along + E::gradient(&first, tensor)?.cast::<f64>()?.mul(direction)?.sum_all())?;
        }
        let second = along.backward()?;
        let of_inputs =
            |gradients| tensors.iter().map(move |tensor| E::gradient(gradients, tensor)?.cast::<f64>());
        let all = of_inputs(&second).chain([second.get(&weights)]).chain(of_inputs(&first));
        all.map(|tensor| tensor.and_then(|tensor| Ok((tensor.shape().to_vec(), read(&tensor)?)))).collect()
    })
}

/// The reference's gradient of each input and then its result, `step` along `directions`.
fn at(
    reference: &Reference,
    inputs: &[Operand],
    directions: &[Operand],
    step: f64,
    weights: &[f64],
) -> Vec<Vec<f64>> {
    let moved = |((input, _), (direction, _)): (&Operand, &Operand)| {
        Array::zip([input, direction], &|[x, direction]| Real::variable(x.value + step * direction.value))
    };
    let variables: Vec<_> = inputs.iter().zip(directions).map(moved).collect();
    let (result, tape) = (reference(&variables), Tape::take());
    let gradient = tape.gradient(&result.items, weights);
    variables
        .iter()
        .map(|variable| variable.items.iter().map(&gradient).collect())
        .chain([result.values()])
        .collect()
}

pub(super) fn check(
    subject: &Curvature,
    reference: &Reference,
    inputs: &[Operand],
    directions: &[Operand],
    tolerance: f64,
) -> Result<(), String> {
    let result = at(reference, inputs, directions, 0.0, &[]).pop().expect("the result comes last");
    if result.iter().any(|y| !y.is_finite()) {
        return Ok(());
    }
    let weights: Vec<_> =
        (0..result.len()).map(|i| [1.0, 0.0, -0.5][i % 3] * (1.0 + (i % 5) as f64 / 4.0)).collect();
    let [below, center, above] =
        [-STEP, 0.0, STEP].map(|step| at(reference, inputs, directions, step, &weights));
    let slopes = |(above, below): (&Vec<f64>, Vec<f64>)| {
        above.iter().zip(below).map(|(a, b)| (a - b) / (2.0 * STEP)).collect()
    };
    let expected = above.iter().zip(below).map(slopes).chain(center);
    let numbered = |what| (0..inputs.len()).map(move |i| format!("{what} {i}"));
    let names = numbered("second derivative")
        .chain(["the derivative by upstream".into()])
        .chain(numbered("tracked gradient"));

    let kind = Kind { tolerance, ..f64::KIND };
    let found = subject(inputs, directions, &weights).map_err(|error| error.to_string())?;
    for ((name, expected), (_, found)) in names.zip(expected).zip(found) {
        // Where the truth is zero, differences give their own rounding, which is no scale for an error.
        let mut expected: Vec<f64> = expected;
        if expected.iter().all(|x| x.abs() < 1e-8) {
            expected.fill(0.0);
        }
        kind.compare(&found, &expected).map_err(|difference| format!("in {name}, {difference}"))?;
    }
    Ok(())
}
