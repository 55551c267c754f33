//! Putting tensors together, and writing into a part of one.

use super::{Call, State, Tensor};
use crate::error::{AtCaller, Result};
use crate::raw::Raw;
use crate::{Device, Element, Of, On};

/// # Joining and writing
impl<D: Device, E: Element> Tensor<D, E> {
    /// Joins tensors along an axis that they have. Their other sizes must agree.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if there are none.
    #[track_caller]
    pub fn concat(parts: &[&Self], axis: isize) -> Result<Self> {
        Self::join("concat", parts, axis, Raw::concat)
    }

    /// Joins tensors of one shape along a new axis.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if there are none.
    #[track_caller]
    pub fn stack(parts: &[&Self], axis: isize) -> Result<Self> {
        Self::join("stack", parts, axis, Raw::stack)
    }

    /// [`concat`](Self::concat) of whatever an iterator gives: tensors, references, or `Result`s, of which the first error is passed on.
    ///
    /// ```
    /// use situ::prelude::*;
    ///
    /// let runs = Tensor::concat_all((1..4).map(Tensor::<Cpu, i32>::arange), 0)?;
    /// assert_eq!(runs.to_vec()?, [0, 0, 1, 0, 1, 2]);
    /// # Ok::<(), situ::Error>(())
    /// ```
    #[track_caller]
    pub fn concat_all(parts: impl IntoIterator<Item = impl On<D> + Of<E>>, axis: isize) -> Result<Self> {
        Self::concat(&Self::from_operands(parts)?.iter().collect::<Vec<_>>(), axis)
    }

    /// [`stack`](Self::stack) of whatever an iterator gives, as for [`concat_all`](Self::concat_all).
    #[track_caller]
    pub fn stack_all(parts: impl IntoIterator<Item = impl On<D> + Of<E>>, axis: isize) -> Result<Self> {
        Self::stack(&Self::from_operands(parts)?.iter().collect::<Vec<_>>(), axis)
    }

    #[track_caller]
    fn from_operands(operands: impl IntoIterator<Item = impl On<D> + Of<E>>) -> Result<Vec<Self>> {
        // A closure would lose the caller's line.
        let mut tensors = Vec::new();
        for operand in operands {
            tensors.push(Self::from_operand(operand)?);
        }
        Ok(tensors)
    }

    #[track_caller]
    fn join(
        name: &'static str,
        parts: &[&Self],
        axis: isize,
        join: fn(&[&Raw], isize) -> Result<Raw>,
    ) -> Result<Self> {
        let parts: Vec<_> = parts.iter().map(|part| part.raw()).collect();
        Call::start(name).returns(join(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>(), axis))
    }

    /// Overwrites a part of `axis`, from `start`, with `values`, whose other sizes must agree.
    ///
    /// This is for key-value caches. It works in place, unless the storage is shared or a gradient is being
    /// recorded. Clones and views keep their values, and after an error so does `self`.
    ///
    /// ```
    /// use situ::prelude::*;
    ///
    /// let mut cache = Tensor::<Cpu>::zeros([4])?;
    /// let before = cache.clone();
    /// cache.assign(0, 1, Tensor::ones([2]))?;
    /// assert_eq!((cache.to_vec()?, before.to_vec()?), (vec![0.0, 1.0, 1.0, 0.0], vec![0.0; 4]));
    /// # Ok::<(), situ::Error>(())
    /// ```
    #[track_caller]
    pub fn assign(&mut self, axis: isize, start: usize, values: impl On<D> + Of<E>) -> Result<()> {
        let (values, _call) = (Self::raw_operand(&values).at_caller()?, Call::start("assign"));
        match &mut self.state {
            State::Value(raw) => raw.assign(axis, start, &values).at_caller(),
            State::Live(_) => unreachable!("a `Param` lends its tensor only as `&Tensor`"),
        }
    }
}
