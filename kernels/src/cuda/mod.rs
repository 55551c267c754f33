//! Kernels for NVIDIA GPUs, as source text and launch plans. Nothing here talks to a driver.
//!
//! Like the CPU's kernels, they expect checked sizes and indices, and results that are not empty.

mod access;
mod attention;
mod batch;
mod batch_norm;
mod columns;
mod element;
mod field;
mod fixed;
mod index;
mod print;
mod reduce;
mod row;
mod sort;
mod taps;
mod tile;
mod window;

use smallvec::SmallVec;

pub use self::attention::{AttentionBackward, AttentionKernels};
pub use self::batch::batch;
pub use self::batch_norm::ChannelSums;
pub use self::element::{copy, element_source, map};
pub use self::field::{FieldStep, field_source};
pub use self::index::{gather, scatter_add};
pub use self::reduce::{cumsum, reduce, sum_of_squares};
pub use self::row::{map_rows, row_group, row_source};
pub use self::sort::{sort, sorted_count};
pub use self::window::Windows;
use crate::{DType, Layout};

/// An address in a GPU's memory.
pub type Address = u64;

type View<'a> = crate::View<'a, Address>;
type Input<'a> = crate::Input<'a, Address>;
type Dense = crate::Dense<Address>;

/// The threads in a block of most kernels.
const BLOCK: usize = 256;
const WARP: usize = 32;

/// About as many threads as a large GPU holds at once.
const ENOUGH_THREADS: usize = 1 << 18;

/// The bytes that a thread should move in one access.
const ACCESS_BYTES: usize = 16;

const PRELUDE: &str = include_str!("source/prelude.cu");

impl View<'_> {
    /// The address of the first element.
    pub fn first(&self) -> Address {
        self.memory + (self.layout.offset() * self.dtype.size()) as u64
    }
}

impl Dense {
    fn view(self, layout: &Layout) -> View<'_> {
        View { memory: self.memory, dtype: self.dtype, layout }
    }
}

/// One kernel, specialised for its operands. Equal values have equal source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel(Variant);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Variant {
    Element(element::Variant),
    Batch(batch::Batch),
    Row(row::Variant),
    Fixed(fixed::Variant),
}

impl Kernel {
    /// The name of its entry point.
    pub fn name(&self) -> String {
        match &self.0 {
            Variant::Element(variant) => variant.name(),
            Variant::Batch(variant) => variant.name(),
            Variant::Row(variant) => variant.name(),
            Variant::Fixed(variant) => variant.name(),
        }
    }

    /// Its CUDA C, which needs no headers.
    pub fn source(&self) -> String {
        let kernel = match &self.0 {
            Variant::Element(variant) => variant.source(),
            Variant::Batch(variant) => variant.source(),
            Variant::Row(variant) => variant.source(),
            Variant::Fixed(variant) => variant.source(),
        };
        format!("{PRELUDE}\n{kernel}")
    }
}

/// A kernel with its arguments. Each is one 8-byte word, except that the last may be a struct of them.
#[derive(Debug)]
pub struct Launch {
    /// What to run.
    pub kernel: Kernel,
    /// The number of blocks, in one dimension.
    pub blocks: usize,
    /// The threads in each block.
    pub threads: u32,
    /// The shared memory that each block gets beside what the kernel declares.
    pub shared_bytes: u32,
    /// The bits of each argument.
    pub arguments: Arguments,
}

/// The bits of a kernel's arguments.
pub type Arguments = SmallVec<[u64; 16]>;

impl Launch {
    fn new(variant: Variant, threads: usize, arguments: Arguments) -> Self {
        let blocks = threads.div_ceil(BLOCK);
        Self { kernel: Kernel(variant), blocks, threads: BLOCK as u32, shared_bytes: 0, arguments }
    }
}

/// Launches that follow one another, and the memory through which they pass their results.
///
/// How much that is comes out only as the plan is made. So one that needs any is made again, with its address.
#[derive(Debug)]
pub struct Plan {
    /// In their order.
    pub launches: Vec<Launch>,
    scratch: Address,
    /// The size of the scratch memory.
    pub scratch_bytes: usize,
}

impl Plan {
    const ALIGNMENT: usize = 256;

    /// An empty one, which with `None` only finds out how much scratch memory it needs.
    pub fn new(scratch: Option<Address>) -> Self {
        Self { launches: Vec::new(), scratch: scratch.unwrap_or(Self::ALIGNMENT as u64), scratch_bytes: 0 }
    }

    fn push(&mut self, launch: Launch) {
        self.launches.push(launch);
    }

    fn scratch(&mut self, len: usize, dtype: DType) -> Dense {
        let memory = self.scratch + self.scratch_bytes as u64;
        self.scratch_bytes += (len * dtype.size()).next_multiple_of(Self::ALIGNMENT);
        Dense { memory, dtype }
    }
}

/// The prelude's name for an element type.
fn c_type(dtype: DType) -> &'static str {
    if dtype == DType::Bool { "flag" } else { dtype.name() }
}

/// Whether positions up to `most` need 64 bits. A GPU is much faster at dividing 32.
fn needs_wide_index(most: usize) -> bool {
    most > i32::MAX as usize
}

fn index_type(is_wide: bool) -> &'static str {
    if is_wide { "u64" } else { "u32" }
}

/// A C name for the kernel of a Rust function.
fn entry_name(function: &str, suffix: &str) -> String {
    let ascii: String = function.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    format!("situ_{ascii}{suffix}")
}

/// Appends a formatted line to a `String`.
macro_rules! emit {
    ($text:expr, $($format:tt)*) => {{
        $text.push_str(&format!($($format)*));
        $text.push('\n');
    }};
}
use emit;

/// `text` with every line moved right by `levels`.
fn indent(text: &str, levels: usize) -> String {
    text.lines().flat_map(|line| ["    ".repeat(levels), format!("{line}\n")]).collect()
}
