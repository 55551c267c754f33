//! Chrome's trace format: a list of events, with times in microseconds.

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::time::Instant;

use indexmap::IndexSet;

use super::json::quoted;
use super::replace::replace;
use crate::error::{Error, Result};
use crate::scope::{Label, Timed};

/// The format knows only processes and their threads, so the GPUs are the threads of a second process.
const HOST: usize = 0;
const GPUS: usize = 1;

pub(crate) fn write(path: &Path, calls: &[Timed]) -> Result<()> {
    replace(path, |file| write_events(file, calls).map_err(Error::of_io))
}

fn write_events(file: &mut dyn Write, calls: &[Timed]) -> std::io::Result<()> {
    let (mut threads, mut gpus) = (IndexSet::new(), BTreeSet::new());
    let origin = calls.iter().map(|call| call.on_host.start).min().unwrap_or_else(Instant::now);
    let mut events = Vec::new();
    for Timed { label, thread, on_host, launches, on_devices, .. } in calls {
        let event = |track, interval| complete_event(label, *launches, track, interval, origin);
        events.push(event([HOST, threads.insert_full(thread).0], on_host));
        for (ordinal, interval) in on_devices {
            gpus.insert(*ordinal);
            events.push(event([GPUS, *ordinal], interval));
        }
    }
    let name = |gpu| {
        format!(
            r#"{{"ph":"M","name":"thread_name","pid":{GPUS},"tid":{gpu},"args":{{"name":"cuda:{gpu}"}}}}"#
        )
    };
    events.extend(gpus.into_iter().map(name));
    writeln!(file, "{{\"traceEvents\":[\n{}\n]}}", events.join(",\n"))
}

fn complete_event(
    label: &Label,
    launches: usize,
    [process, thread]: [usize; 2],
    interval: &Range<Instant>,
    origin: Instant,
) -> String {
    let (name, line) = (quoted(label.name), quoted(&label.location.to_string()));
    let pass = if label.is_backward { "backward" } else { "forward" };
    let [start, length] =
        [interval.start - origin, interval.end - interval.start].map(|time| time.as_secs_f64() * 1e6);
    let what =
        format!(r#""ph":"X","name":{name},"cat":"{pass}","args":{{"line":{line},"launches":{launches}}}"#);
    format!(r#"{{{what},"pid":{process},"tid":{thread},"ts":{start:.3},"dur":{length:.3}}}"#)
}
