//! Main memory.

use std::sync::LazyLock;

use bytemuck::allocation::try_zeroed_slice_box;
use situ_kernels::cpu::Shortage;

use super::{Accounts, Elements, Lease, Pool, Supply};
use crate::Result;

/// A cache line, which is also the widest vector.
const ALIGNMENT: usize = 64;

pub(crate) static HOST: Pool<Heap> = Pool::new(Heap);

/// Linux grants memory that it does not have, and kills the process once that is touched. To give an error
/// instead, situ stays within what the machine, or its container, really has.
static MACHINE_BYTES: LazyLock<Option<usize>> = LazyLock::new(|| {
    let read = |path| std::fs::read_to_string(path).ok();
    let meminfo = read("/proc/meminfo")?;
    let field = |name| {
        meminfo
            .lines()
            .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<usize>().ok())
    };
    let machine = (field("MemTotal:")? + field("SwapTotal:").unwrap_or(0)).saturating_mul(1024);
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    limits.into_iter().filter_map(|path| read(path)?.trim().parse().ok()).chain([machine]).min()
});

pub(crate) enum Block {
    /// Zeroed when it is made, so that it can always be lent as a slice. Fresh pages are zero at no cost.
    Own(Box<[u8]>),
    /// It is aligned only for its own type, so it is never cached.
    Adopted(Box<Elements>),
}

impl Default for Block {
    fn default() -> Self {
        Self::Own(Box::default())
    }
}

pub(crate) struct Heap;

impl Supply for Heap {
    type Block = Block;
    const GRANULE: usize = ALIGNMENT;

    fn name(&self) -> String {
        "cpu".into()
    }

    fn obtain(&self, bytes: usize, reserved: usize) -> Result<Option<Block>> {
        let fits = self.free_bytes(reserved).is_none_or(|free| bytes <= free);
        Ok(fits
            .then(|| try_zeroed_slice_box(bytes + ALIGNMENT).ok())
            .flatten()
            .inspect(|block| prefer_huge_pages(block))
            .map(Block::Own))
    }

    #[inline]
    fn is_reusable(block: &Block) -> bool {
        // An empty one stands where elements were taken back.
        matches!(block, Block::Own(own) if !own.is_empty())
    }

    fn release(&self, _: Vec<Block>) -> Result<()> {
        Ok(())
    }

    fn free_bytes(&self, reserved: usize) -> Option<usize> {
        MACHINE_BYTES.map(|total| total.saturating_sub(reserved))
    }
}

/// Asks Linux for pages of 2 MiB within `block`. They fault 512 times less often, and a loop that streams through
/// them is not held up every 4 KiB to look for the next.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn prefer_huge_pages(block: &[u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let aligned = block.get(block.as_ptr().addr().wrapping_neg() % HUGE_PAGE..).unwrap_or_default();
    if aligned.len() >= HUGE_PAGE {
        // SAFETY: The range lies inside the block, and this advice changes no contents. A refusal does no harm.
        unsafe {
            libc::madvise(
                aligned.as_ptr().cast_mut().cast(),
                aligned.len() / HUGE_PAGE * HUGE_PAGE,
                libc::MADV_HUGEPAGE,
            )
        };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: &[u8]) {}

pub(crate) type HostAllocation = Lease<Heap>;

#[inline]
fn misalignment(block: &[u8]) -> usize {
    block.as_ptr().addr().wrapping_neg() % ALIGNMENT
}

impl HostAllocation {
    /// `elements`, of which there are some, counted and limited like the pool's own memory.
    pub(crate) fn adopt(mut elements: Elements) -> Result<Self> {
        elements.shrink();
        HOST.adopt(elements.bytes().len(), Block::Adopted(Box::new(elements)))
    }

    /// What `adopt` was given. The allocation must then be dropped.
    pub(crate) fn take_elements(&mut self) -> Option<Elements> {
        match std::mem::take(self.block_mut()) {
            Block::Adopted(elements) => return Some(*elements),
            own => *self.block_mut() = own,
        }
        None
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        match self.block() {
            // An empty slice must be aligned too, to be cast.
            _ if self.len() == 0 => bytemuck::cast_slice::<u64, _>(&[]),
            Block::Own(block) => &block[misalignment(block)..][..self.len()],
            Block::Adopted(elements) => elements.bytes(),
        }
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        let len = self.len();
        match self.block_mut() {
            _ if len == 0 => bytemuck::cast_slice_mut::<u64, _>(&mut []),
            Block::Own(block) => {
                let start = misalignment(block);
                &mut block[start..][..len]
            }
            Block::Adopted(elements) => elements.bytes_mut(),
        }
    }
}

/// Calls `work`, which takes memory outside the pool. If the system refuses that, the cache gives way and it is
/// called once more.
#[inline]
pub(crate) fn outside_pool<R>(mut work: impl FnMut() -> Result<R, Shortage>) -> Result<R> {
    work().or_else(|_| try_again(&mut work))
}

#[cold]
fn try_again<R>(work: &mut dyn FnMut() -> Result<R, Shortage>) -> Result<R> {
    HOST.empty_cache()?;
    work().map_err(|Shortage { bytes }| HOST.refusal(bytes, 1))
}

/// An empty `Vec` that can take `len` items, or an error where `Vec::with_capacity` would abort.
pub(crate) fn vec_with_room<T>(len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    reserve(len, size_of::<T>(), &mut || items.try_reserve_exact(len).is_ok())?;
    Ok(items)
}

/// Has `attempt` take `count` items of `size` bytes. Not generic, so that users' crates do not compile it.
fn reserve(count: usize, size: usize, attempt: &mut dyn FnMut() -> bool) -> Result<()> {
    match count.checked_mul(size).filter(|&bytes| MACHINE_BYTES.is_none_or(|total| bytes <= total)) {
        Some(bytes) => outside_pool(|| if attempt() { Ok(()) } else { Err(Shortage { bytes }) }),
        None => Err(HOST.refusal(count, size)),
    }
}
