//! Attention on the tensor cores of compute capability 8.0 and later. `source/attention.cu` has the method.

use super::fixed::{Source, Variant, source, words};
use super::{ACCESS_BYTES, Address, Arguments, ENOUGH_THREADS, Launch, Plan, View};
use crate::{DType, Dims, Dropout, Layout};

type Attention<'a> = crate::Attention<'a, Address>;

const FORWARD: Source = source!("attention": "tiles", "attention");
const JOIN: Source = source!("attention_parts": "tiles", "attention");
const OF_QUERIES: Source = source!("attention_backward_queries": "tiles", "attention");
const OF_KEYS: Source = source!("attention_backward_keys": "tiles", "attention");

const THREADS: usize = 128;
/// The rows that a block keeps.
const OWN: usize = 64;
/// The leading axes that the kernels count heads over.
const HEAD_AXES: usize = 3;

/// What the kernels of a call are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AttentionKernels {
    /// That of the queries, keys and values.
    pub dtype: DType,
    /// That of a head.
    pub width: usize,
    /// Whether there is a mask, a bias or dropout.
    pub has_extras: bool,
}

/// What the backward pass reads and writes beside the operands.
pub struct AttentionBackward<'a> {
    /// What the forward pass wrote.
    pub result: View<'a>,
    /// Likewise.
    pub softmaxes: Address,
    /// The gradient of the result.
    pub upstream: View<'a>,
    /// Those of the queries, keys and values, as halves or `f32`.
    pub gradients: [View<'a>; 3],
    /// That of the bias, as contiguous `f32`, or 0.
    pub of_bias: Address,
}

impl AttentionKernels {
    /// Those for operands of these shapes, once they are `dtype`, if there are any.
    pub fn of<M>(operands: &crate::Attention<'_, M>, dtype: DType) -> Option<Self> {
        let (queries, values) = (operands.queries.layout, operands.values.layout);
        let ((stack, &[count, width]), &[len, value_width]) =
            (queries.shape().split_last_chunk()?, values.shape().last_chunk()?);
        let fits = matches!(dtype, DType::F16 | DType::BF16)
            && matches!(width, 32 | 64 | 128)
            && value_width == width
            && stack.iter().filter(|&&size| size > 1).count() <= HEAD_AXES
            && stack.iter().product::<usize>().saturating_mul(count.max(len)) < 1 << 30;
        let has_extras = operands.mask.is_some() || operands.bias.is_some() || operands.dropout.is_some();
        fits.then_some(Self { dtype, width, has_extras })
    }

    /// Whether they can read these halves where they lie. A bias must be `f32`, and may lie anyhow.
    pub fn can_read(view: View<'_>) -> bool {
        let is_aligned = |(size, stride): (usize, usize)| {
            size == 1 || (stride * view.dtype.size()).is_multiple_of(ACCESS_BYTES)
        };
        let mut axes = view.layout.axes().rev();
        view.first().is_multiple_of(ACCESS_BYTES as u64)
            && axes.next().is_some_and(|(_, stride)| stride == 1)
            && axes.all(is_aligned)
    }

    /// All text that they are made of.
    pub fn text() -> String {
        FORWARD.files.concat()
    }

    /// Writes `result`, and to `softmaxes` two `f32` for each query.
    pub fn forward(self, plan: &mut Plan, operands: &Attention<'_>, result: View<'_>, softmaxes: Address) {
        /// The keys that make a part worth its share of the second launch.
        const LEAST_PART: usize = 256;
        let (Sizes { heads, count, len }, step) = (Sizes::of(operands), OWN);
        let blocks = heads * count.div_ceil(OWN);
        // Shared memory leaves room for only a few blocks on each multiprocessor.
        let wanted = (ENOUGH_THREADS / 8 / THREADS / blocks).clamp(1, len.div_ceil(LEAST_PART));
        let part_len = len.div_ceil(wanted).next_multiple_of(step);
        let parts = len.div_ceil(part_len);
        let mut room =
            |len| if parts > 1 { plan.scratch(heads * count * parts * len, DType::F32).memory } else { 0 };
        let rest = words![softmaxes, 0, 0, parts, part_len, room(2), room(self.width)];
        let arguments = problem(operands, [Some(result), None, None, None, None], rest);
        plan.push(self.launch(
            self.kernel(FORWARD, "FORWARD", step),
            blocks * parts,
            OWN + 4 * step,
            &arguments,
        ));
        if parts > 1 {
            let kernel = Self { has_extras: false, ..self }.kernel(JOIN, "JOINS_PARTS", step);
            plan.push(Launch {
                threads: self.width as u32,
                ..self.launch(kernel, heads * count, 0, &arguments)
            });
        }
    }

