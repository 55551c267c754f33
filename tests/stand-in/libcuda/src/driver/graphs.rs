//! Graphs, and the executable graphs that are made from them.

use std::collections::BinaryHeap;
use std::mem::discriminant;
use std::sync::Arc;

use super::streams::Mark;
use super::work::Work;
use super::{Driver, Handle, no_such};
use crate::error::{Code, Result};
use crate::journal;

#[derive(Clone)]
pub struct Node {
    pub work: Work,
    /// The indices of earlier nodes.
    pub dependencies: Vec<usize>,
}

/// Nodes in the order that they were added. They are copied on write, so a change never reaches a parent
/// graph, an executable graph or a queued launch that was made before it.
pub type Nodes = Arc<Vec<Node>>;

pub struct Graph {
    pub device: usize,
    nodes: Nodes,
}

pub struct Executable {
    pub device: usize,
    source: Handle,
    nodes: Nodes,
    /// The end of its latest launch, which the next must follow.
    last_launch: Option<Mark>,
}

/// Of the nodes that are ready, the latest goes first, so that a missing dependency always shows.
pub fn adversarial_order(nodes: &[Node]) -> Vec<usize> {
    let mut dependents = vec![Vec::new(); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        node.dependencies.iter().for_each(|&dependency| dependents[dependency].push(index));
    }
    let mut awaited: Vec<_> = nodes.iter().map(|node| node.dependencies.len()).collect();
    let mut ready: BinaryHeap<_> = (0..nodes.len()).filter(|&index| awaited[index] == 0).collect();
    let mut order = Vec::new();
    while let Some(index) = ready.pop() {
        order.push(index);
        for &dependent in &dependents[index] {
            awaited[dependent] -= 1;
            ready.extend((awaited[dependent] == 0).then_some(dependent));
        }
    }
    order
}

fn have_same_topology(old: &Work, new: &Work) -> bool {
    match (old, new) {
        (Work::Graph(old), Work::Graph(new)) => {
            old.len() == new.len()
                && old.iter().zip(new.iter()).all(|(old, new)| {
                    old.dependencies == new.dependencies && have_same_topology(&old.work, &new.work)
                })
        }
        _ => discriminant(old) == discriminant(new),
    }
}

impl Driver {
    pub fn create_graph(&mut self) -> Result<Handle> {
        Ok(self.add_graph(self.current_device()?, Vec::new()))
    }

    pub(super) fn add_graph(&mut self, device: usize, nodes: Vec<Node>) -> Handle {
        let handle = self.new_handle();
        self.graphs.insert(handle, Graph { device, nodes: Arc::new(nodes) });
        handle
    }

    pub fn destroy_graph(&mut self, handle: Handle) -> Result {
        self.graphs.remove(&handle).map(drop).ok_or_else(|| no_such("graph", handle))
    }

    fn graph(&self, handle: Handle) -> Result<&Graph> {
        let graph = self.graphs.get(&handle).ok_or_else(|| no_such("graph", handle))?;
        self.check_current("graph", graph.device)?;
        Ok(graph)
    }

    pub fn clone_graph(&self, handle: Handle) -> Result<Work> {
        Ok(Work::Graph(Arc::clone(&self.graph(handle)?.nodes)))
    }

    pub fn add_node(&mut self, graph: Handle, dependencies: &[Handle], work: Work) -> Result<Handle> {
        let index = self.graph(graph)?.nodes.len();
        let dependencies = dependencies.iter().map(|&node| node_index(graph, node, index));
        let dependencies = dependencies.collect::<Result<Vec<_>>>()?;
        if (1..dependencies.len()).any(|at| dependencies[..at].contains(&dependencies[at])) {
            return Err(Code::ERROR_INVALID_VALUE.because("a dependency is named twice"));
        }
        self.graphs
            .entry(graph)
            .and_modify(|graph| Arc::make_mut(&mut graph.nodes).push(Node { work, dependencies }));
        Ok(node_handle(graph, index))
    }

    pub fn instantiate(&mut self, source: Handle) -> Result<Handle> {
        let Graph { device, nodes } = self.graph(source)?;
        let executable = Executable { device: *device, source, nodes: Arc::clone(nodes), last_launch: None };
        let handle = self.new_handle();
        self.executables.insert(handle, executable);
        journal::count_graphs(|counters| counters.instantiations += 1);
        Ok(handle)
    }

    pub fn destroy_executable(&mut self, handle: Handle) -> Result {
        self.executables.remove(&handle).map(drop).ok_or_else(|| no_such("executable graph", handle))
    }

    fn executable(&self, handle: Handle) -> Result<&Executable> {
        let executable = self.executables.get(&handle).ok_or_else(|| no_such("executable graph", handle))?;
        self.check_current("executable graph", executable.device)?;
        Ok(executable)
    }

    /// Gives a node other work of the same kind, for later launches.
    pub fn patch(&mut self, handle: Handle, node: Handle, work: Work) -> Result {
        let Executable { source, nodes, .. } = self.executable(handle)?;
        if !self.graphs.contains_key(source) {
            return Err(Code::ERROR_INVALID_VALUE.because("the node's graph has been destroyed"));
        }
        let index = node_index(*source, node, nodes.len())?;
        if discriminant(&nodes[index].work) != discriminant(&work) {
            return Err(Code::ERROR_INVALID_VALUE.because("the node is of another type"));
        }
        // No misuse: a caller cannot know which nodes a library's call has left in a capture.
        if !have_same_topology(&nodes[index].work, &work) {
            return Err(Code::ERROR_GRAPH_EXEC_UPDATE_FAILURE.into());
        }
        if !self.settings.corrupt.graphs {
            self.executables
                .entry(handle)
                .and_modify(|graph| Arc::make_mut(&mut graph.nodes)[index].work = work);
        }
        journal::count_graphs(|counters| counters.patches += 1);
        Ok(())
    }

    pub fn launch_graph(&mut self, handle: Handle, stream: Handle) -> Result {
        let (stream, _) = self.current_stream(stream)?;
        let executable = self.executable(handle)?;
        let work = Work::Graph(Arc::clone(&executable.nodes));
        if let Some(earlier) = executable.last_launch.filter(|earlier| earlier.stream != stream) {
            self.submit(stream, Work::Wait(earlier));
        }
        journal::count(|counters| {
            counters.launches += 1;
            work.count_traffic(counters);
        });
        journal::count_graphs(|counters| counters.launches += 1);
        let end = self.submit(stream, work);
        self.executables.entry(handle).and_modify(|executable| executable.last_launch = Some(end));
        Ok(())
    }
}

/// A node's handle holds its graph's above its index, so it needs no table, and dies with the graph.
const INDEX_BITS: u32 = 24;

fn node_handle(graph: Handle, index: usize) -> Handle {
    (graph << INDEX_BITS) + index
}

fn node_index(graph: Handle, node: Handle, nodes: usize) -> Result<usize> {
    let index = node.checked_sub(node_handle(graph, 0)).filter(|&index| index < nodes);
    index.ok_or_else(|| Code::ERROR_INVALID_VALUE.because(format!("{node:#x} is not a node of the graph")))
}
