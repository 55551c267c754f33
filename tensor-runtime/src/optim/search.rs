//! Finding the histories of parameters that an optimizer has not met before.
//!
//! Values are better evidence than names, which can be shared and can change. They are not required, since a program may
//! change its weights between a load and the next step.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::panic::Location;
use std::sync::Arc;

use super::fingerprint::hashes;
use super::ledger::{Claim, Entry, Parameter};
use crate::error::{Error, Result, error, listed};

pub(super) struct Search<'a> {
    entries: &'a [Entry],
    parameters: &'a [Parameter<'a>],
    /// Of the parameters, if any entry has one to compare with.
    hashes: Vec<u64>,
    claims: Vec<Option<Claim>>,
    /// The entries that can still be claimed, by name.
    free: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Search<'a> {
    /// `claims` has those of the parameters that are known.
    pub(super) fn new(
        entries: &'a [Entry],
        parameters: &'a [Parameter<'a>],
        claims: Vec<Option<Claim>>,
    ) -> Self {
        // In a model that is known, a new parameter replaces the old one of its name, and does not continue it.
        let is_new_model = claims.iter().all(Option::is_none);
        // A model is gone once most of it is, since a handle to one of its parameters may outlive it.
        let mut lives = HashMap::<_, isize>::new();
        for entry in entries.iter().filter(|entry| !entry.is_waiting()) {
            *lives.entry(entry.model).or_default() += if entry.is_orphaned() { -1 } else { 1 };
        }
        let mut free = HashMap::<_, Vec<_>>::new();
        for (i, entry) in entries.iter().enumerate() {
            if entry.is_waiting() || is_new_model && entry.is_orphaned() && lives[&entry.model] < 0 {
                free.entry(entry.name.as_str()).or_default().push(i);
            }
        }
        Self { entries, parameters, hashes: Vec::new(), claims, free }
    }

    pub(super) fn by_name(mut self) -> Vec<Option<Claim>> {
        for parameter in self.open() {
            if let Some(&first) = self.namesakes(parameter).first() {
                self.claim(parameter, first);
            }
        }
        self.claims
    }

    pub(super) fn carefully(mut self, location: &'static Location<'static>) -> Result<Vec<Option<Claim>>> {
        if self.entries.iter().any(|entry| entry.hash.is_some()) {
            let slots: Vec<_> = self.parameters.iter().map(|parameter| Arc::as_ref(parameter.slot)).collect();
            self.hashes = hashes(&slots, location)?;
            self.check_none_was_taken()?;
            self.claim_by_values()?;
        }
        self.claim_by_names(location)?;
        self.check_none_is_lost()?;
        Ok(self.claims)
    }

    /// The parameters that have no entry yet.
    fn open(&self) -> Vec<usize> {
        (0..self.parameters.len()).filter(|&parameter| self.claims[parameter].is_none()).collect()
    }

    fn namesakes(&self, parameter: usize) -> Vec<usize> {
        self.free.get(self.parameters[parameter].name).cloned().unwrap_or_default()
    }

    fn fits(&self, parameter: usize, entry: usize) -> bool {
        let moments = self.entries[entry].history.iter().flat_map(|history| history.tensors());
        moments.map(|moment| moment.shape()).all(|shape| shape == self.parameters[parameter].slot.shape())
    }

    /// Whether the parameter has the values that the entry was saved with.
    fn matches(&self, parameter: usize, entry: usize) -> bool {
        self.entries[entry].hash.is_some_and(|hash| self.hashes.get(parameter) == Some(&hash))
            && self.fits(parameter, entry)
    }

    fn claim(&mut self, parameter: usize, entry: usize) {
        self.free.entry(&self.entries[entry].name).or_default().retain(|&other| other != entry);
        self.claims[parameter] = Some(Claim { entry, is_certain: self.matches(parameter, entry) });
    }

    /// The models that the entries claimed so far were stepped in.
    fn own_models(&self) -> HashSet<usize> {
        self.claims.iter().flatten().map(|claim| self.entries[claim.entry].model).collect()
    }

    /// The true owner of an entry that was claimed by its name alone can show up only later.
    fn check_none_was_taken(&self) -> Result<()> {
        let taken: Vec<_> = (0..self.entries.len())
            .filter(|&entry| !self.entries[entry].is_waiting() && self.entries[entry].hash.is_some())
            .collect();
        let is_robbed = |&parameter: &usize| taken.iter().any(|&entry| self.matches(parameter, entry));
        let robbed: Vec<_> = self.open().into_iter().filter(is_robbed).collect();
        if robbed.is_empty() {
            return Ok(());
        }
        let error = error!(
            InvalidArgument,
            "the loaded state of {} is this model's, but another model with the same names was stepped first and took it",
            self.listed(&robbed)
        );
        Err(error.with_hint("give each model an optimizer of its own, and load the checkpoint again"))
    }

    fn claim_by_values(&mut self) -> Result<()> {
        let mut by_hash = HashMap::<_, Vec<_>>::new();
        for &entry in self.free.values().flatten() {
            by_hash.entry(self.entries[entry].hash).or_default().push(entry);
        }
        by_hash.values_mut().for_each(|entries| entries.sort_unstable());
        let matching = |search: &Self, parameter: usize| -> Vec<usize> {
            let all = by_hash.get(&Some(search.hashes[parameter])).into_iter().flatten().copied();
            let is_free = |entry: usize| search.free[search.entries[entry].name.as_str()].contains(&entry);
            all.filter(|&entry| is_free(entry) && search.fits(parameter, entry)).collect()
        };
        // Some parameters are alike in many models, so each goes with the model that has most of its fellows.
        let mut votes = HashMap::<_, usize>::new();
        for entry in self.open().into_iter().flat_map(|parameter| matching(self, parameter)) {
            *votes.entry(self.entries[entry].model).or_default() += 1;
        }
        for needs_name in [true, false] {
            for parameter in self.open() {
                let mut entries = matching(self, parameter);
                entries.retain(|&entry| {
                    !needs_name || self.entries[entry].name == self.parameters[parameter].name
                });
                self.claim_best(parameter, &entries, |entry| votes[&entry.model])?;
            }
        }
        Ok(())
    }

    fn claim_by_names(&mut self, location: &'static Location<'static>) -> Result<()> {
        let own = self.own_models();
        let others: HashSet<_> =
            self.entries.iter().filter(|entry| !entry.is_waiting()).map(|entry| entry.model).collect();
        let (mut misfits, mut unlike) = (HashSet::new(), Vec::new());
        for parameter in self.open() {
            let namesakes = self.namesakes(parameter);
            let unfit =
                namesakes.iter().filter(|&&entry| namesakes.len() > 1 && !self.fits(parameter, entry));
            misfits.extend(unfit.map(|&entry| self.entries[entry].model));
        }
        for parameter in self.open() {
            let (mut unlike_it, unknown): (Vec<_>, Vec<_>) = self
                .namesakes(parameter)
                .into_iter()
                .partition(|&entry| self.entries[entry].is_waiting() && self.entries[entry].hash.is_some());
            let model = |&entry: &usize| self.entries[entry].model;
            unlike_it.retain(|entry| {
                if own.is_empty() { !others.contains(&model(entry)) } else { own.contains(&model(entry)) }
            });
            match unlike_it[..] {
                [] => self
                    .claim_best(parameter, &unknown, |entry| usize::from(!misfits.contains(&entry.model)))?,
                _ if self.is_replacement(parameter) => {}
                [only] => {
                    self.claim(parameter, only);
                    unlike.push(parameter);
                }
                _ => return Err(self.ambiguous(parameter, unlike_it.len())),
            }
        }
        if own.is_empty() && !unlike.is_empty() {
            let names = self.listed(&unlike);
            _ = writeln!(
                std::io::stderr(),
                "situ: the optimizer's loaded state was saved with other values of {names}, at {location}"
            );
        }
        Ok(())
    }

    /// Whether nothing was ever loaded into it, as there was into others of its model.
    fn is_replacement(&self, parameter: usize) -> bool {
        !self.parameters[parameter].slot.is_written()
            && self.parameters.iter().any(|other| other.slot.is_written())
    }

    /// Claims the best of `entries`, if there are any.
    fn claim_best(
        &mut self,
        parameter: usize,
        entries: &[usize],
        merit: impl Fn(&Entry) -> usize,
    ) -> Result<()> {
        let rank = |entry: usize| (self.fits(parameter, entry), merit(&self.entries[entry]));
        let highest = entries.iter().map(|&entry| rank(entry)).max();
        let best: Vec<_> = entries.iter().copied().filter(|&entry| Some(rank(entry)) == highest).collect();
        let steps = |entry: usize| self.entries[entry].history.as_ref().map(|history| history.steps);
        match best[..] {
            [] => {}
            // Models that have had equally many turns go on in the order in which they began.
            [first, ..] if best.iter().all(|&entry| steps(entry) == steps(first)) => {
                self.claim(parameter, first)
            }
            _ => return Err(self.ambiguous(parameter, best.len())),
        }
        Ok(())
    }

    fn ambiguous(&self, parameter: usize, count: usize) -> Error {
        let name = self.parameters[parameter].name;
        error!(
            InvalidArgument,
            "the optimizer's state is of {count} models that each have a `{name}`, and does not tell which this one is"
        )
        .with_hint("load each model from the same checkpoint as the optimizer, or give each an optimizer of its own")
    }

    /// A loaded entry that is left may be another model's, unless it could be this one's or this one has none at all.
    fn check_none_is_lost(&self) -> Result<()> {
        let (own, names) = (
            self.own_models(),
            HashSet::<_>::from_iter(self.parameters.iter().map(|parameter| parameter.name)),
        );
        let mut fresh = self.open();
        fresh.retain(|&parameter| self.parameters[parameter].is_stepped && !self.is_replacement(parameter));
        let is_lost = |&entry: &usize| {
            let (Entry { name, model, hash, .. }, is_waiting) =
                (&self.entries[entry], self.entries[entry].is_waiting());
            let could_be_own = (hash.is_none() || own.contains(model))
                && fresh.iter().any(|&parameter| self.fits(parameter, entry));
            is_waiting && !names.contains(name.as_str()) && (own.is_empty() || could_be_own)
        };
        let mut lost: Vec<_> = self
            .free
            .values()
            .flatten()
            .filter(|entry| is_lost(entry))
            .map(|&entry| &self.entries[entry].name)
            .collect();
        if fresh.is_empty() || lost.is_empty() {
            return Ok(());
        }
        lost.sort_unstable();
        let error = error!(
            InvalidArgument,
            "the optimizer's loaded state has nothing for {}, and this model has no {}",
            self.listed(&fresh),
            listed(&lost),
        );
        Err(error.with_hint("step the model that it was saved with first, or rename or remove those tensors in its `StateDict`"))
    }

    fn listed(&self, parameters: &[usize]) -> String {
        listed(&Vec::from_iter(parameters.iter().map(|&parameter| self.parameters[parameter].name)))
    }
}
