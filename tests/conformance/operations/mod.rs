//! The tables: every operation against its reference, in values and gradients.

mod after_convolution;
mod attention;
mod blocks;
mod einsum;
mod elementwise;
mod images;
mod indexing;
mod large;
mod losses;
mod means;
mod nets;
mod rearranging;
mod reductions;
mod searches;
mod slices;
mod sorting;
mod statistics;
mod views;
mod windows;
