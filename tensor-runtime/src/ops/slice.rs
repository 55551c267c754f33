//! Parts of a tensor that are named by ranges and indices.

use std::fmt;
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use super::region::{Region, Span};
use crate::error::{Result, ensure, error};
use crate::raw::{Arg, Raw, broadcasts_to};

/// What to take of each axis, for [`slice`](crate::Tensor::slice) and [`slice_assign`](crate::Tensor::slice_assign).
///
/// | Entry | Takes |
/// |---|---|
/// | `2`, `-1` | One index, and drops the axis |
/// | `..`, `1..`, `..n`, `1..-1`, `1..=3` | A range, of any one integer type |
/// | `..;2`, `1..n;3` | Every second or third index of the range |
///
/// A negative number counts from the end, and axes without an entry are whole. The result is an array of [`Slice`].
///
/// ```
/// use situ::prelude::*;
/// use situ::s;
///
/// let x = Tensor::<Cpu, i32>::arange(12)?.reshape([3, 4])?;
/// assert_eq!(x.slice(s![1.., ..;2])?.to_vec()?, [4, 6, 8, 10]);
/// assert_eq!(x.slice(s![.., -1])?.shape(), [3]);
/// # Ok::<(), situ::Error>(())
/// ```
#[macro_export]
macro_rules! s {
    () => {
        [$crate::Slice::from(..); 0]
    };
    ($($entry:expr $(; $step:expr)?),+ $(,)?) => {{
        #[allow(clippy::reversed_empty_ranges, reason = "a negative bound counts from the end")]
        let slices = [$($crate::Slice::from($entry)$(.step($step))?),+];
        slices
    }};
}

/// One entry of [`s!`]. Where the rank is only known at run time, make a `Vec` of them with `Slice::from`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Slice {
    // An `i128` holds the values of every integer type.
    start: Option<i128>,
    end: End,
    step: i128,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    /// It is no range, but the index at its start.
    None,
    Open,
    Before(i128),
    At(i128),
}

mod sealed {
    #[diagnostic::on_unimplemented(
        message = "a slice is an integer or a range of integers, but this is a `{Self}`",
        note = "for a tensor of ids, call `index_select`, and for a mask, `masked_select`"
    )]
    pub trait Position: Copy {
        fn widened(self) -> i128;
    }

    macro_rules! positions {
        ($($type:ty),*) => {$(
            impl Position for $type {
                #[inline]
                fn widened(self) -> i128 {
                    self as i128
                }
            }
        )*};
    }
    positions!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
}
use sealed::Position;

macro_rules! entries {
    ($($type:ty => |$entry:ident| $start:expr, $end:expr;)*) => {$(
        impl<T: Position> From<$type> for Slice {
            fn from($entry: $type) -> Self {
                Self { start: $start, end: $end, step: 1 }
            }
        }
    )*};
}

entries! {
    T => |index| Some(index.widened()), End::None;
    Range<T> => |range| Some(range.start.widened()), End::Before(range.end.widened());
    RangeFrom<T> => |range| Some(range.start.widened()), End::Open;
    RangeTo<T> => |range| None, End::Before(range.end.widened());
    RangeInclusive<T> => |range| Some(range.start().widened()), End::At(range.end().widened());
    RangeToInclusive<T> => |range| None, End::At(range.end.widened());
}

impl From<RangeFull> for Slice {
    fn from(_: RangeFull) -> Self {
        Self { start: None, end: End::Open, step: 1 }
    }
}

impl Slice {
    /// Every `step`th index of the range, which `s!` writes as `range;step`. It must be positive.
    pub fn step(self, step: impl Position) -> Self {
        Self { step: step.widened(), ..self }
    }

    fn span(self, operation: &str, axis: usize, shape: &[usize]) -> Result<Span> {
        if self.step <= 0 {
            let error = error!(InvalidArgument, "{operation}: the step of {self:?} must be positive");
            return Err(error.with_hint("to reverse an axis, call `flip`"));
        }
        let size = shape[axis] as i128;
        let from_start = |position| if position < 0 { position + size } else { position };
        let start = from_start(self.start.unwrap_or(0));
        let end = match self.end {
            End::None => {
                ensure!(
                    (0..size).contains(&start),
                    IndexOutOfRange,
                    "{operation}: index {self:?} is out of range for axis {axis} of size {size} in the shape {shape:?}"
                );
                return Ok(Span::At(start as usize));
            }
            End::Open => size,
            End::Before(end) => from_start(end),
            End::At(last) => from_start(last) + 1,
        };
        ensure!(
            (0..=size).contains(&start) && (0..=size).contains(&end),
            Shape,
            "{operation}: the range {self:?} passes the size {size} of axis {axis} in the shape {shape:?}"
        );
        let step = usize::try_from(self.step).unwrap_or(usize::MAX);
        Ok(Span::Range { start: start as usize, len: ((end - start).max(0) as usize).div_ceil(step), step })
    }
}

/// As it is written in [`s!`].
impl fmt::Debug for Slice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.start.iter().try_for_each(|start| write!(f, "{start}"))?;
        match self.end {
            End::None => {}
            End::Open => f.write_str("..")?,
            End::Before(end) => write!(f, "..{end}")?,
            End::At(last) => write!(f, "..={last}")?,
        }
        if self.step == 1 { Ok(()) } else { write!(f, ";{}", self.step) }
    }
}

impl Raw {
    fn region_of(&self, operation: &str, slices: &[Slice]) -> Result<Region> {
        let shape = self.shape();
        ensure!(
            slices.len() <= shape.len(),
            Shape,
            "{operation}: {slices:?} names {} axes, but the shape {shape:?} has {}",
            slices.len(),
            shape.len()
        );
        let span =
            |axis: usize| slices.get(axis).copied().unwrap_or((..).into()).span(operation, axis, shape);
        (0..shape.len()).map(span).collect::<Result<_>>().map(Region::Spans)
    }

    pub(crate) fn slice(&self, slices: &[Slice]) -> Result<Self> {
        Ok(self.region(&self.region_of("slice", slices)?))
    }

    pub(crate) fn slice_assign(&mut self, slices: &[Slice], values: Arg<'_>) -> Result<()> {
        let region = self.region_of("slice_assign", slices)?;
        let (part, given) = (region.within(self.layout()), values.shape());
        // As in PyTorch, the values may have further leading axes of size 1.
        let (surplus, rest) = given.split_at(given.len().saturating_sub(part.rank()));
        ensure!(
            surplus.iter().all(|&size| size == 1) && broadcasts_to(rest, part.shape()),
            Shape,
            "slice_assign: cannot broadcast {given:?} to {:?}, which is {slices:?} of {:?}",
            part.shape(),
            self.shape()
        );
        match values {
            Arg::Tensor(values) => self.assign_region(&region, (&values.reshape(rest)?).into()),
            number => self.assign_region(&region, number),
        }
    }

    pub(crate) fn diagonal(&self, offset: isize) -> Result<Self> {
        self.ensure_rank_at_least("diagonal", 2)?;
        Ok(self.region(&Region::Diagonal(offset)))
    }
}
