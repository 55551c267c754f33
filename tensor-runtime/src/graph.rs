//! A step's work as one launch.

use std::fmt;
use std::marker::PhantomData;

use crate::backend::Replay;
use crate::error::{AtCaller, Result};
use crate::{Device, Tensor};

/// Sends the work of a repeated step to a GPU as one CUDA graph, which saves most of the cost of its launches.
///
/// [`run`](Self::run) always calls its closure, so every check, counter and branch on the host still happens. Only the
/// launches are held back. At the end they are compared with those of earlier calls, the arguments that have changed
/// are patched, and one graph is launched. Results have the same bits as without it, whatever the closure does.
///
/// ```
/// use situ::prelude::*;
///
/// let (mut model, mut optimizer) = (nn::Linear::<Auto>::new(4, 1)?, optim::Sgd::new(0.1));
/// let mut graph = situ::Graph::<Auto>::new();
/// for size in [8, 8, 3] {
///     let x = Tensor::<Auto>::randn([size, 4])?;
///     graph.run(|| {
///         let loss = model.forward(&x)?.mse(1.0)?;
///         optimizer.step(&mut model, &loss.backward()?)
///     })?;
/// }
/// # Ok::<(), situ::Error>(())
/// ```
///
/// What is held back is sent early when the closure reads a value or copies between GPUs, when memory goes back to the
/// driver, and when another thread uses the GPU. That costs only speed. The GPU starts on a step when all of it is
/// recorded, so read its loss a step late, or only now and then. On the CPU it only calls the closure.
pub struct Graph<D> {
    /// Made by the first call.
    replay: Option<Box<dyn Replay>>,
    device: PhantomData<Tensor<D>>,
}

impl<D: Device> Graph<D> {
    /// One that has seen no step yet.
    pub fn new() -> Self {
        Self { replay: None, device: PhantomData }
    }

    /// Calls `step`, queues what this thread has asked of `D` meanwhile, and returns the result of `step`.
    ///
    /// # Errors
    /// Also [`Driver`](crate::ErrorKind::Driver) or [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the work could not
    /// be queued. It is not lost: the next use of the device tries again, and fails for as long as that does.
    #[track_caller]
    pub fn run<R>(&mut self, step: impl FnOnce() -> Result<R>) -> Result<R> {
        if self.replay.is_none() {
            self.replay = D::place().ok().and_then(|place| place.backend().replay());
        }
        let Some(replay) = &mut self.replay else { return step() };
        let (mut step, mut result) = (Some(step), None);
        let sent = replay.run(&mut || result = step.take().map(|step| step()));
        let result = result.expect("a replay calls its work once")?;
        sent.at_caller().map(|()| result)
    }
}

impl<D: Device> Default for Graph<D> {
    fn default() -> Self {
        Self::new()
    }
}

impl<D> fmt::Debug for Graph<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").finish_non_exhaustive()
    }
}
