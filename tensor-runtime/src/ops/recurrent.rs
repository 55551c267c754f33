//! LSTM and GRU layers over whole sequences.

use std::sync::{Arc, OnceLock};

use situ_kernels::builtin::recurrent;

use super::Binary;
use crate::autograd::{Derivation, Step};
use crate::backend::Rounding;
use crate::dispatch::map_elements;
use crate::error::{Result, ensure, error};
use crate::raw::{Arg, Raw, args, spliced};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell {
    Lstm,
    Gru,
}

impl Cell {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Lstm => "lstm",
            Self::Gru => "gru",
        }
    }

    pub(crate) fn gates(self) -> usize {
        match self {
            Self::Lstm => 4,
            Self::Gru => 3,
        }
    }

    /// The number of tensors in its state, of which the first is the output.
    fn states(self) -> usize {
        match self {
            Self::Lstm => 2,
            Self::Gru => 1,
        }
    }

    /// The next state, from the terms of the gates. An LSTM's are all in `of_state`.
    fn step(self, of_input: Option<&Raw>, of_state: &Raw, state: &[Raw]) -> Result<Vec<Raw>> {
        let mut gates = of_input.map_or(Ok(Vec::new()), |terms| terms.chunk(self.gates(), 1))?;
        gates.extend(of_state.chunk(self.gates(), 1)?);
        let args: Vec<_> = gates.iter().chain(state.last()).map(Arg::Tensor).collect();
        let kernel = match self {
            Self::Lstm => recurrent::lstm::kernel(),
            Self::Gru => recurrent::gru::kernel(),
        };
        let dtype = of_state.dtype();
        map_elements(kernel, of_state.place(), dtype.precision(), &args, &[dtype; 2][..self.states()])
    }
}

/// A stack of recurrent layers.
pub(crate) struct Recurrent<'a> {
    pub cell: Cell,
    /// For each layer and each of its directions: the weights of the input and of the state, and perhaps their biases.
    pub weights: Vec<&'a [Raw]>,
    pub directions: usize,
    /// Between the layers.
    pub dropout: f64,
}

impl Recurrent<'_> {
    /// The outputs of the last layer, and the state after the last step. An empty `state` stands for zeros.
    pub(crate) fn run(&self, x: &Raw, state: &[Raw]) -> Result<(Raw, Vec<Raw>)> {
        let (name, shape) = (self.cell.name(), x.shape());
        let [inputs, hidden] = [0, 1].map(|weight| self.weights[0][weight].shape()[1]);
        let (batch, length) = match *shape {
            [length, width] if length > 0 && width == inputs => (1, length),
            [batch, length, width] if length > 0 && width == inputs => (batch, length),
            _ => {
                return Err(error!(
                    Shape,
                    "{name} needs [batch, length, {inputs}] with a length of at least 1, but got {shape:?}"
                ));
            }
        };
        let (sweeps, batch_axes) = (self.weights.len(), &shape[..shape.len() - 2]);
        let state_shape = spliced(&[sweeps, hidden], 1..1, batch_axes);
        let by_sweep = |number: usize| {
            let Some(given) = state.get(number) else {
                return Ok(vec![Raw::zeros(x.place(), &[batch, hidden], x.dtype())?; sweeps]);
            };
            ensure!(
                given.shape() == &state_shape[..],
                Shape,
                "{name} needs a state of {state_shape:?} for the input {shape:?}, but got {:?}",
                given.shape()
            );
            given.reshape(&[sweeps * batch, hidden])?.chunk(sweeps, 0)
        };
        let mut states = (0..self.cell.states()).map(by_sweep).collect::<Result<Vec<_>>>()?;

        // An empty batch takes no memory at any length, and one step gives its shapes and gradients.
        let steps = if batch == 0 { 1 } else { length };
        // The rows of one step lie together.
        let mut rows = x.reshape(&[batch, steps, inputs])?.swap_axes(0, 1).flatten(0, 1)?;
        for first in (0..sweeps).step_by(self.directions) {
            let input = if first == 0 { rows } else { rows.dropout(self.dropout)? };
            let mut outputs = Vec::new();
            for sweep in first..first + self.directions {
                let before = states.iter().map(|part| part[sweep].clone()).collect();
                let (output, after) =
                    self.sweep(self.weights[sweep], &input, steps, sweep > first, before)?;
                states.iter_mut().zip(after).for_each(|(part, after)| part[sweep] = after);
                outputs.push(output);
            }
            rows = joined(&outputs, 1)?;
        }
        let width = self.directions * hidden;
        let outputs = rows.reshape(&[steps, batch, width])?.swap_axes(0, 1);
        let states =
            states.iter().map(|part| joined(part, 0)?.reshape(&state_shape)).collect::<Result<_>>()?;
        Ok((outputs.reshape(&spliced(&[length, width], 0..0, batch_axes))?, states))
    }

    /// One layer in one direction: its outputs as rows, and its last state.
    fn sweep(
        &self,
        weights: &[Raw],
        rows: &Raw,
        length: usize,
        is_reversed: bool,
        mut state: Vec<Raw>,
    ) -> Result<(Raw, Vec<Raw>)> {
        let (bias, state_bias) = match (self.cell, &weights[2..]) {
            (Cell::Lstm, [first, second]) => (Some(first.binary(Binary::Add, second)?), None),
            // The reset gate scales a part of the second, so it cannot be added ahead.
            (Cell::Gru, [first, second]) => (Some(first.clone()), Some(second)),
            _ => (None, None),
        };
        let projected =
            rows.multiply(&weights[0].transposed(), bias.as_ref(), rows.rounding(), rows.activation_type())?;
        let (addends, of_input) = match self.cell {
            Cell::Lstm => (projected, Vec::new()),
            Cell::Gru => {
                let bias = Arg::from(state_bias).to_tensor(rows.place(), rows.dtype())?;
                (bias.broadcast_to(projected.shape())?, projected.chunk(length, 0)?)
            }
        };
        let (recurrence, mut outputs) = (Recurrence::new(&weights[1], &addends, length)?, Vec::new());
        for step in (0..length).map(|turn| if is_reversed { length - 1 - turn } else { turn }) {
            state = self.cell.step(of_input.get(step), &recurrence.at(step, &state[0])?, &state)?;
            outputs.push(state[0].clone());
        }
        if is_reversed {
            outputs.reverse();
        }
        Ok((joined(&outputs, 0)?, state))
    }
}

