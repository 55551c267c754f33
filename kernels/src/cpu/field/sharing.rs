//! How threads share a call whose gradients overlap.
//!
//! A task owns a range of the call's elements, and alone writes the same range of a `Near`'s gradient. For that it also
//! computes the rows around it whose taps reach in. It owns the part of a `Grid`'s gradient that only its elements read, or
//! else adds into a copy. So every sum has a fixed order.

use std::ops::Range;

use super::Repeats;
use crate::cpu::machine::threads;
use crate::field::MAX_RANK;
use crate::program::field::{Lowered, Sink};
use crate::program::{FieldCall, Output};

/// What an element costs at the least, counted in additions.
const COST: usize = 4;
/// A task is this many times what it must compute twice: its halo, or the indices that its planes share.
const WORTH: usize = 16;

/// What a task gets of an output.
#[derive(Clone, Copy)]
pub(super) enum Share {
    /// `len` elements for each `span` of its own.
    Part { span: usize, len: usize },
    /// All `len` elements, in a copy of its own unless it is the first.
    Copy { len: usize },
}

pub(super) struct Sharing {
    pub per_task: usize,
    pub tasks: usize,
    pub shares: Vec<Share>,
    /// The elements that taps stay within, and how many before and after their own they reach.
    plane: usize,
    halo: usize,
}

impl Sharing {
    pub(super) fn new(call: &FieldCall<'_, &[u8]>, lowered: &Lowered, repeats: Option<Repeats>) -> Self {
        let (shape, threads) = (call.shape, threads::count());
        let last = |axes: usize| shape[shape.len() - axes..].iter().product::<usize>();
        let (len, field) = (last(shape.len()), |output| call.code.field(call.code.target(output)));
        let tap_rank = |sink: &Sink| if let Sink::Tap(output, _) = *sink { field(output).rank() } else { 0 };
        let rank = lowered.sinks.iter().map(tap_rank).max().unwrap_or(0);
        let (plane, slab) = (last(rank), last(rank.saturating_sub(1)));

        // Tasks begin at multiples of `grain`. Each candidate is the product of some last axes, so the largest suits all.
        let (mut grain, mut halo, mut least) = (slab, 0, threads::task_size(len, COST));
        for sink in &lowered.sinks {
            match *sink {
                Sink::Tap(_, offset) => {
                    halo = halo.max(slab.saturating_mul(offset[MAX_RANK - rank].unsigned_abs() as usize))
                }
                Sink::Term(output) if field(output).is_near => grain = grain.max(last(field(output).rank())),
                _ => {}
            }
        }
        if halo.saturating_mul(WORTH) > plane || len / plane >= WORTH * threads {
            (grain, halo) = (grain.max(plane), 0);
        }
        if let Some(Repeats { count, plane }) = repeats.filter(|repeats| len / repeats.plane >= threads) {
            (grain, least) = (grain.max(plane), least.max((count.min(WORTH) * plane).min(len / threads)));
        }
        let share = |output: &Output| match *output {
            Output::Gradient(input) if !call.code.field(input).is_near => {
                let own = call.shape_of(input);
                let size =
                    |axis: usize| (axis + own.len()).checked_sub(shape.len()).map_or(1, |axis| own[axis]);
                let unshared = (0..shape.len() - call.code.field(input).rank())
                    .take_while(|&axis| size(axis) == shape[axis]);
                let (blocks, all): (usize, usize) = (unshared.map(size).product(), own.iter().product());
                if blocks >= threads {
                    grain = grain.max(len / blocks);
                    return Share::Part { span: len / blocks, len: all / blocks };
                }
                least = least.max(len.div_ceil(threads)).max(all / 2);
                Share::Copy { len: all }
            }
            _ => Share::Part { span: 1, len: 1 },
        };
        let shares = call.code.outputs.iter().map(share).collect();
        // Without another reason, whole rows or vectors.
        let grain = if grain > 1 {
            grain
        } else if last(1) <= least {
            last(1)
        } else {
            1 << 10
        };
        let per_task = least.max(WORTH * halo).next_multiple_of(grain);
        Self { per_task, tasks: len.div_ceil(per_task), shares, plane, halo }
    }

    /// The other elements whose taps may reach `own`. With `Edge::Wrap` they lie at the far end of a plane.
    pub(super) fn around(&self, own: Range<usize>) -> Vec<Range<usize>> {
        let (plane, halo, mut found) = (self.plane, self.halo, Vec::new());
        let (first, last) = (own.start / plane * plane, (own.end - 1) / plane * plane);
        for origin in [first].into_iter().chain((last != first).then_some(last)) {
            let part = own.start.max(origin) - origin..own.end.min(origin + plane) - origin;
            let after = halo.min(plane - part.len());
            let before = halo.min(plane - part.len() - after);
            for (start, len) in [((part.start + plane - before) % plane, before), (part.end % plane, after)] {
                let end = start + len;
                found.extend([
                    origin + start..origin + end.min(plane),
                    origin..origin + end.saturating_sub(plane),
                ]);
            }
        }
        found.retain(|range| !range.is_empty());
        found
    }
}
