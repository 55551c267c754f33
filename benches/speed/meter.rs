//! What each kernel of one call costs, as the stand-in meters a sample of its blocks. It shows wasted work, and gives no GPU time.

use std::cmp::Reverse;

use stand_in_control::Costs;

use crate::Failure;
use crate::case::Work;
use crate::counts::{stand_in, warm};
use crate::report::Table;
use crate::workloads::Selection;

const SECTOR_BYTES: u64 = 32;

type Cell = fn(&Costs) -> String;

const COLUMNS: [(&str, Cell); 7] = [
    ("Launches", |costs| costs.launches.to_string()),
    ("Instructions, M", |costs| millions(costs.instructions)),
    ("Touched, MB", |costs| millions(costs.sectors * SECTOR_BYTES)),
    ("Needed, MB", |costs| millions(costs.needed_sectors * SECTOR_BYTES)),
    ("Ratio", |costs| format!("{:.2}", costs.sectors as f64 / costs.needed_sectors.max(1) as f64)),
    ("Operands, MB", |costs| millions(costs.operand_bytes)),
    ("Bank conflicts, M", |costs| millions(costs.bank_conflicts)),
];

fn millions(count: u64) -> String {
    format!("{:.2}", count as f64 / 1e6)
}

pub fn run(selection: &[Selection]) -> Result<(), Failure> {
    let stand_in = stand_in()?;
    println!(
        "Instructions are those of warps. Touched are the sectors of global memory under each warp's requests, and needed are \
         the fewest that would hold the same bytes. Operands are the allocations that a kernel is given. Libraries are not metered."
    );
    let columns: Vec<_> = [("Kernel", 36)].into_iter().chain(COLUMNS.map(|(title, _)| (title, 0))).collect();
    for workload in selection.iter().flat_map(|selection| &selection.workloads) {
        let mut case = warm(workload, false)?;
        let (outcome, kernels) = stand_in.meter(|| case.call());
        outcome?;
        let need = match case.work {
            Some(Work::Bytes(bytes)) => format!(", whose arithmetic needs {} MB", millions(bytes as u64)),
            _ => String::new(),
        };
        let (table, mut kernels) = (
            Table::begin(&format!("One call of `{}`{need}.", workload.name), &columns),
            Vec::from_iter(kernels),
        );
        kernels.sort_by_key(|(_, costs)| Reverse(costs.sectors));
        for (name, costs) in kernels {
            table.print([format!("`{name}`")].into_iter().chain(COLUMNS.map(|(_, cell)| cell(&costs))));
        }
    }
    Ok(())
}
