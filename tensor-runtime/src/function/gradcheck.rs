//! Checking a gradient against finite differences.

use crate::error::{AtCaller, Result, error};
use crate::ops::{Generator, with_generator};
use crate::scope::with_gradients;
use crate::{Device, Tensor};

const STEP: f64 = 1e-6;
const ABSOLUTE_TOLERANCE: f64 = 1e-5;
const RELATIVE_TOLERANCE: f64 = 1e-3;

/// Checks the gradient of `function` at `inputs` against central differences.
///
/// It works in `f64`, which every `#[device_fn]` accepts, because `f32` is too coarse for differences. It calls
/// `function` twice for each input element, so keep the inputs small, and away from corners such as `abs` at 0.
/// Every call gets the same random numbers. If `function` calls [`grad`](Tensor::grad), this checks a second derivative.
///
/// ```
/// use situ::prelude::*;
///
/// #[device_fn]
/// fn swiglu(gate: f32, value: f32) -> f32 {
///     gate / (1.0 + (-gate).exp()) * value
/// }
/// let (gate, value) = (Tensor::<Cpu, f64>::randn([2, 3])?, Tensor::randn([3])?);
/// situ::gradcheck(|[gate, value]| swiglu::map(gate, value), [&gate, &value])?;
/// # Ok::<(), situ::Error>(())
/// ```
///
/// # Errors
/// [`Autograd`](crate::ErrorKind::Autograd) for the first element whose gradient differs by more than 1e-5 plus a
/// thousandth, naming the input, the position and both values. Errors of `function` are passed on.
#[track_caller]
pub fn gradcheck<D: Device, const N: usize>(
    function: impl Fn([&Tensor<D, f64>; N]) -> Result<Tensor<D, f64>>,
    inputs: [&Tensor<D, f64>; N],
) -> Result<()> {
    // The outputs get random weights: with a plain sum, every gradient of a softmax would be 0.
    let weighted = |inputs: [&Tensor<D, f64>; N]| {
        with_generator(Generator::new(0), || {
            let output = function(inputs)?;
            (&output * Tensor::randn(output.shape())?)?.sum_all()
        })
    };
    let tracked = inputs.map(|input| input.detach().requires_grad());
    let total = with_gradients(|| weighted(tracked.each_ref()))?;
    let grads = if total.raw().origin().is_some() { total.backward()? } else { crate::Gradients::default() };
    for (i, input) in tracked.iter().enumerate() {
        let values = input.to_vec()?;
        let computed =
            if grads.contains(&input.raw()) { grads.get(input)?.to_vec()? } else { vec![0.0; values.len()] };
        for (position, (&value, computed)) in values.iter().zip(computed).enumerate() {
            let at = |value: f64| {
                let (mut moved, mut arguments) = (values.clone(), tracked.each_ref());
                moved[position] = value;
                let moved = Tensor::from_vec(moved, input.shape())?.requires_grad();
                arguments[i] = &moved;
                with_gradients(|| weighted(arguments))?.item()
            };
            let step = STEP * value.abs().max(1.0);
            let estimate = (at(value + step)? - at(value - step)?) / (2.0 * step);
            let agrees = (computed - estimate).abs()
                <= ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * estimate.abs()
                && estimate.is_finite();
            if !agrees {
                let place = format!("input {i} at position {position}, where it is {value}");
                return Err(error!(
                    Autograd,
                    "the gradient of {place}, is {computed}, but finite differences give {estimate}"
                ))
                .at_caller();
            }
        }
    }
    Ok(())
}
