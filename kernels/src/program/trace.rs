//! A program as data, which is written down when it is first needed.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::{Mutex, PoisonError, RwLock};

use super::derived::Derivations;
use super::{Pass, Ports, Program, RowPorts};
use crate::ir::{Function, Op, Schedule, Source, Tracer, Var, trace};

/// The way to the [`Function`] of a program. Equal values lead to the same.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Trace {
    /// Of a program that was compiled. That is a constant, which cannot hold a cache of its own.
    Pending {
        id: fn() -> TypeId,
        run: fn(Tracer<'_>),
    },
    Derived(&'static Traced),
}

/// A function, with what has been made of it so far. There are as many as a process has programs, so none is freed.
#[derive(Debug)]
pub(crate) struct Traced {
    pub function: Function,
    schedules: Mutex<BTreeMap<(bool, u32), &'static Schedule>>,
    pub(super) derivations: Derivations,
}

impl Traced {
    pub(super) fn leak(function: Function) -> &'static Self {
        Box::leak(Box::new(Self {
            function,
            schedules: Mutex::default(),
            derivations: Derivations::default(),
        }))
    }

    /// One that leaves out the outputs whose bits are not set in `wanted`. `is_of_a_row` is as for [`Schedule::new`], and
    /// the same in every call.
    pub(crate) fn schedule(
        &self,
        is_hasty: bool,
        wanted: u32,
        is_of_a_row: &dyn Fn(Source) -> bool,
    ) -> &Schedule {
        let mut known = self.schedules.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry((is_hasty, wanted)).or_insert_with(|| {
            let function = self.function.executable(is_hasty).with_outputs(wanted);
            Box::leak(Box::new(Schedule::new(&function, is_of_a_row)))
        })
    }
}

impl Trace {
    pub(crate) const fn of_program<P: Program>() -> Self {
        Self::Pending { id: TypeId::of::<P>, run: |mut tracer| P::run(tracer, &mut tracer) }
    }

    pub(crate) const fn of_pass<P: Pass>() -> Self {
        Self::Pending { id: TypeId::of::<P>, run: |mut tracer| P::run(tracer, &mut tracer) }
    }

    pub(crate) fn get(self) -> &'static Traced {
        static TRACED: RwLock<BTreeMap<TypeId, &'static Traced>> = RwLock::new(BTreeMap::new());
        let (id, mut run) = match self {
            Self::Pending { id, run } => (id(), run),
            Self::Derived(traced) => return traced,
        };
        let known = TRACED.read().unwrap_or_else(PoisonError::into_inner).get(&id).copied();
        known.unwrap_or_else(|| {
            let mut traced = TRACED.write().unwrap_or_else(PoisonError::into_inner);
            traced.entry(id).or_insert_with(|| Traced::leak(trace(&mut run)))
        })
    }

    fn identity(self) -> (Option<TypeId>, *const Traced) {
        match self {
            Self::Pending { id, .. } => (Some(id()), std::ptr::null()),
            Self::Derived(traced) => (None, traced),
        }
    }
}

impl PartialEq for Trace {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Hash for Trace {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl<'a> Ports<Tracer<'a>> for Tracer<'a> {
    fn real(&mut self, index: usize) -> Var {
        self.input(index)
    }

    fn int(&mut self, index: usize) -> Var {
        self.emit(Op::ReadInt(index), &[])
    }

    fn set_real(&mut self, index: usize, value: Var) {
        self.write(index, value);
    }

    fn set_int(&mut self, index: usize, value: Var) {
        self.write(index, value);
    }
}

impl<'a> RowPorts<Tracer<'a>> for Tracer<'a> {
    fn input(&mut self, index: usize) -> Var {
        self.emit(Op::Read(Source::Input(index)), &[])
    }

    fn reduced(&mut self, index: usize) -> Var {
        self.emit(Op::Read(Source::Reduced(index)), &[])
    }

    fn cotangent(&mut self, index: usize) -> Var {
        self.emit(Op::Read(Source::Cotangent(index)), &[])
    }

    fn width(&mut self) -> Var {
        self.emit(Op::Read(Source::Width), &[])
    }

    fn position(&mut self) -> Var {
        self.emit(Op::Read(Source::Position), &[])
    }

    fn write(&mut self, sink: usize, value: Var) {
        self.emit(Op::Write(sink), &[value]);
    }
}
