//! Data parallel training, in jobs of real processes. Run under `tests/with-mpi` and `tests/with-cuda`.
#![cfg(target_os = "linux")]

mod collectives;
mod disagreements;
mod failures;
mod gpus;
mod job;
mod launchers;
mod shards;
#[path = "../support/mod.rs"]
mod support;
mod training;
