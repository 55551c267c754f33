//! What must not bring a program down: hostile arguments, many threads, and panics in its own code.

mod empty;
mod scopes;
mod sequences;
#[path = "../support/mod.rs"]
mod support;
mod threads;
