//! Layers, training loops, mixed precision and the loader, on every device.

mod any_run;
mod attention;
mod checks;
mod clipping;
mod convolutions_and_norms;
mod init;
mod kept_weights;
mod layers;
mod loader;
mod loading;
mod memory;
mod mixed_precision;
mod naming;
mod narrow_storage;
mod optimizers;
mod own_parts;
mod ports;
mod recompute;
mod recurrent;
mod reference;
#[path = "../../benches/speed/workloads/models/resnet.rs"]
mod resnet;
mod resuming;
mod sampling;
mod schedules;
mod second_order;
#[path = "../support/mod.rs"]
mod support;
mod tagger;
mod training;
