//! Where each element of a view lies in its buffer.

use std::cmp::Reverse;

use smallvec::SmallVec;

/// The most axes that need no allocation.
const INLINE_RANK: usize = 4;

/// One number for each axis.
pub type Dims = SmallVec<[usize; INLINE_RANK]>;

/// A shape with strides and an offset, all counted in elements.
///
/// The methods trust their arguments: the runtime checks axes and sizes, so that it can word the error.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: Dims,
    strides: Dims,
    offset: usize,
}

impl Clone for Layout {
    // `SmallVec::clone` goes through an iterator, which shows in operations on small tensors.
    #[inline]
    fn clone(&self) -> Self {
        Self::strided(&self.shape, &self.strides, self.offset)
    }
}

impl Layout {
    /// Row-major order with no gaps.
    #[inline(always)]
    pub fn contiguous(shape: &[usize]) -> Self {
        if shape.len() <= INLINE_RANK {
            // With a constant length, nothing is a call of `memcpy` and all of it stays in registers.
            let sizes: [usize; INLINE_RANK] =
                std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(1));
            let strides =
                std::array::from_fn(|axis| sizes[axis + 1..].iter().map(|&size| size.max(1)).product());
            let [shape, strides] = [sizes, strides].map(|all| Dims::from_buf_and_len(all, shape.len()));
            return Self { shape, strides, offset: 0 };
        }
        Self::contiguous_of_any_rank(shape)
    }

    fn contiguous_of_any_rank(shape: &[usize]) -> Self {
        let mut strides = Dims::from_slice(shape);
        let mut step = 1;
        for stride in strides.iter_mut().rev() {
            let size = std::mem::replace(stride, step);
            step *= size.max(1);
        }
        Self { shape: Dims::from_slice(shape), strides, offset: 0 }
    }

    /// With the axes in memory as in `order`, from the outermost. The only gaps are those that let each run of the
    /// innermost begin at a multiple of `alignment`.
    pub fn in_order(
        shape: &[usize],
        order: impl DoubleEndedIterator<Item = usize>,
        mut alignment: usize,
    ) -> Self {
        let (mut strides, mut step) = (Dims::from_slice(shape), 1);
        for axis in order.rev() {
            strides[axis] = step;
            step = (step * shape[axis].max(1)).next_multiple_of(std::mem::replace(&mut alignment, 1));
        }
        Self { shape: Dims::from_slice(shape), strides, offset: 0 }
    }

    /// The axes from the outermost in memory to the innermost. Those that have one element there come first.
    pub fn order(&self) -> Dims {
        let mut order: Dims = (0..self.rank()).collect();
        order.sort_by_key(|&axis| {
            (self.shape[axis] > 1 && self.strides[axis] > 0, Reverse(self.strides[axis]))
        });
        order
    }

    /// Its [`order`](Self::order), if it is contiguous in that but not as it stands, as a transpose is.
    pub fn permutation(&self) -> Option<Dims> {
        let order = (!self.is_contiguous()).then(|| self.order())?;
        self.select_axes(order.iter().copied()).is_contiguous().then_some(order)
    }

    /// Whether the neighbours along its last axis lie apart, as in a transpose. An axis of one element does not count.
    #[inline]
    pub fn is_turned(&self) -> bool {
        self.axes().rfind(|&(size, _)| size > 1).is_some_and(|(_, stride)| stride > 1)
    }

    /// Whether its axes lie in memory as in `order`, but for those that have one element there.
    pub fn follows(&self, order: &[usize]) -> bool {
        let counts = |&&axis: &&usize| self.shape[axis] > 1 && self.strides[axis] > 0;
        order.iter().filter(counts).is_sorted_by_key(|&axis| Reverse(self.strides[axis]))
    }

    /// Any arrangement.
    #[inline]
    pub fn strided(shape: &[usize], strides: &[usize], offset: usize) -> Self {
        debug_assert_eq!(shape.len(), strides.len());
        Self { shape: Dims::from_slice(shape), strides: Dims::from_slice(strides), offset }
    }

    /// The size of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The distance between neighbours along each axis. It is 0 on a broadcast axis.
    #[inline]
    pub fn strides(&self) -> &[usize] {
        &self.strides
    }

    /// Where the first element lies.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Size and stride of each axis.
    #[inline]
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + ExactSizeIterator {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// The number of buffer positions from the first element to the last, both included.
    pub fn span(&self) -> usize {
        if self.is_empty() {
            0
        } else {
            1 + self.axes().map(|(size, stride)| (size - 1) * stride).sum::<usize>()
        }
    }

    /// Whether the elements follow each other in row-major order.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.is_empty() || self.is_run_of(self.len())
    }

    /// Whether it is `len` elements, at least one, that follow each other in row-major order.
    #[inline]
    pub fn is_run_of(&self, len: usize) -> bool {
        let extend = |run, (size, stride)| (size == 1 || stride == run).then_some(run * size);
        self.axes().rev().try_fold(1, extend) == Some(len)
    }

    /// Whether walking it in order would use one element of each cache line at a time, as with a large transpose.
    pub fn is_crosswise(&self) -> bool {
        const LEAST_LEN: usize = 1 << 15;
        const LEAST_STRIDE: usize = 16;
        self.len() >= LEAST_LEN
            && matches!(self.merged().strides(), [.., 1, (LEAST_STRIDE..)])
            && !self.strides.contains(&0)
    }

    /// The same strides from another first element.
    pub fn starting_at(&self, offset: usize) -> Self {
        Self::strided(&self.shape, &self.strides, offset)
    }

    /// Axis `i` of the result is axis `axes[i]` of this layout. Axes left out stay at their first index.
    pub fn select_axes(&self, axes: impl IntoIterator<Item = usize>) -> Self {
        let (shape, strides) = axes.into_iter().map(|axis| (self.shape[axis], self.strides[axis])).unzip();
        Self { shape, strides, offset: self.offset }
    }

    /// Swaps two axes.
    pub fn transpose(&self, a: usize, b: usize) -> Self {
        let mut swapped = self.clone();
        swapped.shape.swap(a, b);
        swapped.strides.swap(a, b);
        swapped
    }

    /// Keeps `len` indices of an axis, from `start`.
    pub fn narrow(&self, axis: usize, start: usize, len: usize) -> Self {
        let mut part = self.clone();
        part.shape[axis] = len;
        // An empty view points at the start, so that its offset never passes the buffer's end.
        part.offset = if part.is_empty() { 0 } else { self.offset + start * self.strides[axis] };
        part
    }

    /// Repeats axes of size 1, and adds leading ones, to reach `shape`.
    pub fn broadcast_to(&self, shape: &[usize]) -> Self {
        let mut strides = Dims::from_elem(0, shape.len());
        for (out, (size, stride)) in strides.iter_mut().rev().zip(self.axes().rev()) {
            *out = if size == 1 { 0 } else { stride };
        }
        Self { shape: Dims::from_slice(shape), strides, offset: self.offset }
    }

    /// The same elements in the same order, with as few axes as possible and at least one.
    pub fn merged(&self) -> Self {
        let mut merged = Self::strided(&[], &[], self.offset);
        for (size, stride) in self.axes().filter(|&(size, _)| size != 1) {
            match (merged.shape.last_mut(), merged.strides.last_mut()) {
                (Some(outer_size), Some(outer_stride)) if *outer_stride == size * stride => {
                    *outer_size *= size;
                    *outer_stride = stride;
                }
                _ => {
                    merged.shape.push(size);
                    merged.strides.push(stride);
                }
            }
        }
        if merged.shape.is_empty() { Self::strided(&[1], &[1], self.offset) } else { merged }
    }

    /// The same elements under another shape of equal length, if strides can express that.
    pub fn reshape(&self, shape: &[usize]) -> Option<Self> {
        if self.is_contiguous() {
            return Some(Self { offset: self.offset, ..Self::contiguous(shape) });
        }
        // Each new axis must take its size out of a single run of evenly spaced elements.
        let merged = self.merged();
        let mut runs = merged.axes().rev();
        let (mut left, mut step) = (1, 1);
        let mut strides = Dims::from_slice(shape);
        for slot in strides.iter_mut().rev() {
            let size = *slot;
            if left == 1 && size != 1 {
                (left, step) = runs.next()?;
            }
            if !left.is_multiple_of(size) {
                return None;
            }
            *slot = step;
            left /= size;
            step *= size;
        }
        Some(Self { shape: Dims::from_slice(shape), strides, offset: self.offset })
    }

    /// Where the element lies that is number `index` in row-major order.
    pub fn offset_of(&self, mut index: usize) -> usize {
        let mut offset = self.offset;
        for (size, stride) in self.axes().rev() {
            offset += index % size * stride;
            index /= size;
        }
        offset
    }

    /// The positions of the elements in row-major order, from number `first` on, without end.
    pub fn offsets_from(&self, first: usize) -> Offsets<'_> {
        Offsets::new(&self.shape, &self.strides, self.offset, first)
    }
}

/// An odometer over some axes, which yields buffer positions and starts over after the last.
#[derive(Debug)]
pub struct Offsets<'a> {
    shape: &'a [usize],
    strides: &'a [usize],
    index: Dims,
    offset: usize,
}

impl<'a> Offsets<'a> {
    /// Starts at element number `first` of a shape that is not empty.
    pub fn new(shape: &'a [usize], strides: &'a [usize], mut offset: usize, mut first: usize) -> Self {
        let mut index = Dims::from_slice(shape);
        for (slot, stride) in index.iter_mut().zip(strides).rev() {
            (first, *slot) = (first / *slot, first % *slot);
            offset += *slot * stride;
        }
        Self { shape, strides, index, offset }
    }

    /// The index along each axis of the element that comes next.
    #[inline]
    pub fn index(&self) -> &[usize] {
        &self.index
    }
}

impl Iterator for Offsets<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let current = self.offset;
        for ((index, &size), &stride) in self.index.iter_mut().zip(self.shape).zip(self.strides).rev() {
            if *index + 1 < size {
                *index += 1;
                self.offset += stride;
                break;
            }
            self.offset -= *index * stride;
            *index = 0;
        }
        Some(current)
    }
}
