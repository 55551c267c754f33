//! Matrix products.

use situ_kernels::{DType, Dims, Reducer};

use super::Binary;
use crate::autograd::Derivation;
use crate::backend::Rounding;
use crate::error::{Result, ensure};
use crate::raw::{Raw, broadcast, checked_len, resized, spliced};
use crate::scope::{Arithmetic, narrowing};

impl Raw {
    /// How `autocast` wants products of this tensor to be rounded.
    pub(crate) fn rounding(&self) -> Rounding {
        match self.dtype() {
            DType::F32 => Arithmetic::current().rounding,
            DType::F16 | DType::BF16 => Some(self.dtype()),
            _ => None,
        }
    }

    /// What the result of a product or a norm of this tensor is stored as.
    pub(crate) fn activation_type(&self) -> DType {
        narrowing().filter(|_| self.dtype() == DType::F32).unwrap_or(self.dtype())
    }

    /// This operand of a product, as it is saved for the backward pass when the result is narrow: rounded, but with its origin.
    pub(super) fn kept_as(&self, half: DType, order: Option<[usize; 4]>) -> Result<Self> {
        Ok(self.rounded(half, order)?.with_origin(self.origin().cloned()))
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
                    true => self.multiply(other, None, self.rounding(), self.activation_type()),
                    false => self.multiply_integers(other),
                }
            }
        }
    }

    /// The product of matrices whose shapes fit, plus a `bias` for each column, stored as `stored`.
    pub(crate) fn multiply(
        &self,
        other: &Self,
        bias: Option<&Self>,
        rounding: Rounding,
        stored: DType,
    ) -> Result<Self> {
        if let (Some((depth, outer @ [_, _, ..])), [_, columns]) = (self.shape().split_last(), other.shape())
        {
            // One tall product is faster than many small ones, and needs no sum for the gradient of the matrix.
            let rows = self.reshape(&[outer.iter().product(), *depth])?;
            return rows.multiply(other, bias, rounding, stored)?.reshape(&resized(
                self.shape(),
                outer.len(),
                *columns,
            ));
        }
        let rounded = match rounding.filter(|_| stored != self.dtype()) {
            Some(half) => Some([self.kept_as(half, None)?, other.kept_as(half, None)?]),
            None => None,
        };
        let [left, right] = rounded.as_ref().map_or([self, other], |pair| pair.each_ref());
        let result = left.product(right, bias, rounding, stored)?;
        // A gradient is made in the memory order of its tensor. That of a weight, which is used transposed,
        // then needs no copy.
        let in_order_of = |x: &Self| {
            let is_transposed = x.layout().strides()[x.rank() - 1] != 1;
            let is_summed = x.shape()[..x.rank() - 2] != result.shape()[..result.rank() - 2];
            move |a: &Self, b: &Self, stored| {
                let stored = if is_summed { a.dtype() } else { stored };
                match is_transposed {
                    true => {
                        Ok(b.transposed().multiply(&a.transposed(), None, rounding, stored)?.transposed())
                    }
                    false => a.multiply(b, None, rounding, stored),
                }
            }
        };
        let (for_left, for_right) = (in_order_of(self), in_order_of(other));
        let result = Derivation::new()
            .passing_to(bias)
            .storing(self, [right], move |upstream, [right], stored| {
                for_left(upstream, &right.transposed(), stored)
            })
            .storing(other, [left], move |upstream, [left], stored| {
                for_right(&left.transposed(), upstream, stored)
            })
            .of(result);
        Ok(if rounded.is_some() { result.rounding_its_gradient() } else { result })
    }

    /// `multiply`, untracked.
    fn product(&self, other: &Self, bias: Option<&Self>, rounding: Rounding, stored: DType) -> Result<Self> {
        let [(left, matrix), (right, other_matrix)] = [self, other].map(|x| x.shape().split_at(x.rank() - 2));
        let stack = broadcast("matmul", [left, right].into_iter())?;
        let shape: Dims = stack.iter().chain([&matrix[0], &other_matrix[1]]).copied().collect();
        // Before a factor is copied, which could run out of memory on one device and not on another.
        checked_len(&shape)?;
        let (place, dtype) = (self.place(), self.dtype());
        if self.is_empty() || other.is_empty() {
            return Ok(Self::generated(place, &shape, stored, bias.into())?.typed(dtype));
        }
        let (a, b) = (self.as_factor(&stack, rounding)?, other.as_factor(&stack, rounding)?);
        let Some(bias) = bias else {
            return Self::owning(place, place.backend().matmul(a.view(), b.view(), stored)?)
                .into_result(dtype, stored);
        };
        // A GPU adds a bias in the type of the result. Rounded here, it is kept as the weight is.
        let bias =
            if stored != dtype && !place.is_host() { bias.rounded(stored, None)? } else { bias.detach() };
        match place.backend().affine(a.view(), b.view(), bias.view(), stored)? {
            Some(sums) => Self::owning(place, sums).into_result(dtype, stored),
            None => {
                let product = Self::owning(place, place.backend().matmul(a.view(), b.view(), stored)?);
                product.into_binary(Binary::Add, &bias)?.into_result(dtype, stored)
            }
        }
    }

    /// The untracked product, in this tensor's type and not narrow.
    pub(super) fn wide_product(&self, other: &Self, rounding: Rounding) -> Result<Self> {
        self.product(other, None, rounding, self.dtype())
    }

    /// The untracked matrices, rounded, and repeated to `stack` in a form that the back end multiplies.
    fn as_factor(&self, stack: &[usize], rounding: Rounding) -> Result<Self> {
        let shape = spliced(self.shape(), 0..self.rank() - 2, stack);
        checked_len(&shape)?;
        let factor = rounding
            .map_or_else(|| self.detach().widened(), |half| self.rounded(half, None))?
            .multipliable()?;
        factor.viewed(factor.layout().broadcast_to(&shape)).multipliable()
    }

    pub(super) fn is_multipliable(&self) -> bool {
        self.backend().multiplies(self.stored_type(), self.layout())
    }

    /// The same values, copied only if the back end cannot multiply them as they are.
    pub(super) fn multipliable(&self) -> Result<Self> {
        if self.is_multipliable() {
            return Ok(self.clone());
        }
        self.contiguous().and_then(|x| if x.is_multipliable() { Ok(x) } else { x.as_wide().widened() })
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
