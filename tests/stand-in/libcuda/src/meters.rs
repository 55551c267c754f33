//! The meters that are running. Each sees every kernel, so they may nest or overlap.

use std::collections::BTreeMap;
use std::sync::Mutex;

use stand_in_control::Costs;

use crate::journal::lock;

type Readings = BTreeMap<String, Costs>;

static METERS: Mutex<BTreeMap<u64, Readings>> = Mutex::new(BTreeMap::new());

pub fn start() -> u64 {
    let mut meters = lock(&METERS);
    let meter = meters.last_key_value().map_or(0, |(last, _)| last + 1);
    meters.insert(meter, Readings::new());
    meter
}

pub fn stop(meter: u64) -> Readings {
    lock(&METERS).remove(&meter).unwrap_or_default()
}

pub fn are_running() -> bool {
    !lock(&METERS).is_empty()
}

pub fn record(kernel: &str, costs: Costs) {
    for readings in lock(&METERS).values_mut() {
        *readings.entry(kernel.into()).or_default() += costs;
    }
}
