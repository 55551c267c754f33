//! Mixed precision.

use crate::Float;
use crate::scope::Arithmetic;

/// Runs `work` with the `f32` operands of matmul, convolution and attention rounded to `H`.
///
/// `H` is [`bf16`](crate::bf16) or [`f16`](crate::f16); `f32` and `f64` turn it off again. Sums and results stay
/// `f32`, so no type changes. The backward pass of what ran inside uses the same arithmetic, wherever it is called.
/// On a GPU this uses the tensor cores. The CPU gives the same rounding, and no speed. For training, prefer
/// [`mixed_precision`].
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
    arithmetic::<H>(false).enter(work)
}

/// [`autocast`] that also stores activations as `H`, which saves memory and its bandwidth. No type changes.
///
/// | Stored as `H` | Kept in `f32` |
/// |---|---|
/// | The results of matmul, convolution, attention, layer norm and batch norm | Sums, means and the statistics of norms |
/// | Those of element and row functions whose `f32` operands of full size are all stored so | Losses, `softmax`, `log_softmax`, `exp`, `ln`, `pow` and `recip`, and the other functions that PyTorch keeps so, such as `rsqrt` and `softplus` |
/// | The gradients of these | Parameters, buffers and their gradients |
///
/// Such a tensor is an `f32` tensor in every way, inside `work` and after it. It is widened when it is read, moved, saved
/// or written to. Put the forward pass and the loss inside; `backward` does the same wherever it is called.
///
/// ```
/// use situ::bf16;
/// use situ::prelude::*;
///
/// let (mut model, mut optimizer) = (nn::Linear::<Auto>::new(4, 3)?, optim::AdamW::new(1e-3));
/// let (x, labels) = (Tensor::<Auto>::randn([8, 4])?, Tensor::<Auto, i64>::randint(0..3, [8])?);
/// let loss = situ::mixed_precision::<bf16, _>(|| model.forward(&x)?.cross_entropy(&labels))?;
/// optimizer.step(&mut model, &loss.backward()?)?;
/// # Ok::<(), situ::Error>(())
/// ```
pub fn mixed_precision<H: Float, R>(work: impl FnOnce() -> R) -> R {
    arithmetic::<H>(true).enter(work)
}

fn arithmetic<H: Float>(narrows: bool) -> Arithmetic {
    Arithmetic { rounding: (H::DTYPE.size() == 2).then_some(H::DTYPE), narrows }
}
