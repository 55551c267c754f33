//! The user's call of an operation, from its start to its result.

use std::panic::Location;

use super::Tensor;
use crate::autograd::{Entered, Site};
use crate::error::Result;
use crate::raw::Raw;

/// While it lives, what the core does is done under the name of the operation, and for the user's line.
pub(crate) struct Call(#[allow(dead_code, reason = "it acts when dropped")] Entered);

impl Call {
    #[inline]
    #[track_caller]
    pub(crate) fn start(name: &'static str) -> Self {
        Self(Site::new(name, Location::caller()).enter())
    }

    /// Ends the call with its result.
    #[inline]
    #[track_caller]
    pub(crate) fn returns<D, E>(self, result: Result<Raw>) -> Result<Tensor<D, E>> {
        Tensor::wrap(result)
    }
}
