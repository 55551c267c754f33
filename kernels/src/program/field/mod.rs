//! Field functions: element functions with a `Near` or a `Grid`. They exist only as traces.
//!
//! The gradient of one is another, whose outputs are fields too: it adds to the elements that were read.

mod lower;
mod port;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use self::lower::{Lowered, Offset, Part, Sink};
pub use self::port::FieldCall;
pub(crate) use self::port::{Binding, Port};
use super::derived::MOST_OUTPUTS;
use super::{Kind, Trace};
use crate::ir::{Function, Op, Source};
use crate::{DType, Field, Input, Scalar};

/// A field function as it was written.
#[derive(Debug)]
pub struct FieldKernel {
    /// Its name.
    pub name: &'static str,
    /// Its parameters.
    pub inputs: &'static [Kind],
    pub(crate) outputs: &'static [Kind],
    pub(crate) trace: Trace,
}

/// The forms of a kernel, whose loops are written out as far as they can be.
#[derive(Debug)]
pub(super) struct Specialisations {
    general: &'static FieldCode,
    /// If that still reads in loops, the numbers of a call that may decide how long these are.
    controls: Vec<Op>,
    /// A form for each of their values so far.
    special: Mutex<BTreeMap<Vec<Option<i64>>, &'static FieldCode>>,
}

/// What a function writes.
#[derive(Clone, Copy, Debug)]
pub enum Output {
    /// One value for each element of the call.
    Element(Kind),
    /// The gradient of the field that is the input of this number.
    Gradient(usize),
}

/// A field function, ready to run.
#[derive(Debug)]
pub struct FieldCode {
    /// The name of the function that it came from.
    pub name: &'static str,
    /// What it takes.
    pub inputs: Vec<Kind>,
    /// What it writes.
    pub outputs: Vec<Output>,
    /// Whether it looks at the values of each input. Any other may be given as `Input::Offsets` of its shape.
    pub is_read: Vec<bool>,
    pub(crate) is_backward: bool,
    function: Function,
    gradients: Mutex<BTreeMap<[Vec<usize>; 2], &'static [FieldGradient]>>,
    lowered: Mutex<HashMap<(Part, Vec<DType>), &'static Lowered>>,
}

