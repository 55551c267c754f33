//! Instantiates a body for the back ends. Whatever is named here is compiled into the crate that has the body.

use std::marker::PhantomData;

use crate::cpu::element::{run_converting, run_on_integers, run_tile};
use crate::cpu::row::run_block;
use crate::program::element::{Backward, Forward};
use crate::program::row::{Cotangent, Gradients, Reduce, Results};
use crate::program::{
    Body, ElementCode, ElementKernel, FieldKernel, List, Pass, PassCode, Program, RowKernel, RowProgram,
    Trace, has_float,
};

impl ElementCode {
    const fn of<B: Body, P: Program>() -> Self {
        let has_floats = has_float(P::INPUTS) || has_float(P::OUTPUTS);
        Self {
            name: B::NAME,
            inputs: P::INPUTS,
            outputs: P::OUTPUTS,
            is_backward: P::IS_BACKWARD,
            single: if B::IS_INTERPRETED { None } else { Some(run_tile::<P, f32>) },
            double: if B::IS_INTERPRETED || !has_floats { None } else { Some(run_tile::<P, f64>) },
            converting: if const { !B::IS_CHEAP || P::IS_BACKWARD } {
                None
            } else if const { has_float(P::INPUTS) } {
                Some(run_converting::<P>)
            } else {
                Some(run_on_integers::<B>)
            },
            trace: Trace::of_program::<P>(),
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

impl FieldKernel {
    /// Compiles only the tracing of a body.
    pub const fn new<B: Body>() -> Self {
        Self {
            name: B::NAME,
            inputs: B::INPUTS,
            outputs: B::OUTPUTS,
            trace: Trace::of_program::<Forward<B>>(),
        }
    }
}

impl PassCode {
    const fn of<B: Body, P: Pass>() -> Self {
        Self {
            sinks: P::SINKS,
            single: if B::IS_INTERPRETED { None } else { Some(run_block::<P, f32>) },
            double: if B::IS_INTERPRETED { None } else { Some(run_block::<P, f64>) },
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
