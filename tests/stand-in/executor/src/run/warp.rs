//! Steps a warp through a kernel.
//!
//! Lanes that disagree at a branch split into paths. The path that is furthest behind always runs first,
//! so paths meet again, and merge, at the first step that they have in common.

use super::async_copy::InFlight;
use super::{Block, ThreadFault};
use crate::kernel::{Action, Collective};
use crate::lanes::{Lanes, Mask, WARP_SIZE, assign, first_lane, from_bytes, lanes_in, true_lanes};
use crate::{Cause, Kernel};

/// Lanes that are at the same step.
#[derive(Clone, Copy)]
pub(super) struct Path {
    pub step: usize,
    pub lanes: Mask,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ready,
    /// At a collective step, until these lanes have all arrived or exited.
    Awaiting(Mask),
    AtBarrier,
}

pub(super) struct Warp {
    pub registers: Vec<Lanes>,
    /// The local memory of each lane in turn.
    pub local: Vec<u8>,
    pub first_thread: usize,
    /// The lanes that have not exited.
    pub live: Mask,
    /// In order of step.
    pub paths: Vec<Path>,
    pub in_flight: InFlight,
}

impl Warp {
    pub fn new(kernel: &Kernel) -> Self {
        let mut registers = vec![Lanes::default(); kernel.slots];
        for &(slot, bits) in &kernel.literals {
            registers[slot].fill(bits);
        }
        Self {
            registers,
            local: vec![0; kernel.local_size * WARP_SIZE],
            first_thread: 0,
            live: 0,
            paths: Vec::new(),
            in_flight: InFlight::default(),
        }
    }

    pub fn start(&mut self, first_thread: usize, threads: usize) {
        self.first_thread = first_thread;
        self.in_flight.clear();
        self.live = Mask::MAX >> (WARP_SIZE - threads);
        self.join(0, self.live, State::Ready);
    }

    pub fn has_finished(&self) -> bool {
        self.live == 0
    }

    pub fn leave_barrier(&mut self) {
        for path in &mut self.paths {
            *path = Path { step: path.step + 1, state: State::Ready, ..*path };
        }
    }

    pub fn fault(&self, step: usize, lane: usize, cause: Cause) -> ThreadFault {
        ThreadFault { step, thread: self.first_thread + lane, cause }
    }

    /// Runs until every lane has exited or stands at a barrier.
    pub fn run(&mut self, block: &mut Block<'_>) -> Result<(), ThreadFault> {
        loop {
            let can_run = |path: &Path| match path.state {
                State::Ready => true,
                State::Awaiting(members) => members & self.live & !path.lanes == 0,
                State::AtBarrier => false,
            };
            if let Some(index) = self.paths.iter().position(can_run) {
                let path = self.paths.remove(index);
                let next_path = self.paths.get(index).map_or(usize::MAX, |next| next.step);
                match block.tally {
                    Some(_) => self.follow::<true>(path, next_path, block)?,
                    None => self.follow::<false>(path, next_path, block)?,
                }
            } else if let Some(&stuck) = self.paths.iter().find(|path| path.state != State::AtBarrier) {
                self.synchronize_across_paths(stuck, block)?;
            } else {
                return Ok(());
            }
        }
    }

    /// Parks `lanes` at `step`, together with any that are there already.
    fn join(&mut self, step: usize, lanes: Mask, state: State) {
        if lanes == 0 {
            return;
        }
        match self.paths.binary_search_by_key(&step, |path| path.step) {
            Ok(index) => self.paths[index] = Path { step, lanes: lanes | self.paths[index].lanes, state },
            Err(index) => self.paths.insert(index, Path { step, lanes, state }),
        }
    }