/// A function that gives the gradients of some inputs of another, or terms of them.
#[derive(Debug)]
pub struct FieldGradient {
    /// It takes the arguments of that one, and then the gradients of its outputs.
    pub code: FieldCode,
    /// The input that each of its outputs belongs to.
    pub inputs: Vec<usize>,
    /// For reads in loops, a function of the same arguments that counts them. `code` then takes the number of one read as
    /// its last argument, and the results for all numbers add up.
    pub turns: Option<FieldCode>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl FieldKernel {
    /// Its form for a call with these `inputs`, whose results have this `shape`.
    pub fn code<M>(&self, shape: &[usize], inputs: &[Input<'_, M>]) -> &'static FieldCode {
        let traced = self.trace.get();
        let leak = |function| {
            let outputs = self.outputs.iter().copied().map(Output::Element).collect();
            &*Box::leak(Box::new(FieldCode::new(self.name, self.inputs.to_vec(), outputs, false, function)))
        };
        let Specialisations { general, controls, special } = traced.derivations.of_fields.get_or_init(|| {
            let function = traced.function.unrolled(&|_| None);
            let has_loops = function.fetched_in_loops().next().is_some();
            let controls = if has_loops { function.loop_controls() } else { Vec::new() };
            Specialisations { general: leak(function), controls, special: Mutex::default() }
        });
        if controls.is_empty() {
            return general;
        }
        let value = |control: &Op| match *control {
            Op::ReadInt(input) => match inputs[input] {
                Input::Number(Scalar::Int(number)) => Some(number),
                _ => None,
            },
            Op::Size { input, axis } => {
                let shape = general.shape_of(input, shape, inputs);
                Some(shape[shape.len() - 1 - axis] as i64)
            }
            _ => None,
        };
        lock(special).entry(controls.iter().map(value).collect()).or_insert_with_key(|values| {
            let known = |op: &Op| values[controls.iter().position(|control| control == op)?];
            let function = general.function.unrolled(&known);
            // One that gains nothing would only cost a compilation for each value.
            let is_same = function.fetched_in_loops().count() == general.function.fetched_in_loops().count();
            if is_same { general } else { leak(function) }
        })
    }
}

impl FieldCode {
    fn new(
        name: &'static str,
        inputs: Vec<Kind>,
        outputs: Vec<Output>,
        is_backward: bool,
        function: Function,
    ) -> Self {
        let mut is_read = vec![false; inputs.len()];
        for instruction in &function.0 {
            if let Op::Read(Source::Input(input)) | Op::ReadInt(input) | Op::Fetch(input) = instruction.op {
                is_read[input] = true;
            }
        }
        let (gradients, lowered) = Default::default();
        Self { name, inputs, outputs, is_read, is_backward, function, gradients, lowered }
    }

    pub(crate) fn field(&self, input: usize) -> Field {
        self.inputs[input].field().expect("only a field is indexed")
    }

    /// The input that the output of this number is the gradient of, which is a field.
    pub(crate) fn target(&self, output: usize) -> usize {
        let Output::Gradient(input) = self.outputs[output] else { unreachable!("only a field is added to") };
        input
    }

    /// The shape in which a field is indexed, which is also that of its gradient. A `Near` has the `shape` of the call.
    pub fn shape_of<'a, M>(&self, input: usize, shape: &'a [usize], inputs: &[Input<'a, M>]) -> &'a [usize] {
        if self.field(input).is_near { shape } else { inputs[input].shape() }
    }

    /// The functions from the gradients of these `outputs` to those of these `inputs`. Their results for one input add up,
    /// and one that none of them lists has the gradient zero.
    pub fn gradients(&self, inputs: Vec<usize>, outputs: Vec<usize>) -> &'static [FieldGradient] {
        lock(&self.gradients).entry([inputs, outputs]).or_insert_with_key(|[inputs, outputs]| {
            let at_once = inputs.chunks(MOST_OUTPUTS).filter_map(|inputs| self.gradient(inputs, outputs));
            let is_in_a_loop = |input: &&usize| self.function.fetched_in_loops().any(|read| read == **input);
            let in_turns =
                inputs.iter().filter(is_in_a_loop).map(|&input| self.gradient_in_turns(input, outputs));
            Vec::from_iter(at_once.chain(in_turns)).leak()
        })
    }

    fn gradient(&self, inputs: &[usize], outputs: &[usize]) -> Option<FieldGradient> {
        let (function, inputs) = self.function.gradients(inputs, outputs, self.inputs.len());
        let result = |&input: &usize| match self.inputs[input] {
            Kind::Field(_) => Output::Gradient(input),
            _ => Output::Element(Kind::Real),
        };
        let results = inputs.iter().map(result).collect();
        let code = Self::new(self.name, self.with_upstream(outputs), results, true, function);
        (!inputs.is_empty()).then_some(FieldGradient { code, inputs, turns: None })
    }

    fn gradient_in_turns(&self, input: usize, outputs: &[usize]) -> FieldGradient {
        let (rank, kinds) = (self.field(input).rank(), self.with_upstream(outputs));
        let [count, term] = self.function.gradient_of_turn(input, rank, outputs, self.inputs.len());
        let with_turn = [&kinds[..], &[Kind::Int]].concat();
        FieldGradient {
            code: Self::new(self.name, with_turn, vec![Output::Gradient(input)], true, term),
            inputs: vec![input],
            turns: Some(Self::new(self.name, kinds, vec![Output::Element(Kind::Int)], false, count)),
        }
    }

    /// Its inputs, and then the gradients of these `outputs`.
    fn with_upstream(&self, outputs: &[usize]) -> Vec<Kind> {
        let kind = |&output: &usize| match self.outputs[output] {
            Output::Element(_) => Kind::Real,
            Output::Gradient(input) => self.inputs[input],
        };
        self.inputs.iter().copied().chain(outputs.iter().map(kind)).collect()
    }
}
