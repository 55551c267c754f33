//! The untyped core: every operation, with its checks and its gradient, compiled once.
//!
//! The types of the public shell have already made sure that operands share a device and an element type.

mod arithmetic;
mod attention;
mod backward;
mod bounds;
mod convolution;
mod elements;
mod graph;
mod index;
mod join;
mod loss;
mod make;
mod matmul;
mod normalize;
mod pooling;
mod random;
mod reduce;
mod rows;
mod sampling;
mod shape;
mod transfer;
mod update;
mod view;
mod window;

use situ_kernels::{DType, Layout, Scalar};
// Without weak references, the last owner frees it with one atomic operation instead of two.
use triomphe::Arc;

pub(crate) use self::arithmetic::{Binary, Comparison, Unary, binary, compare, select};
pub(crate) use self::attention::Visibility;
use self::bounds::Bounds;
pub(crate) use self::elements::{compute, map_elements};
pub(crate) use self::graph::Origin;
pub use self::loss::Reduction;
pub(crate) use self::loss::{CrossEntropy, PairLoss};
pub(crate) use self::random::{Generator, check_dropout, with_generator};
pub use self::random::{manual_seed, random_state, set_random_state};
pub(crate) use self::rows::map_rows;
pub(crate) use self::shape::{checked_len, resolve_axis};
pub(crate) use self::transfer::Moving;
pub(crate) use self::update::Update;
pub(crate) use self::window::Sliding;
use crate::Result;
use crate::backend::{Backend, Buffer, Dense, Input, View};
use crate::device::Place;

struct Storage {
    buffer: Buffer,
    /// What is known of the values, if they are integers.
    bounds: Option<Bounds>,
}

/// A tensor whose device and element type are values. Storage is written only while it has one owner.
#[derive(Clone)]
pub struct Raw {
    storage: Arc<Storage>,
    layout: Layout,
    dtype: DType,
    place: Place,
    /// Where its gradient goes, if it is tracked.
    origin: Option<Origin>,
}

impl std::fmt::Debug for Raw {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Tensor({:?}, {}, {})", self.shape(), self.dtype, self.place.id())
    }
}

impl Raw {
    /// A contiguous tensor that its maker must fill.
    #[inline]
    fn unset(place: Place, shape: &[usize], dtype: DType) -> Result<Self> {
        Ok(Self::over(place.backend().allocate(checked_len(shape)?, dtype)?, place, shape, dtype))
    }

    /// The contiguous tensor that is all of `buffer`.
    #[inline(always)]
    fn over(buffer: Buffer, place: Place, shape: &[usize], dtype: DType) -> Self {
        let storage = Arc::new(Storage { buffer, bounds: None });
        Self { storage, layout: Layout::contiguous(shape), dtype, place, origin: None }
    }

    /// A new tensor on the same device that `fill` writes, unless it is empty.
    fn filled(
        &self,
        shape: &[usize],
        dtype: DType,
        fill: impl FnOnce(Dense<'_>) -> Result<()>,
    ) -> Result<Self> {
        let mut result = Self::unset(self.place, shape, dtype)?;
        if !result.is_empty() {
            fill(result.dense())?;
        }
        Ok(result)
    }

    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    pub(crate) fn rank(&self) -> usize {
        self.layout.rank()
    }

    pub(crate) fn len(&self) -> usize {
        self.layout.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.layout.is_empty()
    }

    pub(crate) fn dtype(&self) -> DType {
        self.dtype
    }

    /// The type that its arithmetic runs in.
    pub(crate) fn wide_type(&self) -> DType {
        if self.dtype.is_float() { self.dtype.precision().dtype() } else { self.dtype }
    }

    #[inline]
    pub(crate) fn place(&self) -> Place {
        self.place
    }

    fn backend(&self) -> &'static dyn Backend {
        self.place.backend()
    }

    /// The bytes of its elements, which for a broadcast view is more than it takes.
    fn byte_len(&self) -> usize {
        self.len().saturating_mul(self.dtype.size())
    }

