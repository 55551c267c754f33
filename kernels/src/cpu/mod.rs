//! Kernels for the processor: vector instructions chosen at run time, and threads above a size.
//!
//! They expect sizes and indices that the runtime has checked, and results that are not empty.

pub(crate) mod element;
mod field;
mod halves;
mod interpreter;
mod machine;
mod math;
mod native;
mod ops;
mod padding;
mod product;
mod reader;
pub(crate) mod row;
mod stored;
mod vector;

pub use self::element::{Pair, map, reserve_for_map};
pub use self::field::FieldMap;
pub use self::machine::isa::instruction_set;
pub use self::machine::scratch::Shortage;
use self::machine::take_front;
pub use self::ops::attention::{attend, attends, attention_gradients};
pub use self::ops::blend::blend;
pub use self::ops::border::{Border, add_borders};
pub use self::ops::channel_sums::{channel_sums, dense_channel_sums};
pub use self::ops::convolution::{Convolver, Packing};
pub use self::ops::copy::copy;
pub use self::ops::cumprod::{cumprod, product_gradients};
pub use self::ops::cumsum::cumsum;
pub use self::ops::index::{gather, scatter_add};
pub use self::ops::interleave::interleave;
pub use self::ops::matmul::matmul;
pub use self::ops::pooling::{POOLED_ABREAST, pool, pools, unpool};
pub use self::ops::reduce::{products, reduce, sum_of_squares};
pub use self::ops::sort::sort;
pub use self::ops::triangle::triangle;
pub use self::ops::window::{fold, max_pool, unfold};
pub use self::row::{map_rows, row_group};

type View<'a> = crate::View<'a, &'a [u8]>;
type Input<'a> = crate::Input<'a, &'a [u8]>;
type Dense<'a> = crate::Dense<&'a mut [u8]>;

impl<'a> View<'a> {
    /// The elements of a view that has no gaps, as they lie.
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
