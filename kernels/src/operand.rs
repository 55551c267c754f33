//! What kernels read and write, for any kind of memory `M`: a slice on the host, an address on a GPU.

use crate::{DType, Layout, Scalar};

/// Elements in any arrangement.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, M> {
    /// The whole buffer.
    pub memory: M,
    /// The type of its elements.
    pub dtype: DType,
    /// Where the elements of the view lie in it.
    pub layout: &'a Layout,
}

impl<'a, M> View<'a, M> {
    /// The same view of another kind of memory.
    #[inline]
    pub fn with_memory<N>(self, convert: impl FnOnce(M) -> N) -> View<'a, N> {
        View { memory: convert(self.memory), dtype: self.dtype, layout: self.layout }
    }
}

/// Elements in row-major order with no gaps, which is how kernels write.
#[derive(Clone, Copy, Debug)]
pub struct Dense<M> {
    /// Exactly those elements.
    pub memory: M,
    /// Their type.
    pub dtype: DType,
}

impl<M> Dense<M> {
    /// The same elements in another kind of memory.
    #[inline]
    pub fn with_memory<N>(self, convert: impl FnOnce(M) -> N) -> Dense<N> {
        Dense { memory: convert(self.memory), dtype: self.dtype }
    }
}

impl<M: ?Sized> Dense<&mut M> {
    /// The same elements for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> Dense<&mut M> {
        Dense { memory: self.memory, dtype: self.dtype }
    }
}

/// An argument of an element or row function. It broadcasts to the shape of the call.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a, M> {
    /// Stored elements.
    View(View<'a, M>),
    /// One number for all elements.
    Number(Scalar),
    /// The position that each element would have in a buffer with this layout. It takes no memory.
    Offsets(&'a Layout),
    /// What the output of this number holds before the call, for updates in place.
    Output(usize),
}

impl<'a, M> Input<'a, M> {
    /// Its own shape, before it is broadcast.
    pub fn shape(&self) -> &'a [usize] {
        match *self {
            Self::View(View { layout, .. }) | Self::Offsets(layout) => layout.shape(),
            Self::Number(_) | Self::Output(_) => &[],
        }
    }

    /// The same input in another kind of memory.
    #[inline]
    pub fn with_memory<N>(self, convert: impl FnOnce(M) -> N) -> Input<'a, N> {
        match self {
            Self::View(view) => Input::View(view.with_memory(convert)),
            Self::Number(number) => Input::Number(number),
            Self::Offsets(layout) => Input::Offsets(layout),
            Self::Output(index) => Input::Output(index),
        }
    }
}

/// Which outputs of an element function are sums over rows, as the gradient of a weight for each column is.
///
/// Such an output is one row for each group of rows, in the precision of the call.
#[derive(Clone, Copy, Debug)]
pub struct Summing {
    /// Bit `i` stands for output number `i`.
    pub outputs: u32,
    /// The elements in a row: the product of some last axes.
    pub width: usize,
    /// The number of consecutive rows that are added up.
    pub group: usize,
}

impl Summing {
    /// Whether output number `output` is such a sum.
    pub fn includes(&self, output: usize) -> bool {
        self.outputs >> output & 1 == 1
    }
}

/// The arguments of [`dropout`](crate::builtin::random::dropout) that are the same for all elements.
#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    /// The random bits at a position, for a key.
    pub generator: fn(u64, u64) -> u64,
    /// That of the generator.
    pub key: u64,
    /// An element is dropped if 24 random bits fall below this.
    pub threshold: u64,
    /// What the others are multiplied by.
    pub scale: f64,
}

/// The operands of attention. They are `[.., length, width]`, with equal leading axes.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the three have no better description than their names")]
pub struct Attention<'a, M> {
    pub queries: View<'a, M>,
    pub keys: View<'a, M>,
    pub values: View<'a, M>,
    /// `[.., queries, keys]`: which keys each query may see.
    pub mask: Option<View<'a, M>>,
    /// `[.., queries, keys]`: what is added to the scaled scores.
    pub bias: Option<View<'a, M>>,
    /// What the dot products are multiplied by.
    pub scale: f64,
    /// That of the weights, which are numbered in row-major order.
    pub dropout: Option<Dropout>,
    /// Whether the last query sees the last key, and each one before it a key less.
    pub is_causal: bool,
    /// How many consecutive heads have their rows side by side in each result: `[.., length, interleaved, width]`.
    pub interleaved: usize,
}

impl<'a, M> Attention<'a, M> {
    /// The same operands in another kind of memory.
    pub fn with_memory<N>(self, convert: impl Fn(M) -> N + Copy) -> Attention<'a, N> {
        let [queries, keys, values] =
            [self.queries, self.keys, self.values].map(|view| view.with_memory(convert));
        Attention {
            queries,
            keys,
            values,
            mask: self.mask.map(|mask| mask.with_memory(convert)),
            bias: self.bias.map(|bias| bias.with_memory(convert)),
            scale: self.scale,
            dropout: self.dropout,
            is_causal: self.is_causal,
            interleaved: self.interleaved,
        }
    }
}

/// The results of a row function's reductions: `[rows, reductions]`, in the precision of the call.
#[derive(Debug)]
pub enum Reduced<Read, Write> {
    /// A forward program computes them, and no gradient will be asked for.
    Forget,
    /// A forward program computes them, and keeps them here.
    Save(Write),
    /// A backward program reads them.
    Saved(Read),
}

/// Where a result of a row function goes.
#[derive(Debug)]
pub enum RowOutput<M> {
    /// One row or number for each row of the call.
    Dense(Dense<M>),
    /// One row for each group of rows: their sum, in the precision of the call.
    Summed(M),
    /// Nowhere.
    Unwanted,
}

impl<M> RowOutput<M> {
    /// The same output in another kind of memory.
    pub fn with_memory<'a, N>(&'a mut self, convert: impl FnOnce(&'a mut M) -> N) -> RowOutput<N> {
        match self {
            Self::Dense(Dense { memory, dtype }) => {
                RowOutput::Dense(Dense { memory: convert(memory), dtype: *dtype })
            }
            Self::Summed(memory) => RowOutput::Summed(convert(memory)),
            Self::Unwanted => RowOutput::Unwanted,
        }
    }
}

/// The sizes of a call to a row function.
#[derive(Clone, Copy, Debug)]
pub struct RowShape<'a> {
    /// The leading axes, then the width of a row.
    pub shape: &'a [usize],
    /// The number of consecutive rows that [`RowOutput::Summed`] adds up.
    pub group: usize,
    /// Each row of a result begins at a multiple of this many elements. On the processor it is 1.
    pub alignment: usize,
}

impl RowShape<'_> {
    /// That of a result that is a row for each row.
    pub fn layout(&self) -> Layout {
        Layout::in_order(self.shape, 0..self.shape.len(), self.alignment)
    }

    /// The axes before the last.
    pub fn leading(&self) -> &[usize] {
        &self.shape[..self.shape.len() - 1]
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.leading().iter().product()
    }

    /// The number of elements in a row.
    pub fn width(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    /// The number of groups.
    pub fn groups(&self) -> usize {
        self.rows().div_ceil(self.group)
    }
}
