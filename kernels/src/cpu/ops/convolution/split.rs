//! How a convolution is cut into tasks that fit the cache.

use std::ops::Range;

use smallvec::SmallVec;

use crate::Convolution;
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::scratch::{MAX_ROOM, Shortage, list, reserve_room};
use crate::cpu::machine::threads;
use crate::cpu::ops::matmul::FMAS_PER_ELEMENT;
use crate::cpu::pieces;

/// Several whole images, or some rows of one.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub images: usize,
    pub rows: usize,
}

/// The work of any pass over a batch, in simple elements.
pub(super) fn cost(sizes: &Convolution, batch: usize) -> usize {
    let results = batch * sizes.groups * sizes.outputs * sizes.window.positions();
    results.saturating_mul(sizes.inputs * sizes.window.taps()) / FMAS_PER_ELEMENT + results
}

fn fit(rooms: &[usize]) -> bool {
    rooms.iter().fold(0_usize, |sum, &len| sum.saturating_add(len)) <= MAX_ROOM / size_of::<f32>()
}

/// Reserves these `rooms`, or gives `false` if they are more than a kernel may have.
pub(super) fn reserve_if_modest(rooms: &[usize]) -> Result<bool, Shortage> {
    if fit(rooms) { reserve_room::<f32>(rooms).map(|()| true) } else { Ok(false) }
}

/// A result `[batch, groups, channels, height, width]` that is to be shared out. No sum depends on how.
pub(super) struct Images {
    pub batch: usize,
    pub groups: usize,
    pub channels: usize,
    pub size: [usize; 2],
    /// The rows and the channels of a task are multiples of these.
    pub row_unit: usize,
    pub channel_unit: usize,
    /// The pixels that a task should not have more of.
    pub most_pixels: usize,
    pub cost: usize,
}

pub(super) struct Split {
    images: Images,
    pub extent: Extent,
    channels: usize,
}

/// A block of the result, with a grid of `[channels, pixels]` for each of its images.
pub(super) struct Task<'a> {
    pub images: Range<usize>,
    pub group: usize,
    pub channels: Range<usize>,
    pub rows: Range<usize>,
    pub to: SmallVec<[Grid<'a, f32>; 1]>,
}

impl Images {
    /// The split that keeps the threads busiest, among those whose `rooms` fit the scratch memory.
    pub(super) fn split<const N: usize>(self, rooms: impl Fn(Extent) -> [usize; N]) -> Option<Split> {
        /// A task reads its filters and stages its images, which take as long as this many more pixels and channels would.
        const OVERHEAD: [usize; 2] = [16, 16];
        const MOST_CANDIDATES: usize = 12;
        let Self { batch, groups, size: [height, width], row_unit, channel_unit, most_pixels, .. } = self;
        let (threads, units) = (threads::wanted(self.cost), height.div_ceil(row_unit));
        let whole = (2..=batch.min(most_pixels / (height * width)))
            .rev()
            .map(|images| Extent { images, rows: units * row_unit });
        let bands = (1..=(most_pixels / (row_unit * width)).clamp(1, units))
            .rev()
            .map(|units| Extent { images: 1, rows: units * row_unit });
        let panels = self.channels.div_ceil(channel_unit);
        let parts = (0..=threads.next_power_of_two().min(panels).ilog2())
            .map(|log| panels.div_ceil(1 << log) * channel_unit);
        let time = |&(Extent { images, rows }, channels): &(Extent, usize)| {
            let tasks =
                batch.div_ceil(images) * groups * height.div_ceil(rows) * self.channels.div_ceil(channels);
            tasks.div_ceil(threads) * (images * rows * width + OVERHEAD[0]) * (channels + OVERHEAD[1])
        };
        let (extent, channels) =
            (whole.chain(bands).filter(|&extent| fit(&rooms(extent))).take(MOST_CANDIDATES))
                .flat_map(|extent| parts.clone().map(move |channels| (extent, channels)))
                .min_by_key(time)?;
        Some(Split { images: self, extent, channels })
    }
}

impl Split {
    /// Calls `work` for each block of `to`, which may use the `rooms`.
    pub(super) fn for_each(
        &self,
        rooms: &[usize],
        to: &mut [f32],
        work: impl Fn(Task<'_>) + Sync,
    ) -> Result<(), Shortage> {
        let Images { batch, groups, channels, size: [height, width], cost, .. } = self.images;
        let (Extent { images, rows }, parts) = (self.extent, channels.div_ceil(self.channels));
        let bands = height.div_ceil(rows);
        let mut tasks = list((0..batch.div_ceil(images) * groups * bands * parts).map(|task| {
            let nth = |number: usize, size: usize, len: usize| number * size..len.min((number + 1) * size);
            Task {
                images: nth(task / parts / bands / groups, images, batch),
                group: task / parts / bands % groups,
                rows: nth(task / parts % bands, rows, height),
                channels: nth(task % parts, self.channels, channels),
                to: SmallVec::new(),
            }
        }))?;
        let size = [self.channels, rows * width];
        for (index, [channel, pixel], block) in Grid::blocks_of_each(to, [channels, height * width], size) {
            let stack = index / groups / images * groups + index % groups;
            tasks[(stack * bands + pixel / size[1]) * parts + channel / size[0]].to.push(block);
        }
        reserve_room::<f32>(rooms)?;
        threads::for_each_if_worth(cost, tasks.into_iter(), work);
        Ok(())
    }
}

/// The windows of a batch, in stretches whose gradients of the filters are added one after another, and those in parts
/// that are summed apart. All of this follows from the sizes alone.
pub(super) struct Stretches {
    pub extent: Extent,
    batch: usize,
    height: usize,
    per_part: usize,
}

impl Stretches {
    /// For `[height, width]` windows on each image, at most `most` at a time. Each part is `blocks` tasks.
    pub(super) fn new(
        sizes: &Convolution,
        batch: usize,
        [height, width]: [usize; 2],
        most: usize,
        blocks: usize,
    ) -> Self {
        const ENOUGH_TASKS: usize = 32;
        const MOST_ELEMENTS: usize = 1 << 20;
        let evenly = |len: usize, most: usize| len.div_ceil(len.div_ceil(most.max(1)));
        let extent =
            Extent { images: evenly(batch, most / (height * width)), rows: evenly(height, most / width) };
        let count = batch.div_ceil(extent.images) * height.div_ceil(extent.rows);
        let len = sizes.groups * sizes.inputs * sizes.outputs * sizes.window.taps();
        let parts = ENOUGH_TASKS.div_ceil(blocks).min(MOST_ELEMENTS / len).max(1);
        Self { extent, batch, height, per_part: count.div_ceil(parts) }
    }

    fn count(&self) -> usize {
        self.batch.div_ceil(self.extent.images) * self.height.div_ceil(self.extent.rows)
    }

    pub(super) fn parts(&self) -> usize {
        self.count().div_ceil(self.per_part)
    }

    /// The images and the rows of each stretch of a part.
    pub(super) fn of_part(&self, part: usize) -> impl Iterator<Item = [Range<usize>; 2]> {
        let (Extent { images, rows }, height) = (self.extent, self.height);
        (pieces(self.batch, images)
            .flat_map(move |images| pieces(height, rows).map(move |rows| [images.clone(), rows])))
        .skip(part * self.per_part)
        .take(self.per_part)
    }
}
