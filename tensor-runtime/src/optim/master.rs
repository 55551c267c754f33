//! The `f32` copy that an optimizer steps in place of a parameter of halves.

use situ_kernels::DType;

use crate::error::Result;
use crate::ops::{Comparison, select};
use crate::raw::Raw;

/// What the copy is called in an optimizer's state.
pub(super) const NAME: &str = "master_weight";

/// The copy that the next step starts from. Where `weight` is no longer the `last` one rounded, because the program has
/// set or loaded it since, the weight wins.
pub(super) fn following(weight: &Raw, last: Option<&Raw>) -> Result<Raw> {
    let weight = weight.detach();
    let Some(last) = last else { return weight.cast(DType::F32) };
    let is_unchanged = weight.compared(Comparison::Equal, &last.cast(weight.dtype())?)?;
    select(&is_unchanged, DType::F32, last.into(), (&weight).into())
}

/// Rounds the copy into `weight`, which is writable.
pub(super) fn round_into(weight: &mut Raw, master: &Raw) -> Result<()> {
    weight.write(&weight.layout().clone(), master.into())
}
