//! What was measured, and how it is shown.

pub mod chart;
mod comparisons;
mod table;

use std::fmt;

use situ::prelude::*;

pub use self::comparisons::Comparisons;
pub use self::table::Table;
use crate::case::Work;
use crate::options::Options;
use crate::peer::Peer;
use crate::timing::median;
use crate::workloads::{Target, Workload};

pub struct Measurement {
    pub workload: &'static Workload,
    pub target: Option<Target>,
    /// situ's median in each round.
    pub seconds: Vec<f64>,
    pub peers: Vec<(Peer, Outcome)>,
    pub share: Option<Share>,
}

pub enum Outcome {
    /// The peer's median in each round.
    Seconds(Vec<f64>),
    Missing,
    /// The workload is not one for this peer.
    Declined,
    Failed,
}

pub struct Share {
    pub work: Work,
    /// The best rate of such work that was measured between the turns.
    pub peak: f64,
}

impl Measurement {
    pub fn has_failure(&self) -> bool {
        self.peers.iter().any(|(_, outcome)| matches!(outcome, Outcome::Failed))
    }

    /// The peer's time over situ's.
    fn ratio(&self, peer: Peer) -> Option<Ratio> {
        self.peers.iter().find_map(|(other, outcome)| match outcome {
            Outcome::Seconds(seconds) if *other == peer => Some(Ratio::of(seconds, &self.seconds)),
            _ => None,
        })
    }
}

/// The ratios of two sides' times, taken round by round so that a slow spell of the machine cancels out.
#[derive(Clone, Copy)]
pub struct Ratio {
    median: f64,
    lowest: f64,
    highest: f64,
}

impl Ratio {
    pub fn of(numerators: &[f64], denominators: &[f64]) -> Self {
        let mut ratios: Vec<_> =
            numerators.iter().zip(denominators).map(|(above, below)| above / below).collect();
        ratios.sort_by(f64::total_cmp);
        Self { median: median(&ratios), lowest: ratios[0], highest: ratios[ratios.len() - 1] }
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}× ({} to {})", rounded(self.median), rounded(self.lowest), rounded(self.highest))
    }
}

/// Three significant digits, or all of a whole part that has more.
pub fn rounded(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{value:.decimals$}")
}

/// No workload should take more than this many times eager PyTorch's time.
pub const CLIFF: f64 = 1.5;

/// Lists those that do, the worst first.
pub fn print_cliffs(measurements: &[Measurement]) {
    let timed = measurements
        .iter()
        .filter_map(|row| Some((row.ratio(Peer::Eager)?.median.recip(), row.workload.name)));
    let (mut cliffs, others): (Vec<_>, Vec<_>) = timed.partition(|&(times, _)| times > CLIFF);
    let count = cliffs.len() + others.len();
    if count > 1 {
        cliffs.sort_by(|a, b| b.0.total_cmp(&a.0));
        println!("\nOf {count} workloads, {} took over {CLIFF} times eager PyTorch's time.\n", cliffs.len());
        cliffs.iter().for_each(|(times, name)| println!("- `{name}`: {}×", rounded(*times)));
    }
}

/// Begins the list of the sides.
pub fn print_setting(options: &Options) -> Result<()> {
    let device = match Auto::open()? {
        DeviceId::Cuda(ordinal) => situ::cuda::properties(ordinal)?.name,
        _ => format!("the CPU, {}", cpu_instructions()),
    };
    let (rounds, turn) = (options.rounds, options.turn());
    println!("- Threads: {}. Rounds: {rounds}, with turns of {turn:?}.", options.threads());
    println!("- situ: {}, on {device}", env!("CARGO_PKG_VERSION"));
    if cfg!(debug_assertions) {
        println!("- This is NO RELEASE BUILD, so its times mean nothing.");
    }
    Ok(())
}

/// What the diagnosis says of the CPU.
fn cpu_instructions() -> String {
    let diagnosis = situ::diagnose().to_string();
    let line = diagnosis.lines().find_map(|line| line.strip_prefix("cpu:")).unwrap_or_default();
    line.trim().trim_start_matches("ready, ").to_owned()
}
