//! A kernel as the executor runs it: a flat list of steps over numbered registers, with calls inlined.

use crate::lanes::{Lanes, Mask, Slot};
use crate::ptx::Type;

/// An entry point, ready to launch.
#[derive(Default)]
pub struct Kernel {
    /// The name that `cuModuleGetFunction` knows it by.
    pub name: String,
    /// Where each argument goes in [`Launch::arguments`](crate::Launch::arguments).
    pub parameters: Vec<Parameter>,
    /// The most threads that a block may have, from `.maxntid`.
    pub max_threads: Option<u64>,
    /// The only block shape allowed, from `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    pub(crate) steps: Vec<Step>,
    /// The index of the step that each label stands before.
    pub(crate) labels: Vec<usize>,
    pub(crate) slots: usize,
    pub(crate) literals: Vec<(Slot, u64)>,
    pub(crate) specials: Vec<(Slot, Special)>,
    /// The size of each static shared variable.
    pub(crate) shared_sizes: Vec<usize>,
    /// The size of the narrowest access that might reach shared memory.
    pub(crate) narrowest_shared_access: Option<usize>,
    /// Bytes of local memory for each thread.
    pub(crate) local_size: usize,
}

impl Kernel {
    /// Bytes of statically sized shared memory for each block.
    pub fn static_shared_size(&self) -> usize {
        self.shared_sizes.iter().sum()
    }
}

/// The place of one kernel argument.
#[derive(Debug, Clone, Copy)]
pub struct Parameter {
    /// Bytes from the start of the arguments.
    pub offset: usize,
    /// Its length in bytes.
    pub size: usize,
}

pub(crate) type Label = usize;

pub(crate) struct Step {
    pub line: u32,
    /// Whether it is the first of the steps that one PTX instruction became.
    pub begins_instruction: bool,
    /// The predicate that a lane needs for the step to apply to it.
    pub guard: Option<Guard>,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub(crate) struct Guard {
    pub predicate: Slot,
    pub negated: bool,
}

/// Register-to-register work, specialised to its opcode and types when the module was loaded.
pub(crate) type Compute = Box<dyn Fn(&mut [Lanes], Mask) + Send + Sync>;

pub(crate) enum Action {
    Compute(Compute),
    /// A load of a kernel argument from a fixed offset, which is the same in every lane.
    Argument {
        result: Slot,
        offset: usize,
        ty: Type,
    },
    Access(Access),
    AsyncCopy(AsyncCopy),
    /// A step that needs all 32 lanes.
    Matrix(Box<Matrix>),
    Branch(Label),
    Switch {
        index: Slot,
        targets: Vec<Label>,
    },
    /// A step that waits for all the lanes which the register `members` names.
    Collective {
        members: Slot,
        operation: Collective,
    },
    Barrier(Option<BarrierVote>),
    Exit,
    Trap,
}

/// A load, store or atomic update at `base + offset`.
pub(crate) struct Access {
    pub space: Space,
    pub base: Slot,
    pub offset: u64,
    pub ty: Type,
    /// The registers loaded or stored, one for each element of the vector.
    pub values: Vec<Slot>,
    pub kind: AccessKind,
}

impl Access {
    pub fn size(&self) -> usize {
        self.ty.size() * self.values.len()
    }
}

pub(crate) enum AccessKind {
    Load,
    Store,
    /// Loads the old value, and stores `update(old, operands)`.
    Atomic {
        operands: [Slot; 2],
        update: AtomicUpdate,
    },
}

pub(crate) type AtomicUpdate = fn(u64, [u64; 2]) -> u64;

pub(crate) enum AsyncCopy {
    Begin(Transfer),
    Commit,
    /// Lands all the committed groups but the latest so many.
    Wait {
        pending_groups: u32,
    },
}

/// A copy from global to shared memory. Each end is a base register and an offset.
pub(crate) struct Transfer {
    pub to: (Slot, u64),
    pub from: (Slot, u64),
    pub size: usize,
    /// How many of the bytes are read. The rest are zeros.
    pub source_size: Slot,
}

pub(crate) enum Matrix {
    Multiply(Product),
    /// Loads one 8 by 8 tile of halves from shared memory for each result.
    Load {
        base: Slot,
        offset: u64,
        transposes: bool,
        results: Vec<Slot>,
    },
}

/// `D = A * B + C`, where A is 16 by 16 and B is 16 by 8, both of type `ty`, and C and D are `f32`.
pub(crate) struct Product {
    pub ty: Type,
    pub a: [Slot; 4],
    pub b: [Slot; 2],
    pub c: [Slot; 4],
    pub d: [Slot; 4],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Space {
    Generic,
    Global,
    Shared,
    Local,
    Parameter,
}

impl Space {
    /// The spaces that have 32-bit addresses of their own, and a window among the generic addresses.
    pub const WINDOWED: [Self; 3] = [Self::Shared, Self::Local, Self::Parameter];

    /// The generic address of this space's address zero.
    pub fn window(self) -> u64 {
        if Self::WINDOWED.contains(&self) { (0x7000_0000 + self as u64) << 32 } else { 0 }
    }
}

/// Each shared variable has a range of this many addresses to itself, so an overrun cannot reach the next.
pub(crate) const SHARED_STRIDE: usize = 1 << 20;

/// The address of the dynamic shared memory (index 0) or of a static variable (from 1).
pub(crate) fn shared_address(index: usize) -> u64 {
    ((index + 1) * SHARED_STRIDE) as u64
}

pub(crate) enum Collective {
    Sync,
    Shuffle {
        mode: Shuffle,
        result: Slot,
        in_range: Slot,
        sources: [Slot; 3],
    },
    /// Gives every member `tally(members whose predicate holds, members)`.
    Vote {
        result: Slot,
        predicate: Slot,
        tally: fn(Mask, Mask) -> u64,
    },
    Reduce {
        result: Slot,
        source: Slot,
        combine: AtomicUpdate,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

/// Gives every thread of the block `tally(threads whose predicate holds, threads)`.
pub(crate) struct BarrierVote {
    pub result: Slot,
    pub predicate: Slot,
    pub tally: fn(u32, u32) -> u64,
}

/// A register that tells a thread where it is. The number is the axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    DynamicSharedSize,
}
