//! Operations that take ids. The host checks them first, so no kernel ever meets a bad one.

use std::panic::Location;

use situ_kernels::{Axis, DType, Dims, Indexing, Layout, Reducer};

use super::{Comparison, select};
use crate::autograd::Derivation;
use crate::backend::Dense;
use crate::error::{Result, ensure, error};
use crate::raw::{Arg, Raw, checked_len, resized, spliced};

/// The first id that is out of range.
pub(super) struct BadId {
    pub value: i64,
    /// Its number, and its indices if it has more than one.
    pub position: String,
    /// The lowest and highest of all ids that are not ignored.
    pub span: (i64, i64),
}

/// From a table, an axis, and ids and values of one shape, to the table with these values in it.
type Merge = fn(&Raw, usize, &Raw, &Raw) -> Result<Raw>;

/// `0..=len-1`, for messages.
pub(super) fn valid_range(len: usize) -> String {
    len.checked_sub(1).map_or("none".into(), |last| format!("0..={last}"))
}

/// Two single `i64`s, in one transfer that is listed but never refused.
#[track_caller]
fn read_pair(pair: [&Raw; 2]) -> Result<[i64; 2]> {
    let both = Raw::stack(&pair, 0)?.inspect(Location::caller())?;
    Ok(bytemuck::pod_read_unaligned(both.host_bytes().unwrap_or_default()))
}

impl Raw {
    /// Looks for an id that is neither in `0..len` nor `ignored`. If the bounds cannot rule that out, the device
    /// finds the lowest and the highest, and only those are read.
    #[track_caller]
    pub(super) fn find_bad_id(&self, len: usize, ignored: Option<i64>) -> Result<Option<BadId>> {
        if self.is_empty() || self.bounds().is_some_and(|bounds| bounds.are_within(len, ignored)) {
            return Ok(None);
        }
        // Exact bounds have shown that there is one, so the device is not troubled with the search.
        let is_certain = self.bounds().is_some_and(|bounds| bounds.is_exact);
        let ids = if is_certain { self.inspect(Location::caller())? } else { self.clone() };
        let ids = ids.cast(DType::I64)?.reshape(&[self.len()])?;
        let with_ignored_as = |stand_in: i64| match ignored {
            Some(ignored) => {
                select(&ids.compared(Comparison::Equal, ignored)?, DType::I64, stand_in.into(), (&ids).into())
            }
            None => Ok(ids.clone()),
        };
        let low = with_ignored_as(i64::MAX)?.reduce_all("the check of ids", Reducer::Min)?;
        let high = with_ignored_as(i64::MIN)?.reduce_all("the check of ids", Reducer::Max)?;
        let [low, high] = read_pair([&low, &high])?;
        if low >= 0 && high < len as i64 {
            return Ok(None);
        }
        // A valid id is below `len` and not below 0.
        let counted = with_ignored_as(0)?;
        let is_below = |bound: usize| counted.compared(Comparison::Less, bound as i64);
        let is_bad = is_below(len)?.compared(Comparison::Equal, &is_below(0)?)?;
        let first = is_bad.reduced(Reducer::ArgMax, 0..1, DType::I64)?;
        let [number, value] = read_pair([&first, &ids.gathered(0, &first, true)?])?;
        let strides = Layout::contiguous(self.shape());
        let indices: Vec<_> = strides.axes().map(|(size, stride)| number as usize / stride % size).collect();
        let position = if self.rank() > 1 { format!("{number} ({indices:?})") } else { number.to_string() };
        Ok(Some(BadId { value, position, span: (low, high) }))
    }

    #[track_caller]
    fn check_ids(&self, operation: &str, axis: usize, ids: &Self) -> Result<()> {
        let len = self.shape()[axis];
        let Some(BadId { value, position, .. }) = ids.find_bad_id(len, None)? else { return Ok(()) };
        let valid = valid_range(len);
        Err(error!(
            IndexOutOfRange,
            "{operation}: index {value} at position {position} is out of range for axis {axis} of size {len} (valid: {valid})"
        ))
    }

    /// The slices at `ids`, whose shape takes the place of `axis`.
    #[track_caller]
    pub(crate) fn index_select(&self, operation: &str, axis: isize, ids: &Self) -> Result<Self> {
        let axis = self.axis(operation, axis)?;
        self.check_ids(operation, axis, ids)?;
        self.gathered(axis, &ids.reshape(&[ids.len()])?, false)?.reshape(&spliced(
            self.shape(),
            axis..axis + 1,
            ids.shape(),
        ))
    }

    #[track_caller]
    pub(crate) fn gather(&self, axis: isize, ids: &Self) -> Result<Self> {
        let axis = self.axis("gather", axis)?;
        let table = self.reached_by("gather", axis, ids)?;
        self.check_ids("gather", axis, ids)?;
        table.gathered(axis, ids, true)
    }

