//! How situ's time and memory grow with a workload's size.

use situ::prelude::*;

use crate::Failure;
use crate::case::{Case, Work};
use crate::options::Options;
use crate::report::{self, Ratio, Table, rounded};
use crate::timing::median;
use crate::workloads::{Selection, Workload};

const FACTOR: usize = 10;

/// A workload at one size.
struct Run {
    case: Case,
    /// The most bytes that its tensors take at once in a warm call, with its inputs and state.
    peak: usize,
    seconds: Vec<f64>,
}

impl Run {
    fn new(workload: &Workload, scale: usize) -> Result<Self, Failure> {
        let others = Auto::memory()?.allocated;
        let mut case = workload.scaled_case(scale)?;
        case.checked_results().map_err(|error| format!("`{}` at {scale}×: {error}", workload.name))?;
        // A model's first weights are only kept for the peers.
        drop(std::mem::take(&mut case.inputs));
        Auto::reset_peak_memory()?;
        case.call()?;
        Ok(Self { case, peak: Auto::memory()?.peak - others, seconds: Vec::new() })
    }

    fn milliseconds(&self) -> String {
        rounded(1e3 * median(&self.seconds))
    }

    fn megabytes(&self) -> String {
        rounded(self.peak as f64 / 1e6)
    }
}

pub fn run(selection: &[Selection], options: &Options) -> Result<(), Failure> {
    report::print_setting(options)?;
    let caption = format!("At the usual size, and at {FACTOR} times the rows or the batch.");
    let columns = [
        ("Workload", 17),
        ("Work grows", 0),
        ("Time, ms", 16),
        ("Time grows", 20),
        ("Peak of tensors, MB", 20),
        ("Memory grows", 0),
    ];
    let table = Table::begin(&caption, &columns);
    for workload in selection.iter().flat_map(|selection| &selection.workloads) {
        let (mut small, mut large) = (Run::new(workload, 1)?, Run::new(workload, FACTOR)?);
        for _ in 0..options.rounds.get() {
            for run in [&mut small, &mut large] {
                run.seconds.push(run.case.time(options.turn())?);
            }
        }
        let growth = |small: usize, large: usize| format!("{}×", rounded(large as f64 / small as f64));
        let work = |run: &Run, scale| run.case.work.map_or(scale, Work::amount);
        table.print([
            format!("`{}`", workload.name),
            growth(work(&small, 1), work(&large, FACTOR)),
            format!("{} to {}", small.milliseconds(), large.milliseconds()),
            Ratio::of(&large.seconds, &small.seconds).to_string(),
            format!("{} to {}", small.megabytes(), large.megabytes()),
            growth(small.peak, large.peak),
        ]);
    }
    Ok(())
}
