//! Records as CUDA graphs, which are kept and patched from step to step.
#![allow(unsafe_code)]

use std::mem::discriminant;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::Gpu;
use super::command::{Command, Lane};
use super::driver::{Executable, Graph, Node, Stream};
use super::fast_paths::Case;
use crate::Result;
use crate::backend::Replay;

/// A step is one graph for each stretch between its reads, and a short batch may have others.
const MOST_GRAPHS: usize = 32;

/// The graphs of one [`Graph`](crate::Graph), each with the commands that it would run. The latest to be used is last.
pub(super) struct Graphs {
    /// What libraries queue here is captured.
    capturing: &'static Lane,
    kept: Vec<(Executable, Vec<Command>)>,
}

/// Whether a node for the one can be patched into one for the other.
fn are_alike(a: &Command, b: &Command) -> bool {
    match (a, b) {
        (Command::Kernel(a), Command::Kernel(b)) => a.function == b.function,
        _ => discriminant(a) == discriminant(b),
    }
}

impl Graphs {
    pub(super) fn new(capturing: &'static Lane) -> Self {
        Self { capturing, kept: Vec::new() }
    }

    /// Queues `commands` as one launch. If it fails, it has queued nothing.
    pub(super) fn launch(&mut self, commands: &[Command], stream: Stream) -> Result<()> {
        let matches = |old: &[Command]| {
            old.len() == commands.len() && old.iter().zip(commands).all(|(a, b)| are_alike(a, b))
        };
        let found = self.kept.iter().rposition(|(_, old)| matches(old)).map(|place| self.kept.remove(place));
        // A library may use other kernels for other sizes, and then no patch fits.
        let mut graph = match found.and_then(|graph| self.patched(graph, commands).ok()) {
            Some(graph) => graph,
            None => (self.build(commands)?, commands.to_vec()),
        };
        // SAFETY: All its uploads are those of `commands`, which have the promise of `Upload::new`.
        unsafe { graph.0.launch(stream) }?;
        if self.kept.len() == MOST_GRAPHS {
            self.kept.remove(0);
        }
        self.kept.push(graph);
        Ok(())
    }

    fn node<'a>(&self, command: &'a Command) -> Result<Node<'a>> {
        match command {
            Command::Kernel(kernel) => Ok(Node::Kernel(kernel)),
            _ => Graph::capture(self.capturing.stream, || self.capturing.queue(command)).map(Node::Child),
        }
    }

    fn build(&self, commands: &[Command]) -> Result<Executable> {
        let mut graph = Graph::new(self.capturing.stream.context)?;
        commands.iter().try_for_each(|command| graph.push(self.node(command)?))?;
        graph.instantiate()
    }

    fn patched(
        &self,
        (mut graph, mut old): (Executable, Vec<Command>),
        commands: &[Command],
    ) -> Result<(Executable, Vec<Command>)> {
        for (number, (old, new)) in
            old.iter_mut().zip(commands).enumerate().filter(|(_, (old, new))| *old != *new)
        {
            graph.patch(number, self.node(new)?)?;
            old.clone_from(new);
        }
        Ok((graph, old))
    }
}

pub(super) struct Recorder {
    gpu: &'static Gpu,
    graphs: Option<Graphs>,
}

impl Recorder {
    pub(super) fn new(gpu: &'static Gpu) -> Self {
        Self { gpu, graphs: None }
    }

    /// [`run`](Replay::run), whatever the self-check would say.
    pub(super) fn record(&mut self, work: &mut dyn FnMut()) -> Result<()> {
        // Without the memory for graphs, the work still runs.
        let Ok(graphs) = self.graphs.take().map_or_else(|| self.gpu.capturing().map(Graphs::new), Ok) else {
            work();
            return Ok(());
        };
        // The same requests then get the same blocks at each step, which leaves little to patch.
        self.gpu.memory.sort_cache();
        self.gpu.queue.begin(graphs);
        let outcome = catch_unwind(AssertUnwindSafe(work));
        let (graphs, sent) = self.gpu.queue.end();
        self.graphs = graphs;
        outcome.map_or_else(|panic| resume_unwind(panic), |()| sent)
    }
}

impl Replay for Recorder {
    fn run(&mut self, work: &mut dyn FnMut()) -> Result<()> {
        // Inside another graph, the work becomes a part of that.
        if !self.gpu.queue.is_recording() && self.gpu.may_take(Case::Graphs).unwrap_or(false) {
            return self.record(work);
        }
        work();
        Ok(())
    }
}
