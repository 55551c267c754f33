//! An optimizer's state as tensors by name, and on another device.

use std::collections::HashMap;
use std::panic::Location;

use situ_kernels::DType;

use super::engine::{Engine, Formula, History};
use super::ledger::{Ledger, Record};
use super::master;
use crate::device::Place;
use crate::error::{AtCaller, Result, ensure, error};
use crate::io::checkpoint::{Checkpoint, Fingerprints};
use crate::module::Mover;
use crate::raw::Raw;
use crate::{Device, StateDict};

const LEARNING_RATE: &str = "learning_rate";
const STEP: &str = "step";

/// What the names of a record's tensors start with. Models that are stepped in turn may share names.
fn key(Record { name, namesake, .. }: &Record) -> String {
    if *namesake == 1 { name.clone() } else { format!("{name}#{namesake}") }
}

fn name_and_namesake(key: &str) -> (&str, usize) {
    let numbered = key.rsplit_once('#').and_then(|(name, number)| Some((name, number.parse::<u16>().ok()?)));
    numbered.map_or((key, 1), |(name, number)| (name, number.into()))
}

impl Engine {
    pub(super) fn state(
        &self,
        formula: &dyn Formula,
        place: Place,
        location: &'static Location<'static>,
    ) -> Result<Checkpoint> {
        let mut tensors = vec![(LEARNING_RATE.to_owned(), Raw::full(place, &[], DType::F64, self.rate)?)];
        let mut records = self.ledger.records(formula.keeps_tensors(), location)?;
        records.sort_by_cached_key(key);
        let mut fingerprints = Fingerprints::new();
        for record in records {
            let (key, History { steps, moments, master }) = (key(&record), record.history);
            tensors.push((format!("{key}.{STEP}"), Raw::full(place, &[], DType::I64, steps as i64)?));
            tensors.extend(formula.moments().iter().map(|name| format!("{key}.{name}")).zip(moments));
            tensors.extend(master.map(|master| (format!("{key}.{}", master::NAME), master)));
            fingerprints.extend(record.fingerprint.map(|fingerprint| (key, fingerprint)));
        }
        Ok(Checkpoint { tensors, fingerprints })
    }

    #[track_caller]
    pub(super) fn load<D: Device>(&mut self, formula: &dyn Formula, state: &StateDict<D>) -> Result<()> {
        let rate = f64::from_ne_bytes(read(state, LEARNING_RATE, DType::F64)?);
        let mut unused: HashMap<_, _> = state.entries().into_iter().collect();
        let mut records = Vec::new();
        for (counter, _) in state.entries() {
            let Some(key) = counter.strip_suffix(STEP).and_then(|key| key.strip_suffix('.')) else {
                continue;
            };
            let steps = i64::from_ne_bytes(read(state, counter, DType::I64)?);
            ensure!(steps >= 0, Format, "`{counter}` counts steps, but is {steps}");
            unused.remove(counter);
            let moment = |name| {
                let name = format!("{key}.{name}");
                let stored = unused.remove(name.as_str());
                state.raw(&name, stored.map_or(DType::F32, |moment| moment.dtype().precision().dtype()))
            };
            let moments = formula.moments().iter().map(moment).collect::<Result<_>>()?;
            // It is made from the parameter if the state has none.
            let master = format!("{key}.{}", master::NAME);
            let has_master = formula.common().has_masters && unused.remove(master.as_str()).is_some();
            let master = has_master.then(|| state.raw(&master, DType::F32)).transpose()?;
            let ((name, namesake), fingerprint) =
                (name_and_namesake(key), state.fingerprints.get(key).copied());
            let history = History { steps: steps.unsigned_abs(), moments, master };
            records.push(Record { name: name.to_owned(), namesake, fingerprint, history });
        }
        if let Some(stray) = unused.into_keys().filter(|&name| name != LEARNING_RATE).min() {
            return Err(error!(
                Format,
                "`{stray}` is no part of this optimizer's state: was it saved by another kind, or with other options?"
            ));
        }
        *self = Self { rate, ledger: Ledger::waiting(records) };
        Ok(())
    }

    pub(super) fn move_with<T: Device>(&self, formula: &dyn Formula, mover: &mut Mover) -> Result<Self> {
        let mut records = self.ledger.records(formula.keeps_tensors(), mover.location).at(mover.location)?;
        for History { moments, master, .. } in records.iter_mut().map(|record| &mut record.history) {
            for tensor in moments.iter_mut().chain(master) {
                *tensor = mover.tensor::<T>(tensor)?;
            }
        }
        Ok(Self { rate: self.rate, ledger: Ledger::waiting(records) })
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
