//! Seeded random sequences of operations, with hostile shapes, axes, indices and options.
//!
//! Every call must return, with a tensor or an `Err`. The sequences run in another process, which prints each call
//! before it makes it, so that an abort or a hang is reported as a panic is: with the calls that led to it.
//!
//! `SITU_TEST_SEEDS=5000..9000 cargo test --test faults sequences` tries other seeds.

mod draw;
mod networks;
mod rearranging;
mod sequence;
mod tensors;
mod training;

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use situ::prelude::*;

use self::sequence::{OUTCOME, Sequence};
use crate::support::is_present;
use crate::support::process::{Child, is_child};

const SEEDS: &str = "SITU_TEST_SEEDS";
/// The line that starts each sequence, before its seed.
const START: &str = "seed ";
/// It turns sizes that would only be slow into errors.
const MEMORY_LIMIT: usize = 16 << 20;
/// No call has more than a second of honest work to do.
const HANG: Duration = Duration::from_secs(60);
const MOST_FAILURES: usize = 5;

#[test]
fn every_call_returns_on_the_cpu() -> Result<()> {
    if is_child() {
        return play_all();
    }
    transcripts("cpu", seeds_or(0..1200));
    Ok(())
}

#[test]
fn cuda_gives_the_shapes_and_errors_of_the_cpu() -> Result<()> {
    if is_child() {
        return play_all();
    }
    if !is_present::<Cuda<0>>() {
        return Ok(());
    }
    // Few, because nearly every call compiles a kernel.
    let [on_cpu, on_cuda] = ["cpu", "cuda"].map(|device| transcripts(device, seeds_or(0..8)));
    for (on_cpu, on_cuda) in on_cpu.iter().zip(&on_cuda) {
        let outcomes =
            on_cpu.iter().zip(on_cuda).enumerate().filter(|(_, (line, _))| line.starts_with(OUTCOME));
        for (number, (expected, found)) in outcomes {
            // The devices need different temporaries, so the sequences may part where memory runs out.
            if expected != found && [expected, found].iter().any(|line| line.ends_with("OutOfMemory")) {
                break;
            }
            assert!(expected == found, "{}\nbut on the CPU {expected}", on_cuda[..=number].join("\n"));
        }
    }
    Ok(())
}

fn seeds_or(default: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var(SEEDS) else { return default };
    let parse =
        || text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    parse().unwrap_or_else(|| panic!("{SEEDS} must be like 0..100, but is {text}"))
}

/// The work of the other process.
fn play_all() -> Result<()> {
    Cpu::set_memory_limit(Some(MEMORY_LIMIT))?;
    Auto::set_memory_limit(Some(MEMORY_LIMIT))?;
    for seed in seeds_or(0..0) {
        println!("\n{START}{seed}");
        Auto::empty_cache()?;
        let in_fresh_memory = Sequence::play(seed, true);
        assert_eq!(Auto::memory()?.allocated, 0, "memory has leaked");
        // An element that a kernel fails to write now holds what the first run left there.
        let in_used_memory = Sequence::play(seed, false);
        let difference =
            in_fresh_memory.iter().zip(&in_used_memory).position(|(first, second)| first != second);
        assert_eq!(difference, None, "a second run gave other values for the outcome of this number");
    }
    Ok(())
}

/// The lines that each sequence printed on `device`. Panics if any did not come to its end.
fn transcripts(device: &str, mut seeds: Range<u64>) -> Vec<Vec<String>> {
    let (mut finished, mut failures) = (Vec::new(), Vec::new());
    while !seeds.is_empty() && failures.len() < MOST_FAILURES {
        let (mut started, failure) = watch(device, &seeds);
        seeds.start += started.len() as u64;
        if let Some(failure) = failure {
            let calls = started.pop().unwrap_or_else(|| panic!("no sequence started: {failure}"));
            failures.push(format!("{}\n{failure}", calls.join("\n")));
        } else {
            assert!(seeds.is_empty(), "the seeds {seeds:?} were not played");
        }
        finished.append(&mut started);
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    finished
}

/// Runs one process until it ends or hangs. Returns the lines of each sequence, and what ended the last too early.
fn watch(device: &str, seeds: &Range<u64>) -> (Vec<Vec<String>>, Option<String>) {
    let (reader, writer) = std::io::pipe().unwrap();
    // With one thread the harness puts no note about a slow test among the lines.
    let mut process = Child::new()
        .env("RUST_TEST_THREADS", "1")
        .env("SITU_DEVICE", device)
        .env(SEEDS, format!("{seeds:?}"))
        .start(writer);
    let (sender, lines) = channel();
    std::thread::spawn(move || BufReader::new(reader).lines().try_for_each(|line| sender.send(line).ok()));

    let mut transcripts: Vec<Vec<String>> = Vec::new();
    loop {
        match lines.recv_timeout(HANG).map(Result::unwrap) {
            Ok(line) if line.starts_with(START) => transcripts.push(vec![line]),
            Ok(line) => transcripts.last_mut().into_iter().for_each(|lines| lines.push(line.clone())),
            Err(RecvTimeoutError::Timeout) => {
                process.kill().and_then(|()| process.wait()).unwrap();
                return (transcripts, Some(format!("this call hangs on {device}")));
            }
            Err(RecvTimeoutError::Disconnected) => {
                let status = process.wait().unwrap();
                return (transcripts, (!status.success()).then(|| format!("on {device}, {status}")));
            }
        }
    }
}
