//! Tests of the installed libraries. Run them with `tests/with-cuda cargo test`, in the stand-in's folder.

#[macro_use]
mod fixture;

mod blas;
mod blas_lt;
mod control;
mod cooperation;
mod cudnn;
mod faults;
mod graphs;
mod integers;
mod loading;
mod math;
mod meter;
mod streams;
mod tensor_cores;
