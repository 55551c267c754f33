//! What the built-in optimizers share: a step that is all or nothing.

use std::sync::Arc;

use situ_kernels::program::ElementKernel;

use super::ledger::{Ledger, Parameter};
use super::master;
use crate::Gradients;
use crate::dispatch::Update;
use crate::error::{Result, ensure, error};
use crate::options::Common;
use crate::raw::{Arg, Raw};
use crate::tensor::{Call, Slot};

/// The formula of an optimizer.
pub(super) trait Formula {
    fn common(&self) -> &Common;
    /// The names of the tensors that it keeps for each parameter, in the order in which its kernel takes them.
    fn moments(&self) -> &'static [&'static str];
    /// Each option, with its name and the bound that it must stay below.
    fn options(&self) -> Vec<(&'static str, f64, f64)>;
    /// What its kernel takes after the gradient, if an element's update depends on the other elements.
    fn direction(&self, _name: &str, _gradient: &Raw, _moments: &[Raw]) -> Result<Option<Raw>> {
        Ok(None)
    }
    /// The kernel of step number `step`, from 1, and the numbers that are its last arguments.
    fn update(
        &self,
        rate: f64,
        name: &str,
        shape: &[usize],
        step: u64,
    ) -> (&'static ElementKernel, Vec<Arg<'static>>);

    /// Whether a history that went to the wrong parameter could change a result.
    fn keeps_tensors(&self) -> bool {
        !self.moments().is_empty() || self.common().has_masters
    }
}

#[derive(Debug)]
pub(super) struct Engine {
    pub rate: f64,
    pub ledger: Ledger,
}

/// What an optimizer remembers of a parameter that it has stepped.
#[derive(Clone, Debug)]
pub(super) struct History {
    pub steps: u64,
    pub moments: Vec<Raw>,
    pub master: Option<Raw>,
}

impl History {
    pub(super) fn tensors(&self) -> impl Iterator<Item = &Raw> {
        self.moments.iter().chain(&self.master)
    }
}

/// One parameter's part of a step.
struct Job<'a> {
    /// Among the parameters of the model.
    position: usize,
    slot: &'a Slot,
    gradient: Raw,
    direction: Option<Raw>,
    kernel: &'static ElementKernel,
    args: Vec<Arg<'static>>,
    /// The ledger's entry that has its history, unless that is `first`.
    entry: Option<usize>,
    first: Option<History>,
}

impl Engine {
    pub(super) fn new(rate: f64) -> Self {
        Self { rate, ledger: Ledger::default() }
    }

    #[track_caller]
    pub(super) fn step(
        &mut self,
        formula: &dyn Formula,
        model: &[(&str, &Arc<Slot>)],
        gradients: &Gradients,
    ) -> Result<()> {
        let _call = Call::start("step");
        self.check_options(formula)?;
        let parameters: Vec<_> = model
            .iter()
            .map(|&(name, slot)| Parameter { name, slot, is_stepped: gradients.contains(&slot.lock()) })
            .collect();
        if !parameters.iter().any(|parameter| parameter.is_stepped) {
            let error =
                error!(Autograd, "none of the {} parameters of this model has a gradient", model.len());
            return Err(
                error.with_hint("is the loss from another copy of the model, or are all parameters frozen?")
            );
        }
        let claims = self.ledger.find(&parameters, formula.keeps_tensors())?;
        let mut jobs = Vec::new();
        for (position, (parameter, claim)) in parameters.iter().zip(&claims).enumerate() {
            if let Some(gradient) = gradients.of(&parameter.slot.get())? {
                jobs.push(self.plan(
                    formula,
                    position,
                    parameter,
                    claim.map(|claim| claim.entry),
                    gradient,
                )?);
            }
        }
        // Threads that step models with tied parameters then take their locks in the same order.
        jobs.sort_by_key(|job| std::ptr::from_ref(job.slot));
        self.update(&mut jobs, formula.common().has_masters)?;
        let mut firsts = vec![None; parameters.len()];
        jobs.into_iter().for_each(|job| firsts[job.position] = Some(job.first));
        self.ledger.commit(&parameters, &claims, |position, history| {
            if let Some(first) = firsts[position].take() {
                *history = first.or(history.take()).map(|past| History { steps: past.steps + 1, ..past });
            }
        });
        Ok(())
    }

    fn check_options(&self, formula: &dyn Formula) -> Result<()> {
        for (name, value, bound) in
            formula.options().into_iter().chain([("the learning rate", self.rate, f64::INFINITY)])
        {
            ensure!(
                (0.0..bound).contains(&value),
                InvalidArgument,
                "{name} must be at least 0 and below {bound}, but is {value}"
            );
        }
        Ok(())
    }

