//! Instantiates a body for the back ends. Whatever is named here is compiled into the crate that has the body.

use std::marker::PhantomData;

use crate::cpu::element::{run_converting, run_tile, run_tile_on_baseline};
use crate::cpu::row::{run_block, run_block_on_baseline};
use crate::program::compact::Compact;
use crate::program::element::{Backward, Forward};
use crate::program::loops::{BlockFn, TileFn};
use crate::program::row::{Cotangent, Gradients, Reduce, Results};
use crate::program::{
    Body, ElementCode, ElementKernel, List, Pass, PassCode, Program, RowKernel, RowProgram, Trace, has_float,
};

impl ElementCode {
    const fn of<B: Body, P: Program>() -> Self {
        let (single, careful): (TileFn, Option<TileFn>) = match (B::IS_COMPACT, P::IS_BACKWARD) {
            (true, _) => (run_tile_on_baseline::<Compact<P>, f32>, None),
            (false, true) => (run_tile::<P, f32, true>, Some(run_tile_on_baseline::<P, f32>)),
            (false, false) => (run_tile::<P, f32, false>, None),
        };
        let double: Option<TileFn> = match (has_float(P::INPUTS) || has_float(P::OUTPUTS), B::IS_COMPACT) {
            (false, _) => None,
            (true, true) => Some(run_tile_on_baseline::<Compact<P>, f64>),
            (true, false) => Some(run_tile::<P, f64, false>),
        };
        let trace = Trace::of_program::<P>();
        Self {
            name: B::NAME,
            inputs: P::INPUTS,
            outputs: P::OUTPUTS,
            single,
            careful,
            converting: if const { B::IS_CHEAP && !P::IS_BACKWARD } {
                Some(run_converting::<P>)
            } else {
                None
            },
            double,
            trace,
        }
    }
}

impl ElementKernel {
    /// Compiles a body of `N` parameters.
    pub const fn new<B: Body, const N: usize>() -> Self {
        let differentiable = has_float(B::INPUTS) && has_float(B::OUTPUTS);
        let backward = if differentiable { Some(ElementCode::of::<B, Backward<B, N>>()) } else { None };
        Self { backward, ..Self::without_gradient::<B>() }
    }

    /// Compiles only the forward pass.
    pub const fn without_gradient<B: Body>() -> Self {
        Self { forward: ElementCode::of::<B, Forward<B>>(), backward: None }
    }
}

impl PassCode {
    const fn of<B: Body, P: Pass>() -> Self {
        if B::IS_COMPACT {
            let (single, double) =
                (run_block_on_baseline::<Compact<P>, f32>, run_block_on_baseline::<Compact<P>, f64>);
            return Self { sinks: P::SINKS, single, careful: None, double, trace: Trace::of_pass::<P>() };
        }
        let (single, careful): (BlockFn<f32>, Option<BlockFn<f32>>) = match P::IS_BACKWARD {
            true => (run_block::<P, f32, true>, Some(run_block_on_baseline::<P, f32>)),
            false => (run_block::<P, f32, false>, None),
        };
        Self {
            sinks: P::SINKS,
            single,
            careful,
            double: run_block::<P, f64, false>,
            trace: Trace::of_pass::<P>(),
        }
    }
}

/// The passes `$pass<B, 0>`, `$pass<B, 1>` and so on, one for each reduction. The others are never compiled.
macro_rules! stages {
    ($pass:ident) => { stages!($pass: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15) };
    ($pass:ident: $($stage:literal)*) => {
        const {
            let mut list = List::new(PassCode::of::<B, Results<B>>());
            $(if $stage < B::REDUCTIONS.len() {
                list = list.then(&[PassCode::of::<B, $pass<B, $stage>>()]);
            })*
            list
        }
    };
}

struct Stages<B>(PhantomData<B>);

impl<B: Body> Stages<B> {
    const FORWARD: &'static [PassCode] = stages!(Reduce).as_slice();
    const BACKWARD: &'static [PassCode] = stages!(Cotangent).as_slice();
}

impl RowKernel {
    /// Compiles a body of `N` parameters.
    pub const fn new<B: Body, const N: usize>() -> Self {
        let backward = RowProgram {
            name: B::NAME,
            inputs: Gradients::<B, N>::INPUTS,
            outputs: B::INPUTS,
            is_backward: true,
            stages: Stages::<B>::BACKWARD,
            last: PassCode::of::<B, Gradients<B, N>>(),
        };
        Self { backward: Some(backward), ..Self::without_gradient::<B>() }
    }

    /// Compiles only the forward program.
    pub const fn without_gradient<B: Body>() -> Self {
        let forward = RowProgram {
            name: B::NAME,
            inputs: B::INPUTS,
            outputs: B::OUTPUTS,
            is_backward: false,
            stages: Stages::<B>::FORWARD,
            last: PassCode::of::<B, Results<B>>(),
        };
        Self { forward, backward: None }
    }
}
