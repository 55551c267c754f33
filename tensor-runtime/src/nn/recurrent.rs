//! The recurrent layers.

use super::Mode;
use super::init::uniform;
use crate::error::{AtCaller, Result, ensure};
use crate::memory::vec_with_room;
use crate::module::Visitor;
use crate::ops::{Cell, Recurrent, check_dropout};
use crate::options::{GruOptions, LstmOptions};
use crate::raw::{Arg, Raw, checked_len};
use crate::tensor::Call;
use crate::{Device, Float, Module, Of, On, Param, Tensor, ToDevice};

/// An LSTM's hidden state and its cell.
type LstmState<D, E> = (Tensor<D, E>, Tensor<D, E>);
/// The outputs, and the `N` parts of the state.
type Results<T, const N: usize> = (T, [T; N]);

/// Layers of long short-term memory, from `[batch, length, inputs]` to `[batch, length, hidden]`.
///
/// Its state is `(h, c)`, each of `[layers, batch, hidden]`. A bidirectional one has outputs of twice the width, and a
/// state of twice the layers. A single sequence, `[length, inputs]`, has no batch axis in either.
///
/// Its parameters have PyTorch's names, such as `weight_ih_l0`, and are reached through
/// [`parameters`](Module::parameters).
///
/// ```
/// use situ::prelude::*;
///
/// let lstm = nn::Lstm::<Cpu>::new(3, 8, 2)?;
/// let (outputs, (h, c)) = lstm.forward(Tensor::<Cpu>::randn([4, 10, 3])?)?;
/// assert_eq!((outputs.shape(), h.shape()), (&[4, 10, 8][..], &[2, 4, 8][..]));
///
/// // The same sequences go on, and the gradient stops at the cut.
/// let (more, state) = lstm.forward_from(Tensor::<Cpu>::randn([4, 5, 3])?, (h.detach(), c.detach()))?;
/// # Ok::<(), situ::Error>(())
/// ```
#[derive(Debug, Module)]
pub struct Lstm<D: Device, E: Float = f32>(#[module(flatten)] Stack<D, E>);

impl<D: Device, E: Float> Lstm<D, E> {
    /// Layers with biases, in one direction. All values start uniform within ±1/√`hidden`.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `hidden` or `layers` is 0.
    #[track_caller]
    pub fn new(inputs: usize, hidden: usize, layers: usize) -> Result<Self> {
        Self::with(inputs, hidden, layers, LstmOptions::new())
    }

    /// [`new`](Self::new) with options.
    ///
    /// # Errors
    /// Also unless the dropout is from 0 to 1.
    #[track_caller]
    pub fn with(inputs: usize, hidden: usize, layers: usize, options: LstmOptions) -> Result<Self> {
        Stack::new(Cell::Lstm, [inputs, hidden, layers], options).map(Self)
    }

    /// The last layer's output at each step, and the state after the last step. It starts from zeros.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) for another width, and for sequences without a step.
    #[track_caller]
    pub fn forward(&self, x: impl On<D> + Of<E>) -> Result<(Tensor<D, E>, LstmState<D, E>)> {
        self.0.run(Tensor::from_operand(x)?, []).map(|(outputs, state)| (outputs, <[_; 2]>::into(state)))
    }

    /// [`forward`](Self::forward) from the state `(h, c)`.
    #[track_caller]
    pub fn forward_from(
        &self,
        x: impl On<D> + Of<E>,
        (h, c): (impl On<D> + Of<E>, impl On<D> + Of<E>),
    ) -> Result<(Tensor<D, E>, LstmState<D, E>)> {
        let (x, state) = (Tensor::from_operand(x)?, [Tensor::from_operand(h)?, Tensor::from_operand(c)?]);
        self.0.run(x, state).map(|(outputs, state)| (outputs, <[_; 2]>::into(state)))
    }
}

/// Layers of gated recurrent units. They are used as an [`Lstm`] is, but their state is `h` alone.
#[derive(Debug, Module)]
pub struct Gru<D: Device, E: Float = f32>(#[module(flatten)] Stack<D, E>);

impl<D: Device, E: Float> Gru<D, E> {
    /// As [`Lstm::new`].
    #[track_caller]
    pub fn new(inputs: usize, hidden: usize, layers: usize) -> Result<Self> {
        Self::with(inputs, hidden, layers, GruOptions::new())
    }

    /// [`new`](Self::new) with options.
    #[track_caller]
    pub fn with(inputs: usize, hidden: usize, layers: usize, options: GruOptions) -> Result<Self> {
        Stack::new(Cell::Gru, [inputs, hidden, layers], options).map(Self)
    }

    /// As [`Lstm::forward`].
    #[track_caller]
    pub fn forward(&self, x: impl On<D> + Of<E>) -> Result<(Tensor<D, E>, Tensor<D, E>)> {
        self.0.run(Tensor::from_operand(x)?, []).map(|(outputs, [h])| (outputs, h))
    }

    /// [`forward`](Self::forward) from the state `h`.
    #[track_caller]
    pub fn forward_from(
        &self,
        x: impl On<D> + Of<E>,
        h: impl On<D> + Of<E>,
    ) -> Result<(Tensor<D, E>, Tensor<D, E>)> {
        self.0.run(Tensor::from_operand(x)?, [Tensor::from_operand(h)?]).map(|(outputs, [h])| (outputs, h))
    }
}

#[derive(Debug, Module)]
struct Stack<D: Device, E: Float> {
    #[module(flatten)]
    weights: Named<D, E>,
    cell: Cell,
    options: LstmOptions,
    mode: Mode<D>,
}

impl<D: Device, E: Float> Stack<D, E> {
    #[track_caller]
    fn new(cell: Cell, sizes @ [_, hidden, _]: [usize; 3], options: LstmOptions) -> Result<Self> {
        let mut weights = Named { names: Vec::new(), values: Vec::new() };
        for (name, shape) in names_and_shapes(cell, sizes, options).at_caller()? {
            weights.names.push(name);
            weights.values.push(uniform(&shape, hidden)?);
        }
        Ok(Self { weights, cell, options, mode: Mode::new() })
    }

    #[track_caller]
    fn run<const GIVEN: usize, const N: usize>(
        &self,
        x: Tensor<D, E>,
        state: [Tensor<D, E>; GIVEN],
    ) -> Result<Results<Tensor<D, E>, N>> {
        let weights: Vec<_> = self.weights.values.iter().map(|weight| weight.slot.get()).collect();
        let options = if self.mode.is_training() { self.options } else { self.options.dropout(0.0) };
        let state = state.map(|part| part.raw().into_owned());
        let (outputs, state) = run(self.cell, &weights, options, &x.raw(), &state).at_caller()?;
        Ok((Tensor::new(outputs), std::array::from_fn(|part| Tensor::new(state[part].clone()))))
    }
}

/// Parameters under names that are no paths of fields. Unlike a map, it keeps PyTorch's order.
#[derive(Debug, ToDevice)]
struct Named<D: Device, E: Float> {
    names: Vec<String>,
    values: Vec<Param<D, E>>,
}

impl<D: Device, E: Float> Module<D> for Named<D, E> {
    fn visit(&self, visitor: &mut Visitor<'_>) {
        for (name, value) in self.names.iter().zip(&self.values) {
            visitor.field(name, true, |visitor| value.visit(visitor));
        }
    }

    fn visit_mut(&mut self, visitor: &mut Visitor<'_>) {
        self.visit(visitor);
    }
}

// These two are not generic, so that users' crates do not compile them.

fn names_and_shapes(
    cell: Cell,
    [inputs, hidden, layers]: [usize; 3],
    options: LstmOptions,
) -> Result<Vec<(String, Vec<usize>)>> {
    ensure!(
        hidden > 0 && layers > 0,
        InvalidArgument,
        "{}: the hidden size and the number of layers must be at least 1, but are {hidden} and {layers}",
        cell.name()
    );
    check_dropout(options.dropout)?;
    let suffixes = if options.bidirectional { &["", "_reverse"][..] } else { &[""] };
    let (rows, count) = (checked_len(&[cell.gates(), hidden])?, if options.bias { 4 } else { 2 });
    let mut all = vec_with_room(layers.saturating_mul(suffixes.len() * count))?;
    for layer in 0..layers {
        let width = if layer == 0 { inputs } else { suffixes.len() * hidden };
        let parts = [
            ("weight_ih", &[rows, width][..]),
            ("weight_hh", &[rows, hidden]),
            ("bias_ih", &[rows]),
            ("bias_hh", &[rows]),
        ];
        for suffix in suffixes {
            all.extend(
                parts[..count]
                    .iter()
                    .map(|(name, shape)| (format!("{name}_l{layer}{suffix}"), shape.to_vec())),
            );
        }
    }
    Ok(all)
}

#[track_caller]
fn run(cell: Cell, weights: &[Raw], options: LstmOptions, x: &Raw, state: &[Raw]) -> Result<(Raw, Vec<Raw>)> {
    let _call = Call::start(cell.name());
    let LstmOptions { bias, bidirectional, dropout } = options;
    let layers = Recurrent {
        cell,
        weights: weights.chunks(if bias { 4 } else { 2 }).collect(),
        directions: if bidirectional { 2 } else { 1 },
        dropout,
    };
    let results = layers.run(x, state)?;
    results.0.check_for_nan(&weights.iter().chain(state).chain([x]).map(Arg::Tensor).collect::<Vec<_>>())?;
    Ok(results)
}
