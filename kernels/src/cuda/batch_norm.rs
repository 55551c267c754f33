//! The sums over each channel that batch norm needs, in one pass.

use super::columns::Split;
use super::fixed::{Source, source, words};
use super::{Address, Launch, View};
use crate::Axis;

const CHANNEL_SUMS: Source = source!("channel_sums": "team", "columns", "channel_sums");

/// The sums of `cpu::channel_sums`, in parts.
pub struct ChannelSums<'a> {
    x: View<'a>,
    upstream: Option<View<'a>>,
    plane: usize,
    split: Split,
}

impl<'a> ChannelSums<'a> {
    /// `x` and `upstream` lie as a contiguous `[outer, channels, inner]` of the sizes in `channels`.
    pub fn new(x: View<'a>, upstream: Option<View<'a>>, channels: Axis) -> Self {
        const PACK: usize = 4;
        /// A thread's own sums are in the type of the arithmetic, so they are kept short.
        const MOST_TERMS: usize = 256;
        let Axis { outer, len, inner: plane } = channels;
        let is_aligned = |view: View<'_>| {
            view.dtype.size() < 8 && view.first().is_multiple_of((PACK * view.dtype.size()) as u64)
        };
        let packs = is_aligned(x)
            && upstream.is_none_or(is_aligned)
            && (if plane == 1 { len } else { plane }).is_multiple_of(PACK);
        let axis = Axis { outer: 1, len: outer * plane, inner: len };
        let split = Split::new(axis, x.dtype.size(), if packs { PACK } else { 1 }, plane == 1);
        let parts = split.parts_to_fill().max(split.parts_of_at_most(MOST_TERMS));
        Self { x, upstream, plane, split: split.in_parts(parts) }
    }

    /// The size of the last axis of the result.
    pub fn parts(&self) -> usize {
        self.split.parts
    }

    /// Writes `[channels, 2, parts]` as `f64`.
    pub fn launch(&self, centres: View<'_>, to: Address) -> Launch {
        let Self { x, upstream, plane, split } = *self;
        let kernel = (CHANNEL_SUMS.reaching(x.layout.len().max(centres.layout.span())))
            .typedef("In", x.dtype)
            .typedef("Upstream", upstream.unwrap_or(x).dtype)
            .typedef("Centre", centres.dtype)
            .typedef("Real", x.dtype.precision().dtype())
            .define("WEIGHTED", upstream.is_some());
        let (upstream, stride) = (upstream.map_or(0, |view| view.first()), centres.layout.strides()[0]);
        split.launch(kernel, words![x.first(), upstream, centres.first(), to, stride, plane])
    }
}
