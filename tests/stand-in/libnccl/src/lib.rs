//! A `libnccl` for the stand-in driver: three collectives, between the processes of one machine.
//!
//! A `communicator` passes its ranks' inputs through files, and `reduce` joins them.

mod api;
mod communicator;
mod reduce;
