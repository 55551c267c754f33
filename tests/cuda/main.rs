//! The CUDA back end itself: finding it, moving data, and surviving its failures. Run under `tests/with-cuda`.

mod availability;
mod cache;
mod counts;
mod failures;
mod fixtures;
mod libraries;
mod machines;
mod memory;
mod products;
#[path = "../support/mod.rs"]
mod support;
mod transfers;
