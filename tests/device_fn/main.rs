//! `#[device_fn]` in all its forms, on every device.

#[path = "../support/mod.rs"]
mod support;

mod arguments;
mod conditions;
mod contracts;
mod effects;
mod elements;
mod fields;
mod fuse;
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
