//! Gradients that the user computes.

use std::panic::Location;

use situ_kernels::Dims;

use super::{Derivation, Edge, Step};
use crate::error::{AtCaller, Result, error};
use crate::raw::{Arg, Raw};
use crate::scope::with_gradients;

/// From the gradient of a result to that of each input.
type CustomRule = Box<dyn Fn(Raw) -> Result<Vec<Raw>> + Send>;

impl Raw {
    /// These values, with a history in which they came from `inputs`, and `rule`, given at `location`, is their gradient.
    pub(crate) fn with_gradient(
        &self,
        inputs: &[Self],
        rule: CustomRule,
        location: &'static Location<'static>,
    ) -> Self {
        let shapes: Vec<_> = inputs.iter().map(|input| Dims::from_slice(input.shape())).collect();
        let apply = move |step: &mut Step<'_>| {
            let Some(upstream) = &step.upstream[0] else { return Ok(()) };
            // The rule may take gradients of its own.
            let mut gradients = with_gradients(|| rule(upstream.detach()))?;
            check_shapes(&gradients, &shapes).at(location)?;
            gradients.iter_mut().for_each(|gradient| gradient.set_origin(None));
            if step.is_tracked() {
                refusal(step.inputs.iter().cloned().chain(upstream.edge()), location)
                    .of_all(gradients.iter_mut().map(Some));
            }
            gradients.into_iter().enumerate().for_each(|(input, gradient)| step.give(input, gradient));
            Ok(())
        };
        let inputs: Vec<_> = inputs.iter().map(Arg::Tensor).collect();
        Derivation::new().jointly(&inputs, &[], apply).holding_tensors().of(self.detach())
    }
}

fn check_shapes(gradients: &[Raw], shapes: &[Dims]) -> Result<()> {
    match gradients
        .iter()
        .map(Raw::shape)
        .zip(shapes)
        .enumerate()
        .find(|(_, (given, shape))| *given != &shape[..])
    {
        Some((input, (given, shape))) => Err(error!(
            Shape,
            "with_gradient: input {input} is {shape:?}, but the rule gave it a gradient of {given:?}"
        )
        .with_hint("the gradient of an input that was broadcast must be summed over those axes")),
        None => Ok(()),
    }
}

/// The rule of gradients that depend on `inputs` in a way that is not known. It fails only if a pass needs it.
fn refusal(inputs: impl Iterator<Item = Edge>, location: &'static Location<'static>) -> Derivation {
    let refuse = move |_: &mut Step<'_>| {
        let error = error!(
            Autograd,
            "with_gradient has no second derivative, since its rule may compute with anything"
        );
        Err(error.with_hint(
            "write the function with tensor operations or as a `#[device_fn]`, or `detach` its gradient",
        ))
        .at(location)
    };
    let mut derivation = Derivation::new();
    derivation.push_edges(inputs, &[], Box::new(refuse));
    derivation
}
