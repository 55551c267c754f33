//! Runs a launch: one block after another, and within a block, each warp up to its next barrier.

mod access;
mod async_copy;
mod collective;
mod matrix;
mod meter;
mod shared;
mod warp;

pub use self::meter::{Metering, Tally};
use self::shared::Shared;
use self::warp::Warp;
use crate::kernel::{Action, Special};
use crate::lanes::{WARP_SIZE, assign, first_lane, true_lanes};
use crate::{Cause, Fault, Kernel, View};

/// The shape and arguments of one kernel launch.
#[derive(Debug, Clone)]
pub struct Launch {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads in a block along x, y and z.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory for each block.
    pub dynamic_shared_size: usize,
    /// The arguments, laid out as [`Kernel::parameters`] says.
    pub arguments: Vec<u8>,
}

/// How a launch is run.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// What is counted.
    pub metering: Metering,
    /// Whether `mma` takes each tile of B transposed, as it would if the manual had been misread.
    pub corrupts_mma: bool,
}

impl Kernel {
    /// Runs every thread of `launch` to its end, or stops at the first fault. The tally is empty unless
    /// `options` asks for it.
    pub fn run(&self, launch: Launch, global: View<'_>, options: Options) -> Result<Tally, Fault> {
        let threads = launch.block.iter().product::<u32>() as usize;
        let (grid, blocks) = (launch.grid, launch.grid.into_iter().map(u64::from).product());
        let shared = Shared::new(self, launch.dynamic_shared_size, threads);
        let tally = (options.metering != Metering::Off).then(Tally::default);
        let mut block =
            Block { kernel: self, launch, global, shared, threads, index: [0; 3], options, tally };
        let mut spare_warps = Vec::new();
        if options.metering == Metering::Sample {
            for linear in meter::sample(blocks) {
                block.index = coordinates(linear, grid);
                // A fault may be due to the zeros, and the block's work until then still counts.
                _ = block.run(&mut spare_warps);
            }
            return Ok(block.tally.unwrap_or_default().scaled_to(blocks));
        }
        for linear in 0..blocks {
            block.index = coordinates(linear, grid);
            block.run(&mut spare_warps).map_err(|fault| block.describe(fault))?;
        }
        Ok(block.tally.unwrap_or_default())
    }
}

#[inline]
fn coordinates(linear: u64, extents: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = extents.map(u64::from);
    if linear < width {
        // Nearly every launch is one-dimensional, and the divisions would show in its time.
        return [linear as u32, 0, 0];
    }
    [linear % width, linear / width % height, linear / width / height].map(|index| index as u32)
}

/// A fault before it is put into words.
struct ThreadFault {
    step: usize,
    thread: usize,
    cause: Cause,
}

/// All that the threads of a block have in common.
struct Block<'a> {
    kernel: &'a Kernel,
    launch: Launch,
    global: View<'a>,
    shared: Shared,
    threads: usize,
    index: [u32; 3],
    options: Options,
    tally: Option<Tally>,
}

impl Block<'_> {
    /// A finished warp's registers go to the next warp, so a kernel with no barrier works in a single set,
    /// which stays in the cache.
    fn run(&mut self, spare_warps: &mut Vec<Warp>) -> Result<(), ThreadFault> {
        self.shared.start_block();
        let mut waiting = Vec::new();
        for first_thread in (0..self.threads).step_by(WARP_SIZE) {
            let mut warp = spare_warps.pop().unwrap_or_else(|| Warp::new(self.kernel));
            self.start(&mut warp, first_thread);
            warp.run(self)?;
            if warp.has_finished() { spare_warps.push(warp) } else { waiting.push(warp) }
        }
        while !waiting.is_empty() {
            self.pass_barrier(&mut waiting)?;
            for warp in &mut waiting {
                warp.run(self)?;
            }
            spare_warps.extend(waiting.extract_if(.., |warp| warp.has_finished()));
        }
        Ok(())
    }

    fn start(&self, warp: &mut Warp, first_thread: usize) {
        warp.start(first_thread, (self.threads - first_thread).min(WARP_SIZE));
        let Launch { grid, block, dynamic_shared_size, .. } = self.launch;
        for &(slot, special) in &self.kernel.specials {
            warp.registers[slot] = match special {
                Special::Thread(axis) => {
                    std::array::from_fn(|lane| coordinates((first_thread + lane) as u64, block)[axis].into())
                }
                Special::Lane => std::array::from_fn(|lane| lane as u64),
                Special::BlockSize(axis) => [block[axis].into(); WARP_SIZE],
                Special::Block(axis) => [self.index[axis].into(); WARP_SIZE],
                Special::GridSize(axis) => [grid[axis].into(); WARP_SIZE],
                Special::DynamicSharedSize => [dynamic_shared_size as u64; WARP_SIZE],
            };
        }
    }

    /// Releases warps whose live threads have all stopped, provided that they stopped at the same barrier.
    fn pass_barrier(&mut self, warps: &mut [Warp]) -> Result<(), ThreadFault> {
        let barrier = warps[0].paths[0].step;
        let step = &self.kernel.steps[barrier];
        for warp in &*warps {
            if let Some(stray) = warp.paths.iter().find(|path| path.step != barrier) {
                let cause = format!("divergent barrier: other threads wait at line {}", step.line);
                return Err(warp.fault(stray.step, first_lane(stray.lanes), Cause::Undefined(cause)));
            }
        }
        if let Action::Barrier(Some(vote)) = &step.action {
            let ayes = warps
                .iter()
                .map(|warp| (true_lanes(&warp.registers[vote.predicate]) & warp.live).count_ones());
            let result = (vote.tally)(ayes.sum(), warps.iter().map(|warp| warp.live.count_ones()).sum());
            for warp in &mut *warps {
                assign(&mut warp.registers[vote.result], warp.live, |_| result);
            }
        }
        self.shared.synchronize_block();
        warps.iter_mut().for_each(Warp::leave_barrier);
        Ok(())
    }

    fn describe(&self, ThreadFault { step, thread, cause }: ThreadFault) -> Fault {
        let (name, line) = (&self.kernel.name, self.kernel.steps[step].line);
        let (block, thread) = (self.index, coordinates(thread as u64, self.launch.block));
        Fault {
            place: format!("kernel `{name}`, PTX line {line}, block {block:?}, thread {thread:?}"),
            cause,
        }
    }
}
