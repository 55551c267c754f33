//! Where the time goes, by operation and line.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
use std::path::Path;
use std::time::Duration;

use crate::error::{AtCaller, Result};
use crate::io::{InFile, trace};
use crate::scope::{Label, Timed, timeline};

/// Runs `work`, and times every operation that it makes on this thread, or in its [`Scope`](crate::Scope).
///
/// The backward pass of an operation is a row of its own, at the line of the forward one. On a GPU, times are taken
/// with events, and nothing waits for them until `work` has ended. Warm up first: a first call also compiles kernels.
///
/// ```
/// use situ::prelude::*;
///
/// let x = Tensor::<Auto>::randn([64, 64])?.requires_grad();
/// let (gradients, profile) = situ::profile(|| x.matmul(&x)?.sum_all()?.backward());
/// println!("{profile}");
/// let products: Vec<_> = profile.operations().iter().filter(|row| row.name == "matmul").collect();
/// assert_eq!((products.len(), products[0].calls), (2, 1)); // forward and backward
/// # _ = gradients?;
/// # Ok::<(), situ::Error>(())
/// ```
pub fn profile<R>(work: impl FnOnce() -> R) -> (R, Profile) {
    let (result, calls) = timeline(work);
    (result, Profile::new(calls))
}

/// What [`profile`] has measured. It prints as a table, with the slowest row first.
#[derive(Clone)]
pub struct Profile {
    operations: Vec<Operation>,
    calls: Vec<Timed>,
}

/// All calls of one operation at one line, in one direction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operation {
    /// The name of the method, the layer or the `#[device_fn]`.
    pub name: &'static str,
    /// The call in your program.
    pub location: &'static Location<'static>,
    /// Whether this is its gradient, of any order.
    pub is_backward: bool,
    /// How often it ran.
    pub calls: usize,
    /// The time of all calls, without any operations inside them. Of a call that gave a GPU work, it is the GPU's time.
    pub time: Duration,
    /// The kernels and library calls that it queued on GPUs.
    pub launches: usize,
}

impl Profile {
    fn new(calls: Vec<Timed>) -> Self {
        let mut rows = BTreeMap::new();
        for call in &calls {
            let Label { name, location, is_backward } = call.label;
            let empty =
                Operation { name, location, is_backward, calls: 0, time: Duration::ZERO, launches: 0 };
            let row = rows.entry(call.label).or_insert(empty);
            let on_devices = call.on_devices.iter().map(|(_, interval)| interval.end - interval.start);
            row.calls += 1;
            row.time += on_devices.reduce(|a, b| a + b).unwrap_or(call.own_time);
            row.launches += call.launches;
        }
        let mut operations: Vec<_> = rows.into_values().collect();
        operations.sort_by_key(|operation| std::cmp::Reverse(operation.time));
        Self { operations, calls }
    }

    /// The rows of the table, the slowest first.
    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// Writes every call in Chrome's trace format, which Perfetto opens. Each thread and each GPU has a track.
    ///
    /// # Errors
    /// [`Io`](crate::ErrorKind::Io) if the file cannot be written.
    #[track_caller]
    pub fn save_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        trace::write(path.as_ref(), &self.calls).in_file(path.as_ref()).at_caller()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: Duration = self.operations.iter().map(|operation| operation.time).sum();
        let has_launches = self.operations.iter().any(|operation| operation.launches > 0);
        let width =
            self.operations.iter().map(|operation| operation.name.chars().count()).fold(9, usize::max);
        let launches =
            |count: &dyn fmt::Display| if has_launches { format!(" {count:>8}") } else { String::new() };
        write!(
            f,
            "{:width$} {:8} {:>10} {:>6} {:>7}{}  line",
            "operation",
            "pass",
            "time",
            "share",
            "calls",
            launches(&"launches")
        )?;
        for Operation { name, location, is_backward, calls, time, launches: count } in &self.operations {
            let pass = if *is_backward { "backward" } else { "forward" };
            let share = 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1)));
            write!(
                f,
                "\n{name:width$} {pass:8} {time:>10.1?} {share:>5.1}% {calls:>7}{}  {location}",
                launches(count)
            )?;
        }
        Ok(())
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profile").field("operations", &self.operations).finish_non_exhaustive()
    }
}