    /// Runs one path until it splits, has to wait, ends, or catches up with the path at `next_path`.
    fn follow<const METERED: bool>(
        &mut self,
        path: Path,
        next_path: usize,
        block: &mut Block<'_>,
    ) -> Result<(), ThreadFault> {
        let kernel = block.kernel;
        let Path { step: mut at, lanes, .. } = path;
        while at < next_path {
            let step = &kernel.steps[at];
            if METERED && let Some(tally) = &mut block.tally {
                tally.instructions += u64::from(step.begins_instruction);
            }
            let active = step.guard.map_or(lanes, |guard| {
                let holds = true_lanes(&self.registers[guard.predicate]);
                lanes & if guard.negated { !holds } else { holds }
            });
            match &step.action {
                _ if active == 0 => {}
                Action::Compute(compute) => compute(&mut self.registers, active),
                &Action::Argument { result, offset, ty } => {
                    let value =
                        ty.extender()(from_bytes(&block.launch.arguments[offset..offset + ty.size()]));
                    assign(&mut self.registers[result], active, |_| value);
                }
                Action::Access(access) => {
                    self.access(access, active, block)
                        .map_err(|(lane, cause)| self.fault(at, lane, cause))?;
                }
                Action::AsyncCopy(operation) => {
                    self.async_copy(operation, active, block)
                        .map_err(|(lane, cause)| self.fault(at, lane, cause))?;
                }
                Action::Matrix(operation) if active == Mask::MAX => {
                    self.matrix(operation, block).map_err(|(lane, cause)| self.fault(at, lane, cause))?;
                }
                &Action::Branch(label) if active == lanes && self.paths.is_empty() => {
                    at = kernel.labels[label];
                    continue;
                }
                action => {
                    self.join(at + 1, lanes & !active, State::Ready);
                    return self.redirect(action, at, active, block);
                }
            }
            at += 1;
        }
        self.join(at, lanes, State::Ready);
        Ok(())
    }

    /// Takes a step that decides where `lanes` go next.
    fn redirect(
        &mut self,
        action: &Action,
        at: usize,
        lanes: Mask,
        block: &mut Block<'_>,
    ) -> Result<(), ThreadFault> {
        let labels = &block.kernel.labels;
        match action {
            &Action::Branch(label) => self.join(labels[label], lanes, State::Ready),
            Action::Switch { index, targets } => {
                for lane in lanes_in(lanes) {
                    let index = self.registers[*index][lane] as u32;
                    let Some(&label) = targets.get(index as usize) else {
                        return Err(self.fault(
                            at,
                            lane,
                            Cause::Undefined(format!("no branch target {index}")),
                        ));
                    };
                    self.join(labels[label], 1 << lane, State::Ready);
                }
            }
            Action::Collective { members, operation } => {
                let members = self.registers[*members].map(|mask| mask as Mask);
                if let Some(lane) = lanes_in(lanes).find(|&lane| members[lane] >> lane & 1 == 0) {
                    let cause = format!("the member mask {:#x} leaves out the calling lane", members[lane]);
                    return Err(self.fault(at, lane, Cause::Undefined(cause)));
                }
                let awaited = lanes_in(lanes).fold(0, |all, lane| all | members[lane]);
                if awaited & self.live & !lanes == 0 {
                    self.collective(operation, &members, lanes, block);
                    self.join(at + 1, lanes, State::Ready);
                } else {
                    self.join(at, lanes, State::Awaiting(awaited));
                }
            }
            Action::Matrix(_) if self.live == Mask::MAX => self.join(at, lanes, State::Awaiting(Mask::MAX)),
            Action::Matrix(_) => return Err(self.fault(at, first_lane(lanes), partial_warp(lanes))),
            Action::Barrier(_) => self.join(at, lanes, State::AtBarrier),
            Action::Exit => self.live &= !lanes,
            Action::Trap => return Err(self.fault(at, first_lane(lanes), Cause::Trap)),
            Action::Compute(_) | Action::Argument { .. } | Action::Access(_) | Action::AsyncCopy(_) => {
                unreachable!("`follow` takes the steps that do not redirect")
            }
        }
        Ok(())
    }

    /// When no path can run, the one way forward is that `__syncwarp`s at different steps meet each other.
    fn synchronize_across_paths(&mut self, stuck: Path, block: &mut Block<'_>) -> Result<(), ThreadFault> {
        let steps = &block.kernel.steps;
        let meets = |path: &Path| {
            path.state == stuck.state
                && matches!(steps[path.step].action, Action::Collective { operation: Collective::Sync, .. })
        };
        let met: Vec<_> = self.paths.extract_if(.., |path| meets(path)).collect();
        let arrived = met.iter().fold(0, |all, path| all | path.lanes);
        if !matches!(stuck.state, State::Awaiting(members) if members & self.live & !arrived == 0) {
            let cause = match steps[stuck.step].action {
                Action::Matrix(_) => partial_warp(stuck.lanes),
                _ => Cause::Undefined("deadlock: lanes named in the member mask never arrive".into()),
            };
            return Err(self.fault(stuck.step, first_lane(stuck.lanes), cause));
        }
        block.shared.synchronize_lanes(self.first_thread, arrived);
        for path in met {
            self.join(path.step + 1, path.lanes, State::Ready);
        }
        Ok(())
    }
}

fn partial_warp(lanes: Mask) -> Cause {
    Cause::Undefined(format!("mma and ldmatrix need the whole warp, but only lanes {lanes:#x} arrive"))
}
