//! The CUDA back end itself: finding it, moving data, and surviving its failures. Run under `tests/with-cuda`.

mod availability;
mod cache;
mod counts;
mod failures;
mod fast_paths;
mod fixtures;
#[path = "../../benches/speed/workloads/models/gpt.rs"]
mod gpt;
mod graphs;
mod libraries;
mod machines;
mod memory;
mod meter;
mod products;
mod real_models;
#[path = "../../benches/speed/workloads/models/resnet.rs"]
mod resnet;
#[path = "../support/mod.rs"]
mod support;
mod transfers;
