//! Every method and layer over shapes, axes, layouts and types, so that a slow corner would show.
//!
//! A row is named for its method and its operand, as in `sum.columns`, then for any type but `f32`, and ends in `.grad` if it
//! also takes the gradient.

pub mod layers;
pub mod methods;
mod operands;

use situ::Result;

use super::{Build, EAGER, Workload};
use crate::array::{Array, wrong};
use crate::case::{Case, Inputs};
use crate::report::CLIFF;

/// The tables are made once, and last as long as the run.
fn workload(name: String, build: impl Fn() -> Result<Case> + Sync + 'static) -> Workload {
    let target = (100.0 / CLIFF).round() / 100.0;
    Workload::new(name.leak(), Build::Row(Box::leak(Box::new(build)))).on_cpu(target, EAGER)
}

/// There is no formula here: the peer must give the same results, and the conformance suite has the references.
pub fn are_finite(_: &Inputs, results: &[Array]) -> Result<()> {
    match results[0].values.iter().position(|value| !value.is_finite()) {
        Some(position) => Err(wrong(format!("situ's value at position {position} is not finite"))),
        None => Ok(()),
    }
}
