//! A `libcublasLt` for the stand-in driver: one product, with a bias. A `libcublas` takes its version too.

mod algorithm;
mod api;
mod descriptors;
