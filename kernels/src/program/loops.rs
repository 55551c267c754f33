//! What the loops that are compiled for the processor are given.

use crate::{Dense, Input};

/// A tile of one input: floats or `i64`, as its kind says.
#[derive(Clone, Copy)]
pub(crate) enum Column<'a> {
    Each(&'a [u8]),
    /// A vector of equal values, which stand for all.
    Uniform(&'a [u8]),
    /// What the output of this number holds. A body reads all its parameters before it writes.
    Output(usize),
}

/// Runs a program on a number of elements that fills whole vectors.
pub(crate) type TileFn = fn(usize, &[Column<'_>], &mut [&mut [u8]]);

/// Runs a program of one or two floats and one result, if that is halves, and each input is a number or contiguous
/// halves of the same type. Otherwise it does nothing and returns `false`.
pub(crate) type ConvertingFn = fn(&[Input<'_, &[u8]>], Dense<&mut [u8]>) -> bool;

/// Some whole rows, or a segment of one long row.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a, T> {
    pub rows: usize,
    /// The elements of each row that are in the block.
    pub len: usize,
    /// The distance between rows in the sinks: `len`, or the widest vector for rows that are shorter than a vector.
    pub pitch: usize,
    pub first_column: usize,
    pub width: usize,
    /// For each input, its rows or one number for each, and the distance between them.
    pub inputs: &'a [(&'a [T], usize)],
    /// Bit `i` says that sink `i` is a single row, to which all rows are added.
    pub summed: u32,
    /// Memory that will be needed soon. A pass asks for as much of it as it walks, so that fetching overlaps arithmetic.
    pub ahead: [*const T; 2],
    /// For each row, `reductions` results and `reductions` cotangents.
    pub reduced: &'a [T],
    pub cotangents: &'a [T],
    pub reductions: usize,
}

/// Runs a pass on a block. A `Sink::Row` gets rows, and the other sinks one number for each row.
/// The last argument is empty, or has room for a value of each element.
pub(crate) type BlockFn<T> = fn(&Block<'_, T>, &mut [&mut [T]], &mut [T]);
