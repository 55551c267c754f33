//! The value behind a tensor, whose device and element type are not part of its type.
//!
//! The types of the public shell have already made sure that operands share a device and an element type.

mod arg;
mod bounds;
mod shape;
mod write;

// Without weak references, the last owner frees it with one atomic operation instead of two.
use situ_kernels::{DType, Layout};
use triomphe::Arc;

pub(crate) use self::arg::{Arg, args};
pub(crate) use self::bounds::Bounds;
pub(crate) use self::shape::{broadcast, broadcasts_to, checked_len, resized, resolve_axis, spliced};
use crate::autograd::Origin;
use crate::backend::{Allocation, Backend, Dense, Owned, View};
use crate::device::Place;
use crate::error::Result;

struct Storage {
    allocation: Allocation,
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
    pub(crate) fn unset(place: Place, shape: &[usize], dtype: DType) -> Result<Self> {
        Ok(Self::over(place.backend().allocate(checked_len(shape)?, dtype)?, place, shape, dtype))
    }

    /// The contiguous tensor that is all of `allocation`.
    #[inline(always)]
    pub(crate) fn over(allocation: Allocation, place: Place, shape: &[usize], dtype: DType) -> Self {
        Self::owning(place, Owned { allocation, dtype, layout: Layout::contiguous(shape) })
    }

    /// What the back end of `place` has made.
    #[inline(always)]
    pub(crate) fn owning(place: Place, Owned { allocation, dtype, layout }: Owned) -> Self {
        Self { storage: Arc::new(Storage { allocation, bounds: None }), layout, dtype, place, origin: None }
    }

    /// A new tensor on the same device that `fill` writes, unless it is empty.
    pub(crate) fn filled(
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
    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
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

    #[inline]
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

    pub(crate) fn backend(&self) -> &'static dyn Backend {
        self.place.backend()
    }

    /// The bytes of its elements, which for a broadcast view is more than it takes.
    pub(crate) fn byte_len(&self) -> usize {
        self.len().saturating_mul(self.dtype.size())
    }

    /// Another, untracked, view of the same storage.
    pub(crate) fn viewed(&self, layout: Layout) -> Self {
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

    /// The same untracked values under another name of their device.
    pub(crate) fn renamed(&self, place: Place) -> Self {
        Self { place, ..self.detach() }
    }

    #[inline]
    pub(crate) fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    #[inline]
    pub(crate) fn set_origin(&mut self, origin: Option<Origin>) {
        self.origin = origin;
    }

    #[inline]
    pub(crate) fn with_origin(self, origin: Option<Origin>) -> Self {
        Self { origin, ..self }
    }

    #[inline]
    pub(crate) fn view(&self) -> View<'_> {
        View { memory: &self.storage.allocation, dtype: self.dtype, layout: &self.layout }
    }

    #[inline]
    fn storage_mut(&mut self) -> &mut Storage {
        Arc::get_mut(&mut self.storage).expect("only a new or `make_writable` tensor is written")
    }

    #[inline]
    pub(crate) fn dense(&mut self) -> Dense<'_> {
        Dense { dtype: self.dtype, memory: &mut self.storage_mut().allocation }
    }

    /// Whether it is the one owner of exactly its elements.
    pub(crate) fn is_writable(&mut self) -> bool {
        let is_whole = self.layout.is_contiguous() && self.storage.allocation.len() == self.byte_len();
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
        let is_plain = self.place.is_host() && self.layout.is_contiguous();
        is_plain.then(|| {
            &self.storage.allocation.host()[self.layout.offset() * self.dtype.size()..][..self.byte_len()]
        })
    }
}
