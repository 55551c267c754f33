//! What one call asks of a GPU's driver, as the stand-in counts it. This says nothing of a GPU's speed.

use situ::prelude::*;
use stand_in_control::{Counters, StandIn};

use crate::Failure;
use crate::report::Table;
use crate::workloads::Selection;

/// Enough to load every kernel, make the optimizer's state and fill the cache of memory.
const WARM_UP_CALLS: usize = 3;

type Count = fn(&Counters) -> u64;

const COLUMNS: [(&str, Count); 8] = [
    ("Kernels", |counted| counted.launches),
    ("cuBLAS calls", |counted| counted.gemms),
    ("Operand bytes", |counted| counted.operand_bytes),
    ("Fills", |counted| counted.memsets),
    ("Copies", |counted| counted.uploads + counted.downloads + counted.device_copies),
    ("Bytes copied", |counted| counted.bytes_moved),
    ("Waits", |counted| counted.host_waits),
    ("Allocations", |counted| counted.allocations),
];

/// The stand-in skips the arithmetic, which would take it hours, so there are no results to check.
pub fn run(selection: &[Selection]) -> Result<(), Failure> {
    let stand_in = StandIn::find()
        .ok_or("--counts needs the stand-in: run it under `SITU_STAND_IN=1 tests/with-cuda`")?;
    Auto::select(DeviceId::Cuda(0))?;
    let caption = "What one warm call asks of the CUDA driver, counted on the stand-in at the full sizes.";
    let mut columns = vec![("Workload", 20)];
    columns.extend(COLUMNS.map(|(title, _)| (title, 0)));
    let table = Table::begin(caption, &columns);
    for workload in selection.iter().flat_map(|selection| &selection.workloads) {
        let mut case = workload.case()?;
        (0..WARM_UP_CALLS).try_for_each(|_| case.call())?;
        let (outcome, counted) = stand_in.count(|| case.call());
        outcome?;
        let counts = COLUMNS.map(|(_, count)| count(&counted).to_string());
        table.print([format!("`{}`", workload.name)].into_iter().chain(counts));
    }
    Ok(())
}
