//! One row of a table: an operation, its reference, and the inputs on which they must agree.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::rc::Rc;

use situ::{Device, DeviceId, Result, Tensor, bf16};

use super::curvature::{self, Curvature};
use super::{Kind, Layout, Random, Sample, Values, read};
use crate::reference::{Array, Real, Tape};

/// Whether a GPU, like the CPU, gets every case in every layout and type, and the largest cases too.
///
/// Each combination is a kernel of its own to compile, so by default it gets a spread of them.
pub fn is_exhaustive() -> bool {
    std::env::var_os("SITU_TEST_EXHAUSTIVE").is_some()
}

/// An input or an upstream gradient, and how it is to lie in memory.
pub(super) type Operand = (Array, Layout);
/// The shape and the elements of a tensor.
pub(super) type Found = (Vec<usize>, Vec<f64>);
/// Gives the result and, if there is an upstream gradient, then the gradient of each input.
type Subject = Box<dyn Fn(&[Operand], Option<&Operand>) -> Result<Vec<Found>>>;
type Operation<D, E, R> = Box<dyn Fn(&[Tensor<D, E>]) -> Result<Tensor<D, R>>>;
pub(super) type Reference = Box<dyn Fn(&[Array]) -> Array>;

/// How the operands of a trial lie in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Round {
    /// In round 0 all operands have the first layout. In the others each has another.
    Layouts(usize),
    /// They are stored as halves. The result is as exact as ever, and only their gradients are rounded.
    AfterMixedPrecision,
    InMixedPrecision,
}

impl Round {
    fn random(self, trial: usize) -> Random {
        Random((trial * 100 + if let Self::Layouts(round) = self { round } else { 0 }) as u64)
    }
}

#[must_use]
pub struct Case {
    name: String,
    location: &'static Location<'static>,
    input: Kind,
    output: Kind,
    subject: Subject,
    curvature: Curvature,
    reference: Reference,
    /// The values and the shapes of the inputs of each trial.
    trials: Vec<(Values, Vec<Vec<usize>>)>,
    /// The values of the trials that are added next.
    values: Values,
    layouts: &'static [Layout],
}

/// `case!(|a, b| operation, reference)`, where `a` and `b` are `&Tensor<D, E>` in the one and `&Array` in the other.
macro_rules! case {
    (|$($input:ident),+| $operation:expr, $reference:expr $(,)?) => {
        $crate::harness::Case::new::<D, E, _>(
            stringify!($operation),
            Box::new(move |inputs| {
                let [$($input),+] = inputs else { panic!("each input needs a shape") };
                $operation
            }),
            Box::new(move |inputs| {
                let [$($input),+] = inputs else { panic!("each input needs a shape") };
                $reference
            }),
        )
    };
}
pub(crate) use case;

impl Case {
    #[track_caller]
    pub fn new<D: Device, E: Sample, R: Sample>(
        name: &str,
        operation: Operation<D, E, R>,
        reference: Reference,
    ) -> Self {
        let operation = Rc::from(operation);
        let curvature = curvature::of(Rc::clone(&operation));
        let subject = move |inputs: &[Operand], upstream: Option<&Operand>| {
            let mut tensors = Vec::new();
            for (array, layout) in inputs {
                let tensor = layout.tensor(array)?;
                tensors.push(if upstream.is_some() { E::tracked(tensor) } else { tensor });
            }
            let result = operation(&tensors)?;
            let mut found = vec![(result.shape().to_vec(), read(&result)?)];
            if let Some((array, layout)) = upstream {
                let gradients = R::backward(&result, &layout.tensor(array)?)?;
                for tensor in &tensors {
                    let gradient = E::gradient(&gradients, tensor)?;
                    found.push((gradient.shape().to_vec(), read(&gradient)?));
                }
            }
            Ok(found)
        };
        Self {
            name: name.into(),
            location: Location::caller(),
            input: E::KIND,
            output: R::KIND,
            subject: Box::new(subject),
            curvature,
            reference,
            trials: Vec::new(),
            values: Values::Ordinary,
            layouts: &Layout::ALL,
        }
    }

    /// Adds the arguments that the operation's text only names to the report of a failure.
    pub fn given(self, arguments: &dyn Debug) -> Self {
        Self { name: format!("{} given {arguments:?}", self.name), ..self }
    }

    /// Sets the values of the trials that follow.
    pub fn of(self, values: Values) -> Self {
        Self { values, ..self }
    }

    /// Adds a trial, with the shape of each input. Only floats are tried on NaN and infinity.
    pub fn on(mut self, shapes: &[&[usize]]) -> Self {
        if self.values.are_finite() || self.input.is_float() {
            self.trials.push((self.values, shapes.iter().map(|shape| shape.to_vec()).collect()));
        }
        self
    }

    /// Adds a trial of a single input for each of `shapes`.
    pub fn on_each(self, shapes: &[&[usize]]) -> Self {
        shapes.iter().fold(self, |case, shape| case.on(&[shape]))
    }