    /// The part that `ids` reach: as in PyTorch, they may be shorter along the other axes.
    fn reached_by(&self, operation: &str, axis: usize, ids: &Self) -> Result<Self> {
        let (shape, given) = (self.shape(), ids.shape());
        let fits = given.len() == shape.len()
            && (0..shape.len()).all(|other| other == axis || given[other] <= shape[other]);
        ensure!(
            fits,
            Shape,
            "{operation}: the ids {given:?} need the rank of {shape:?}, and no larger size apart from axis {axis}"
        );
        Ok(self.corner(&resized(given, axis, shape[axis])))
    }

    fn corner(&self, shape: &[usize]) -> Self {
        shape.iter().enumerate().fold(self.clone(), |corner, (axis, &len)| corner.part(axis, 0, len))
    }

    #[track_caller]
    pub(crate) fn scatter_add(&self, axis: isize, ids: &Self, values: Arg<'_>) -> Result<Self> {
        self.scatter_by("scatter_add", axis, ids, values, |table, axis, ids, values| {
            table.cast(table.wide_type())?.scatter_into(axis, ids, values, true)?.cast(table.dtype())
        })
    }

    #[track_caller]
    pub(crate) fn scatter(&self, axis: isize, ids: &Self, values: Arg<'_>) -> Result<Self> {
        self.scatter_by("scatter", axis, ids, values, |table, axis, ids, values| {
            table.clone().overwritten_at(axis, ids, values)
        })
    }

    #[track_caller]
    fn scatter_by(
        &self,
        operation: &str,
        axis: isize,
        ids: &Self,
        values: Arg<'_>,
        merge: Merge,
    ) -> Result<Self> {
        let axis = self.axis(operation, axis)?;
        self.reached_by(operation, axis, ids)?;
        let values = values.to_tensor(self.place(), self.dtype())?;
        let values = if values.rank() == 0 { values.broadcast_to(ids.shape())? } else { values };
        let (shape, given) = (ids.shape(), values.shape());
        let covers =
            given.len() == shape.len() && given.iter().zip(shape).all(|(given, needed)| given >= needed);
        ensure!(covers, Shape, "{operation}: the values {given:?} must cover the ids {shape:?}");
        self.check_ids(operation, axis, ids)?;
        self.merge_in_corner(axis, ids, &values.corner(shape), merge)
    }

    /// `merge` for checked ids, which may be shorter than the table along the other axes.
    fn merge_in_corner(&self, axis: usize, ids: &Self, values: &Self, merge: Merge) -> Result<Self> {
        let Some(short) =
            (0..self.rank()).find(|&other| other != axis && ids.shape()[other] < self.shape()[other])
        else {
            return merge(self, axis, ids, values);
        };
        let (len, size) = (ids.shape()[short], self.shape()[short]);
        let reached = self.part(short, 0, len).merge_in_corner(axis, ids, values, merge)?;
        Self::concat(&[&reached, &self.part(short, len, size - len)], short.cast_signed())
    }

    /// The transpose of `index_select`.
    #[track_caller]
    pub(crate) fn index_add(&self, axis: isize, ids: &Self, values: Arg<'_>) -> Result<Self> {
        let (axis, shape) = (self.axis("index_add", axis)?, self.shape());
        let (slices, flat) = (spliced(shape, axis..axis + 1, ids.shape()), resized(shape, axis, ids.len()));
        let given = values.shape();
        ensure!(
            given.is_empty() || *given == *slices || *given == *flat,
            Shape,
            "index_add: ids of {:?} on axis {axis} of {shape:?} need values of {slices:?}, but got {given:?}",
            ids.shape()
        );
        self.check_ids("index_add", axis, ids)?;
        let values = values.to_tensor(self.place(), self.wide_type())?;
        let values = if given.is_empty() { values.broadcast_to(&flat)? } else { values.reshape(&flat)? };
        self.cast(self.wide_type())?
            .scatter_into(axis, &ids.reshape(&[ids.len()])?, &values, false)?
            .cast(self.dtype())
    }

    #[track_caller]
    pub(crate) fn one_hot(&self, classes: usize) -> Result<Self> {
        checked_len(&[self.shape(), &[classes]].concat())?;
        if let Some(BadId { value, position, .. }) = self.find_bad_id(classes, None)? {
            let valid = valid_range(classes);
            return Err(error!(
                IndexOutOfRange,
                "one_hot: label {value} at position {position} is out of range for {classes} classes (valid: {valid})"
            ));
        }
        let (labels, place) = (self.unsqueeze(-1)?, self.place());
        let ones = Self::full(place, labels.shape(), DType::I64, 1)?;
        let zeros = Self::zeros(place, &resized(labels.shape(), self.rank(), classes), DType::I64)?;
        zeros.overwritten_at(self.rank(), &labels, &ones)
    }

