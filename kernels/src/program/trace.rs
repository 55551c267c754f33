//! A program as data, which is written down when it is first needed.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

use super::{Pass, Ports, Program, RowPorts};
use crate::ir::{Function, Op, Source, Tracer, Var, trace};

/// The way to the [`Function`] of a program.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trace {
    id: fn() -> TypeId,
    run: fn(Tracer<'_>),
}

impl Trace {
    pub(crate) const fn of_program<P: Program>() -> Self {
        Self { id: TypeId::of::<P>, run: |mut tracer| P::run(tracer, &mut tracer) }
    }

    pub(crate) const fn of_pass<P: Pass>() -> Self {
        Self { id: TypeId::of::<P>, run: |mut tracer| P::run(tracer, &mut tracer) }
    }

    /// Tells programs apart, for caches.
    pub(super) fn id(&self) -> TypeId {
        (self.id)()
    }

    pub(crate) fn function(&self) -> &'static Function {
        // Programs are constants, which cannot hold a cache of their own.
        static TRACED: RwLock<BTreeMap<TypeId, &'static Function>> = RwLock::new(BTreeMap::new());
        let known = TRACED.read().unwrap_or_else(PoisonError::into_inner).get(&self.id()).copied();
        known.unwrap_or_else(|| {
            let mut traced = TRACED.write().unwrap_or_else(PoisonError::into_inner);
            traced.entry(self.id()).or_insert_with(|| Box::leak(Box::new(trace(&self.run))))
        })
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