    pub fn only_in(self, layouts: &'static [Layout]) -> Self {
        Self { layouts, ..self }
    }

    /// The trials to run, each with its round. `turn` moves a sparse choice on from case to case.
    fn plan(&self, device: DeviceId, turn: usize) -> Vec<(usize, Round)> {
        let (trials, rounds) = (0..self.trials.len(), self.layouts.len());
        let in_all = |trial| (0..rounds).map(move |round| (trial, Round::Layouts(round)));
        let mut plan: Vec<_> = match (device == DeviceId::Cpu || is_exhaustive(), self.input.name) {
            (true, _) => trials.clone().flat_map(in_all).collect(),
            (false, "f32") => trials
                .clone()
                .map(|trial| (trial, Round::Layouts(if trial == 0 { turn % rounds } else { 0 })))
                .collect(),
            (false, _) => trials.clone().take(1).map(|trial| (trial, Round::Layouts(0))).collect(),
        };
        if self.input.name == "f32" {
            let trials = trials.take(if device == DeviceId::Cpu { usize::MAX } else { 1 });
            plan.extend(
                trials.flat_map(|trial| {
                    [(trial, Round::AfterMixedPrecision), (trial, Round::InMixedPrecision)]
                }),
            );
        }
        plan
    }

    fn layout(&self, round: Round, operand: usize) -> Layout {
        match round {
            Round::Layouts(0) => self.layouts[0],
            Round::Layouts(round) => self.layouts[(round + operand) % self.layouts.len()],
            Round::AfterMixedPrecision | Round::InMixedPrecision => Layout::Halves,
        }
    }

    /// The values of operand number `operand` in this `round`, with its layout.
    fn draw(
        &self,
        (round, operand): (Round, usize),
        shape: &[usize],
        values: Values,
        kind: Kind,
        random: &mut Random,
    ) -> Operand {
        let (layout, distinct) = (self.layout(round, operand), self.layout(round, operand).distinct(shape));
        // The product that makes halves turns -0 into 0.
        let stored = |value| if layout == Layout::Halves { (bf16::KIND.round)(value) + 0.0 } else { value };
        let drawn: Vec<_> =
            (0..distinct.iter().product()).map(|_: usize| stored(values.draw(kind, random))).collect();
        let array = Array::constant(&distinct, &drawn);
        (if distinct == shape { array } else { array.broadcast_to(shape) }, layout)
    }

    /// Runs one trial of the second derivative, if it has one, and says how it failed.
    fn check_curvature(&self, trial: usize, round: Round) -> Result<(), String> {
        let ((values, shapes), mut random) = (&self.trials[trial], round.random(trial));
        if !(self.input.is_float() && self.output.is_float() && values.are_finite()) {
            return Ok(());
        }
        let mut draw_all = |values| -> Vec<_> {
            let draw =
                |(i, shape): (usize, &Vec<_>)| self.draw((round, i), shape, values, self.input, &mut random);
            shapes.iter().enumerate().map(draw).collect()
        };
        // Differences say nothing at a corner. A direction has the layout of its input, so that ties stay ties.
        let inputs = draw_all(if *values == Values::Few { Values::Ordinary } else { *values });
        let directions = draw_all(Values::Ordinary);
        let tolerance =
            [self.input, self.output].map(|kind| 20.0 * kind.tolerance).into_iter().fold(1e-6, f64::max);
        curvature::check(&self.curvature, &self.reference, &inputs, &directions, tolerance)
    }

    /// Runs one trial, and says how it failed.
    fn check(&self, trial: usize, round: Round) -> Result<(), String> {
        let ((values, shapes), mut random) = (&self.trials[trial], round.random(trial));
        let mut draw = |operand, shape: &[usize], values, kind| {
            self.draw((round, operand), shape, values, kind, &mut random)
        };
        let inputs: Vec<_> =
            shapes.iter().enumerate().map(|(i, shape)| draw(i, shape, *values, self.input)).collect();
        let variables: Vec<_> =
            inputs.iter().map(|(array, _)| array.map(&|x| Real::variable(x.value))).collect();
        let (result, tape) = ((self.reference)(&variables), Tape::take());
        // The variance of one number is NaN, and so has no slope. The mean of none still has an empty gradient.
        let is_defined = variables[0].items.is_empty() || result.items.iter().all(|y| !y.value.is_nan());
        let has_gradients =
            self.input.is_float() && self.output.is_float() && values.are_finite() && is_defined;
        // Equal weights would hide mistakes: the gradient of the sum of a softmax is 0.
        let upstream =
            has_gradients.then(|| draw(inputs.len(), &result.shape, Values::Ordinary, self.output));

        let kind = |kind: Kind, is_rounded: bool| match is_rounded && kind.is_float() {
            true => Kind { tolerance: bf16::KIND.tolerance, ..kind },
            false => kind,
        };
        let (is_inside, is_halves) =
            (round == Round::InMixedPrecision, self.layout(round, 0) == Layout::Halves);
        let mut expected =
            vec![("the result".to_owned(), kind(self.output, is_inside), &result.shape, result.values())];
        if let Some((weights, _)) = &upstream {
            let gradient = tape.gradient(&result.items, &weights.values());
            for (i, Array { shape, items }) in variables.iter().enumerate() {
                expected.push((
                    format!("gradient {i}"),
                    kind(self.input, is_halves),
                    shape,
                    items.iter().map(&gradient).collect(),
                ));
            }
        }
        let call = || catch_unwind(AssertUnwindSafe(|| (self.subject)(&inputs, upstream.as_ref())));
        let found = if is_inside { situ::mixed_precision::<bf16, _>(call) } else { call() };
        let found = found.map_err(|_| "it panicked")?.map_err(|error| error.to_string())?;
        for ((what, kind, shape, values), (found_shape, found)) in expected.into_iter().zip(found) {
            if found_shape != *shape {
                return Err(format!("{what} is {found_shape:?}, not {shape:?}"));
            }
            kind.compare(&found, &values).map_err(|difference| format!("in {what}, {difference}"))?;
        }
        Ok(())
    }

