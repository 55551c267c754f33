//! A cache of freed blocks. Asking the system is slow: on the CPU a fresh page faults when it is first
//! touched, and on a GPU freeing waits for all queued work.

use std::sync::Mutex;

use super::{Memory, Rounded, Transients};
use crate::error::{Error, Result, error};
use crate::sync::lock;

/// The cache may always grow to this, whatever has been allocated before.
const SMALL_CACHE: usize = 64 << 20;

/// A large cache gives back the blocks that at least this many leases have passed over.
const LEAST_PATIENCE: u64 = 1 << 14;

/// Where a pool gets its blocks.
pub(crate) trait Supply: Send + Sync + 'static {
    /// The default stands for no bytes.
    type Block: Default + Send + Sync;
    /// Sizes are rounded up to a multiple of this.
    const GRANULE: usize;

    /// The device, for messages.
    fn name(&self) -> String;
    /// A new block, or `None` if there is no room for it beside the `reserved` bytes.
    fn obtain(&self, bytes: usize, reserved: usize) -> Result<Option<Self::Block>>;
    fn release(&self, blocks: Vec<Self::Block>) -> Result<()>;
    /// Whether a block that has been freed may be cached.
    #[inline]
    fn is_reusable(_: &Self::Block) -> bool {
        true
    }
    /// What the system has left, if it says.
    fn free_bytes(&self, reserved: usize) -> Option<usize>;
}

/// What users can ask of any pool.
pub(crate) trait Accounts {
    fn memory(&self) -> Memory;
    fn set_limit(&self, limit: Option<usize>) -> Result<()>;
    fn empty_cache(&self) -> Result<()>;
    fn reset_peak(&self);
}

pub(crate) struct Pool<S: Supply> {
    supply: S,
    state: Mutex<State<S::Block>>,
    /// What holds leases that count as cache. They come back under the lock, so these are released outside it.
    pub(super) kept: Transients,
}

struct State<B> {
    /// The freed blocks of each size class.
    cached: Vec<Vec<Cached<B>>>,
    cached_bytes: usize,
    /// The number of leases so far, which is the clock by which cached blocks age.
    leases: u64,
    /// A power of two.
    patience: u64,
    /// Whether the last look for idle blocks gave any back.
    has_swept: bool,
    memory: Memory,
    /// The most that has been in use at once, which unlike the peak is never reset.
    high_water: usize,
    limit: Option<usize>,
}

impl<B> State<B> {
    fn has_room_for(&self, bytes: usize) -> bool {
        self.limit.is_none_or(|limit| self.memory.reserved.saturating_add(bytes) <= limit)
    }
}

struct Cached<B> {
    capacity: usize,
    block: B,
    /// The number of leases when it was freed.
    since: u64,
}

/// Eight sizes to each doubling waste at most an eighth, and let tensors of similar size share blocks.
struct SizeClass {
    number: usize,
    /// The size of its blocks, unless memory was short when one was made.
    bytes: usize,
}

impl SizeClass {
    #[inline]
    fn of<S: Supply>(len: usize) -> Self {
        let granules = len.div_ceil(S::GRANULE);
        let shift = ((granules - 1) | 8).ilog2() - 3;
        let steps = ((granules - 1) >> shift) + 1;
        Self { number: 8 * shift as usize + steps, bytes: (steps << shift) * S::GRANULE }
    }
}

/// A block in use. It goes back to its pool when dropped.
pub(crate) struct Lease<S: Supply> {
    pool: &'static Pool<S>,
    block: S::Block,
    len: usize,
    capacity: usize,
}

impl<S: Supply> Lease<S> {
    pub(crate) fn block(&self) -> &S::Block {
        &self.block
    }

    pub(crate) fn block_mut(&mut self) -> &mut S::Block {
        &mut self.block
    }

    /// The bytes that were asked for.
    pub(crate) fn len(&self) -> usize {
        self.len
    }
}

impl<S: Supply> Drop for Lease<S> {
    fn drop(&mut self) {
        if self.capacity != 0 {
            let mut state = lock(&self.pool.state);
            state.memory.allocated -= self.len;
            if !S::is_reusable(&self.block) {
                state.memory.reserved -= self.capacity;
                return;
            }
            state.cached_bytes += self.capacity;
            let class = SizeClass::of::<S>(self.capacity).number;
            if state.cached.len() <= class {
                state.cached.resize_with(class + 1, Vec::new);
            }
            let (block, since) = (std::mem::take(&mut self.block), state.leases);
            state.cached[class].push(Cached { capacity: self.capacity, block, since });
        }
    }
}

