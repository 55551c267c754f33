//! Whether operations look for NaN in their results.

use super::{DETECTS_NAN, Replaced};

/// Runs `work` so that the first operation which makes a NaN is an [`ErrorKind::NotANumber`](crate::ErrorKind::NotANumber).
///
/// The error names the operation, your line, the position of the NaN and the inputs there. In a backward pass, the line
/// is that of the forward operation. An optimizer's step that would make a NaN changes nothing.
///
/// A NaN that is only viewed, joined, indexed or moved is not reported until something computes with it. Infinities
/// are allowed. On a GPU, each check waits for a result and reads it back, so this is for finding a fault.
///
/// ```
/// use situ::prelude::*;
///
/// let x = Tensor::<Cpu>::from_slice(&[4.0, -1.0], [2])?;
/// let error = situ::detect_nan(|| x.sqrt()?.sum_all()).unwrap_err();
/// assert!(error.to_string().starts_with("sqrt made a NaN at position [1] of [2], where its input is -1, at"));
/// # Ok::<(), situ::Error>(())
/// ```
pub fn detect_nan<R>(work: impl FnOnce() -> R) -> R {
    let _restore = Replaced::new(&DETECTS_NAN, true);
    work()
}

#[inline]
pub(crate) fn detects_nan() -> bool {
    DETECTS_NAN.get()
}
