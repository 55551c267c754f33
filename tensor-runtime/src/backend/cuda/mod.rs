//! NVIDIA GPUs, through libraries that are found and loaded at run time.
//!
//! A `Gpu` has one context and one stream for all computation, whichever thread asks. Work therefore runs
//! in the order in which it was queued, and freed memory can be used again without waiting.

mod attention;
mod blas;
mod blas_lt;
mod cache;
mod choice;
mod clock;
mod columns;
mod command;
mod compiler;
mod convolution;
mod cublas;
mod cudnn;
mod driver;
mod fast_paths;
mod gpu;
mod graph;
mod memory;
pub(crate) mod nccl;
mod nvrtc;
mod operations;
mod products;
mod queue;
mod self_checks;
mod sys;
mod system;
mod transfer;

use situ_kernels::cuda::Address;

pub(crate) use self::blas::ALLOW_TF32;
pub use self::driver::Properties;
pub(crate) use self::driver::spoil_results;
use self::gpu::Gpu;
pub(crate) use self::gpu::open;
pub(crate) use self::memory::DeviceAllocation;
pub(crate) use self::system::{device_count, diagnosis, pci_address, properties, seems_present, usable};
use super::{Allocation, Dense, View};

fn read(view: View<'_>) -> situ_kernels::View<'_, Address> {
    view.with_memory(Allocation::address)
}

fn write(dense: Dense<'_>) -> situ_kernels::Dense<Address> {
    dense.with_memory(|buffer| buffer.address())
}

/// Whether a variable of the environment turns something on.
fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}
