//! Layers, training loops, mixed precision and the loader, on every device.

mod any_run;
mod checks;
mod clipping;
mod layers;
mod loader;
mod loading;
mod memory;
mod mixed_precision;
mod narrow_storage;
mod own_parts;
mod recompute;
mod reference;
mod resuming;
mod sampling;
mod schedules;
mod second_order;
#[path = "../support/mod.rs"]
mod support;
mod tagger;
mod training;