    /// The gradients of [`forward`](Self::forward).
    pub fn backward(self, plan: &mut Plan, operands: &Attention<'_>, backward: &AttentionBackward<'_>) {
        let AttentionBackward { result, softmaxes, upstream, gradients: [queries, keys, values], of_bias } =
            *backward;
        // The sums of the widest heads leave registers for only half as many scores.
        let (Sizes { heads, count, len }, step) =
            (Sizes::of(operands), if self.width > 64 { OWN / 2 } else { OWN });
        let rest = words![softmaxes, plan.scratch(heads * count, DType::F32).memory, of_bias, 1, len, 0, 0];
        let arguments = problem(operands, [result, upstream, queries, keys, values].map(Some), rest);
        for (source, job, rows) in [(OF_QUERIES, "OF_QUERIES", count), (OF_KEYS, "OF_KEYS", len)] {
            let kernel = self.kernel(source, job, step);
            plan.push(self.launch(kernel, heads * rows.div_ceil(OWN), 2 * OWN + 4 * step, &arguments));
        }
    }

    fn kernel(self, source: Source, job: &'static str, step: usize) -> Variant {
        let kernel = (source.reaching(0))
            .typedef("Half", self.dtype)
            .define("IS_BF16", self.dtype == DType::BF16)
            .define("WIDTH", self.width)
            .define("EXTRAS", self.has_extras)
            .define("OWN", OWN)
            .define("STEP", step);
        if source == FORWARD { kernel } else { kernel.define("FORWARD", false) }.define(job, true)
    }

    /// Each block has `rows` rows of shared memory.
    fn launch(self, kernel: Variant, blocks: usize, rows: usize, arguments: &Arguments) -> Launch {
        let shared_bytes = (rows * self.width * self.dtype.size()) as u32;
        Launch { blocks, threads: THREADS as u32, shared_bytes, ..kernel.launch(0, arguments.clone()) }
    }
}

struct Sizes {
    heads: usize,
    count: usize,
    len: usize,
}

impl Sizes {
    fn of(operands: &Attention<'_>) -> Self {
        let (shape, rows) = (operands.queries.layout.shape(), operands.queries.layout.rank() - 2);
        Self {
            heads: shape[..rows].iter().product(),
            count: shape[rows],
            len: operands.keys.layout.shape()[rows],
        }
    }
}

/// The words of a `Problem`, whose `stacks` after the operands and whose `rest` after dropout are given.
fn problem(operands: &Attention<'_>, stacks: [Option<View<'_>>; 5], rest: Arguments) -> Arguments {
    let Attention { queries, keys, values, mask, bias, is_causal, scale, dropout, .. } = *operands;
    let (Sizes { count, len, .. }, rows) = (Sizes::of(operands), queries.layout.rank() - 2);
    let head_axes: Dims = (0..rows).filter(|&axis| queries.layout.shape()[axis] > 1).collect();
    let over_heads = |numbers: &[usize], absent: u64| -> [u64; HEAD_AXES] {
        std::array::from_fn(|i| head_axes.get(i).map_or(absent, |&axis| numbers[axis] as u64))
    };
    let nowhere = Layout::contiguous(&[]).broadcast_to(queries.layout.shape());
    let mut arguments = Arguments::new();
    for stack in [Some(queries), Some(keys), Some(values), mask, bias].into_iter().chain(stacks) {
        let stack = stack.unwrap_or(View { memory: 0, dtype: DType::F32, layout: &nowhere });
        let strides = stack.layout.strides();
        arguments.extend(words![stack.first(), stack.dtype == DType::F32]);
        arguments.extend(over_heads(strides, 0));
        arguments.extend(words![strides[rows], strides[rows + 1]]);
    }
    let lead = if is_causal { len as i64 - count as i64 } else { len as i64 };
    let (key, threshold, kept) =
        dropout.map_or((0, 0, 1.0), |Dropout { key, threshold, scale, .. }| (key, threshold, scale));
    arguments.extend(over_heads(queries.layout.shape(), 1));
    arguments.extend(words![count, len, lead, scale.to_bits(), key, threshold, kept.to_bits()]);
    arguments.extend(rest);
    arguments
}
