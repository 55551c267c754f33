//! The features that are off by default: `cargo test --features optional --test features`.

mod ndarray;
mod pytorch;