/// While it lives, some bytes of a lease count as cache and not as allocated. The lease must outlive it.
pub(super) struct AsCache<S: Supply> {
    pool: &'static Pool<S>,
    bytes: usize,
}

impl<S: Supply> AsCache<S> {
    pub(super) fn new(pool: &'static Pool<S>, bytes: usize) -> Self {
        lock(&pool.state).memory.allocated -= bytes;
        Self { pool, bytes }
    }
}

impl<S: Supply> Drop for AsCache<S> {
    fn drop(&mut self) {
        lock(&self.pool.state).memory.allocated += self.bytes;
    }
}

impl<S: Supply> Pool<S> {
    pub(crate) const fn new(supply: S) -> Self {
        let memory = Memory { allocated: 0, reserved: 0, peak: 0 };
        Self {
            supply,
            kept: Transients::new(),
            state: Mutex::new(State {
                cached: Vec::new(),
                cached_bytes: 0,
                leases: 0,
                patience: LEAST_PATIENCE,
                has_swept: false,
                memory,
                high_water: 0,
                limit: None,
            }),
        }
    }

    /// Room for `count` elements of `size` bytes, with any contents.
    #[inline(always)]
    pub(crate) fn lease(&'static self, count: usize, size: usize) -> Result<Lease<S>> {
        let mut state = lock(&self.state);
        state.leases += 1;
        if state.leases & (state.patience - 1) == 0 {
            self.sweep(&mut state)?;
        }
        let found = match count.checked_mul(size).filter(|&len| len <= isize::MAX as usize / 2) {
            Some(0) => Some((0, 0, S::Block::default())),
            Some(len) => self.find(&mut state, len)?.map(|(capacity, block)| (len, capacity, block)),
            None => None,
        };
        let Some((len, capacity, block)) = found else {
            drop(state);
            return self.lease_what_is_kept(count, size);
        };
        Ok(self.lend(&mut state, block, len, capacity))
    }

    #[cold]
    #[inline(never)]
    fn lease_what_is_kept(&'static self, count: usize, size: usize) -> Result<Lease<S>> {
        if self.kept.release() { self.lease(count, size) } else { Err(self.refusal(count, size)) }
    }

    /// Counts a `block` of `len` bytes that the supply did not make, if the limit has room for it.
    pub(super) fn adopt(&'static self, len: usize, block: S::Block) -> Result<Lease<S>> {
        if !lock(&self.state).has_room_for(len) {
            self.empty_cache()?;
        }
        let mut state = lock(&self.state);
        if !state.has_room_for(len) {
            return Err(self.out_of_memory(&state, len as u128));
        }
        state.memory.reserved += len;
        Ok(self.lend(&mut state, block, len, len))
    }

    #[inline(always)]
    fn lend(
        &'static self,
        state: &mut State<S::Block>,
        block: S::Block,
        len: usize,
        capacity: usize,
    ) -> Lease<S> {
        state.memory.allocated += len;
        state.memory.peak = state.memory.peak.max(state.memory.allocated);
        state.high_water = state.high_water.max(state.memory.allocated);
        Lease { pool: self, block, len, capacity }
    }

    /// A block of at least `len` bytes, with its size.
    #[inline]
    fn find(&self, state: &mut State<S::Block>, len: usize) -> Result<Option<(usize, S::Block)>> {
        let class = SizeClass::of::<S>(len);
        // The block that was freed last is the likeliest to be in the processor's cache.
        if state.limit.is_none_or(|limit| state.memory.reserved <= limit)
            && let Some(blocks) = state.cached.get_mut(class.number)
            && let Some(index) = blocks.iter().rposition(|cached| cached.capacity >= len)
        {
            let Cached { capacity, block, .. } = blocks.swap_remove(index);
            state.cached_bytes -= capacity;
            return Ok(Some((capacity, block)));
        }
        self.obtain(state, len, class.bytes)
    }

