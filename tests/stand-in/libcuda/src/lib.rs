//! A `libcuda` that needs no GPU, and that refuses much of what a GPU would let pass.
//!
//! `api` holds the exported functions, which only translate their C arguments. `driver` holds the model
//! behind them, in safe code under one lock.

mod api;
mod caller;
mod driver;
mod error;
mod journal;
mod meters;
mod pinned;
mod settings;
