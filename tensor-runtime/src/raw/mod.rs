//! The value behind a tensor, whose device and element type are not part of its type.
//!
//! The types of the public shell have already made sure that operands share a device and an element type.

mod arg;
mod bounds;
mod elements;
mod lent;
mod narrow;
mod shape;
mod weight;
mod write;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use situ_kernels::{DType, Dims, Layout};
// Without weak references, the last owner frees it with one atomic operation instead of two.
use triomphe::Arc;

pub(crate) use self::arg::{Arg, args};
pub(crate) use self::bounds::Bounds;
use self::narrow::Copies;
pub use self::shape::INFER;
pub(crate) use self::shape::{broadcast, broadcasts_to, checked_len, resized, resolve_axis, spliced};
use crate::autograd::Origin;
use crate::backend::{Allocation, Backend, Dense, Owned, View};
use crate::device::Place;
use crate::error::Result;

struct Storage {
    allocation: Allocation,
    /// That of its tensors, or a half type if they are narrow.
    dtype: DType,
    /// Whether situ has chosen another arrangement than row-major order. `as_slice` hides that, and on a GPU the results
    /// that are computed from it keep it.
    is_rearranged: bool,
    is_weight: AtomicBool,
    /// What is known of the values, if they are integers.
    bounds: Option<Bounds>,
    /// The values in other types.
    copies: OnceLock<std::sync::Arc<Copies>>,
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
        Self::stored(place, Owned { allocation, dtype, layout: Layout::contiguous(shape) }, false)
    }

    /// What the back end of `place` has made.
    #[inline(always)]
    pub(crate) fn owning(place: Place, owned: Owned) -> Self {
        let is_rearranged = !place.is_host() && !owned.layout.is_contiguous();
        Self::stored(place, owned, is_rearranged)
    }

    #[inline(always)]
    fn stored(place: Place, Owned { allocation, dtype, layout }: Owned, is_rearranged: bool) -> Self {
        let storage = Storage {
            allocation,
            dtype,
            is_rearranged,
            is_weight: AtomicBool::new(false),
            bounds: None,
            copies: OnceLock::new(),
        };
        Self { storage: Arc::new(storage), layout, dtype, place, origin: None }
    }

    /// This new tensor as a view of its elements in an arrangement that situ has chosen.
    pub(crate) fn rearranged(mut self, layout: Layout) -> Self {
        self.storage_mut().is_rearranged = true;
        Self { layout, ..self }
    }

    #[inline]
    pub(crate) fn is_rearranged(&self) -> bool {
        self.storage.is_rearranged
    }

    /// The order of its axes in memory, if situ has chosen that and it is not the usual one.
    pub(crate) fn chosen_order(&self) -> Option<Dims> {
        let order = self.is_rearranged().then(|| self.layout.order())?;
        let is_usual = order.iter().filter(|&&axis| self.shape()[axis] > 1).is_sorted();
        (!is_usual && !self.is_broadcast()).then_some(order)
    }

    /// Whether some of its elements are the same one in memory.
    pub(crate) fn is_broadcast(&self) -> bool {
        self.layout.axes().any(|(size, stride)| size > 1 && stride == 0)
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
        View { memory: &self.storage.allocation, dtype: self.storage.dtype, layout: &self.layout }
    }

    #[inline]
    fn storage_mut(&mut self) -> &mut Storage {
        let storage =
            Arc::get_mut(&mut self.storage).expect("only a new or `make_writable` tensor is written");
        storage.copies.take();
        storage
    }

    #[inline]
    pub(crate) fn dense(&mut self) -> Dense<'_> {
        Dense { dtype: self.storage.dtype, memory: &mut self.storage_mut().allocation }
    }

    /// Whether its storage is exactly its elements, in row-major order and in its own type.
    fn is_whole(&self) -> bool {
        !self.is_narrow() && self.layout.is_contiguous() && self.storage.allocation.len() == self.byte_len()
    }

    /// Whether it is the one owner of exactly its elements.
    pub(crate) fn is_writable(&mut self) -> bool {
        self.is_whole() && Arc::get_mut(&mut self.storage).is_some()
    }

    /// Makes it writable, copying its elements if need be. No value changes.
    pub(crate) fn make_writable(&mut self) -> Result<()> {
        if !self.is_writable() {
            let copy = self.copied(self.dtype)?;
            (self.storage, self.layout) = (copy.storage, copy.layout);
        }
        Ok(())
    }

    /// The bytes of a contiguous tensor in main memory that is not narrow.
    pub(crate) fn host_bytes(&self) -> Option<&[u8]> {
        let is_plain = self.place.is_host() && self.layout.is_contiguous() && !self.is_narrow();
        is_plain.then(|| {
            &self.storage.allocation.host()[self.layout.offset() * self.dtype.size()..][..self.byte_len()]
        })
    }
}
