//! Mixed precision.

use crate::Float;
use crate::scope::with_autocast;

/// Runs `work` with the `f32` operands of matmul, convolution and attention rounded to `H`.
///
/// `H` is [`bf16`](crate::bf16) or [`f16`](crate::f16); `f32` and `f64` turn it off again. Sums and results stay
/// `f32`, so no type changes. The backward pass of what ran inside uses the same arithmetic, wherever it is called.
/// On a GPU this uses the tensor cores. The CPU gives the same rounding, and no speed.
///
/// ```
/// use situ::bf16;
/// use situ::prelude::*;
///
/// let (x, one) = (Tensor::<Cpu>::full([1, 1], 257.0)?, Tensor::<Cpu>::eye(1)?);
/// let y: Tensor<Cpu, f32> = situ::autocast::<bf16, _>(|| x.matmul(&one))?;
/// assert_eq!(y.item()?, 256.0); // `bf16` has 8 significant bits
/// # Ok::<(), situ::Error>(())
/// ```
pub fn autocast<H: Float, R>(work: impl FnOnce() -> R) -> R {
    with_autocast((H::DTYPE.size() == 2).then_some(H::DTYPE), work)
}
