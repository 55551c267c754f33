//! The memory that `recompute` saves, and the time that it costs.

use situ::prelude::*;

use crate::case::Case;
use crate::options::Options;
use crate::report::{self, Ratio, Table, rounded};
use crate::timing::median;
use crate::{Failure, workloads};

struct Run {
    case: Case,
    losses: Vec<f64>,
    /// The most bytes that a step takes beside the model, the optimizer and the batch: activations and gradients.
    peak: usize,
    seconds: Vec<f64>,
}

impl Run {
    fn new(recomputes: bool) -> Result<Self> {
        situ::manual_seed(0);
        let mut case = workloads::blocks_step(recomputes)?;
        let losses = case.checked_results()?.iter().map(|loss| loss.at(0)).collect();
        let between_steps = Auto::memory()?.allocated;
        Auto::reset_peak_memory()?;
        case.call()?;
        Ok(Self { case, losses, peak: Auto::memory()?.peak - between_steps, seconds: Vec::new() })
    }
}

pub fn run(options: &Options) -> Result<(), Failure> {
    report::print_setting(options)?;
    let mut runs = [Run::new(false)?, Run::new(true)?];
    if runs[0].losses != runs[1].losses {
        return Err("with `recompute`, the losses differ".into());
    }
    for _ in 0..options.rounds.get() {
        for run in &mut runs {
            run.seconds.push(run.case.time(options.turn())?);
        }
    }
    let [plain, again] = &runs;
    let columns = [("In a step", 30), ("Plain", 6), ("With `recompute`", 0), ("Ratio", 22), ("At most", 0)];
    let table = Table::begin("Twelve transformer blocks.", &columns);
    let row = |what: &str, figure: fn(&Run) -> f64, ratio: String, target: &str| {
        table.print([what.into(), rounded(figure(plain)), rounded(figure(again)), ratio, target.into()]);
    };
    let share = format!("{}×", rounded(again.peak as f64 / plain.peak as f64));
    row("Activations and gradients, MB", |run| run.peak as f64 / 1e6, share, "0.25×");
    row(
        "Time, ms",
        |run| 1e3 * median(&run.seconds),
        Ratio::of(&again.seconds, &plain.seconds).to_string(),
        "1.4×",
    );
    Ok(())
}
