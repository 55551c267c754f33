//! Element functions that write over their first arguments.

use situ_kernels::Dims;
use situ_kernels::program::ElementKernel;

use crate::backend::{Few, Input, Map};
use crate::error::Result;
use crate::raw::{Arg, Raw};
use crate::scope::detects_nan;

/// A kernel that overwrites some tensors. They are its first arguments, and its results.
pub(crate) struct Update<'a> {
    pub kernel: &'static ElementKernel,
    /// They have one shape, to which `args` broadcast.
    pub targets: Few<&'a mut Raw>,
    pub args: Vec<Arg<'a>>,
}

impl Update<'_> {
    /// `run_all`. Inside `detect_nan`, one that makes a NaN is an error, and then no value changes.
    pub(crate) fn run_checked(updates: &mut [Self]) -> Result<()> {
        if !detects_nan() {
            return Self::run_all(updates);
        }
        let copy = |update: &Self| update.targets.iter().map(|target| Raw::clone(target)).collect();
        let before: Vec<Vec<_>> = updates.iter().map(copy).collect();
        Self::run_all(updates)?;
        let verdict = updates.iter().zip(&before).try_for_each(|(Self { targets, args, .. }, before)| {
            let tensors = args.iter().copied().filter(|arg| matches!(arg, Arg::Tensor(_)));
            let inputs: Vec<_> = before.iter().map(Arg::Tensor).chain(tensors).collect();
            targets.iter().try_for_each(|target| target.check_for_nan(&inputs))
        });
        if verdict.is_err() {
            let targets = updates.iter_mut().flat_map(|update| &mut update.targets);
            targets.zip(before.into_iter().flatten()).for_each(|(target, before)| **target = before);
        }
        verdict
    }

    /// Makes all of `updates`, which are on one device, or changes no value.
    pub(crate) fn run_all(updates: &mut [Self]) -> Result<()> {
        let Some(backend) = updates.first().map(|update| update.targets[0].backend()) else { return Ok(()) };
        updates
            .iter_mut()
            .flat_map(|update| &mut update.targets)
            .try_for_each(|target| target.make_writable())?;
        let read: Vec<(Dims, Vec<_>)> = updates
            .iter()
            .map(|Self { targets, args, .. }| {
                let inputs = (0..targets.len()).map(Input::Output).chain(args.iter().map(|arg| arg.input()));
                (Dims::from_slice(targets[0].shape()), inputs.collect())
            })
            .collect();
        let mut calls = Vec::new();
        for (update, (shape, inputs)) in
            updates.iter_mut().zip(&read).filter(|(_, (shape, _))| !shape.contains(&0))
        {
            let precision = update.targets[0].dtype().precision();
            let call = Map { code: &update.kernel.forward, precision, shape, inputs, summing: None };
            calls.push((call, update.targets.iter_mut().map(|target| Some(target.dense())).collect()));
        }
        backend.map_all(&mut calls)
    }
}
