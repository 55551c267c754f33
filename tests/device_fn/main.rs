//! `#[device_fn]` in its three forms, on every device.

#[path = "../support/mod.rs"]
mod support;

mod arguments;
mod conditions;
mod effects;
mod elements;
mod gradients;
mod harness;
mod hygiene;
mod language;
mod launches;
mod numbers;
mod random;
mod range;
mod rows;
mod tensor_form;
