//! NVIDIA GPUs, through libraries that are found and loaded at run time.
//!
//! A `Gpu` has one context and one stream for all computation, whichever thread asks. Work therefore runs
//! in the order in which it was queued, and freed memory can be used again without waiting.

mod blas;
mod cache;
mod choice;
mod clock;
mod compiler;
mod cublas;
mod driver;
mod gpu;
mod libraries;
mod locate;
mod memory;
mod nvrtc;
mod operations;
mod sys;
mod system;
mod transfer;

pub(crate) use self::blas::ALLOW_TF32;
pub use self::driver::Properties;
use self::gpu::Gpu;
pub(crate) use self::gpu::open;
pub(crate) use self::memory::DeviceAllocation;
pub(crate) use self::system::{device_count, diagnosis, properties, seems_present, usable};