    /// Another, untracked, view of the same storage.
    fn viewed(&self, layout: Layout) -> Self {
        Self {
            storage: Arc::clone(&self.storage),
            layout,
            dtype: self.dtype,
            place: self.place,
            origin: None,
        }
    }

    pub(crate) fn detach(&self) -> Self {
        self.viewed(self.layout.clone())
    }

    #[inline]
    fn view(&self) -> View<'_> {
        View { memory: &self.storage.buffer, dtype: self.dtype, layout: &self.layout }
    }

    #[inline]
    fn storage_mut(&mut self) -> &mut Storage {
        Arc::get_mut(&mut self.storage).expect("only a new or `make_writable` tensor is written")
    }

    #[inline]
    fn dense(&mut self) -> Dense<'_> {
        Dense { dtype: self.dtype, memory: &mut self.storage_mut().buffer }
    }

    /// Whether it is the one owner of exactly its elements.
    fn is_writable(&mut self) -> bool {
        let is_whole = self.layout.is_contiguous() && self.storage.buffer.len() == self.byte_len();
        is_whole && Arc::get_mut(&mut self.storage).is_some()
    }

    /// Makes it writable, copying its elements if need be. No value changes.
    pub(crate) fn make_writable(&mut self) -> Result<()> {
        if !self.is_writable() {
            let copy = self.copied(self.dtype)?;
            (self.storage, self.layout) = (copy.storage, copy.layout);
        }
        Ok(())
    }

    /// The bytes of a contiguous tensor in main memory.
    pub(crate) fn host_bytes(&self) -> Option<&[u8]> {
        let is_plain = self.place.gpu().is_none() && self.layout.is_contiguous();
        is_plain.then(|| {
            &self.storage.buffer.host()[self.layout.offset() * self.dtype.size()..][..self.byte_len()]
        })
    }
}

/// An argument of an element or row function.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Arg<'a> {
    Tensor(&'a Raw),
    Number(Scalar),
    /// Each element's position in this layout, as an integer.
    Offsets(&'a Layout),
}

impl<'a> Arg<'a> {
    #[inline]
    fn shape(self) -> &'a [usize] {
        match self {
            Self::Tensor(tensor) => tensor.shape(),
            Self::Number(_) => &[],
            Self::Offsets(layout) => layout.shape(),
        }
    }

    #[inline]
    fn input(self) -> Input<'a> {
        match self {
            Self::Tensor(tensor) => Input::View(tensor.view()),
            Self::Number(number) => Input::Number(number),
            Self::Offsets(layout) => Input::Offsets(layout),
        }
    }

    /// The tensor, or the number as a scalar.
    pub(crate) fn to_tensor(self, place: Place, dtype: DType) -> Result<Raw> {
        match self {
            Self::Tensor(tensor) => Ok(tensor.clone()),
            other => Raw::generated(place, other.shape(), dtype, other),
        }
    }
}

impl<'a> From<&'a Raw> for Arg<'a> {
    fn from(tensor: &'a Raw) -> Self {
        Self::Tensor(tensor)
    }
}

/// An absent term is zero.
impl<'a> From<Option<&'a Raw>> for Arg<'a> {
    fn from(term: Option<&'a Raw>) -> Self {
        term.map_or(0.0.into(), Self::Tensor)
    }
}

impl From<f64> for Arg<'_> {
    fn from(number: f64) -> Self {
        Self::Number(Scalar::Real(number))
    }
}

impl From<i64> for Arg<'_> {
    fn from(number: i64) -> Self {
        Self::Number(Scalar::Int(number))
    }
}

impl From<bool> for Arg<'_> {
    fn from(flag: bool) -> Self {
        i64::from(flag).into()
    }
}

/// An array of [`Arg`]s from tensors and numbers.
macro_rules! args {
    ($($arg:expr),* $(,)?) => {
        [$($crate::raw::Arg::from($arg)),*]
    };
}
pub(crate) use args;
