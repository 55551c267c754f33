//! Products along an axis. They only multiply, so every derivative is right where a factor is 0.

use situ_kernels::DType;

use super::region::{Region, Span};
use super::{Binary, binary};
use crate::autograd::{Derivation, Step};
use crate::error::Result;
use crate::raw::{Raw, args, resized, spliced};

impl Raw {
    /// Floats are multiplied in `f64`. A product in another order would otherwise overflow where this one does not.
    fn product_with(&self, other: &Self) -> Result<Self> {
        let dtype = if self.dtype().is_float() { DType::F64 } else { self.dtype() };
        binary(Binary::Mul, self.place(), dtype, self.into(), other.into())
    }

    pub(crate) fn prod(&self, axis: isize) -> Result<Self> {
        self.along("prod", axis, |x, axis| {
            let shape = spliced(x.shape(), axis..axis + 1, &[]);
            if x.is_empty() {
                // The sum of no elements is 0, and has their gradient.
                return x
                    .sum_to(&resized(x.shape(), axis, 1))?
                    .binary(Binary::Add, 1)?
                    .cast(x.dtype())?
                    .reshape(&shape);
            }
            x.products(axis, false)?.reshape(&shape)
        })
    }

    pub(crate) fn cumprod(&self, axis: isize) -> Result<Self> {
        self.along(
            "cumprod",
            axis,
            |x, axis| if x.is_empty() { Ok(x.clone()) } else { x.products(axis, true) },
        )
    }

    /// By the device's own kernel if it has one. Otherwise, and in a tracked pass, they are made in pairs.
    fn products(&self, axis: usize, is_running: bool) -> Result<Self> {
        let in_pairs =
            move |x: &Self| if is_running { x.running_product(axis) } else { x.total_product(axis) };
        let own = if self.dtype().is_float() {
            self.backend().products(self.view(), axis, is_running)?
        } else {
            None
        };
        let Some(products) = own else { return in_pairs(self) };
        let rule = move |step: &mut Step<'_>| {
            let (x, Some(upstream)) = (step.saved[0].tensor(), &step.upstream[0]) else { return Ok(()) };
            let gradient = match step.is_tracked() {
                true => None,
                false => x.backend().product_gradients(x.view(), upstream.view(), axis, is_running)?,
            };
            match gradient {
                Some(gradient) => step.give(0, Self::owning(x.place(), gradient)),
                None => step.replay(&[in_pairs(x)?]),
            }
            Ok(())
        };
        let products = Self::owning(self.place(), products).cast(self.dtype())?;
        Ok(Derivation::new().jointly(&args![self], &args![self], rule).of(products))
    }

    fn total_product(&self, axis: usize) -> Result<Self> {
        let (mut factors, mut left_over) = (self.clone(), Vec::new());
        while let len @ 2.. = factors.shape()[axis] {
            left_over.extend((len % 2 == 1).then(|| factors.part(axis, len - 1, 1)));
            factors = factors.part(axis, 0, len / 2).product_with(&factors.part(axis, len / 2, len / 2))?;
        }
        left_over.iter().try_fold(factors, |product, factor| product.product_with(factor))?.cast(self.dtype())
    }

    /// The running products of neighbouring pairs are those at the odd positions. One more factor gives the even ones.
    fn running_product(&self, axis: usize) -> Result<Self> {
        let (shape, len) = (self.shape(), self.shape()[axis]);
        if len == 1 {
            return Ok(self.clone());
        }
        let every_second = |start, len| Region::along(shape, axis, Span::Range { start, len, step: 2 });
        let (first, odd, even) =
            (every_second(0, 1), every_second(1, len / 2), every_second(2, (len - 1) / 2));
        let pairs = self.region(&every_second(0, len / 2)).product_with(&self.region(&odd))?;
        let at_odd = pairs.running_product(axis)?;
        let at_even = at_odd.part(axis, 0, (len - 1) / 2).product_with(&self.region(&even))?;
        let parts = [(first.clone(), self.region(&first)), (odd, at_odd), (even, at_even)];
        Self::unset(self.place(), shape, self.dtype())?.with_regions(&parts)
    }
}
