//! Programs that are small and quick to build, rather than quick to run: all those of a debug build, and those that
//! write CUDA source, which run once for each kernel.
//!
//! The body is the same. It runs on [`Outlined`] lanes of one instruction set, and reaches its ports through `dyn`,
//! so that the passes of a row function share their code.

use std::marker::PhantomData;

use super::{Kind, Pass, Ports, Program, RowPorts, Sink};
use crate::lanes::{Lanes, Outlined};

/// The [`Program`] or [`Pass`] `P`, compiled for size.
pub(crate) struct Compact<P>(PhantomData<P>);

impl<P: Program> Program for Compact<P> {
    const INPUTS: &'static [Kind] = P::INPUTS;
    const OUTPUTS: &'static [Kind] = P::OUTPUTS;

    fn run<L: Lanes>(lanes: L, ports: &mut impl Ports<L>) {
        P::run(Outlined(lanes), &mut (ports as &mut dyn Ports<L>));
    }
}

impl<P: Pass> Pass for Compact<P> {
    const INPUTS: &'static [Kind] = P::INPUTS;
    const REDUCTIONS: usize = P::REDUCTIONS;
    const SINKS: &'static [Sink] = P::SINKS;
    const IS_BACKWARD: bool = P::IS_BACKWARD;

    fn run<L: Lanes>(lanes: L, ports: &mut impl RowPorts<L>) {
        P::run(Outlined(lanes), &mut (ports as &mut dyn RowPorts<L>));
    }
}

impl<L: Lanes> Ports<Outlined<L>> for &mut (dyn Ports<L> + '_) {
    fn real(&mut self, index: usize) -> L::Real {
        (**self).real(index)
    }

    fn int(&mut self, index: usize) -> L::Int {
        (**self).int(index)
    }

    fn set_real(&mut self, index: usize, value: L::Real) {
        (**self).set_real(index, value);
    }

    fn set_int(&mut self, index: usize, value: L::Int) {
        (**self).set_int(index, value);
    }
}

impl<L: Lanes> RowPorts<Outlined<L>> for &mut (dyn RowPorts<L> + '_) {
    fn input(&mut self, index: usize) -> L::Real {
        (**self).input(index)
    }

    fn reduced(&mut self, index: usize) -> L::Real {
        (**self).reduced(index)
    }

    fn cotangent(&mut self, index: usize) -> L::Real {
        (**self).cotangent(index)
    }

    fn width(&mut self) -> L::Real {
        (**self).width()
    }

    fn position(&mut self) -> L::Real {
        (**self).position()
    }

    fn write(&mut self, sink: usize, value: L::Real) {
        (**self).write(sink, value);
    }
}
