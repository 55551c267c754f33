//! Which history belongs to which parameter.
//!
//! While a parameter lives, its history follows it, under any name. After a load or a move, or once its whole model is
//! gone, the history waits for a parameter of its name. Names can be shared and can change, so where they leave a
//! doubt the values decide, and where those do too the step is refused.

use std::collections::{HashMap, HashSet};
use std::panic::Location;
use std::sync::{Arc, Weak};

use super::engine::History;
use super::fingerprint::hashes;
use super::search::Search;
use crate::Result;
use crate::io::checkpoint::Fingerprint;
use crate::tensor::Slot;

/// Records without a fingerprint are grouped only by their place among their namesakes, under numbers from here on.
const UNKNOWN_MODELS: usize = 1 << 30;

/// A parameter of the model that is being stepped.
pub(super) struct Parameter<'a> {
    pub name: &'a str,
    pub slot: &'a Arc<Slot>,
    pub is_stepped: bool,
}

#[derive(Debug, Default)]
pub(super) struct Entry {
    pub name: String,
    /// `None` from a load or a move until a parameter claims it.
    owner: Option<Weak<Slot>>,
    /// Parameters that are stepped together have the same number.
    pub model: usize,
    /// Of its parameter's values when it was saved or moved, until a parameter with those values claims it.
    pub hash: Option<u64>,
    /// `None` until the parameter has had a gradient.
    pub history: Option<History>,
}

impl Entry {
    pub(super) fn is_waiting(&self) -> bool {
        self.owner.is_none()
    }

    pub(super) fn is_orphaned(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.strong_count() == 0)
    }
}

/// The entry that has been found for a parameter.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub entry: usize,
    /// Whether the parameter's values have shown it to be its own.
    pub is_certain: bool,
}

/// A history apart from its parameter.
pub(super) struct Record {
    pub name: String,
    /// Counts the records of this name, from 1.
    pub namesake: usize,
    pub fingerprint: Option<Fingerprint>,
    pub history: History,
}

#[derive(Debug, Default)]
pub(super) struct Ledger(Vec<Entry>);

impl Ledger {
    pub(super) fn waiting(mut records: Vec<Record>) -> Self {
        records.sort_by_key(|record| record.namesake);
        let entry = |Record { name, namesake, fingerprint, history }| Entry {
            name,
            owner: None,
            model: fingerprint.map_or(UNKNOWN_MODELS + namesake, |fingerprint| fingerprint.model as usize),
            hash: fingerprint.map(|fingerprint| fingerprint.hash),
            history: Some(history),
        };
        Self(records.into_iter().map(entry).collect())
    }

    /// All histories that can still be wanted. Only with `needs_fingerprints` are their parameters read.
    pub(super) fn records(
        &self,
        needs_fingerprints: bool,
        location: &'static Location<'static>,
    ) -> Result<Vec<Record>> {
        let living = self.living_models();
        let is_replaced = |entry: &Entry| entry.is_orphaned() && living.contains(&entry.model);
        let entries: Vec<_> =
            self.0.iter().filter(|entry| entry.history.is_some() && !is_replaced(entry)).collect();
        let owner = |entry: &&Entry| entry.owner.as_ref().filter(|_| needs_fingerprints)?.upgrade();
        let owners: Vec<_> = entries.iter().map(owner).collect();
        let slots: Vec<_> = owners.iter().flatten().map(Arc::as_ref).collect();
        let (mut current, mut counts) = (hashes(&slots, location)?.into_iter(), HashMap::new());
        let records = entries.into_iter().zip(&owners).filter_map(|(entry, owner)| {
            let namesake = *counts.entry(&entry.name).and_modify(|count| *count += 1).or_insert(1);
            let hash =
                if owner.is_some() { current.next() } else { entry.hash.filter(|_| entry.is_waiting()) };
            let fingerprint = hash.map(|hash| Fingerprint { hash, model: entry.model as u32 });
            Some(Record { name: entry.name.clone(), namesake, fingerprint, history: entry.history.clone()? })
        });
        Ok(records.collect())
    }

    fn living_models(&self) -> HashSet<usize> {
        self.0
            .iter()
            .filter(|entry| !entry.is_waiting() && !entry.is_orphaned())
            .map(|entry| entry.model)
            .collect()
    }

    pub(super) fn history(&self, entry: usize) -> Option<&History> {
        self.0[entry].history.as_ref()
    }

    pub(super) fn histories_mut(&mut self) -> impl Iterator<Item = Option<&mut History>> {
        self.0.iter_mut().map(|entry| entry.history.as_mut())
    }

    /// The entry of each parameter that has one. Unless `is_strict`, a name is proof enough.
    #[track_caller]
    pub(super) fn find(&self, parameters: &[Parameter<'_>], is_strict: bool) -> Result<Vec<Option<Claim>>> {
        let owned =
            self.0.iter().enumerate().filter_map(|(i, entry)| Some((entry.owner.as_ref()?.as_ptr(), i)));
        let by_owner: HashMap<_, _> = owned.collect();
        let known = |parameter: &Parameter<'_>| {
            by_owner.get(&Arc::as_ptr(parameter.slot)).map(|&entry| Claim { entry, is_certain: false })
        };
        let claims: Vec<_> = parameters.iter().map(known).collect();
        if claims.iter().all(Option::is_some) {
            return Ok(claims);
        }
        let search = Search::new(&self.0, parameters, claims);
        if is_strict { search.carefully(Location::caller()) } else { Ok(search.by_name()) }
    }

    /// Gives each parameter the entry that it claims, or a new one, and has `update` bring its history up to date.
    pub(super) fn commit(
        &mut self,
        parameters: &[Parameter<'_>],
        claims: &[Option<Claim>],
        mut update: impl FnMut(usize, &mut Option<History>),
    ) {
        let is_real = |model: &usize| *model < UNKNOWN_MODELS;
        let unused =
            || self.0.iter().map(|entry| entry.model).filter(is_real).max().map_or(0, |last| last + 1);
        let model = claims
            .iter()
            .flatten()
            .map(|claim| self.0[claim.entry].model)
            .find(is_real)
            .unwrap_or_else(unused);
        for (position, (parameter, claim)) in parameters.iter().zip(claims).enumerate() {
            let index = claim.map_or(self.0.len(), |claim| claim.entry);
            self.0.extend(claim.is_none().then(Entry::default));
            let entry = &mut self.0[index];
            parameter.name.clone_into(&mut entry.name);
            entry.hash.take_if(|_| claim.is_some_and(|claim| claim.is_certain));
            (entry.owner, entry.model) = (Some(Arc::downgrade(parameter.slot)), model);
            update(position, &mut entry.history);
        }
        // These have been replaced.
        self.0.retain(|entry| entry.model != model || !entry.is_orphaned());
    }
}
