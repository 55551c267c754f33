//! The part of the stand-in driver that plays the GPU.
//!
//! A [`Module`] is made in two stages: `ptx` parses text into a syntax tree, and `lower` turns each kernel
//! into a flat list of steps. `run` then executes those steps a warp at a time against [`Memory`], which
//! knows which device owns each byte and whether anything has written it.

#![forbid(unsafe_code)]

pub mod collective;
pub mod convolution;
pub mod cubin;
mod fault;
mod format;
pub mod gemm;
mod kernel;
mod lanes;
mod lower;
mod memory;
mod module;
mod ptx;
mod real;
mod run;
mod workspace;

pub use fault::{Cause, Fault};
pub use format::Format;
pub use kernel::{Kernel, Parameter};
pub use memory::{Allocation, Memory, Snapshot, View, reserve_addresses};
pub use module::{Global, Module};
pub use ptx::PtxError;
pub use run::{Launch, Metering, Options, Tally};
pub use workspace::Workspace;
