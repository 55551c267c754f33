//! What the built-in optimizers share: the memory of each parameter, and a step that is all or nothing.

use std::sync::{Arc, Weak};

use indexmap::IndexMap;
use situ_kernels::DType;
use situ_kernels::program::ElementKernel;

use crate::device::Place;
use crate::error::{Result, ensure, error};
use crate::module::Mover;
use crate::raw::{Arg, Raw, Update};
use crate::tensor::Slot;
use crate::{Device, Gradients, StateDict};

const LEARNING_RATE: &str = "learning_rate";
const STEP: &str = "step";

/// The formula of an optimizer.
pub(super) trait Rule {
    /// The names of the tensors that it keeps for each parameter, in the order in which its kernel takes them.
    fn moments(&self) -> &'static [&'static str];
    /// Each option, with its name and the bound that it must stay below.
    fn options(&self) -> Vec<(&'static str, f64, f64)>;
    /// The kernel of step number `step`, from 1, and its arguments after the weight, moments and gradient.
    fn update(
        &self,
        rate: f64,
        name: &str,
        shape: &[usize],
        step: u64,
    ) -> (&'static ElementKernel, Vec<Arg<'static>>);
}

#[derive(Debug)]
struct Memory {
    /// The parameter that this is about. After a load or a move, the first one of its name takes it over.
    owner: Weak<Slot>,
    steps: u64,
    moments: Vec<Raw>,
}

#[derive(Debug)]
pub(super) struct Engine {
    pub rate: f64,
    memories: IndexMap<String, Memory>,
}

/// One parameter's part of a step.
struct Job<'a> {
    name: &'a str,
    slot: &'a Arc<Slot>,
    gradient: &'a Raw,
    key: String,
}

impl Engine {
    pub(super) fn new(rate: f64) -> Self {
        Self { rate, memories: IndexMap::new() }
    }

    /// Where the memory of a parameter is or will be. Models that are stepped in turn may share names.
    fn key(&self, name: &str, slot: &Arc<Slot>) -> String {
        let is_anothers = |key: &String| {
            self.memories.get(key).is_some_and(|memory| {
                memory.owner.strong_count() > 0 && memory.owner.as_ptr() != Arc::as_ptr(slot)
            })
        };
        let mut keys = std::iter::once(name.to_owned()).chain((2..).map(|n| format!("{name}#{n}")));
        keys.find(|key| !is_anothers(key)).expect("the keys do not end")
    }

    pub(super) fn step(
        &mut self,
        rule: &dyn Rule,
        parameters: &[(&str, &Arc<Slot>)],
        gradients: &Gradients,
    ) -> Result<()> {
        for (name, value, bound) in
            rule.options().into_iter().chain([("the learning rate", self.rate, f64::INFINITY)])
        {
            ensure!(
                (0.0..bound).contains(&value),
                InvalidArgument,
                "{name} must be at least 0 and below {bound}, but is {value}"
            );
        }
        let job = |&(name, slot)| {
            Some(Job {
                name,
                slot,
                gradient: gradients.of(&Slot::lock(Arc::as_ref(slot)))?,
                key: self.key(name, slot),
            })
        };
        let mut jobs: Vec<_> = parameters.iter().filter_map(job).collect();
        if jobs.is_empty() {
            let error =
                error!(Autograd, "none of the {} parameters of this model has a gradient", parameters.len());
            return Err(
                error.with_hint("is the loss from another copy of the model, or are all parameters frozen?")
            );
        }
        // Threads that step models with tied parameters then take their locks in the same order.
        jobs.sort_by_key(|job| Arc::as_ptr(job.slot));
        let known = self.memories.len();
        let result =
            jobs.iter().try_for_each(|job| self.remember(rule, job)).and_then(|()| self.update(rule, &jobs));
        if result.is_err() {
            self.memories.truncate(known);
        } else if self.memories.len() > known {
            self.memories.sort_keys();
        }
        result
    }

    /// Makes sure that there is a memory for `job`, and that it fits.
    fn remember(&mut self, rule: &dyn Rule, job: &Job<'_>) -> Result<()> {
        let (shape, dtype) = (job.slot.shape(), job.gradient.wide_type());
        if !self.memories.contains_key(&job.key) {
            let moments = rule
                .moments()
                .iter()
                .map(|_| Raw::zeros(job.gradient.place(), shape, dtype))
                .collect::<Result<_>>()?;
            self.memories.insert(job.key.clone(), Memory { owner: Weak::new(), steps: 0, moments });
        }
        for moment in &self.memories[&job.key].moments {
            ensure!(
                moment.shape() == shape,
                Shape,
                "`{}` is {shape:?} in the model, but {:?} in the optimizer's state",
                job.name,
                moment.shape()
            );
        }
        Ok(())
    }

