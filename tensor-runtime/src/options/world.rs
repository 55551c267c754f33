//! Options of data parallel training.

use std::time::Duration;

/// For [`World::join_with`](crate::distributed::World::join_with).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct WorldOptions {
    pub(crate) timeout: Duration,
    pub(crate) compares_weights: bool,
}

impl WorldOptions {
    /// A time limit of 10 minutes, and weights that are compared.
    pub fn new() -> Self {
        Self { timeout: Duration::from_secs(600), compares_weights: true }
    }

    /// How long a rank waits for the others before it gives an error. It must cover whatever one rank does alone between
    /// two collectives, such as writing a checkpoint.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Whether `backward` and `average` make sure that all ranks have the same weights, by samples of each parameter.
    ///
    /// On [`Cpu`](crate::Cpu) every call does. On the other devices it is a read, so only a model's first call does, and
    /// then every hundredth.
    pub fn compare_weights(self, compares_weights: bool) -> Self {
        Self { compares_weights, ..self }
    }
}

impl Default for WorldOptions {
    fn default() -> Self {
        Self::new()
    }
}
