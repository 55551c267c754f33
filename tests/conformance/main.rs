//! One suite for every device: each operation's values, derivatives and errors, against references that are not situ.
//!
//! It needs no file, so the built program runs on any machine. The CPU gets every case in every layout and type.
//! A GPU gets a spread of them, or with `SITU_TEST_EXHAUSTIVE=1` all of them.

mod accuracy;
mod casts;
mod constructors;
mod custom_gradients;
mod detect_nan;
mod display;
mod errors;
mod gradients;
mod harness;
mod higher_order;
mod integers;
mod labels;
mod layouts;
mod long_lines;
mod many_lines;
mod modules;
mod non_finite;
mod operations;
mod optimizers;
mod pitfalls;
mod profile;
mod properties;
mod reference;
mod slice_assign;
mod stored_numbers;
#[path = "../support/mod.rs"]
mod support;
mod transfers;
