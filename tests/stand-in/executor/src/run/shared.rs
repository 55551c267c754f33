//! A block's shared memory, and the detection of races in it.
//!
//! Two threads race if they touch the same bytes, at least one writes, and no barrier that both took part in
//! lies between. That depends on what the kernel guarantees, not on the order in which the stand-in happens
//! to run its threads.

use crate::kernel::SHARED_STRIDE;
use crate::lanes::{Mask, WARP_SIZE, lanes_in};
use crate::{Cause, Kernel};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    Read,
    Write,
    Atomic,
}

/// Counts the synchronisations so far in a launch.
type Time = u32;

#[derive(Clone, Copy, Default)]
struct Touch {
    time: Time,
    thread: u16,
    is_atomic: bool,
}

impl Touch {
    /// Added to the thread of a write that has not landed. With a time that never comes, nothing then orders
    /// it before any access, even that thread's own, and the usual check for races finds it at no extra cost.
    const IN_FLIGHT: u16 = 1 << 15;
}

/// The past of one granule: as many bytes as the kernel's narrowest access.
#[derive(Clone, Copy, Default)]
struct History {
    write: Touch,
    read: Touch,
    /// An earlier read that nothing orders before `read`, so that a thread's own cannot hide another's.
    rival_read: Touch,
}

struct Clock {
    now: Time,
    block_started: Time,
    block_synchronized: Time,
    /// When each thread last passed a `__syncwarp`.
    warp_synchronized: Vec<Time>,
}

impl Clock {
    fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    /// Whether `earlier` is certain to have happened before what `thread` does now.
    #[inline]
    fn orders(&self, earlier: Touch, thread: usize) -> bool {
        let other = usize::from(earlier.thread);
        earlier.time < self.block_synchronized
            || other == thread
            || (other / WARP_SIZE == thread / WARP_SIZE
                && earlier.time < self.warp_synchronized[thread].min(self.warp_synchronized[other]))
    }
}

impl History {
    #[inline]
    fn record(&mut self, intent: Intent, thread: usize, clock: &Clock) -> Result<(), Cause> {
        let touch = Touch { time: clock.now, thread: thread as u16, is_atomic: intent == Intent::Atomic };
        if intent != Intent::Write && self.write.time < clock.block_started {
            return Err(Cause::Undefined("read of unset shared memory".into()));
        }
        if !(clock.orders(self.write, thread) || touch.is_atomic && self.write.is_atomic) {
            return Err(race(self.write, "wrote"));
        }
        if intent == Intent::Read {
            // A rival in another warp is the one to keep, since no `__syncwarp` can order it.
            let keeps_rival = self.rival_read.time >= clock.block_synchronized
                && usize::from(self.rival_read.thread) / WARP_SIZE != thread / WARP_SIZE;
            if !keeps_rival && !clock.orders(self.read, thread) {
                self.rival_read = self.read;
            }
            self.read = touch;
        } else if let Some(read) =
            [self.read, self.rival_read].into_iter().find(|&read| !clock.orders(read, thread))
        {
            return Err(race(read, "read"));
        } else {
            self.write = touch;
        }
        Ok(())
    }
}

#[cold]
fn race(other: Touch, verb: &str) -> Cause {
    if other.thread >= Touch::IN_FLIGHT {
        let thread = other.thread - Touch::IN_FLIGHT;
        return Cause::Undefined(format!(
            "use of unset shared memory: thread {thread} has not waited for its cp.async to it"
        ));
    }
    Cause::Undefined(format!(
        "shared-memory race: thread {} {verb} these bytes, with no barrier since",
        other.thread
    ))
}

struct Variable {
    bytes: Vec<u8>,
    histories: Vec<History>,
}

pub(super) struct Shared {
    /// The dynamic memory, then each static variable.
    variables: Vec<Variable>,
    granule_shift: u32,
    clock: Clock,
    copies_in_flight: usize,
}

impl Shared {
    pub fn new(kernel: &Kernel, dynamic_size: usize, threads: usize) -> Self {
        let granule = kernel.narrowest_shared_access.unwrap_or(1);
        let variables = std::iter::once(&dynamic_size).chain(&kernel.shared_sizes).map(|&size| Variable {
            bytes: vec![0; size],
            histories: vec![History::default(); size.div_ceil(granule)],
        });
        let clock =
            Clock { now: 0, block_started: 0, block_synchronized: 0, warp_synchronized: vec![0; threads] };
        Self { variables: variables.collect(), granule_shift: granule.ilog2(), clock, copies_in_flight: 0 }
    }

    /// Makes everything unset again, without touching it: older writes simply cease to count.
    pub fn start_block(&mut self) {
        // Copies that the last block never waited for would not age.
        if std::mem::take(&mut self.copies_in_flight) > 0 {
            self.variables.iter_mut().for_each(|variable| variable.histories.fill(History::default()));
        }
        self.synchronize_block();
        self.clock.block_started = self.clock.now;
    }

    pub fn synchronize_block(&mut self) {
        self.clock.block_synchronized = self.clock.tick();
    }

    pub fn synchronize_lanes(&mut self, first_thread: usize, lanes: Mask) {
        let now = self.clock.tick();
        lanes_in(lanes).for_each(|lane| self.clock.warp_synchronized[first_thread + lane] = now);
    }

    /// Begins a write that lasts until [`land`](Self::land).
    pub fn reserve(&mut self, address: usize, size: usize, thread: usize) -> Result<(), Cause> {
        self.access(address, size, thread, Intent::Write)?;
        self.set_write(address, size, Time::MAX, thread as u16 + Touch::IN_FLIGHT);
        self.copies_in_flight += 1;
        Ok(())
    }

    /// Other threads need a barrier after this, not after the write began.
    pub fn land(&mut self, address: usize, bytes: &[u8], thread: usize) {
        self.set_write(address, bytes.len(), self.clock.now, thread as u16).copy_from_slice(bytes);
        self.copies_in_flight -= 1;
    }

    /// Replaces the last write of bytes that are known to be in bounds, and returns them.
    fn set_write(&mut self, address: usize, size: usize, time: Time, thread: u16) -> &mut [u8] {
        let (variable, start) = (&mut self.variables[address / SHARED_STRIDE - 1], address % SHARED_STRIDE);
        let end = start + size;
        for history in &mut variable.histories[start >> self.granule_shift..end >> self.granule_shift] {
            history.write = Touch { time, thread, is_atomic: false };
        }
        &mut variable.bytes[start..end]
    }

    #[inline(always)]
    pub fn access(
        &mut self,
        address: usize,
        size: usize,
        thread: usize,
        intent: Intent,
    ) -> Result<&mut [u8], Cause> {
        let (index, start) = ((address / SHARED_STRIDE).wrapping_sub(1), address % SHARED_STRIDE);
        let end = start + size;
        let Some(variable) = self.variables.get_mut(index).filter(|variable| end <= variable.bytes.len())
        else {
            return Err(Cause::IllegalAddress(format!(
                "{size} bytes are out of bounds, at byte {start} of a shared variable"
            )));
        };
        for history in &mut variable.histories[start >> self.granule_shift..end >> self.granule_shift] {
            history.record(intent, thread, &self.clock)?;
        }
        Ok(&mut variable.bytes[start..end])
    }
}