    /// No parameter may be locked meanwhile, since the formula may call the user's `decay_if` and `rate_factor`.
    fn plan<'a>(
        &self,
        formula: &dyn Formula,
        position: usize,
        &Parameter { name, slot, .. }: &Parameter<'a>,
        entry: Option<usize>,
        gradient: Raw,
    ) -> Result<Job<'a>> {
        let (shape, history) = (slot.shape(), entry.and_then(|entry| self.ledger.history(entry)));
        for moment in history.iter().flat_map(|history| history.tensors()) {
            let stored = moment.shape();
            ensure!(
                stored == shape,
                Shape,
                "`{name}` is {shape:?} in the model, but {stored:?} in the optimizer's state"
            );
        }
        let zeros = |_| Raw::zeros(gradient.place(), shape, gradient.wide_type());
        let first = match history {
            Some(_) => None,
            None => Some(History {
                steps: 0,
                moments: formula.moments().iter().map(zeros).collect::<Result<_>>()?,
                master: None,
            }),
        };
        let factor = formula.common().rate_factor(name);
        ensure!(
            (0.0..f64::INFINITY).contains(&factor),
            InvalidArgument,
            "the rate factor must be finite and not negative, but is {factor} for `{name}`"
        );
        let moments = history.or(first.as_ref()).map_or(&[][..], |history| &history.moments);
        let direction = formula.direction(name, &gradient, moments)?;
        let (kernel, args) =
            formula.update(self.rate * factor, name, shape, history.map_or(0, |history| history.steps) + 1);
        Ok(Job { position, slot, gradient, direction, kernel, args, entry, first })
    }

    fn update(&mut self, jobs: &mut [Job<'_>], has_masters: bool) -> Result<()> {
        let slots: Vec<_> = jobs.iter().map(|job| job.slot).collect();
        let (mut weights, mut histories): (Vec<_>, Vec<_>) =
            (slots.iter().map(|slot| slot.lock()).collect(), self.ledger.histories_mut().collect());
        let (recipes, mut updates): (Vec<_>, _) =
            (weights.iter().map(|weight| weight.recipe()).collect(), Vec::new());
        let mut followers = Vec::new();
        for (job, weight) in jobs.iter_mut().zip(&mut weights) {
            let history = job.first.as_mut().or_else(|| histories[job.entry?].take());
            let History { moments, master, .. } = history.expect("a job has its first history or an entry");
            let stepped = if has_masters && weight.dtype() != weight.wide_type() {
                // All memory is found before any value changes.
                weight.make_writable()?;
                let next = master::following(weight, master.as_ref())?;
                followers.push((updates.len(), &mut **weight));
                master.insert(next)
            } else {
                &mut **weight
            };
            let tensors = [&job.gradient].into_iter().chain(&job.direction).map(Arg::from);
            updates.push(Update {
                kernel: job.kernel,
                targets: [stepped].into_iter().chain(moments).collect(),
                args: tensors.chain(job.args.iter().copied()).collect(),
            });
        }
        Update::run_checked(&mut updates)?;
        for (update, weight) in followers {
            master::round_into(weight, updates[update].targets[0])?;
        }
        drop(updates);
        slots.iter().for_each(|slot| slot.mark_written());
        let rounded: Vec<_> =
            weights.iter().zip(recipes).filter_map(|(weight, recipe)| Some((&**weight, recipe?))).collect();
        // The step is done. Without room for these, the next pass rounds each weight as it comes to it.
        _ = Raw::round_ahead(&rounded);
        Ok(())
    }
}

/// The impls of a type with the fields `engine`, `options` and `device`, whose options are a [`Formula`].
macro_rules! optimizer {
    ($type:ident) => {
        impl<D: $crate::Device> $crate::Optimizer<D> for $type<D> {
            fn step(
                &mut self,
                model: &mut dyn $crate::Module<D>,
                gradients: &$crate::Gradients,
            ) -> $crate::Result<()> {
                let parameters = model.parameters();
                let parameters: Vec<_> = parameters.iter().map(|param| (param.name(), &param.slot)).collect();
                $crate::error::AtCaller::at_caller(self.engine.step(&self.options, &parameters, gradients))
            }

            fn learning_rate(&self) -> f64 {
                self.engine.rate
            }

            fn set_learning_rate(&mut self, rate: f64) {
                self.engine.rate = rate;
            }

            fn state_dict(&self) -> $crate::Result<$crate::StateDict<D>> {
                let location = std::panic::Location::caller();
                let state = D::place().and_then(|place| self.engine.state(&self.options, place, location));
                $crate::error::AtCaller::at_caller(state.map($crate::StateDict::of))
            }

            fn load_state_dict(&mut self, state: &$crate::StateDict<D>) -> $crate::Result<()> {
                $crate::error::AtCaller::at_caller(self.engine.load(&self.options, state))
            }
        }

        impl<D: $crate::Device> $crate::ToDevice for $type<D> {}

        impl<D: $crate::Device, T: $crate::Device> $crate::MoveTo<T> for $type<D> {
            type Moved = $type<T>;

            fn move_with(&self, mover: &mut $crate::module::Mover) -> $crate::Result<$type<T>> {
                Ok($type {
                    engine: self.engine.move_with::<T>(&self.options, mover)?,
                    options: self.options.clone(),
                    device: std::marker::PhantomData,
                })
            }
        }
    };
}
pub(super) use optimizer;
