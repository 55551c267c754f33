//! One step of a recurrent layer, after its products. The formulas and the order of the gates are PyTorch's.
//!
//! Their gradients are derived from their traces: compiled for so many arguments, they would slow the build.

use situ_macros::device_fn;

use super::activation::sigmoid;

/// Returns the next hidden state and the next cell.
#[device_fn(builtin, no_gradient)]
pub fn lstm(input: f32, forget: f32, candidate: f32, output: f32, cell: f32) -> (f32, f32) {
    let cell = sigmoid(forget) * cell + sigmoid(input) * candidate.tanh();
    (sigmoid(output) * cell.tanh(), cell)
}

/// Returns the next hidden state. Each gate has a term from the input and one from the state.
#[device_fn(builtin, no_gradient)]
pub fn gru(
    reset: f32,
    update: f32,
    candidate: f32,
    state_reset: f32,
    state_update: f32,
    state_candidate: f32,
    hidden: f32,
) -> f32 {
    let candidate = (candidate + sigmoid(reset + state_reset) * state_candidate).tanh();
    candidate + sigmoid(update + state_update) * (hidden - candidate)
}
