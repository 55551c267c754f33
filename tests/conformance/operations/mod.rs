//! The tables: every operation against its reference, in values and gradients.

mod attention;
mod blocks;
mod elementwise;
mod indexing;
mod large;
mod losses;
mod means;
mod nets;
mod reductions;
mod sorting;
mod views;