    /// A new block for `len` bytes, which is `rounded` if there is room for that.
    #[cold]
    fn obtain(
        &self,
        state: &mut State<S::Block>,
        len: usize,
        rounded: usize,
    ) -> Result<Option<(usize, S::Block)>> {
        // The blocks that seemed idle may only belong to a long cycle.
        if std::mem::take(&mut state.has_swept) {
            state.patience = state.patience.saturating_mul(2).min(1 << 24);
        }
        // Sizes that keep changing would otherwise leave a trail of blocks that are never used again.
        if state.cached_bytes > SMALL_CACHE.max(2 * state.high_water) {
            self.release_cache(state)?;
        }
        if let Some(found) = self.reserve(state, rounded)? {
            return Ok(Some(found));
        }
        self.release_cache(state)?;
        // Memory is short, so round up no further than the limit leaves room for.
        self.reserve(state, if state.has_room_for(rounded) { rounded } else { len })
    }

    fn reserve(&self, state: &mut State<S::Block>, bytes: usize) -> Result<Option<(usize, S::Block)>> {
        if !state.has_room_for(bytes) {
            return Ok(None);
        }
        let block = self.supply.obtain(bytes, state.memory.reserved)?;
        state.memory.reserved += if block.is_some() { bytes } else { 0 };
        Ok(block.map(|block| (bytes, block)))
    }

    #[cold]
    fn sweep(&self, state: &mut State<S::Block>) -> Result<()> {
        let before = state.cached_bytes;
        if before > SMALL_CACHE {
            self.release_cached_until(state, state.leases - state.patience)?;
        }
        state.has_swept = state.cached_bytes < before;
        Ok(())
    }

    fn release_cache(&self, state: &mut State<S::Block>) -> Result<()> {
        self.release_cached_until(state, u64::MAX)
    }

    fn release_cached_until(&self, state: &mut State<S::Block>, leases: u64) -> Result<()> {
        let idle =
            state.cached.iter_mut().flat_map(|class| class.extract_if(.., |cached| cached.since <= leases));
        let (sizes, blocks): (Vec<_>, Vec<_>) = idle.map(|cached| (cached.capacity, cached.block)).unzip();
        let bytes: usize = sizes.iter().sum();
        state.cached_bytes -= bytes;
        state.memory.reserved -= bytes;
        if blocks.is_empty() { Ok(()) } else { self.supply.release(blocks) }
    }

    #[cold]
    fn out_of_memory(&self, state: &State<S::Block>, asked: u128) -> Error {
        let exact = |bytes: u128| {
            if bytes < 1024 {
                Rounded(bytes).to_string()
            } else {
                format!("{bytes} bytes ({})", Rounded(bytes))
            }
        };
        let held = state.memory.reserved;
        let under_limit = state.limit.map(|limit| {
            (limit.saturating_sub(held), format!(" under the limit of {}", exact(limit as u128)))
        });
        let in_system = self.supply.free_bytes(held).map(|free| (free, String::new()));
        let free = under_limit
            .into_iter()
            .chain(in_system)
            .min()
            .map(|(free, bound)| format!(", {} free{bound}", exact(free as u128)));
        let (name, free) = (self.supply.name(), free.unwrap_or_default());
        error!(
            OutOfMemory,
            "out of memory on {name}: asked for {}, with {} held{free}",
            exact(asked),
            exact(held as u128)
        )
        .with_hint(
            "use a smaller batch, drop tensors that are no longer needed, or evaluate inside `no_grad`",
        )
    }

    /// Makes the blocks that later leases get depend only on which are cached, and not on when they were freed.
    pub(crate) fn sort_cache(&self)
    where
        S::Block: Ord + Copy,
    {
        lock(&self.state)
            .cached
            .iter_mut()
            .for_each(|class| class.sort_unstable_by_key(|cached| cached.block));
    }

    /// The error for `count` elements of `size` bytes that could not be had outside the pool.
    pub(super) fn refusal(&self, count: usize, size: usize) -> Error {
        self.out_of_memory(&lock(&self.state), count as u128 * size as u128)
    }
}

impl<S: Supply> Accounts for Pool<S> {
    fn memory(&self) -> Memory {
        lock(&self.state).memory
    }

    fn set_limit(&self, limit: Option<usize>) -> Result<()> {
        let mut state = lock(&self.state);
        state.limit = limit;
        let is_over = !state.has_room_for(0);
        drop(state);
        if is_over { self.empty_cache() } else { Ok(()) }
    }

    fn empty_cache(&self) -> Result<()> {
        self.kept.release();
        self.release_cache(&mut lock(&self.state))
    }

    fn reset_peak(&self) {
        let memory = &mut lock(&self.state).memory;
        memory.peak = memory.allocated;
    }
}
