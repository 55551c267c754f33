//! A `libcublas` for the stand-in driver. It checks a product's arguments, and queues it on the driver.

mod api;
mod companion;