    fn update(&mut self, rule: &dyn Rule, jobs: &[Job<'_>]) -> Result<()> {
        // The rule may call the user's `decay_if`, which must not find a parameter locked.
        let plan = |job: &Job<'_>| {
            rule.update(self.rate, job.name, job.slot.shape(), self.memories[&job.key].steps + 1)
        };
        let plans: Vec<_> = jobs.iter().map(plan).collect();
        let indices: Vec<_> = jobs.iter().filter_map(|job| self.memories.get_index_of(&job.key)).collect();
        let mut memories: Vec<_> = self.memories.values_mut().map(Some).collect();
        let mut weights: Vec<_> = jobs.iter().map(|job| job.slot.lock()).collect();
        let mut updates = Vec::new();
        for (((job, (kernel, args)), weight), &index) in
            jobs.iter().zip(plans).zip(&mut weights).zip(&indices)
        {
            let moments = memories[index].take().into_iter().flat_map(|memory| &mut memory.moments);
            let args = [job.gradient.into()].into_iter().chain(args).collect();
            updates.push(Update {
                kernel,
                targets: [&mut **weight].into_iter().chain(moments).collect(),
                args,
            });
        }
        Update::run_all(&mut updates)?;
        drop(updates);
        for (job, index) in jobs.iter().zip(indices) {
            let memory = &mut self.memories[index];
            (memory.owner, memory.steps) = (Arc::downgrade(job.slot), memory.steps + 1);
        }
        Ok(())
    }

    pub(super) fn state(&self, rule: &dyn Rule, place: Place) -> Result<Vec<(String, Raw)>> {
        let mut state = vec![(LEARNING_RATE.to_owned(), Raw::full(place, &[], DType::F64, self.rate)?)];
        for (key, memory) in &self.memories {
            state.push((format!("{key}.{STEP}"), Raw::full(place, &[], DType::I64, memory.steps as i64)?));
            state.extend(
                rule.moments()
                    .iter()
                    .zip(&memory.moments)
                    .map(|(name, moment)| (format!("{key}.{name}"), moment.clone())),
            );
        }
        Ok(state)
    }

    #[track_caller]
    pub(super) fn load<D: Device>(&mut self, rule: &dyn Rule, state: &StateDict<D>) -> Result<()> {
        let mut loaded = Self::new(f64::from_ne_bytes(read(state, LEARNING_RATE, DType::F64)?));
        let tensors: IndexMap<_, _> = state.entries().collect();
        for key in tensors.keys().filter_map(|name| name.strip_suffix(STEP)?.strip_suffix('.')) {
            let steps = i64::from_ne_bytes(read(state, &format!("{key}.{STEP}"), DType::I64)?);
            ensure!(steps >= 0, Format, "`{key}.{STEP}` counts steps, but is {steps}");
            let moment = |name| {
                let name = format!("{key}.{name}");
                state.raw(
                    &name,
                    tensors
                        .get(name.as_str())
                        .map_or(DType::F32, |moment| moment.dtype().precision().dtype()),
                )
            };
            let moments = rule.moments().iter().map(moment).collect::<Result<_>>()?;
            loaded
                .memories
                .insert(key.to_owned(), Memory { owner: Weak::new(), steps: steps.unsigned_abs(), moments });
        }
        let is_used = |name: &str| {
            let is_part = |(key, part)| {
                loaded.memories.contains_key(key) && (part == STEP || rule.moments().contains(&part))
            };
            name == LEARNING_RATE || name.rsplit_once('.').is_some_and(is_part)
        };
        if let Some(stray) = tensors.keys().find(|name| !is_used(name)) {
            return Err(error!(
                Format,
                "`{stray}` is no part of this optimizer's state: was it saved by another kind, or with other options?"
            ));
        }
        *self = loaded;
        Ok(())
    }

    pub(super) fn move_with<T: Device>(&self, mover: &mut Mover) -> Result<Self> {
        let mut moved = Self::new(self.rate);
        for (key, memory) in &self.memories {
            let moments =
                memory.moments.iter().map(|moment| mover.tensor::<T>(moment)).collect::<Result<_>>()?;
            moved.memories.insert(key.clone(), Memory { owner: Weak::new(), steps: memory.steps, moments });
        }
        Ok(moved)
    }
}

/// The bytes of a scalar of an 8-byte type.
#[track_caller]
fn read<D: Device>(state: &StateDict<D>, name: &str, dtype: DType) -> Result<[u8; 8]> {
    let (scalar, mut word) = (state.raw(name, dtype)?, 0_u64);
    ensure!(scalar.len() == 1, Format, "`{name}` must be one number, but has the shape {:?}", scalar.shape());
    scalar.read_into(bytemuck::bytes_of_mut(&mut word))?;
    Ok(word.to_ne_bytes())
}

/// The impls of a type with the fields `engine`, `options` and `device`, whose options are a [`Rule`].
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
                let state = D::place().and_then(|place| self.engine.state(&self.options, place));
                $crate::error::AtCaller::at_caller(state.map($crate::StateDict::from_raw))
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
                    engine: self.engine.move_with::<T>(mover)?,
                    options: self.options.clone(),
                    device: std::marker::PhantomData,
                })
            }
        }
    };
}
pub(super) use optimizer;