    fn indexing(&self, axis: usize, ids: &Self, per_element: bool) -> Indexing {
        Indexing {
            table: Axis::of(self.shape(), axis),
            axis,
            count: ids.shape()[if per_element { axis } else { 0 }],
            per_element,
            overwrites: false,
        }
    }

    /// The elements or slices at checked ids.
    pub(super) fn gathered(&self, axis: usize, ids: &Self, per_element: bool) -> Result<Self> {
        let ids = ids.contiguous()?;
        let (indexing, shape) = (self.indexing(axis, &ids, per_element), Dims::from_slice(self.shape()));
        let gather = |to: Dense<'_>| self.backend().gather(self.view(), ids.view(), indexing, to);
        let gathered =
            self.filled_alike(&resized(&shape, axis, indexing.count), gather)?.bounded(self.bounds());
        let rule = move |sum: Option<Self>, upstream: &Self, [ids]: [&Self; 1]| match sum {
            Some(sum) if sum.dtype() == sum.wide_type() => sum.scatter_into(axis, ids, upstream, per_element),
            Some(sum) => sum.cast(sum.wide_type())?.scatter_into(axis, ids, upstream, per_element),
            None => upstream.scattered(&shape, axis, ids, per_element),
        };
        Ok(Derivation::new().part_of(self, [&ids], rule).of(gathered))
    }

    /// The gradient of `gathered`. It sums, since an element that was taken twice receives both gradients.
    pub(super) fn scattered(
        &self,
        shape: &[usize],
        axis: usize,
        ids: &Self,
        per_element: bool,
    ) -> Result<Self> {
        Self::zeros(self.place(), shape, self.wide_type())?.scatter_into(axis, ids, self, per_element)
    }

    /// This tensor with `values` added at checked ids, in its memory if nothing else uses that.
    pub(super) fn scatter_into(
        mut self,
        axis: usize,
        ids: &Self,
        values: &Self,
        per_element: bool,
    ) -> Result<Self> {
        let derivation =
            Derivation::new()
                .passing_to(&self)
                .needing(values, [ids], move |upstream, [ids]| upstream.gathered(axis, ids, per_element));
        self.make_writable()?;
        if !values.is_empty() {
            let (values, ids) =
                (values.detach().cast(self.dtype())?.widened()?.contiguous()?, ids.contiguous()?);
            let indexing = self.indexing(axis, &ids, per_element);
            self.backend().scatter_add(values.view(), ids.view(), indexing, self.dense())?;
        }
        Ok(derivation.of(self.bounded(None).with_origin(None)))
    }

    /// This tensor with each of `values` written at its checked id, in its memory if nothing else uses that. The last wins.
    pub(super) fn overwritten_at(mut self, axis: usize, ids: &Self, values: &Self) -> Result<Self> {
        let derivation = Derivation::new()
            .needing(&self, [ids], move |upstream, [ids]| {
                let zeros = Self::zeros(upstream.place(), ids.shape(), upstream.dtype())?;
                upstream.clone().overwritten_at(axis, ids, &zeros)
            })
            .needing(values, [ids], move |upstream, [ids]| {
                let winners = ids.are_last_of_their_kind(axis, upstream.shape())?;
                select(&winners, upstream.dtype(), (&upstream.gathered(axis, ids, true)?).into(), 0.0.into())
            });
        let bounds = self.bounds().zip(values.bounds()).and_then(|(own, new)| own.union(new));
        self.make_writable()?;
        if !values.is_empty() {
            let (values, ids) =
                (values.detach().cast(self.dtype())?.widened()?.contiguous()?, ids.contiguous()?);
            let indexing = Indexing { overwrites: true, ..self.indexing(axis, &ids, true) };
            self.backend().scatter_add(values.view(), ids.view(), indexing, self.dense())?;
        }
        Ok(derivation.of(self.bounded(bounds).with_origin(None)))
    }

    /// Where no later id along `axis` names the same element of a table of `shape`.
    fn are_last_of_their_kind(&self, axis: usize, shape: &[usize]) -> Result<Self> {
        let (place, count) = (self.place(), self.shape()[axis]);
        // Floats are quicker to compare, and these tell all of them apart.
        let dtype = if count < 1 << f32::MANTISSA_DIGITS { DType::F32 } else { DType::F64 };
        let numbers =
            Self::arange(place, count, dtype)?.reshape(&resized(&vec![1; self.rank()], axis, count))?;
        let numbers = numbers.broadcast_to(self.shape())?;
        // Only the elements that are written are read again.
        let last = Self::unset(place, shape, dtype)?.overwritten_at(axis, self, &numbers)?;
        last.gathered(axis, self, true)?.compared(Comparison::Equal, &numbers)
    }
}
