//! What one call asks of a GPU's driver, as the stand-in counts it. This says nothing of a GPU's speed.

use situ::Graph;
use situ::prelude::*;
use stand_in_control::{Counters, StandIn};

use crate::Failure;
use crate::case::{Case, Inputs};
use crate::report::Table;
use crate::workloads::{Selection, Workload};

/// Enough to load every kernel, make the optimizer's state and fill the cache of memory.
const WARM_UP_CALLS: usize = 3;

type Count = fn(&Counters) -> u64;

const COLUMNS: [(&str, Count); 8] = [
    ("Launches", |counted| counted.launches),
    ("cuBLAS calls", |counted| counted.gemms),
    ("Operand bytes", |counted| counted.operand_bytes),
    ("Fills", |counted| counted.memsets),
    ("Copies", |counted| counted.uploads + counted.downloads + counted.device_copies),
    ("Bytes copied", |counted| counted.bytes_moved),
    ("Waits", |counted| counted.host_waits),
    ("Allocations", |counted| counted.allocations),
];

/// The stand-in, as the device of the workloads. It skips the arithmetic, which would take it hours, so there are no results
/// to check.
pub fn stand_in() -> Result<StandIn, Failure> {
    let stand_in =
        StandIn::find().ok_or("this needs the stand-in: run it under `SITU_STAND_IN=1 tests/with-cuda`")?;
    Auto::select(DeviceId::Cuda(0))?;
    Ok(stand_in)
}

/// The case of `workload` after its first calls, without the copy of its inputs that peers would get.
pub fn warm(workload: &Workload, is_graph: bool) -> Result<Case, Failure> {
    let mut case = workload.case()?;
    (case.inputs, case.graph) = (Inputs::default(), is_graph.then(Graph::new));
    (0..WARM_UP_CALLS).try_for_each(|_| case.call())?;
    Ok(case)
}

pub fn run(selection: &[Selection], is_graph: bool) -> Result<(), Failure> {
    let stand_in = stand_in()?;
    let caption = "What one warm call asks of the CUDA driver, counted on the stand-in at the full sizes.";
    let mut columns = vec![("Workload", 20)];
    columns.extend(COLUMNS.map(|(title, _)| (title, 0)).into_iter().chain([("Patches", 0), ("Peak, MB", 0)]));
    let table = Table::begin(caption, &columns);
    for workload in selection.iter().flat_map(|selection| &selection.workloads) {
        let (mut case, before) = (warm(workload, is_graph)?, stand_in.graph_counters());
        Auto::reset_peak_memory()?;
        let (outcome, counted) = stand_in.count(|| case.call());
        outcome?;
        let more =
            [(stand_in.graph_counters() - before).patches, Auto::memory()?.peak.div_ceil(1_000_000) as u64];
        let counts =
            COLUMNS.map(|(_, count)| count(&counted)).into_iter().chain(more).map(|count| count.to_string());
        table.print([format!("`{}`", workload.name)].into_iter().chain(counts));
    }
    Ok(())
}
