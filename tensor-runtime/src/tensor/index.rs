//! Picking elements by ids or by position.

use super::{Call, Tensor};
use crate::error::{AtCaller, Result};
use crate::raw::args;
use crate::{Device, Element, Integer, Numeric, Of, On};

/// # Indexing
///
/// Ids may have any integer type. One that is negative or too large is an
/// [`IndexOutOfRange`](crate::ErrorKind::IndexOutOfRange) error, on every device, before anything runs.
///
/// The check is free for ids that were made from host data or by `arange`, `randint` or `argmax`, and since
/// then only viewed, joined, indexed, cast, moved or put through element arithmetic. For other ids, and where
/// arithmetic leaves it open, 16 bytes are read back, which is a transfer.
///
/// ```
/// use situ::prelude::*;
///
/// let table = Tensor::<Cpu>::arange(6)?.reshape([3, 2])?;
/// let ids = Tensor::<Cpu, i64>::from_slice(&[2, 0], [2])?;
/// assert_eq!(table.index_select(0, &ids)?.to_vec()?, [4.0, 5.0, 0.0, 1.0]);
/// assert_eq!(table.index_select(1, &ids).unwrap_err().kind(), situ::ErrorKind::IndexOutOfRange);
/// # Ok::<(), situ::Error>(())
/// ```
impl<D: Device, E: Element> Tensor<D, E> {
    /// The slices at `ids` along an axis. The shape of `ids` takes that axis's place.
    #[track_caller]
    pub fn index_select<I: Integer>(&self, axis: isize, ids: impl On<D> + Of<I>) -> Result<Self> {
        let ids = Tensor::<D, I>::raw_operand(&ids).at_caller()?;
        Call::start("index_select").returns(self.raw().index_select("index_select", axis, &ids))
    }

    /// For axis 1, `result[i][j] = self[i][ids[i][j]]`, and likewise for the others. The result has the shape of `ids`.
    #[track_caller]
    pub fn gather<I: Integer>(&self, axis: isize, ids: impl On<D> + Of<I>) -> Result<Self> {
        let ids = Tensor::<D, I>::raw_operand(&ids).at_caller()?;
        Call::start("gather").returns(self.raw().gather(axis, &ids))
    }

    /// A copy in which, for axis 1, `values[i][j]` is added to `[i][ids[i][j]]`. Repeated ids add up in their order.
    #[track_caller]
    pub fn scatter_add<I: Integer>(
        &self,
        axis: isize,
        ids: impl On<D> + Of<I>,
        values: impl On<D> + Of<E>,
    ) -> Result<Self>
    where
        E: Numeric,
    {
        let ids = Tensor::<D, I>::raw_operand(&ids).at_caller()?;
        let (x, values) = (&*self.raw(), values.operand()?);
        Call::start("scatter_add")
            .computes(&args![x, &*ids, values.arg()], x.scatter_add(axis, &ids, values.arg()))
    }

    /// A copy in which, for axis 1, `values[i][j]` replaces `[i][ids[i][j]]`. Of repeated ids the last wins, on every
    /// device, and only its value gets a gradient.
    #[track_caller]
    pub fn scatter<I: Integer>(
        &self,
        axis: isize,
        ids: impl On<D> + Of<I>,
        values: impl On<D> + Of<E>,
    ) -> Result<Self> {
        let (ids, values) = (Tensor::<D, I>::raw_operand(&ids).at_caller()?, values.operand()?);
        Call::start("scatter").returns(self.raw().scatter(axis, &ids, values.stored_as(E::DTYPE)))
    }

    /// A copy in which `values` are added to the slices at `ids`. They are one number, or have the shape that
    /// [`index_select`](Self::index_select) would give. Repeated ids add up.
    #[track_caller]
    pub fn index_add<I: Integer>(
        &self,
        axis: isize,
        ids: impl On<D> + Of<I>,
        values: impl On<D> + Of<E>,
    ) -> Result<Self>
    where
        E: Numeric,
    {
        let ids = Tensor::<D, I>::raw_operand(&ids).at_caller()?;
        let (x, values) = (&*self.raw(), values.operand()?);
        Call::start("index_add")
            .computes(&args![x, &*ids, values.arg()], x.index_add(axis, &ids, values.arg()))
    }

    /// A new last axis of `classes` elements, which are 1 at each of these labels and 0 elsewhere.
    #[track_caller]
    pub fn one_hot(&self, classes: usize) -> Result<Tensor<D, i64>>
    where
        E: Integer,
    {
        Call::start("one_hot").returns(self.raw().one_hot(classes))
    }

    /// Zeroes what lies above a diagonal of each matrix. 0 is the main diagonal, and 1 the one above it.
    #[track_caller]
    pub fn tril(&self, diagonal: isize) -> Result<Self> {
        Call::start("tril").returns(self.raw().triangle(diagonal, true))
    }

    /// Zeroes what lies below a diagonal of each matrix. 0 is the main diagonal, and 1 the one above it.
    #[track_caller]
    pub fn triu(&self, diagonal: isize) -> Result<Self> {
        Call::start("triu").returns(self.raw().triangle(diagonal, false))
    }
}
