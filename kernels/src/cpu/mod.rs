//! Kernels for the processor: vector instructions chosen at run time, and threads above a size.
//!
//! They expect sizes and indices that the runtime has checked, and results that are not empty.

mod attention;
mod cache;
mod column_sums;
mod convolution;
mod copy;
pub(crate) mod element;
mod grid;
mod halves;
mod index;
mod isa;
mod math;
mod matmul;
mod native;
mod padding;
mod product;
mod reader;
mod reduce;
pub(crate) mod row;
mod scratch;
mod simd;
mod threads;
mod transpose;
mod vector;
mod window;
mod workers;

pub use attention::{attend, attends, attention_gradients};
pub use convolution::{convolve, convolves, filter_gradient_parts, filter_gradients, ignores_padding};
pub use copy::copy;
pub use element::{map, map_pair, reserve_for_map};
pub use index::{gather, scatter_add};
pub use isa::instruction_set;
pub use matmul::matmul;
pub use reduce::{cumsum, reduce};
pub use row::{map_rows, row_group};
pub use scratch::Shortage;
pub use window::{fold, max_pool, unfold};

type View<'a> = crate::View<'a, &'a [u8]>;
type Input<'a> = crate::Input<'a, &'a [u8]>;
type Dense<'a> = crate::Dense<&'a mut [u8]>;

impl<'a> View<'a> {
    /// The elements of a contiguous view.
    fn elements<T: bytemuck::Pod>(&self) -> &'a [T] {
        &bytemuck::cast_slice(self.memory)[self.layout.offset()..][..self.layout.len()]
    }
}

impl<'a> Dense<'a> {
    fn len(&self) -> usize {
        self.memory.len() / self.dtype.size()
    }

    fn elements<T: bytemuck::Pod>(self) -> &'a mut [T] {
        bytemuck::cast_slice_mut(self.memory)
    }

    /// Splits off the first `len` elements, or all if there are fewer.
    fn take(&mut self, len: usize) -> Self {
        Self {
            memory: take_front(&mut self.memory, len.saturating_mul(self.dtype.size())),
            dtype: self.dtype,
        }
    }
}

/// Splits off the first `len` items, or all if there are fewer.
fn take_front<'a, T>(items: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    let len = len.min(items.len());
    let (front, rest) = std::mem::take(items).split_at_mut(len);
    *items = rest;
    front
}

/// `0..len` in consecutive ranges of at most `size`.
#[inline]
fn pieces(len: usize, size: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    // Not `step_by`, which divides, and that shows in the product of two small matrices.
    std::iter::successors(Some(0), move |start| Some(start + size))
        .take_while(move |&start| start < len)
        .map(move |start| start..len.min(start + size))
}

/// The error function of one number, for plain code.
pub fn erf(x: f32) -> f32 {
    libm::erff(x)
}
