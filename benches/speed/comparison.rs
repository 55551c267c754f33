//! situ and its peers take turns at each workload.

use std::time::Duration;

use clap::ValueEnum;
use situ::prelude::*;

use crate::array::Array;
use crate::case::Case;
use crate::options::Options;
use crate::peer::{Peer, Process};
use crate::report::{self, Measurement, Outcome, Share};
use crate::workloads::{Selection, Workload};
use crate::{Failure, peak};

pub fn run(selection: &[Selection], options: &Options) -> Result<(), Failure> {
    report::print_setting(options)?;
    let mut processes = start_peers(selection, options)?;
    let mut measurements = Vec::new();
    for Selection { set, workloads } in selection {
        let is_chosen = |peer: &Peer| match peer {
            Peer::BuiltIn => !options.alone,
            _ => processes.iter().any(|(chosen, _)| chosen == peer),
        };
        let peers: Vec<_> = set.peers.iter().copied().filter(is_chosen).collect();
        let table = report::Comparisons::begin(set, &peers);
        for workload in workloads {
            let measurement = measure(workload, &peers, &mut processes, options)?;
            table.print(&measurement);
            measurements.push(measurement);
        }
    }
    report::print_cliffs(&measurements);
    if let Some(path) = &options.chart {
        let written = report::chart::write(path, &measurements);
        written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    match measurements.iter().filter(|measurement| measurement.has_failure()).count() {
        0 => Ok(()),
        count => Err(format!("a peer failed in {count} of the workloads").into()),
    }
}

/// The chosen peers that the selection needs. One that is missing has no process.
fn start_peers(selection: &[Selection], options: &Options) -> Result<Vec<(Peer, Option<Process>)>, Failure> {
    let is_needed = |peer: &&Peer| {
        !options.alone
            && options.peers.as_ref().is_none_or(|chosen| chosen.contains(peer))
            && selection.iter().any(|selection| selection.set.peers.contains(peer))
    };
    let start = |&peer| match Process::start(peer, options) {
        Ok(process) => {
            println!("- {peer}: {}", process.description);
            Ok((peer, Some(process)))
        }
        Err(error) if options.peers.is_none() => {
            println!("- {peer} is MISSING: {error}");
            Ok((peer, None))
        }
        Err(error) => Err(error),
    };
    Peer::value_variants().iter().filter(is_needed).map(start).collect()
}

type Turn<'a> = Box<dyn FnMut(Duration) -> Result<f64, Failure> + 'a>;

/// One peer's part in one workload.
struct Side<'a> {
    peer: Peer,
    /// `None` if it is missing, has declined or has failed.
    turn: Option<Turn<'a>>,
    outcome: Outcome,
}

impl<'a> Side<'a> {
    fn new(peer: Peer, turn: Option<Result<Option<Turn<'a>>, Failure>>, workload: &Workload) -> Self {
        let mut side = Self { peer, turn: None, outcome: Outcome::Missing };
        match turn {
            Some(Ok(None)) => side.outcome = Outcome::Declined,
            Some(Ok(Some(turn))) => (side.turn, side.outcome) = (Some(turn), Outcome::Seconds(Vec::new())),
            Some(Err(error)) => side.fail(&error, workload),
            None => {}
        }
        side
    }

    fn take_turn(&mut self, length: Duration, workload: &Workload) {
        if let (Some(turn), Outcome::Seconds(seconds)) = (&mut self.turn, &mut self.outcome) {
            match turn(length) {
                Ok(median) => seconds.push(median),
                Err(error) => self.fail(&error, workload),
            }
        }
    }

    fn fail(&mut self, error: &Failure, workload: &Workload) {
        eprintln!("{} failed at `{}`: {error}", self.peer, workload.name);
        (self.turn, self.outcome) = (None, Outcome::Failed);
    }
}

fn process_turn<'a>(
    process: &'a mut Process,
    case: &Case,
    results: &[Array],
) -> Result<Option<Turn<'a>>, Failure> {
    Ok(process.prepare(case, results)?.then(|| Box::new(|length| process.time(length)) as Turn<'a>))
}

fn built_in_turn<'a>(build: fn() -> Result<Case>) -> Result<Option<Turn<'a>>, Failure> {
    let mut case = build()?;
    case.checked_results()?;
    Ok(Some(Box::new(move |length| Ok(case.time(length)?))))
}

fn measure(
    workload: &'static Workload,
    peers: &[Peer],
    processes: &mut [(Peer, Option<Process>)],
    options: &Options,
) -> Result<Measurement, Failure> {
    let mut case = workload.case()?;
    case.graph = options.graph.then(situ::Graph::new);
    let results = case.checked_results().map_err(|error| format!("`{}`: {error}", workload.name))?;

    let mut sides = Vec::new();
    for (peer, process) in processes.iter_mut().filter(|(peer, _)| peers.contains(peer)) {
        let turn = process.as_mut().map(|process| process_turn(process, &case, &results));
        sides.push(Side::new(*peer, turn, workload));
    }
    if peers.contains(&Peer::BuiltIn) {
        sides.push(Side::new(Peer::BuiltIn, workload.built_in.map(built_in_turn), workload));
    }
    drop(results);

    let bound = case.work.filter(|_| options.device == DeviceId::Cpu);
    let (mut seconds, mut peaks) = (Vec::new(), Vec::new());
    for _ in 0..options.rounds.get() {
        seconds.push(case.time(options.turn())?);
        peaks.extend(bound.map(|work| peak::rate(work, options)));
        sides.iter_mut().for_each(|side| side.take_turn(options.turn(), workload));
    }
    Ok(Measurement {
        workload,
        target: workload.target(options.device),
        seconds,
        peers: sides.into_iter().map(|side| (side.peer, side.outcome)).collect(),
        share: bound.map(|work| Share { work, peak: peaks.into_iter().fold(0.0, f64::max) }),
    })
}
