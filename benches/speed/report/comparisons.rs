//! The table of one set of workloads.

use super::table::Table;
use super::{Measurement, Outcome, Ratio, Share, rounded};
use crate::case::Work;
use crate::peer::Peer;
use crate::timing::median;
use crate::workloads::{Set, Target, Unit};

pub struct Comparisons {
    table: Table,
    unit: Unit,
}

impl Comparisons {
    pub fn begin(set: &Set, peers: &[Peer]) -> Self {
        let unit = match set.unit {
            Unit::Milliseconds => "ms",
            Unit::TokensPerSecond { .. } => "tokens a second",
        };
        let caption = format!("{}, in {unit}. After a peer's figure, its time over situ's.", set.title);
        let names = set.workloads.iter().map(|workload| workload.name.len() + 2);
        let peers: Vec<_> = peers.iter().map(Peer::to_string).collect();

        let mut columns = vec![("Workload", names.max().unwrap_or(0)), ("situ", 6)];
        columns.extend(peers.iter().map(|peer| (peer.as_str(), 31)));
        columns.extend([("Target", 14), ("Share of peak", 19)]);
        Self { table: Table::begin(&caption, &columns), unit: set.unit }
    }

    pub fn print(&self, measurement: &Measurement) {
        let Measurement { workload, target, seconds, peers, share } = measurement;
        let mut cells = vec![format!("`{}`", workload.name), self.figure(seconds)];
        cells.extend(peers.iter().map(|(_, outcome)| match outcome {
            Outcome::Seconds(theirs) => format!("{}: {}", self.figure(theirs), Ratio::of(theirs, seconds)),
            Outcome::Missing => "missing".into(),
            Outcome::Declined => String::new(),
            Outcome::Failed => "FAILED".into(),
        }));
        cells.push(target.map(|target| verdict(target, measurement)).unwrap_or_default());
        cells.push(share.as_ref().map(|share| share_of_peak(share, median(seconds))).unwrap_or_default());
        self.table.print(cells);
    }

    fn figure(&self, seconds: &[f64]) -> String {
        rounded(match self.unit {
            Unit::Milliseconds => 1e3 * median(seconds),
            Unit::TokensPerSecond { tokens } => tokens as f64 / median(seconds),
        })
    }
}

/// A target is met only if every peer that it names was timed.
fn verdict(target: Target, measurement: &Measurement) -> String {
    let ratios: Vec<_> = target.over.iter().filter_map(|&peer| measurement.ratio(peer)).collect();
    let verdict = if ratios.iter().any(|ratio| ratio.median < target.ratio) {
        "missed"
    } else if ratios.len() == target.over.len() {
        "met"
    } else {
        "untried"
    };
    format!("{}×, {verdict}", target.ratio)
}

fn share_of_peak(&Share { work, peak }: &Share, seconds: f64) -> String {
    let unit = match work {
        Work::Flop(_) => "GFLOP/s",
        Work::Bytes(_) => "GB/s",
    };
    format!("{:.0}% of {} {unit}", 100.0 * work.amount() as f64 / seconds / peak, rounded(peak / 1e9))
}
