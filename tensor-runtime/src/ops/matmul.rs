//! Matrix products.

use situ_kernels::{DType, Dims, Reducer};

use super::Binary;
use crate::autograd::Derivation;
use crate::backend::Rounding;
use crate::error::{Result, ensure};
use crate::raw::{Raw, broadcast, checked_len, resized, spliced};
use crate::scope::autocast_type;

impl Raw {
    /// How `autocast` wants products of this tensor to be rounded.
    pub(crate) fn rounding(&self) -> Rounding {
        match self.dtype() {
            DType::F32 => autocast_type(),
            DType::F16 | DType::BF16 => Some(self.dtype()),
            _ => None,
        }
    }

    /// As in PyTorch: a vector counts as a row on the left and as a column on the right, and leading axes broadcast.
    pub(crate) fn matmul(&self, other: &Self) -> Result<Self> {
        let (left, right) = (self.shape(), other.shape());
        let depth = right.get(right.len().saturating_sub(2));
        ensure!(
            !left.is_empty() && !right.is_empty(),
            Shape,
            "matmul: cannot multiply {left:?} by {right:?}: a scalar has no axis, so use `*`"
        );
        ensure!(
            left.last() == depth,
            Shape,
            "matmul: cannot multiply {left:?} by {right:?}: the inner sizes {} and {} differ",
            left[left.len() - 1],
            right[right.len().saturating_sub(2)]
        );
        match (left.len(), right.len()) {
            (_, 1) => self.matmul(&other.unsqueeze(-1)?)?.squeeze(-1),
            (1, _) => self.unsqueeze(0)?.matmul(other)?.squeeze(-2),
            _ => {
                let stacks = [left, right].map(|shape| &shape[..shape.len() - 2]);
                broadcast("matmul", stacks.into_iter())
                    .map_err(|error| error.within(format_args!("cannot multiply {left:?} by {right:?}")))?;
                match self.dtype().is_float() {
                    true => self.multiply(other, None, self.rounding()),
                    false => self.multiply_integers(other),
                }
            }
        }
    }

    /// The product of matrices whose shapes fit, plus a `bias` for each column.
    pub(crate) fn multiply(&self, other: &Self, bias: Option<&Self>, rounding: Rounding) -> Result<Self> {
        if let (Some((depth, outer @ [_, _, ..])), [_, columns]) = (self.shape().split_last(), other.shape())
        {
            // One tall product is faster than many small ones, and needs no sum for the gradient of the matrix.
            let rows = self.reshape(&[outer.iter().product(), *depth])?;
            return rows.multiply(other, bias, rounding)?.reshape(&resized(
                self.shape(),
                outer.len(),
                *columns,
            ));
        }
        // A gradient is made in the memory order of its tensor. That of a weight, which is used transposed,
        // then needs no copy.
        let in_order_of = |x: &Self| {
            let is_transposed = x.layout().strides()[x.rank() - 1] != 1;
            move |a: &Self, b: &Self| match is_transposed {
                true => Ok(b.transposed().multiply(&a.transposed(), None, rounding)?.transposed()),
                false => a.multiply(b, None, rounding),
            }
        };
        let (for_left, for_right) = (in_order_of(self), in_order_of(other));
        Ok(Derivation::new()
            .passing_to(bias)
            .needing(self, [other], move |upstream, [other]| for_left(upstream, &other.transposed()))
            .needing(other, [self], move |upstream, [left]| for_right(&left.transposed(), upstream))
            .of(self.product(other, bias, rounding)?))
    }

    /// `multiply`, untracked.
    pub(super) fn product(&self, other: &Self, bias: Option<&Self>, rounding: Rounding) -> Result<Self> {
        let [(left, matrix), (right, other_matrix)] = [self, other].map(|x| x.shape().split_at(x.rank() - 2));
        let stack = broadcast("matmul", [left, right].into_iter())?;
        let shape: Dims = stack.iter().chain([&matrix[0], &other_matrix[1]]).copied().collect();
        // Before a factor is copied, which could run out of memory on one device and not on another.
        checked_len(&shape)?;
        let bias = bias.map(Self::detach);
        if self.is_empty() || other.is_empty() {
            return Self::generated(self.place(), &shape, self.dtype(), bias.as_ref().into());
        }
        let (a, b) = (self.as_factor(&stack, rounding)?, other.as_factor(&stack, rounding)?);
        if let Some(bias) = &bias
            && let Some(sums) = self.backend().affine(a.view(), b.view(), bias.view())?
        {
            return Self::owning(self.place(), sums).cast(self.dtype());
        }
        let dtype = if a.dtype() == self.dtype() { self.dtype() } else { self.wide_type() };
        let product = self
            .filled(&shape, dtype, |to| self.backend().matmul(a.view(), b.view(), to))?
            .cast(self.dtype())?;
        bias.iter().try_fold(product, Self::plus)
    }

    /// The untracked matrices, rounded, and repeated to `stack` in a form that the back end multiplies.
    fn as_factor(&self, stack: &[usize], rounding: Rounding) -> Result<Self> {
        let shape = spliced(self.shape(), 0..self.rank() - 2, stack);
        checked_len(&shape)?;
        let factor = self.detach().cast(rounding.unwrap_or(self.dtype()))?.multipliable()?;
        factor.viewed(factor.layout().broadcast_to(&shape)).multipliable()
    }

    pub(super) fn is_multipliable(&self) -> bool {
        self.backend().multiplies(self.dtype(), self.layout())
    }

    /// The same values, copied only if the back end cannot multiply them as they are.
    pub(super) fn multipliable(&self) -> Result<Self> {
        if self.is_multipliable() {
            return Ok(self.clone());
        }
        self.contiguous().and_then(|x| if x.is_multipliable() { Ok(x) } else { x.cast(x.wide_type()) })
    }

    /// No library multiplies integers, so this sums the products themselves, a few terms at a time.
    fn multiply_integers(&self, other: &Self) -> Result<Self> {
        let (a, b, depth) = (self.unsqueeze(-1)?, other.unsqueeze(-3)?, self.shape()[self.rank() - 1]);
        let terms = |start, len| {
            a.narrow(-2, start, len)?.binary(Binary::Mul, &b.narrow(-2, start, len)?)?.reduce(
                "matmul",
                Reducer::Sum,
                -2,
            )
        };
        let zeros = terms(0, 0)?;
        // An empty result may still have a vast number of terms.
        if zeros.is_empty() {
            return Ok(zeros);
        }
        let step = (self.backend().piece_budget() / zeros.len()).max(1);
        (0..depth)
            .step_by(step)
            .try_fold(zeros, |sum, start| sum.plus(&terms(start, step.min(depth - start))?))
    }
}
