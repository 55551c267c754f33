//! Counts the work of a launch: instructions, sectors of global memory and bank conflicts.

use crate::lanes::{Lanes, Mask, WARP_SIZE, lanes_in};

/// Global memory moves in sectors of this many bytes.
const SECTOR: u64 = 32;
/// Shared memory serves this many bytes at once, one word from each of its 32 banks.
const WAVEFRONT: usize = 128;
const BANK_WIDTH: usize = 4;
const SAMPLED_BLOCKS: u64 = 16;

/// How much of a launch is counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metering {
    /// None of it.
    Off,
    /// Every block, as it runs.
    Whole,
    /// A few blocks, which stand for the grid. They leave global memory as it is, and read zeros where it is
    /// unset or absent. Their data is therefore not the real data, so a fault only ends its block.
    Sample,
}

/// What the warps of a launch did.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    /// PTX instructions, once for each warp, or each path of a divergent one, that came to them.
    pub instructions: u64,
    /// The sectors that each request to global memory touched.
    pub sectors: u64,
    /// The sectors that the distinct bytes of each request would fill.
    pub needed_sectors: u64,
    /// The wavefronts that requests to shared memory took beyond the least possible.
    pub bank_conflicts: u64,
}

impl Tally {
    /// Counts a request in which each of `lanes` touches `size(lane)` bytes, all within one sector.
    pub(super) fn global_request(&mut self, addresses: &Lanes, lanes: Mask, size: impl Fn(usize) -> usize) {
        let mut accesses = [(0, 0); WARP_SIZE];
        let accesses = &mut accesses[..lanes.count_ones() as usize];
        for (access, lane) in accesses.iter_mut().zip(lanes_in(lanes)) {
            *access = (addresses[lane], size(lane) as u64);
        }
        accesses.sort_unstable();
        // Of the accesses at one address, the longest is last, and covers the rest.
        let distinct = accesses.chunk_by(|a, b| a.0 == b.0).map(|same| same[same.len() - 1].1);
        self.needed_sectors += distinct.sum::<u64>().div_ceil(SECTOR);
        self.sectors += accesses.chunk_by(|a, b| a.0 / SECTOR == b.0 / SECTOR).count() as u64;
    }

    /// A request goes in phases of a wavefront's worth of lanes: the whole warp for words, halves of it for
    /// 8 bytes and quarters for 16. Lanes that name the same word share it.
    pub(super) fn shared_request(&mut self, addresses: &Lanes, lanes: Mask, size: usize) {
        let width = size.max(BANK_WIDTH);
        let phase_size = WAVEFRONT / width;
        for first in (0..WARP_SIZE).step_by(phase_size) {
            let phase = lanes & Mask::MAX >> (WARP_SIZE - phase_size) << first;
            let unit = |lane: usize| addresses[lane] as u32 as usize >> width.ilog2();
            // For each bank, one lane for each word that is asked of it.
            let mut askers: [Mask; WARP_SIZE] = [0; WARP_SIZE];
            for lane in lanes_in(phase) {
                let bank = &mut askers[unit(lane) & (phase_size - 1)];
                if lanes_in(*bank).all(|other| unit(other) != unit(lane)) {
                    *bank |= 1 << lane;
                }
            }
            let wavefronts = askers.into_iter().map(Mask::count_ones).fold(1, u32::max);
            self.bank_conflicts += u64::from(wavefronts - 1);
        }
    }

    /// From the figures of [`sample`] to those of all `blocks`.
    pub(super) fn scaled_to(self, blocks: u64) -> Self {
        let sampled = u128::from(blocks.min(SAMPLED_BLOCKS));
        let scale = |count: u64| (u128::from(count) * u128::from(blocks) / sampled) as u64;
        Self {
            instructions: scale(self.instructions),
            sectors: scale(self.sectors),
            needed_sectors: scale(self.needed_sectors),
            bank_conflicts: scale(self.bank_conflicts),
        }
    }
}

/// One block from each equal part of a grid.
///
/// Its place in the part moves on by the golden ratio. A fixed place would often find the same column of a
/// two-dimensional grid every time, and under a causal mask the columns differ in their work.
pub(super) fn sample(blocks: u64) -> impl Iterator<Item = u64> {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    let parts = blocks.min(SAMPLED_BLOCKS);
    let start = move |part: u64| (u128::from(part) * u128::from(blocks) / u128::from(parts)) as u64;
    (0..parts).map(move |part| {
        let length = start(part + 1) - start(part);
        start(part) + (((part + 1) as f64 * GOLDEN).fract() * length as f64) as u64
    })
}