/// `state · weightᵀ + addend`, at each step of a sequence.
///
/// A product and a sum for the weight's gradient at every step would be most of the backward pass. But the addends of all
/// steps are one tensor, whose gradient is that of all results. So its node gives the weight's in one product. Only a
/// tracked pass goes step by step, since it needs the states with their origins, which that node cannot hold.
struct Recurrence<'a> {
    weight: &'a Raw,
    /// The untracked weight, rounded once for all products.
    factor: Raw,
    rounding: Rounding,
    addends: Vec<Raw>,
    /// The untracked state before each step.
    states: Arc<[OnceLock<Raw>]>,
}

impl<'a> Recurrence<'a> {
    /// `addends` has the rows of `length` steps.
    fn new(weight: &'a Raw, addends: &Raw, length: usize) -> Result<Self> {
        let rounding = weight.rounding();
        let states: Arc<[OnceLock<Raw>]> = (0..length).map(|_| OnceLock::new()).collect();
        let kept = Arc::clone(&states);
        let rule = move |step: &mut Step<'_>| {
            let Some(upstream) = step.upstream[0].as_ref().filter(|_| !step.is_tracked()) else {
                return Ok(());
            };
            let states = Raw::concat(&kept.iter().filter_map(OnceLock::get).collect::<Vec<_>>(), 0)?;
            upstream
                .transposed()
                .multiply(&states, None, rounding, states.dtype())
                .map(|sum| step.give(0, sum))
        };
        let derivation = Derivation::new().jointly(&args![weight], &[], rule).holding_tensors();
        let addends = derivation.passing_to(addends).of(addends.detach()).chunk(length, 0)?;
        let factor = rounding.map_or_else(|| Ok(weight.detach()), |half| weight.rounded(half, None))?;
        Ok(Self { weight, factor, rounding, addends, states })
    }

    fn at(&self, number: usize, state: &Raw) -> Result<Raw> {
        let (rounding, dtype) = (self.rounding, state.dtype());
        let untracked = self.states[number].get_or_init(|| state.detach());
        let product = untracked.multiply(&self.factor.transposed(), None, rounding, dtype)?;
        let rule = move |step: &mut Step<'_>| {
            let Some(upstream) = &step.upstream[0] else { return Ok(()) };
            let [state, weight, factor] = [0, 1, 2].map(|number| step.saved[number].tensor());
            if step.wanted(0).is_some() {
                step.give(
                    0,
                    upstream.multiply(
                        if step.is_tracked() { weight } else { factor },
                        None,
                        rounding,
                        dtype,
                    )?,
                );
            }
            if step.wanted(1).is_some() && step.is_tracked() {
                step.give(1, upstream.transposed().multiply(state, None, rounding, dtype)?);
            }
            Ok(())
        };
        let saved = args![state, self.weight, &self.factor];
        Derivation::new().jointly(&saved[..2], &saved, rule).of(product).plus(&self.addends[number])
    }
}

fn joined(parts: &[Raw], axis: isize) -> Result<Raw> {
    match parts {
        [only] => Ok(only.clone()),
        _ => Raw::concat(&parts.iter().collect::<Vec<_>>(), axis),
    }
}
