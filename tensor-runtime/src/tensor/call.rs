//! The user's call of an operation, from its start to its result.

use std::panic::Location;

use super::Tensor;
use crate::autograd::{Entered, Site};
use crate::error::{AtCaller, Result};
use crate::raw::{Arg, Raw};

/// While it lives, what the core does is done under the name of the operation, and for the user's line.
pub(crate) struct Call(#[allow(dead_code, reason = "it acts when dropped")] Entered);

impl Call {
    #[inline]
    #[track_caller]
    pub(crate) fn start(name: &'static str) -> Self {
        Self(Site::new(name, Location::caller()).enter(false))
    }

    /// Ends the call with a result that it has computed from `inputs`, which may therefore be a new NaN.
    #[inline]
    #[track_caller]
    pub(crate) fn computes<D, E>(self, inputs: &[Arg<'_>], result: Result<Raw>) -> Result<Tensor<D, E>> {
        if let Ok(result) = &result {
            result.check_for_nan(inputs).at_caller()?;
        }
        Tensor::wrap(result)
    }

    /// Ends the call with a result whose values it has only made up, chosen or moved.
    #[inline]
    #[track_caller]
    pub(crate) fn returns<D, E>(self, result: Result<Raw>) -> Result<Tensor<D, E>> {
        Tensor::wrap(result)
    }
}
