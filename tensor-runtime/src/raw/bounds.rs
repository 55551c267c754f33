//! What the host knows about the values of an integer tensor, so that it can check indices without a GPU's help.

use std::ops::RangeInclusive;

use bytemuck::{Pod, cast_slice};
use situ_kernels::{DType, Scalar};

use super::{Arg, Raw};

/// The two lowest and the two highest distinct values: two, so that one can be an ignored label.
///
/// Every value is `low[0]`, `high[0]`, or between `low[1]` and `high[1]`. That stays true of any part of the
/// values, so bounds may be wider than the truth but never narrower.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    low: [i64; 2],
    high: [i64; 2],
    /// Whether they were taken from just these values, and so are not wider than the truth.
    pub is_exact: bool,
}

impl Bounds {
    fn of<T: Copy + Ord + Into<i64>>(values: &[T]) -> Option<Self> {
        let all = || values.iter().copied();
        let (lowest, highest) = (all().min()?, all().max()?);
        // Substituting keeps these loops free of branches, so they are vectorised.
        let second_lowest = all().map(|value| if value == lowest { highest } else { value }).min()?;
        let second_highest = all().map(|value| if value == highest { lowest } else { value }).max()?;
        Some(Self {
            low: [lowest.into(), second_lowest.into()],
            high: [highest.into(), second_highest.into()],
            is_exact: false,
        })
    }

    pub(crate) fn of_bytes(bytes: &[u8], dtype: DType) -> Option<Self> {
        fn of<T: Pod + Ord + Into<i64>>(bytes: &[u8]) -> Option<Bounds> {
            Some(Bounds { is_exact: true, ..Bounds::of::<T>(cast_slice(bytes))? })
        }
        match dtype {
            DType::I64 => of::<i64>(bytes),
            DType::I32 => of::<i32>(bytes),
            DType::U32 => of::<u32>(bytes),
            DType::U8 | DType::Bool => of::<u8>(bytes),
            DType::F32 | DType::F64 | DType::F16 | DType::BF16 => None,
        }
    }

    pub(crate) fn of_range(range: RangeInclusive<i64>) -> Option<Self> {
        let (start, end) = range.into_inner();
        let inner = [start.saturating_add(1).min(end), end.saturating_sub(1).max(start)];
        (start <= end).then_some(Self { low: [start, inner[0]], high: [end, inner[1]], is_exact: false })
    }

    pub(crate) fn union(self, other: Self) -> Option<Self> {
        Self::of([self.low, self.high, other.low, other.high].as_flattened())
    }

    /// Ranges that hold every value between them.
    fn ranges(self) -> impl Iterator<Item = [i64; 2]> + Clone {
        let Self { low, high, .. } = self;
        [[low[0]; 2], [low[1], high[1]], [high[0]; 2]].into_iter().filter(|[start, end]| start <= end)
    }

    /// Of `apply` on any two values within these and `other`, unless it could overflow.
    ///
    /// It must be monotonic in either operand, so that its extremes lie where the ranges end.
    pub(crate) fn combine(self, other: Self, apply: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let of_ranges = |([a, b], [c, d]): ([i64; 2], [i64; 2])| {
            let corners = [apply(a, c)?, apply(a, d)?, apply(b, c)?, apply(b, d)?];
            Self::of_range(*corners.iter().min()?..=*corners.iter().max()?)
        };
        let pairs = self.ranges().flat_map(|own| other.ranges().map(move |other| (own, other)));
        pairs.map(of_ranges).reduce(|a, b| a?.union(b?))?
    }

    /// Of a remainder, which has the sign of this dividend, and is nearer to 0 than it and than `divisor`.
    pub(crate) fn remainder(self, divisor: Self) -> Option<Self> {
        let most = divisor.low[0].checked_abs()?.max(divisor.high[0]).max(1) - 1;
        Self::of_range(self.low[0].clamp(-most, 0)..=self.high[0].clamp(0, most))
    }

    pub(crate) fn may_hold_zero(self) -> bool {
        self.low[0] <= 0 && self.high[0] >= 0
    }

    /// The same bounds, if a cast to `dtype` changes no value.
    pub(crate) fn fitting(self, dtype: DType) -> Option<Self> {
        dtype.integer_range().filter(|&(min, max)| min <= self.low[0] && self.high[0] <= max).map(|_| self)
    }

    /// Whether every value other than `ignored` is surely in `0..len`.
    pub(crate) fn are_within(self, len: usize, ignored: Option<i64>) -> bool {
        let without_ignored = |[first, second]: [i64; 2]| if Some(first) == ignored { second } else { first };
        let is_valid = |value: i64| {
            Some(value) == ignored && self.low[0] == self.high[0]
                || usize::try_from(value).is_ok_and(|value| value < len)
        };
        is_valid(without_ignored(self.low)) && is_valid(without_ignored(self.high))
    }
}

impl Raw {
    pub(crate) fn bounds(&self) -> Option<Bounds> {
        let stored = self
            .storage
            .bounds
            .map(|bounds| Bounds { is_exact: bounds.is_exact && self.is_whole(), ..bounds });
        stored.or_else(|| (self.dtype == DType::Bool).then(|| Bounds::of_range(0..=1))?)
    }

    /// Sets the bounds of a tensor that has just been written.
    pub(crate) fn set_bounds(&mut self, bounds: Option<Bounds>) {
        let fitting = bounds.and_then(|bounds| bounds.fitting(self.dtype));
        self.storage_mut().bounds = fitting.map(|bounds| Bounds { is_exact: false, ..bounds });
    }

    pub(crate) fn bounded(mut self, bounds: Option<Bounds>) -> Self {
        self.set_bounds(bounds);
        self
    }

    /// `bounded`, for a tensor that holds all of the values which `bounds` are of.
    pub(crate) fn holding(mut self, bounds: Option<Bounds>) -> Self {
        self.storage_mut().bounds = bounds.and_then(|bounds| bounds.fitting(self.dtype));
        self
    }

    /// `bounded`, which costs floats nothing.
    pub(crate) fn bounded_by(self, bounds: impl FnOnce() -> Option<Bounds>) -> Self {
        if self.dtype.is_float() { self } else { self.bounded(bounds()) }
    }
}

impl Arg<'_> {
    pub(crate) fn bounds(self) -> Option<Bounds> {
        match self {
            Self::Tensor(tensor) => tensor.bounds(),
            Self::Number(Scalar::Int(value)) => Bounds::of_range(value..=value),
            Self::Number(Scalar::Real(_)) => None,
            Self::Offsets(layout) => Bounds::of_range(0..=(layout.offset() + layout.span()) as i64 - 1),
        }
    }
}
