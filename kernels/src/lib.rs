//! Arithmetic on slices, and its CUDA source. This crate knows no tensors and allocates no results.
//!
//! It is an implementation detail of `situ`, with no stable interface of its own.
//!
//! A `#[device_fn]` body is laid down once, over the numbers of [`lanes`]. A [`program`] wires that
//! body to its inputs and outputs, as a forward or a backward computation. [`cpu`] runs programs on
//! vectors, and [`cuda`] prints their traces as CUDA C. The [`builtin`] operations take the same road.

// Lets `#[device_fn(builtin)]` name this crate from inside it.
extern crate self as situ_kernels;

pub mod builtin;
mod compile;
pub mod cpu;
pub mod cuda;
mod dtype;
mod field;
mod geometry;
mod ir;
pub mod lanes;
mod layout;
mod operand;
pub mod program;

pub use self::dtype::{DType, Precision, Scalar};
pub use self::field::{Edge, Field};
pub use self::geometry::{Axis, Convolution, Indexing, Pass, Pooler, Reducer, Window};
pub use self::layout::{Dims, Layout, Offsets};
pub use self::operand::{Attention, Dense, Dropout, Input, Reduced, RowOutput, RowShape, Summing, View};
