//! Sums of products over named axes.

use super::{Call, Tensor};
use crate::error::Result;
use crate::raw::{Arg, Raw};
use crate::{Device, Element, Numeric};

/// # Einstein summation
impl<D: Device, E: Element> Tensor<D, E> {
    /// Multiplies `operands`, whose axes `equation` names by letters, and sums over the letters that the result lacks.
    ///
    /// `...` stands for the axes that have no letter, a letter that repeats in an operand takes a diagonal, and axes of size 1
    /// broadcast. Without `->`, the result has the letters that appear once, in the order of the alphabet.
    /// The operands are taken from left to right, each in one [`matmul`](Self::matmul), so their order decides the cost.
    ///
    /// ```
    /// use situ::prelude::*;
    ///
    /// let (q, k) = (Tensor::<Cpu>::rand([2, 5, 4, 8])?, Tensor::<Cpu>::rand([2, 7, 4, 8])?);
    /// assert_eq!(Tensor::einsum("...qhd,...khd->...hqk", &[&q, &k])?.shape(), [2, 4, 5, 7]);
    /// # Ok::<(), situ::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the equation is malformed, or names another number of operands.
    #[track_caller]
    pub fn einsum(equation: &str, operands: &[&Self]) -> Result<Self>
    where
        E: Numeric,
    {
        let operands: Vec<_> = operands.iter().map(|operand| operand.raw()).collect();
        let operands: Vec<_> = operands.iter().map(AsRef::as_ref).collect();
        let inputs: Vec<_> = operands.iter().copied().map(Arg::Tensor).collect();
        Call::start("einsum").computes(&inputs, Raw::einsum(equation, &operands))
    }
}
