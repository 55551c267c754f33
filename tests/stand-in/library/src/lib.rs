//! What the stand-in cuBLAS, cuBLASLt, cuDNN and NCCL have in common. Each links a copy of its own.

pub mod blas;
mod call;
mod driver;
mod handles;

pub use call::{Error, Library, Out, Result, Status};
pub use driver::{Driver, Machine};
pub use handles::{Handle, Handles};
