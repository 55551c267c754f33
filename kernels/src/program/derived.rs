//! Element functions that are made from the trace of a program while the process runs.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::field::Specialisations;
use super::trace::Traced;
use super::{ElementCode, Kind, PassCode, RowProgram, RowReducer, Sink, Trace};
use crate::Reducer;
use crate::ir::{Function, Source};

/// The gradients that one function gives. Each order has more inputs, and back ends have a limit on outputs.
pub(super) const MOST_OUTPUTS: usize = 8;

/// What has been derived from one trace.
#[derive(Debug, Default)]
pub(super) struct Derivations {
    gradients: Mutex<BTreeMap<[Vec<usize>; 2], &'static [Gradient]>>,
    of_elements: OnceLock<ElementCode>,
    pub(super) of_fields: OnceLock<Specialisations>,
}

/// A function that gives the gradients of some inputs of another.
#[derive(Debug)]
pub struct Gradient {
    /// It takes the arguments of that one, and then the gradients of its outputs.
    pub code: ElementCode,
    /// The input that each of its outputs belongs to.
    pub inputs: Vec<usize>,
}

impl ElementCode {
    pub(super) fn derived(
        name: &'static str,
        inputs: Vec<Kind>,
        outputs: Vec<Kind>,
        function: Function,
    ) -> Self {
        Self {
            name,
            inputs: inputs.leak(),
            outputs: outputs.leak(),
            is_backward: false,
            single: None,
            double: None,
            converting: None,
            trace: Trace::Derived(Traced::leak(function)),
        }
    }

    /// The functions from the gradients of these `outputs` to those of these `inputs`. An input that none of them
    /// lists has the gradient zero.
    pub fn gradients(&self, inputs: Vec<usize>, outputs: Vec<usize>) -> &'static [Gradient] {
        let traced = self.trace.get();
        let derive = |inputs: &[usize], outputs: &[usize]| {
            let (function, inputs) = traced.function.gradients(inputs, outputs, self.inputs.len());
            let kinds = self.inputs.iter().copied().chain(outputs.iter().map(|_| Kind::Real)).collect();
            let code = Self {
                is_backward: true,
                ..Self::derived(self.name, kinds, vec![Kind::Real; inputs.len()], function)
            };
            (!inputs.is_empty()).then_some(Gradient { code, inputs })
        };
        let mut known = traced.derivations.gradients.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry([inputs, outputs]).or_insert_with_key(|[inputs, outputs]| {
            Vec::from_iter(inputs.chunks(MOST_OUTPUTS).filter_map(|inputs| derive(inputs, outputs))).leak()
        })
    }
}

/// The passes of a forward program as element functions. Each takes the parameters, the width, the position, and the
/// results of the reductions before it.
impl RowProgram {
    /// For each reduction, the function that gives its terms.
    pub fn terms(&self) -> impl Iterator<Item = (&'static ElementCode, Reducer)> {
        let reducer = |pass: &PassCode| match pass.sinks {
            [Sink::Reduce(RowReducer::Sum)] => Reducer::Sum,
            [Sink::Reduce(RowReducer::Mean)] => Reducer::Mean,
            [Sink::Reduce(RowReducer::Max)] => Reducer::Max,
            [Sink::Reduce(RowReducer::Min)] => Reducer::Min,
            _ => unreachable!("a stage of a forward program is one reduction"),
        };
        self.stages
            .iter()
            .enumerate()
            .map(move |(stage, pass)| (self.of_elements(pass, stage), reducer(pass)))
    }

    /// The function that gives the results. One that is a number is the same all along a row.
    pub fn results(&self) -> &'static ElementCode {
        self.of_elements(&self.last, self.reductions())
    }

    fn of_elements(&self, pass: &PassCode, reductions: usize) -> &'static ElementCode {
        let (traced, parameters) = (pass.trace.get(), self.inputs.len());
        let number = |source| match source {
            Source::Input(input) => input,
            Source::Width => parameters,
            Source::Position => parameters + 1,
            Source::Reduced(reduction) => parameters + 2 + reduction,
            Source::Cotangent(_) => unreachable!("a forward program has no gradients"),
        };
        traced.derivations.of_elements.get_or_init(|| {
            let inputs = vec![Kind::Real; parameters + 2 + reductions];
            let outputs = vec![Kind::Real; pass.sinks.len()];
            ElementCode::derived(self.name, inputs, outputs, traced.function.reading_inputs(&number))
        })
    }
}