    /// Runs the trials, and describes the first that fails.
    fn failure(&self, device: DeviceId, turn: usize) -> Option<String> {
        self.plan(device, turn).into_iter().find_map(|(trial, round)| {
            // Each second derivative is a few more kernels to compile, and in halves it is mostly rounding.
            let tries_curvature = match (device, self.input.name) {
                (DeviceId::Cpu, "f64") => true,
                (_, "f32") => round == Round::Layouts(0),
                _ => false,
            };
            let curvature = |()| if tries_curvature { self.check_curvature(trial, round) } else { Ok(()) };
            let (reason, (values, shapes)) =
                (self.check(trial, round).and_then(curvature).err()?, &self.trials[trial]);
            let layouts: Vec<_> = (0..shapes.len()).map(|operand| self.layout(round, operand)).collect();
            let Self { location, name, input, .. } = self;
            Some(format!(
                "{location}: {name} of {} {shapes:?}, {values:?}, {round:?}, {layouts:?}: {reason}",
                input.name
            ))
        })
    }
}

/// Checks all `cases`, which are on `device`, and then panics with every failure.
pub fn run(device: DeviceId, cases: &[Case]) {
    assert!(cases.iter().any(|case| !case.trials.is_empty()), "there is nothing to check");
    let failures: Vec<_> =
        cases.iter().enumerate().filter_map(|(turn, case)| case.failure(device, turn)).collect();
    assert!(
        failures.is_empty(),
        "{} of {} cases fail:\n{}",
        failures.len(),
        cases.len(),
        failures.join("\n")
    );
}

/// For each `fn table<D, E>() -> Vec<Case>`, a test on every device of its cases for a group or a list of types.
macro_rules! tables {
    ($($table:ident: $types:tt),* $(,)?) => {$($crate::harness::tables!(@one $table $types);)*};
    (@one $table:ident floats) => { $crate::harness::tables!(@one $table [f32, f64, situ::f16, situ::bf16]); };
    (@one $table:ident numbers) => {
        $crate::harness::tables!(@one $table [f32, f64, situ::f16, situ::bf16, i64, i32, u32, u8]);
    };
    (@one $table:ident elements) => {
        $crate::harness::tables!(@one $table [f32, f64, situ::f16, situ::bf16, i64, i32, u32, u8, bool]);
    };
    (@one $table:ident [$($element:ty),+]) => {
        mod $table {
            fn match_the_reference<D: situ::Device>() -> situ::Result<()> {
                let mut cases = Vec::new();
                $(cases.extend(super::$table::<D, $element>());)+
                D::open().map(|device| $crate::harness::run(device, &cases))
            }
            $crate::support::on_every_device!(match_the_reference);
        }
    };
}
pub(crate) use tables;

#[test]
fn a_wrong_shape_value_or_gradient_is_noticed() {
    type D = situ::Cpu;
    type E = f32;
    let wrong = [
        (case!(|x| x.gt(0)?.unsqueeze(0), x.clone()), "the result is [1, 3]"),
        (case!(|x| x * 1.0001, x.clone()), "in the result"),
        (case!(|x| x * x.detach(), x.map(&|x| x * x)), "in gradient 0"),
        (
            case!(|x| (x * x.detach())? + (x - x.detach())?.mul(x.detach()), x.map(&|x| x * x)),
            "in second derivative 0",
        ),
    ];
    for (case, complaint) in wrong {
        let failure = case.on(&[&[3]]).failure(DeviceId::Cpu, 0).unwrap_or_default();
        assert!(failure.contains(complaint), "`{complaint}` is missing from `{failure}`");
    }
}
