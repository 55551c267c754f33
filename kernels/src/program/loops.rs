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

/// Evenly spaced runs of elements. Those of an output follow each other.
pub(crate) struct Extent<'a> {
    /// It fills at least the widest vector. A program that reads an output takes a single run of whole ones.
    pub len: usize,
    pub runs: usize,
    /// For each input, the elements from one run to the next. A single run needs none.
    pub steps: &'a [usize],
}

impl Extent<'_> {
    #[inline]
    pub(crate) const fn run(len: usize) -> Self {
        Self { len, runs: 1, steps: &[] }
    }
}

/// Runs a program on each element of an extent.
pub(crate) type TileFn = fn(&Extent<'_>, &[Column<'_>], &mut [&mut [u8]]);

/// Runs a cheap program, if each input is a number or contiguous elements of one type of halves or integers, and the result has that type or is
/// `bool`s. Otherwise it does nothing and returns `false`.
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
