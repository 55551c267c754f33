//! A workload with its inputs made: the call to time, and the check of its results.

use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use situ::prelude::*;
use situ::{Element, Float, Graph, StateDict, bf16, f16};

use crate::array::{Array, wrong};
use crate::timing;

/// What bounds the speed of one call.
#[derive(Clone, Copy)]
pub enum Work {
    /// Its floating-point operations in matrix products.
    Flop(usize),
    /// The bytes that it has to read and write.
    Bytes(usize),
}

impl Work {
    pub fn amount(self) -> usize {
        let (Self::Flop(amount) | Self::Bytes(amount)) = self;
        amount
    }
}

/// An element type of results.
pub trait Checked: Element {
    /// What rounding may do to the result of one operation.
    const TOLERANCE: f64;
}

impl Checked for f32 {
    const TOLERANCE: f64 = 1e-4;
}

impl Checked for f64 {
    /// Peers save their results as `f32`.
    const TOLERANCE: f64 = 2e-7;
}

impl Checked for f16 {
    const TOLERANCE: f64 = 2e-3;
}

impl Checked for bf16 {
    const TOLERANCE: f64 = 1.6e-2;
}

impl Checked for u8 {
    const TOLERANCE: f64 = 0.0;
}

impl Checked for i32 {
    const TOLERANCE: f64 = 0.0;
}

impl Checked for u32 {
    const TOLERANCE: f64 = 0.0;
}

impl Checked for i64 {
    const TOLERANCE: f64 = 0.0;
}

impl Checked for bool {
    const TOLERANCE: f64 = 0.0;
}

/// The axes that put a tensor in this `order`, and those that undo it.
pub fn permutations(order: &[usize]) -> [Vec<isize>; 2] {
    let mut back = Vec::from_iter(0..order.len().cast_signed());
    back.sort_by_key(|place| order[place.cast_unsigned()]);
    [order.iter().map(|axis| axis.cast_signed()).collect(), back]
}

/// The tensors that a case starts from, in order. Peers load these, so every side has the same shapes and values.
#[derive(Default)]
pub struct Inputs(StateDict<Auto>);

impl Inputs {
    pub fn keep<E: Element>(&mut self, tensor: Tensor<Auto, E>) -> Tensor<Auto, E> {
        self.0.insert(format!("{:03}", self.0.len()), &tensor);
        tensor
    }

    pub fn normal<E: Float>(&mut self, shape: impl AsRef<[usize]>) -> Result<Tensor<Auto, E>> {
        Ok(self.keep(Tensor::randn(shape)?))
    }

    pub fn keep_parameters<E: Float>(&mut self, model: &impl Module<Auto>) -> Result<()> {
        let state = model.state_dict();
        for parameter in model.parameters() {
            drop(self.keep(state.get::<E>(parameter.name())?));
        }
        Ok(())
    }

    /// `values` with their axes in memory as in `order`. A file holds no layout, so the name tells the peers.
    pub fn in_order<E: Element>(
        &mut self,
        values: &Tensor<Auto, E>,
        order: &[usize],
    ) -> Result<Tensor<Auto, E>> {
        let [there, back] = permutations(order);
        let view = values.permute(there)?.contiguous()?.permute(back)?;
        let digits = String::from_iter(order.iter().map(usize::to_string));
        self.0.insert(format!("{:03}.{digits}", self.0.len()), &view);
        Ok(view)
    }

    /// The values of inputs that are all floats.
    pub fn arrays(&self) -> Result<Vec<Array>> {
        self.0.names().iter().map(|name| Array::of(&self.0.get::<f32>(name)?, 0.0)).collect()
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        self.0.save(path)
    }
}

/// A closure that returns tensors, whatever their number and type.
trait Call {
    fn discard(&mut self) -> Result<()>;
    fn read(&mut self, tolerance: f64) -> Result<Vec<Array>>;
}

impl<E: Element, const N: usize, F: FnMut() -> Result<[Tensor<Auto, E>; N]>> Call for F {
    fn discard(&mut self) -> Result<()> {
        self().map(|results| drop(black_box(results)))
    }

    fn read(&mut self, tolerance: f64) -> Result<Vec<Array>> {
        self()?.iter().map(|result| Array::of(result, tolerance)).collect()
    }
}

type Check = dyn Fn(&Inputs, &[Array]) -> Result<()>;

pub struct Case {
    /// The name by which the peers know this arithmetic.
    pub operation: String,
    pub inputs: Inputs,
    /// `None` where the time is all overhead.
    pub work: Option<Work>,
    /// The calls whose results are checked. More than one for a call that changes its model.
    pub checked_calls: usize,
    /// See [`Array::tolerance`].
    pub tolerance: f64,
    /// What each call runs inside, if anything.
    pub graph: Option<Graph<Auto>>,
    call: Box<dyn Call>,
    check: Box<Check>,
}

impl Case {
    /// `call` makes its results anew each time, as the peers do. `check` gets those of the checked calls, in order.
    pub fn new<E: Checked, const N: usize>(
        operation: impl Into<String>,
        inputs: Inputs,
        work: impl Into<Option<Work>>,
        call: impl FnMut() -> Result<[Tensor<Auto, E>; N]> + 'static,
        check: impl Fn(&Inputs, &[Array]) -> Result<()> + 'static,
    ) -> Self {
        let (operation, work) = (operation.into(), work.into());
        Self {
            operation,
            inputs,
            work,
            checked_calls: 1,
            tolerance: E::TOLERANCE,
            graph: None,
            call: Box::new(call),
            check: Box::new(check),
        }
    }

    /// A case with one result, whose value at each position is `formula(inputs, position)`.
    pub fn with_formula<E: Checked>(
        operation: impl Into<String>,
        inputs: Inputs,
        work: impl Into<Option<Work>>,
        mut call: impl FnMut() -> Result<Tensor<Auto, E>> + 'static,
        formula: impl Fn(&[Array], usize) -> f64 + 'static,
    ) -> Self {
        let check = move |inputs: &Inputs, results: &[Array]| {
            let inputs = inputs.arrays()?;
            results[0].matches_formula(|position| formula(&inputs, position))
        };
        Self::new(operation, inputs, work, move || Ok([call()?]), check)
    }

    /// A case whose one result only a peer can confirm. By itself, it must only be finite.
    pub fn for_peers<E: Checked>(
        operation: impl Into<String>,
        inputs: Inputs,
        work: impl Into<Option<Work>>,
        mut call: impl FnMut() -> Result<Tensor<Auto, E>> + 'static,
    ) -> Self {
        let check = |_: &Inputs, results: &[Array]| match results[0].values.iter().find(|x| !x.is_finite()) {
            Some(value) => Err(wrong(format!("a result is {value}"))),
            None => Ok(()),
        };
        Self::new(operation, inputs, work, move || Ok([call()?]), check)
    }

    /// Makes the first calls, and returns their results if they are right.
    pub fn checked_results(&mut self) -> Result<Vec<Array>> {
        let mut results = Vec::new();
        for _ in 0..self.checked_calls {
            results.extend(self.call.read(self.tolerance)?);
        }
        (self.check)(&self.inputs, &results).map(|()| results)
    }

    /// One call, which on a GPU only queues its work.
    pub fn call(&mut self) -> Result<()> {
        match &mut self.graph {
            Some(graph) => graph.run(|| self.call.discard()),
            None => self.call.discard(),
        }
    }

    pub fn time(&mut self, turn: Duration) -> Result<f64> {
        timing::median_seconds(turn, || self.call().and_then(|()| Auto::synchronize()))
    }
}
