//! A `libcudnn` for the stand-in driver: the graph API, for one convolution or one of its gradients.
//!
//! A `descriptor` keeps what the caller set, and holds copies of the descriptors that it was given. `graph`
//! reads a convolution out of such a tree, and `engines` says what can run it.

mod api;
mod descriptor;
mod elements;
mod engines;
mod graph;
mod log;
mod names;
